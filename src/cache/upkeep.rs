//! Listing, checking and removing entries. Only files named as we name them are touched.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::store::{self, ENTRY, LOCK, Lock, PART};
use super::{Cache, CacheMode, Entry, Key};
use crate::collections::sort;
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
struct Found {
    key: Key,
    path: PathBuf,
    size: u64,
    used: SystemTime,
}

#[derive(Default)]
struct Listing {
    /// Least recently used first.
    entries: Vec<Found>,
    /// Locks and unfinished entries, whose builders may be alive or dead.
    working: Vec<Found>,
}

impl Cache {
    /// How many entries there are, and their size in bytes. None is read.
    pub fn usage(&self) -> Result<(usize, u64)> {
        let entries = self.list()?.entries;
        Ok((entries.len(), size(&entries)))
    }

    /// Reads and verifies every entry. The least recently used comes first.
    pub fn entries(&self) -> Result<Vec<CacheEntry>> {
        let mut entries = Vec::new();
        for found in &self.list()?.entries {
            let (entry, damage) = match found.read() {
                Ok(entry) => (entry, None),
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => (Entry::default(), Some(format!("{error}"))),
            };
            entries.push(CacheEntry {
                path: found.path.clone(),
                size: found.size,
                used: found.used,
                native: !entry.native.is_empty(),
                program: entry.program,
                device: entry.device,
                damage,
            });
        }
        Ok(entries)
    }

    /// Removes damaged entries, what dead builders left, and the least recently
    /// used entries beyond the cap.
    pub fn prune(&self) -> Result<Removed> {
        let damaged =
            |found: &Found| matches!(found.read(), Err(e) if e.kind() == ErrorKind::InvalidData);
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
        if bytes <= *allowance {
            *allowance -= bytes;
            return;
        }
        let floor = (self.max_size - self.max_size / 10).max(bytes);
        *allowance = match self.shrink(self.max_size, floor, |_| false) {
            Ok((_, size)) => self.max_size.saturating_sub(size) / 64,
            Err(_) => 0,
        };
    }

    /// Removes the `doomed`; then, if more than `cap` is left, evicts down to `floor`.
    /// Also returns the size that is left.
    fn shrink(&self, cap: u64, floor: u64, doomed: fn(&Found) -> bool) -> Result<(Removed, u64)> {
        if self.mode == CacheMode::ReadOnly {
            return Err(Error::Invalid("the cache is read-only".into()));
        }
        let Listing { entries, working } = self.list()?;
        for found in &working {
            // A builder that is alive holds the lock. Dropping ours removes its file.
            if let Ok(Some(_lock)) = Lock::take(found.folder(), &found.key, Duration::ZERO) {
                let _ = fs::remove_file(&*found.path);
            }
        }
        let (mut removed, mut failure, mut left) = (Removed::default(), None, size(&entries));
        let mut remove = |found: &Found| match fs::remove_file(&*found.path) {
            Ok(()) => {
                removed.entries += 1;
                removed.bytes += found.size;
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => failure = Some(Error::io(&found.path, error)),
        };
        let mut kept = Vec::new();
        for found in &entries {
            if doomed(found) {
                remove(found);
                left -= found.size;
            } else {
                kept.push(found);
            }
        }
        let target = if left > cap { floor } else { left };
        for found in &kept {
            if left > target {
                remove(found);
                left -= found.size;
            }
        }
        match failure {
            Some(error) => Err(error),
            None => Ok((removed, left)),
        }
    }

    fn list(&self) -> Result<Listing> {
        let mut listing = Listing::default();
        let files = match self.dir() {
            Some(folder) if folder.exists() => folder.read_dir().at(folder)?,
            _ => return Ok(listing),
        };
        for file in files {
            let Ok(file) = file else { continue };
            let name = file.file_name();
            let Some((key, ending)) = name.to_str().unwrap_or("").split_once('.') else {
                continue;
            };
            let list = match ending.rsplit_once('.').unwrap_or(("", ending)).1 {
                _ if ending == ENTRY => &mut listing.entries,
                LOCK | PART => &mut listing.working,
                _ => continue,
            };
            if let (Some(key), Ok(facts)) = (Key::parse(key), file.metadata())
                && !facts.is_dir()
            {
                list.push(Found {
                    key,
                    path: file.path(),
                    size: facts.len(),
                    used: facts.modified().unwrap_or(SystemTime::UNIX_EPOCH),
                });
            }
        }
        sort(&mut listing.entries, &|a, b| {
            a.used.cmp(&b.used).then(a.key.0[..].cmp(&b.key.0))
        });
        Ok(listing)
    }
}

fn size(entries: &[Found]) -> u64 {
    let mut size = 0;
    for found in entries {
        size += found.size;
    }
    size
}

impl Found {
    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn read(&self) -> io::Result<Entry> {
        store::open(self.folder(), &self.key, false)?.with_binaries()
    }
}
