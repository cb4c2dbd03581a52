//! Reading and writing entries, beside other processes that do the same.
//!
//! Renames keep readers right. Locks only save work, so a lost one does no harm.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::{Cache, CacheMode, Entry, Index, Key};
use crate::scratch;

pub(super) const ENTRY: &str = "oclkit";
pub(super) const LOCK: &str = "oclkit-lock";
pub(super) const PART: &str = "oclkit-part";

/// How long to wait for a builder that is alive. It may be stopped, or hung in its driver.
const TIMEOUT: Duration = Duration::from_secs(120);

pub(super) fn path(folder: &Path, key: &Key, ending: &str) -> PathBuf {
    folder.join(&*format!("{key}.{ending}"))
}

/// Opens an entry and checks its index. `touch` counts that as a use.
pub(super) fn open(folder: &Path, key: &Key, touch: bool) -> io::Result<Index<File>> {
    let path = &*path(folder, key, ENTRY);
    // Opening a pipe would wait for ever.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other(String::from("it is not a file")));
    }
    let file = File::open(path)?;
    if touch {
        mark_used(&file);
    }
    let length = file.metadata()?.len();
    Index::read(file, length, key)
}

impl Cache {
    /// The entry's index, if it is sound.
    pub(crate) fn peek(&self, key: &Key) -> Option<Index<File>> {
        usable(
            key,
            open(self.usable().ok()?, key, self.mode == CacheMode::On),
        )
    }

    /// The whole entry, if it is sound.
    pub(crate) fn get(&self, key: &Key) -> Option<Entry> {
        usable(key, self.peek(key)?.with_binaries())
    }

    /// Waits until nobody else is building this key, or says why nothing can be stored.
    pub(crate) fn claim(&self, key: &Key) -> Result<Claim<'_>, String> {
        let folder = self.usable()?;
        if self.mode == CacheMode::ReadOnly {
            return Err("the cache is read-only".into());
        }
        let lock = create(folder).and_then(|()| Lock::take(folder, key, TIMEOUT));
        Ok(Claim {
            _lock: lock.map_err(|error| unwritable(folder, error))?,
            cache: self,
            folder,
            key: *key,
        })
    }
}

fn usable<T>(key: &Key, read: io::Result<T>) -> Option<T> {
    if let Err(error) = &read {
        log::debug!("no use of cache entry {key}: {error}");
    }
    read.ok()
}

/// Sets the time that eviction goes by, more finely than a write does.
fn mark_used(file: &File) {
    let _ = file.set_modified(SystemTime::now());
}

fn unwritable(folder: &Path, error: io::Error) -> String {
    format!("{} cannot be written: {error}", folder.display())
}

fn create(folder: &Path) -> io::Result<()> {
    if let Some(parent) = folder.parent() {
        fs::create_dir_all(parent)?;
    }
    match scratch::create_private(folder) {
        Err(error) if !folder.is_dir() => Err(error),
        _ => Ok(()),
    }
}

/// The right to store one key.
pub(crate) struct Claim<'a> {
    cache: &'a Cache,
    folder: &'a Path,
    key: Key,
    _lock: Option<Lock>,
}

impl Claim<'_> {
    /// Stores the entry, or says why not.
    pub fn put(&self, entry: &Entry) -> Result<(), String> {
        let bytes = entry.encode(&self.key);
        if bytes.len() as u64 > self.cache.max_size {
            return Err("it is larger than the cache's cap".into());
        }
        let part = format!("{}.{PART}", scratch::nonce());
        let part = &*path(self.folder, &self.key, &part);
        // No sync: a file that a power cut tore fails its checksum, and is built again.
        let write = || {
            let mut file = File::create_new(part)?;
            file.write_all(&bytes)?;
            mark_used(&file);
            drop(file);
            fs::rename(part, &*path(self.folder, &self.key, ENTRY))
        };
        if let Err(error) = write() {
            let _ = fs::remove_file(part);
            return Err(unwritable(self.folder, error));
        }
        self.cache.note_written(bytes.len() as u64);
        Ok(())
    }
}

/// A lock of the operating system's, which dies with its holder.
pub(super) struct Lock {
    file: File,
    path: PathBuf,
}

impl Lock {
    /// Returns `None` if patience runs out, or the file system has no locks.
    pub fn take(folder: &Path, key: &Key, patience: Duration) -> io::Result<Option<Self>> {
        let path = path(folder, key, LOCK);
        let mut options = File::options();
        // Reading too, so that a pipe in its place does not block the open.
        let file = options.read(true).append(true).create(true).open(&*path)?;
        let start = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self { file, path })),
                Err(TryLockError::WouldBlock) if start.elapsed() < patience => {
                    std::thread::sleep(Duration::from_millis(3));
                }
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(_)) => {
                    let _ = fs::remove_file(&*path);
                    return Ok(None);
                }
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&*self.path);
        // Closing is not enough if a forked child shares the file.
        let _ = self.file.unlock();
    }
}
