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
    /// The include folders.
    pub folders: Vec<PathBuf>,
    pub defines: Defines,
    /// The files and folders given to `depends_on`.
    pub depends: Vec<PathBuf>,
    /// What was read from pipes. Clones share it, because a pipe can be read only once.
    pub(super) pipes: Arc<Mutex<HashMap<PathBuf, Vec<u8>>>>,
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
    /// Reads a source, which may be a pipe such as `/dev/stdin`.
    pub(super) fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        if path.is_file() {
            return read(path);
        }
        let mut pipes = lock(&self.pipes);
        if !pipes.contains_key(path) {
            pipes.insert(path.into(), read(path)?);
        }
        Ok(pipes[path].clone())
    }
}

/// Reads a file, but at most one byte more than the limit.
pub(super) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let (file, most) = (File::open(path)?, MAX_BYTES as u64 + 1);
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(most) as usize + 2);
    file.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}
