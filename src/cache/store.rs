//! Reading and writing entries, beside other processes that do the same.
//!
//! Renames keep readers right. Locks only save work, so a lost one does no harm.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use super::entry::{self, Binaries, Entry, Index, Metadata};
use super::files::{ENTRY, Lock, PART, mark_used, open, path};
use super::key::Key;
use super::settings::{Cache, CacheMode};
use crate::cleanup::{self, Resource};
use crate::scratch;
use crate::writing::without_signals;

/// How long to wait for a builder that is alive. It may be stopped, or hung in its driver.
const TIMEOUT: Duration = Duration::from_secs(120);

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
    read.inspect_err(|error| log::debug!("no use of cache entry {key}: {error}"))
        .ok()
}

fn unwritable(folder: &Path, error: io::Error) -> String {
    format!("{} cannot be written: {error}", folder.display())
}

fn create(folder: &Path) -> io::Result<()> {
    folder.parent().map_or(Ok(()), fs::create_dir_all)?;
    scratch::create_private(folder).or_else(|error| folder.is_dir().then_some(()).ok_or(error))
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
    pub fn put(&self, metadata: &Metadata, binaries: &Binaries) -> Result<(), String> {
        let bytes = entry::encode(&self.key, metadata, binaries);
        if bytes.len() as u64 > self.cache.max_size {
            return Err("it is larger than the cache's cap".into());
        }
        let part = format!("{}.{PART}", scratch::nonce());
        let part = path(self.folder, &self.key, &part);
        let _registration = cleanup::postpone().register(Resource::File(part.clone()));
        let whole = path(self.folder, &self.key, ENTRY);
        // No sync: a file that a power cut tore fails its checksum, and is built again.
        let written = File::create_new(&part).and_then(|mut file| {
            without_signals(|| file.write_all(&bytes))?;
            mark_used(&file);
            Ok(())
        });
        if let Err(error) = written.and_then(|()| fs::rename(&part, whole)) {
            let _ = fs::remove_file(part);
            return Err(unwritable(self.folder, error));
        }
        self.cache.note_written(bytes.len() as u64);
        Ok(())
    }
}
