//! Private folders, and names that no other process or thread uses.
//!
//! `tempfile` does this too, but would add its own dependencies to every user's build.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::error::{At, Result};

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

/// The path as text, if it needs no quoting in an option string.
pub(crate) fn plain(path: &Path) -> Option<&str> {
    let text = path.to_str()?;
    let is_plain = |b: &u8| b.is_ascii_alphanumeric() || b"/._-+".contains(b);
    text.as_bytes().iter().all(is_plain).then_some(text)
}

/// A temporary folder, removed when this is dropped.
pub(crate) struct Scratch(PathBuf);

impl Scratch {
    pub fn new() -> Result<Self> {
        let mut base = std::env::temp_dir();
        if cfg!(unix) && (plain(&base).is_none() || base.is_relative()) {
            base = "/tmp".into();
        }
        let folder = base.join(&*format!("oclkit-{}", nonce()));
        create_private(&folder).at(&folder)?;
        Ok(Self(folder))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(self.path());
    }
}
