//! Listing, checking and removing entries. Only files named as we name them are touched.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::entry::Entry;
use super::files::{self, ENTRY, LOCK, Lock, PART};
use super::key::Key;
use super::settings::{Cache, CacheMode};
use crate::error::{At, Error, Result};
use crate::sync::lock;

/// One entry of a cache: one program on one device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CacheEntry {
    /// Its file.
    pub path: PathBuf,
    /// The file's size in bytes.
    pub size: u64,
    /// When it was last written or hit.
    pub used: SystemTime,
    /// The program's name.
    pub program: String,
    /// Its defines, which tell variants of one file apart.
    pub defines: String,
    /// The device's name.
    pub device: String,
    /// Whether it holds machine code beside the portable form.
    pub native: bool,
    /// Why no build will use it, if it is damaged. The names are then empty.
    pub damage: Option<String>,
}

/// What [`Cache::prune`] or [`Cache::clear`] removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Removed {
    /// How many entries.
    pub entries: usize,
    /// Their size in bytes.
    pub bytes: u64,
}

/// A file of ours.
struct CacheFile {
    key: Key,
    path: PathBuf,
    size: u64,
    used: SystemTime,
}

#[derive(Default)]
struct Listing {
    /// Least recently used first.
    entries: Vec<CacheFile>,
    /// Locks and unfinished entries, whose builders may be alive or dead.
    leftovers: Vec<CacheFile>,
}

impl Cache {
    /// How many entries there are, and their size in bytes. None is read.
    pub fn usage(&self) -> Result<(usize, u64)> {
        let entries = self.list()?.entries;
        Ok((entries.len(), entries.iter().map(|e| e.size).sum()))
    }

    /// Whether no build can be a hit.
    pub(crate) fn is_cold(&self) -> bool {
        let files = self.usable().ok().and_then(|folder| folder.read_dir().ok());
        files.is_none_or(|mut files| files.next().is_none())
    }

    /// Reads and verifies every entry. The least recently used comes first.
    pub fn entries(&self) -> Result<Vec<CacheEntry>> {
        let describe = |found: CacheFile| {
            let (entry, damage) = match found.read() {
                Ok(entry) => (entry, None),
                Err(error) if error.kind() == ErrorKind::NotFound => return None,
                Err(error) => (Entry::default(), Some(error.to_string())),
            };
            Some(CacheEntry {
                path: found.path,
                size: found.size,
                used: found.used,
                native: entry.binaries.native.is_some(),
                program: entry.metadata.program,
                defines: entry.metadata.defines,
                device: entry.metadata.device,
                damage,
            })
        };
        Ok(self
            .list()?
            .entries
            .into_iter()
            .filter_map(describe)
            .collect())
    }

    /// Removes damaged entries, what dead builders left, and the least recently
    /// used entries beyond the cap.
    pub fn prune(&self) -> Result<Removed> {
        let damaged = |found: &CacheFile| {
            found
                .read()
                .is_err_and(|e| e.kind() == ErrorKind::InvalidData)
        };
        Ok(self.shrink(self.max_size, self.max_size, damaged)?.0)
    }

    /// Removes every entry, and what dead builders left.
    pub fn clear(&self) -> Result<Removed> {
        Ok(self.shrink(0, 0, |_| true)?.0)
    }

    /// Keeps the cap after a write. Measuring a large folder is slow, so a process does it
    /// on its first write, and again when it has used a small share of the room that was left.
    pub(super) fn note_written(&self, bytes: u64) {
        let mut allowance = lock(&self.allowance);
        *allowance = allowance.checked_sub(bytes).unwrap_or_else(|| {
            let floor = (self.max_size - self.max_size / 10).max(bytes);
            let shrunk = self.shrink(self.max_size, floor, |_| false);
            shrunk.map_or(0, |(_, size)| self.max_size.saturating_sub(size) / 64)
        });
    }

    /// Removes the `unwanted`; then, if more than `cap` is left, evicts down to `floor`.
    /// Also returns the size that is left.
    fn shrink(
        &self,
        cap: u64,
        floor: u64,
        unwanted: impl Fn(&CacheFile) -> bool,
    ) -> Result<(Removed, u64)> {
        if self.mode == CacheMode::ReadOnly {
            return Err(Error::Invalid("the cache is read-only".into()));
        }
        let Listing { entries, leftovers } = self.list()?;
        for found in leftovers {
            // A builder that is alive holds the lock. Dropping ours removes its file.
            if let Ok(Some(_lock)) = Lock::take(found.folder(), &found.key, Duration::ZERO) {
                let _ = fs::remove_file(&found.path);
            }
        }
        let (unwanted, kept): (Vec<_>, Vec<_>) = entries.into_iter().partition(unwanted);
        let mut size: u64 = kept.iter().map(|found| found.size).sum();
        let target = if size > cap { floor } else { size };
        let evicted = kept.iter().take_while(|found| {
            let over = size > target;
            size -= if over { found.size } else { 0 };
            over
        });
        let (mut removed, mut failure) = (Removed::default(), None);
        for found in unwanted.iter().chain(evicted) {
            match fs::remove_file(&found.path) {
                Ok(()) => {
                    removed.entries += 1;
                    removed.bytes += found.size;
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => failure = Some(Error::io(&found.path, error)),
            }
        }
        failure.map_or(Ok((removed, size)), Err)
    }

    fn list(&self) -> Result<Listing> {
        let mut listing = Listing::default();
        let Some(folder) = self.dir().filter(|folder| folder.exists()) else {
            return Ok(listing);
        };
        for file in folder.read_dir().at(folder)?.flatten() {
            let name = file.file_name();
            let Some((key, ending)) = name.to_str().and_then(|name| name.split_once('.')) else {
                continue;
            };
            let list = match ending.rsplit('.').next() {
                _ if ending == ENTRY => &mut listing.entries,
                Some(LOCK | PART) => &mut listing.leftovers,
                _ => continue,
            };
            let metadata = file.metadata().ok().filter(|metadata| !metadata.is_dir());
            list.extend(
                Key::parse(key)
                    .zip(metadata)
                    .map(|(key, metadata)| CacheFile {
                        key,
                        path: file.path(),
                        size: metadata.len(),
                        used: metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH),
                    }),
            );
        }
        listing.entries.sort_by_key(|found| (found.used, found.key));
        Ok(listing)
    }
}

impl CacheFile {
    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn read(&self) -> io::Result<Entry> {
        files::open(self.folder(), &self.key, false)?.with_binaries()
    }
}
