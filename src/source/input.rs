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
