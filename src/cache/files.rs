//! The files in a cache folder: entries, locks, and entries that are being written.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::entry::Index;
use super::key::Key;
use crate::cleanup::{self, Registration, Resource};
use crate::writing::without_signals;

pub(super) const ENTRY: &str = "oclkit";
pub(super) const LOCK: &str = "oclkit-lock";
pub(super) const PART: &str = "oclkit-part";

pub(super) fn path(folder: &Path, key: &Key, ending: &str) -> PathBuf {
    folder.join(format!("{key}.{ending}"))
}

/// Opens an entry and checks its index. `touch` counts that as a use.
pub(super) fn open(folder: &Path, key: &Key, touch: bool) -> io::Result<Index<File>> {
    let path = path(folder, key, ENTRY);
    // Opening a pipe would wait for ever.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut options = File::options();
    options.read(true);
    // Windows sets a file's time only through a handle that may write attributes.
    #[cfg(windows)]
    if touch {
        const GENERIC_READ_AND_WRITE_ATTRIBUTES: u32 = 0x8000_0100;
        use std::os::windows::fs::OpenOptionsExt;
        options.access_mode(GENERIC_READ_AND_WRITE_ATTRIBUTES);
    }
    let file = options.open(&path).or_else(|_| File::open(&path))?;
    if touch {
        mark_used(&file);
    }
    let length = file.metadata()?.len();
    Index::read(file, length, key)
}

/// Sets the time that eviction goes by, more finely than a write does.
pub(super) fn mark_used(file: &File) {
    let _ = file.set_modified(SystemTime::now());
}

/// A lock of the operating system's, which dies with its holder.
pub(super) struct Lock {
    file: File,
    path: PathBuf,
    _registration: Registration,
}

impl Lock {
    /// Returns `None` if the time runs out, or the file system has no locks. It also does once the
    /// holder has finished: either the entry is there, or the build fails and waiting gains nothing.
    pub fn take(folder: &Path, key: &Key, timeout: Duration) -> io::Result<Option<Self>> {
        let path = path(folder, key, LOCK);
        let mut options = File::options();
        // Reading too, so that a pipe in its place does not block the open.
        let file = options.read(true).append(true).create(true).open(&path)?;
        let start = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) if file.metadata().is_ok_and(|it| it.len() > 0) => return Ok(None),
                Ok(()) => {
                    let _registration = cleanup::postpone().register(Resource::File(path.clone()));
                    return Ok(Some(Self {
                        file,
                        path,
                        _registration,
                    }));
                }
                Err(TryLockError::WouldBlock) if start.elapsed() < timeout => {
                    std::thread::sleep(Duration::from_millis(3));
                }
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(_)) => {
                    let _ = fs::remove_file(path);
                    return Ok(None);
                }
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Those who wait still have the removed file open. One byte tells them that we have finished.
        if fs::remove_file(&self.path).is_ok() {
            let _ = without_signals(|| self.file.write_all(b"."));
        }
        // Closing is not enough if a forked child shares the file.
        let _ = self.file.unlock();
    }
}
