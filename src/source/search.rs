//! Finds the file that a header's name stands for.

use std::collections::HashMap;
use std::io;
use std::path::{Component, Path, PathBuf};

use super::input::{Folder, FolderKind, Sources};
use super::scan::HeaderName;
use crate::error::{Error, Result};

/// Headers that come with a compiler, and so are as much in the key as its version is.
pub(super) const COMPILER_HEADERS: [&str; 11] = [
    "float.h",
    "iso646.h",
    "limits.h",
    "opencl-c-base.h",
    "opencl-c.h",
    "stdalign.h",
    "stdarg.h",
    "stdbool.h",
    "stddef.h",
    "stdint.h",
    "stdnoreturn.h",
];

pub(super) fn is_compiler_header(name: &[u8]) -> bool {
    COMPILER_HEADERS.iter().any(|own| own.as_bytes() == name)
}

#[derive(Clone, PartialEq)]
pub(super) enum Place {
    Disk(PathBuf),
    Memory(String),
}

/// A file, and how it was found.
#[derive(Clone)]
pub(super) struct Found {
    pub place: Place,
    /// Whether it lies beside the file that includes it.
    pub is_beside: bool,
    /// The index of the search path after which its `#include_next` goes on: 0 is the headers
    /// in memory, and the folders follow. A file that is found beside another has that one's.
    pub position: Option<usize>,
}

impl From<Place> for Found {
    fn from(place: Place) -> Self {
        Self {
            place,
            is_beside: false,
            position: None,
        }
    }
}

pub(super) struct Search<'a> {
    /// The headers in memory, by their normal names.
    pub headers: HashMap<String, &'a [u8]>,
    folders: &'a [Folder],
}

impl<'a> Search<'a> {
    pub fn new(sources: &'a Sources) -> Result<Self> {
        let headers = sources.headers.iter().map(|(name, text)| {
            match normal(Path::new(name)).filter(|normal| !normal.is_empty()) {
                Some(normal) => Ok((normal, &**text)),
                None => Err(Error::Source {
                    file: name.clone(),
                    problem: "a header's name must be a relative path that does not lead upwards"
                        .into(),
                }),
            }
        });
        Ok(Self {
            headers: headers.collect::<Result<_>>()?,
            folders: &sources.folders,
        })
    }

    /// Looks as `#include` does: beside the including file, if the name is quoted, and then
    /// along the search path.
    pub fn find(&self, header: &HeaderName, including: &Found) -> Option<Found> {
        let name = &path_of(&header.name);
        let beside = match &including.place {
            _ if !header.quoted => None,
            Place::Disk(path) => on_disk(path.parent()?.join(name)),
            Place::Memory(own) => self.in_memory(&folder_of(Path::new(own)).join(name)),
        };
        match beside {
            Some(place) => Some(Found {
                place,
                is_beside: true,
                position: including.position.filter(|_| name.is_relative()),
            }),
            None if name.is_absolute() => on_disk(name.clone()).map(Found::from),
            None => (0..=self.folders.len())
                .filter(|&index| header.quoted || !self.is_for_quoted_names(index))
                .find_map(|index| self.find_at(index, name)),
        }
    }

    fn is_for_quoted_names(&self, index: usize) -> bool {
        index > 0 && self.folders[index - 1].kind == FolderKind::Quoted
    }

    /// Looks as `#include_next` does.
    pub fn find_next(&self, header: &HeaderName, including: &Found) -> Option<Found> {
        let name = &path_of(&header.name);
        let Some(own) = including.position.filter(|_| name.is_relative()) else {
            return self.find(header, including);
        };
        // Compilers drop a folder that is given a second time.
        let folders: Vec<_> = (self.folders.iter())
            .map(|it| (identity(&it.path).ok(), it.kind == FolderKind::Quoted))
            .collect();
        (own + 1..=folders.len())
            .filter(|&index| !folders[..index - 1].contains(&folders[index - 1]))
            .find_map(|index| self.find_at(index, name))
    }

    /// Whether all compilers find the same file for an `#include_next`. In a file that was found
    /// beside another, older ones go on from that other file's folder, and newer ones start again.
    pub fn agrees_on_next(&self, header: &HeaderName, including: &Found) -> bool {
        let place = |found: Option<Found>| found.map(|it| it.place);
        !including.is_beside
            || place(self.find_next(header, including)) == place(self.find(header, including))
    }

    fn find_at(&self, index: usize, name: &Path) -> Option<Found> {
        let place = match index.checked_sub(1) {
            None => self.in_memory(name),
            Some(folder) => on_disk(self.folders[folder].path.join(name)),
        };
        Some(Found {
            position: Some(index),
            ..place?.into()
        })
    }

    fn in_memory(&self, name: &Path) -> Option<Place> {
        let name = normal(name).filter(|name| self.headers.contains_key(name));
        name.map(Place::Memory)
    }
}

fn on_disk(path: PathBuf) -> Option<Place> {
    path.is_file().then_some(Place::Disk(path))
}

/// A header's name as a path. On Unix it need not be UTF-8.
pub(super) fn path_of(name: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(name).into();
    #[cfg(not(unix))]
    return String::from_utf8_lossy(name).into_owned().into();
}

/// What is the same for all paths to one file or folder.
#[cfg(unix)]
pub(super) type Identity = (u64, u64);
#[cfg(not(unix))]
pub(super) type Identity = PathBuf;

pub(super) fn identity(path: &Path) -> io::Result<Identity> {
    #[cfg(unix)]
    use std::os::unix::fs::MetadataExt;
    #[cfg(unix)]
    return path.metadata().map(|found| (found.dev(), found.ino()));
    #[cfg(not(unix))]
    return path.canonicalize();
}

/// The folder that a file is in, which is `.` for a bare name.
pub(super) fn folder_of(path: &Path) -> &Path {
    let parent = path.parent().filter(|p| !p.as_os_str().is_empty());
    parent.unwrap_or(Path::new("."))
}

pub(super) fn file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// A path as a compiler takes it and repeats it. On Windows it knows no `\\?\`, and a last
/// backslash would escape a quote.
pub(super) fn for_compiler(path: &Path) -> String {
    let path = path.display().to_string();
    if !cfg!(windows) {
        return path;
    }
    let path = path.replace(r"\\?\UNC\", r"\\");
    path.trim_start_matches(r"\\?\").replace('\\', "/")
}

/// A name without `.` and `..`, unless it leaves the folder that it starts in.
pub(super) fn normal(name: &Path) -> Option<String> {
    let mut parts = Vec::new();
    for part in name.components() {
        match part {
            Component::Normal(part) => parts.push(part.to_str()?),
            Component::ParentDir => drop(parts.pop()?),
            Component::CurDir => {}
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(parts.join("/"))
}
