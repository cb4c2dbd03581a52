//! What a caller says about a program's sources, and the limits on them.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::define::Defines;
use crate::sync::lock;

/// How deeply includes may nest.
pub(super) const MAX_DEPTH: usize = 200;
/// The most bytes of source in one program.
pub(super) const MAX_BYTES: usize = 64 << 20;

/// Where a program's text comes from.
#[derive(Clone, Default)]
pub(crate) struct Sources {
    pub roots: Vec<Root>,
    /// Headers held in memory. Of two with one name, the later is used.
    pub headers: Vec<(String, Arc<[u8]>)>,
    /// The include folders, in the order in which they are searched.
    pub folders: Vec<Folder>,
    pub defines: Defines,
    /// The files and folders given to `depends_on`.
    pub depends: Vec<PathBuf>,
    /// Whether the compiler's text is to start with the last source as comments, so that its line
    /// N reads like that source's line N.
    pub starts_with_copy: bool,
    /// What was read from pipes. Clones share it, because a pipe can be read only once.
    pub(super) pipes: Arc<Mutex<HashMap<PathBuf, Vec<u8>>>>,
}

/// A folder on the search path.
#[derive(Clone)]
pub(crate) struct Folder {
    pub kind: FolderKind,
    pub path: PathBuf,
}

#[cfg(test)]
impl Folder {
    pub fn plain(path: PathBuf) -> Self {
        let kind = FolderKind::Plain;
        Self { kind, path }
    }
}

/// The option that named a folder. Clang searches the kinds in this order.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum FolderKind {
    /// `-iquote`, which is searched for `"name"` and not for `<name>`.
    Quoted,
    /// `-I`
    Plain,
    /// `-isystem`
    System,
    /// `-idirafter`
    Last,
}

/// A source that is compiled whether or not anything includes it.
#[derive(Clone)]
pub(crate) enum Root {
    File(PathBuf),
    Text(String, Arc<[u8]>),
    /// The name after `-include`, which is looked for like a header.
    Forced(String),
}

impl Sources {
    /// Adds a folder to the search path, after the others of its kind.
    pub fn add_folder(&mut self, kind: FolderKind, path: PathBuf) {
        // Clang ignores an `-I` for a folder that it is also given as a system's.
        let is_system = |it: &Folder| it.kind > FolderKind::Plain && it.path == path;
        if kind > FolderKind::Plain {
            (self.folders).retain(|it| it.kind != FolderKind::Plain || it.path != path);
        } else if kind == FolderKind::Plain && self.folders.iter().any(is_system) {
            return;
        }
        let position = self.folders.partition_point(|it| it.kind <= kind);
        self.folders.insert(position, Folder { kind, path });
    }

    /// Reads a source, which may be a pipe such as `/dev/stdin`.
    pub(super) fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        if let Some(bytes) = lock(&self.pipes).get(path) {
            return Ok(bytes.clone());
        }
        let (bytes, is_file) = read(path)?;
        if !is_file {
            lock(&self.pipes).insert(path.into(), bytes.clone());
        }
        Ok(bytes)
    }
}

/// Reads at most one byte more than the limit. Also says whether it was an ordinary file.
pub(super) fn read(path: &Path) -> io::Result<(Vec<u8>, bool)> {
    let (file, most) = (File::open(path)?, MAX_BYTES as u64 + 1);
    let metadata = file.metadata()?;
    let mut bytes = Vec::with_capacity(metadata.len().min(most) as usize + 2);
    file.take(most).read_to_end(&mut bytes)?;
    Ok((bytes, metadata.is_file()))
}
