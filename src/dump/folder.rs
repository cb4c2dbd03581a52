//! Chooses a dump's folder, and writes it so that a failure at any point loses nothing.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::data::{Dump, OPTIONS};
use super::layout::{BINARY, CHECKSUMS, KERNELS, MANIFEST};
use super::ownership::{Checksums, Contents};
use crate::cleanup;
use crate::error::{At, Result};
use crate::hash::{self, Digest};
use crate::scratch::{self, Scratch};
use crate::sync::lock;
use crate::writing::write_file;

/// How long to wait for another process that is writing a dump in the same place.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

impl Dump {
    /// Writes the files into a folder under `parent` that is named after the program, and returns it.
    ///
    /// They replace those of an earlier dump, and nothing else: if any other file is in the
    /// way, this fails and changes nothing. Within one process, different programs of one
    /// name get the folders `NAME`, `NAME-2` and so on.
    pub fn write(&self, parent: impl AsRef<Path>) -> Result<PathBuf> {
        let parent = parent.as_ref();
        let here = if parent == Path::new("") {
            Path::new(".")
        } else {
            parent
        };
        fs::create_dir_all(here).at(parent)?;
        let folder = parent.join(self.claim_name(&here.canonicalize().at(parent)?));
        let _lock = lock_folder(here);

        let manifest = self.manifest();
        let mut files = self.all_files();
        files.push((MANIFEST.into(), manifest.as_bytes()));
        let new = Checksums::of(&files);
        let contents = Contents::read(&folder)?;
        let old = contents
            .map(|contents| contents.replaceable(&new))
            .transpose()?;

        // Nothing is in the way. The files are first written aside, on the same file system.
        scratch::sweep(here);
        scratch::sweep(&folder);
        let scratch = Scratch::new_in(if old.is_some() { &folder } else { here })?;
        let _uninterrupted = cleanup::postpone();
        let staged = scratch.path().join("dump");
        fs::create_dir_all(staged.join(KERNELS)).at(&folder)?;
        for (path, bytes) in &files {
            write_file(staged.join(path), bytes).at(&folder.join(path))?;
        }
        write_file(staged.join(CHECKSUMS), new.to_text()).at(&folder)?;
        match old {
            Some(old) => replace(&folder, &old, &staged, &new)?,
            None => fs::rename(&staged, &folder).at(&folder)?,
        }
        Ok(folder)
    }

    /// The first of `NAME`, `NAME-2` and so on that no other program of this process has in `parent`.
    fn claim_name(&self, parent: &Path) -> String {
        /// The program in each folder. Names are in lower case, as some file systems ignore case.
        static OWNERS: Mutex<BTreeMap<PathBuf, Digest>> = Mutex::new(BTreeMap::new());
        let (stem, identity) = (self.folder_name(), self.identity());
        let mut owners = lock(&OWNERS);
        let numbered = (2_u64..).map(|number| format!("{stem}-{number}"));
        std::iter::once(stem.clone())
            .chain(numbered)
            .find(|name| {
                *owners
                    .entry(parent.join(name.to_lowercase()))
                    .or_insert(identity)
                    == identity
            })
            .expect("the numbers do not run out")
    }

    /// Tells programs apart. Drivers put temporary names in binaries, so the source is used where there is one.
    fn identity(&self) -> Digest {
        let file = if self.sources.is_empty() {
            BINARY
        } else {
            OPTIONS
        };
        let device = self.device.as_deref().unwrap_or_default();
        let mut parts = vec![
            self.name.as_bytes(),
            device.as_bytes(),
            self.file(file).unwrap_or_default(),
        ];
        parts.extend(self.sources.iter().map(|source| source.bytes.as_slice()));
        hash::list(&parts)
    }
}

/// Swaps the `old` files in a folder for the `staged` ones, and leaves all others where they are.
///
/// The manifest goes first and comes last, so a folder that has one holds a whole dump.
/// In between, the checksums cover both sets, so the next dump can clear up after a kill.
fn replace(folder: &Path, old: &Checksums, staged: &Path, new: &Checksums) -> Result<()> {
    let both = staged.with_file_name(CHECKSUMS);
    write_file(&both, old.union(new).to_text()).at(folder)?;
    fs::create_dir_all(folder.join(KERNELS)).at(folder)?;
    fs::rename(&both, folder.join(CHECKSUMS)).at(folder)?;

    let (manifest, others): (Vec<_>, Vec<_>) = old.paths().partition(|&path| path == MANIFEST);
    for path in manifest
        .into_iter()
        .chain(others)
        .map(|path| folder.join(path))
    {
        fs::remove_file(&path).at(&path)?;
    }
    let others = new.paths().filter(|&path| path != MANIFEST);
    for path in others.chain([CHECKSUMS, MANIFEST]) {
        let target = folder.join(path);
        fs::rename(staged.join(path), &target).at(&target)?;
    }
    Ok(())
}

/// Makes threads and processes take turns. Windows cannot lock a folder, so there all of a
/// user's dumps share one lock.
fn lock_folder(folder: &Path) -> Option<File> {
    let file = match cfg!(windows) {
        true => File::create(std::env::temp_dir().join("oclkit-dump.lock")),
        false => File::open(folder),
    };
    let (file, start) = (file.ok()?, Instant::now());
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && start.elapsed() < LOCK_TIMEOUT
    {
        std::thread::sleep(Duration::from_millis(2));
    }
    Some(file)
}
