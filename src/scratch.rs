//! Private temporary folders, and names that no other process or thread uses.
//!
//! A process holds a lock on each of its scratch folders. The lock ends with the
//! process, however that ends, so a later process can tell which folders to remove.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::Path;
use std::sync::Once;

use tempfile::TempDir;

use crate::cleanup::{self, Registration, Resource};
use crate::error::{At, Result};

const PREFIX: &str = ".oclkit-scratch-";
const RANDOM_LETTERS: usize = 16;

/// Sixteen random hexadecimal digits.
pub(crate) fn nonce() -> String {
    format!("{:016x}", RandomState::new().hash_one(std::process::id()))
}

/// Makes a folder that only its owner can enter. It is an error if it exists.
pub(crate) fn create_private(folder: &Path) -> io::Result<()> {
    let builder = &mut fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(builder, 0o700);
    builder.create(folder)
}

/// Whether files can be made in the folder, once it has been created.
pub(crate) fn can_write_in(folder: &Path) -> bool {
    let nearest = folder.ancestors().find(|above| above.exists());
    tempfile::tempfile_in(nearest.unwrap_or(Path::new("."))).is_ok()
}

/// The path as text, if it needs no quoting in an option string.
pub(crate) fn plain(path: &Path) -> Option<&str> {
    let text = path.to_str()?;
    let is_plain = |b: u8| b.is_ascii_alphanumeric() || b"/._-+".contains(&b);
    text.bytes().all(is_plain).then_some(text)
}

/// A temporary folder, removed when this is dropped.
pub(crate) struct Scratch {
    /// `None` where folders cannot be locked. It goes first, or Windows would keep the folder.
    _lock: Option<File>,
    folder: TempDir,
    _registration: Registration,
}

impl Scratch {
    /// Makes one in the system's temporary folder. On Unix its path is [`plain`].
    pub fn new() -> Result<Self> {
        static SWEEP: Once = Once::new();
        let mut base = std::env::temp_dir();
        if cfg!(unix) && (plain(&base).is_none() || base.is_relative()) {
            base = "/tmp".into();
        }
        SWEEP.call_once(|| sweep(&base));
        Self::new_in(&base)
    }

    pub fn new_in(parent: &Path) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX).rand_bytes(RANDOM_LETTERS);
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let mut registry = cleanup::postpone();
        loop {
            let folder = builder.tempdir_in(parent).at(parent)?;
            let lock = lock(folder.path());
            // Another process's sweep may have removed it before it was locked.
            if folder.path().try_exists().at(parent)? {
                return Ok(Self {
                    _lock: lock.ok(),
                    _registration: registry.register(Resource::Folder(folder.path().into())),
                    folder,
                });
            }
        }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Whether the path ends in a name that only a [`Scratch`] has.
pub(crate) fn has_our_name(path: &Path) -> bool {
    let name = path.file_name().and_then(|name| name.to_str());
    let random = name.and_then(|name| name.strip_prefix(PREFIX));
    random.is_some_and(|letters| letters.len() == RANDOM_LETTERS)
}

/// Removes the scratch folders in `parent` whose processes are dead.
pub(crate) fn sweep(parent: &Path) {
    for entry in parent.read_dir().into_iter().flatten().flatten() {
        if has_our_name(&entry.path()) && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            let _ = remove_unless_locked(&entry.path());
        }
    }
}

#[cfg(not(windows))]
fn lock(folder: &Path) -> io::Result<File> {
    File::open(folder).and_then(|file| file.lock().map(|()| file))
}

#[cfg(not(windows))]
fn remove_unless_locked(folder: &Path) -> io::Result<()> {
    let file = File::open(folder)?;
    file.try_lock()?;
    fs::remove_dir_all(folder)
}

/// Windows has no locks on folders, but one that is open in this way cannot be renamed.
#[cfg(windows)]
fn lock(folder: &Path) -> io::Result<File> {
    use std::os::windows::fs::OpenOptionsExt;
    const FILE_SHARE_READ_AND_WRITE: u32 = 1 | 2;
    const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
    let mut options = File::options();
    options.read(true).share_mode(FILE_SHARE_READ_AND_WRITE);
    options
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS)
        .open(folder)
}

#[cfg(windows)]
fn remove_unless_locked(folder: &Path) -> io::Result<()> {
    let taken = folder.with_file_name(format!("{PREFIX}{}", nonce()));
    fs::rename(folder, &taken)?;
    fs::remove_dir_all(taken)
}

#[cfg(test)]
#[test]
fn a_sweep_takes_the_folders_of_the_dead_and_no_others() {
    let parent = tempfile::tempdir().unwrap();
    let live = Scratch::new_in(parent.path()).unwrap();
    fs::write(live.path().join("file"), "").unwrap();
    let dead = parent.path().join(format!("{PREFIX}{}", nonce()));
    fs::create_dir_all(dead.join("inner")).unwrap();
    sweep(parent.path());
    assert!(live.path().join("file").exists());
    drop(live);
    assert_eq!(parent.path().read_dir().unwrap().count(), 0);
}
