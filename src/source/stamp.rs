//! What shows that a file was edited, even after the edit is undone.

use std::path::Path;
use std::time::SystemTime;

#[derive(Debug, PartialEq)]
pub(crate) struct Stamp {
    modified: Option<SystemTime>,
    /// The inode, and when it last changed, which no program can set.
    #[cfg(unix)]
    changed: (u64, i64, i64),
}

impl Stamp {
    /// The stamp of a file or a folder, if it is there.
    pub fn of(path: &Path) -> Option<Self> {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;
        let metadata = path.metadata().ok()?;
        Some(Self {
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            changed: (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()),
        })
    }
}
