//! Reads the sources and all that they include, in every branch, once each.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use super::input::{MAX_BYTES, Root, Sources};
use super::scan::{HeaderName, Kind, scan};
use super::search::{Found, Identity, Place, Search, file_name, folder_of, identity, path_of};
use super::tree::{Edit, File, Target, Tree};
use crate::error::{At, Error, Result};

/// The message for a missing header, in clang's words.
pub(super) fn not_found(name: &str) -> String {
    format!("'{name}' file not found")
}

/// What is the same for all names of one file.
#[derive(Clone, PartialEq, Eq, Hash)]
enum FileId {
    Disk(Identity),
    Memory(String),
}

pub(super) struct Loader<'a> {
    pub tree: Tree,
    sources: &'a Sources,
    search: Search<'a>,
    /// A file is loaded again if it is found in a way that changes what it includes: through a
    /// link in another folder or, if positions count, at another position of the search path.
    loaded: HashMap<(FileId, Option<Identity>, Option<usize>), usize>,
    positions_count: bool,
    by_id: HashMap<FileId, usize>,
    names: HashSet<String>,
    bytes: usize,
    /// How many files have had their includes followed.
    followed: usize,
}

impl<'a> Loader<'a> {
    /// Loads the sources, and follows their ordinary includes. Positions on the search path
    /// count only for `#include_next`.
    pub fn new(sources: &'a Sources, positions_count: bool) -> Result<Self> {
        let mut loader = Self {
            sources,
            search: Search::new(sources)?,
            tree: Tree::default(),
            loaded: HashMap::new(),
            positions_count,
            by_id: HashMap::new(),
            names: HashSet::new(),
            bytes: 0,
            followed: 0,
        };
        let defines = Root::Text(
            "<defines>".into(),
            sources.defines.text()?.as_bytes().into(),
        );
        for root in [&defines].into_iter().chain(&sources.roots) {
            let index = loader.open_root(root)?;
            loader.tree.roots.push(index);
            loader.follow_includes()?;
        }
        loader.tree.ordinary = loader.tree.files.len();
        Ok(loader)
    }

    fn open_root(&mut self, root: &Root) -> Result<usize> {
        match root {
            Root::Text(name, text) => {
                let text = text[..text.len().min(MAX_BYTES + 1)].to_vec();
                self.add(Place::Memory(name.clone()).into(), name, text)
            }
            Root::File(path) => self.open(Place::Disk(path.clone()).into(), &file_name(path)),
            Root::Forced(name) => {
                let header = HeaderName {
                    name: name.as_bytes().into(),
                    quoted: true,
                };
                let found = self
                    .search
                    .find(&header, &Place::Disk("./<options>".into()).into());
                let missing = || Error::Invalid(format!("-include {name}: no such file"));
                self.open(found.ok_or_else(missing)?, &file_name(Path::new(name)))
            }
        }
    }

    /// Opens all that the newest file includes by name, depth first.
    pub fn follow_includes(&mut self) -> Result<()> {
        // Each file that is being read, and the index of its next directive.
        let mut stack = Vec::new();
        loop {
            stack.extend((self.followed..self.tree.files.len()).map(|file| (file, 0)));
            self.followed = self.tree.files.len();
            let Some((file, index)) = stack.pop() else {
                return Ok(());
            };
            let Some(directive) = self.tree.files[file].scan.directives.get(index) else {
                continue;
            };
            stack.push((file, index + 1));
            if let Kind::Include(header) = &directive.kind {
                let header = header.clone();
                let found = self.find(file, &header, false);
                let target = self.include(file, &header.name, found)?;
                self.tree.files[file]
                    .edits
                    .insert(index, Edit::Include(target));
            }
        }
    }

    /// Looks for a header as `#include` in this file does, or as `#include_next` does.
    pub fn find(&mut self, file: usize, header: &HeaderName, next: bool) -> Option<Found> {
        let found = match next {
            true => self.search.find_next(header, &self.tree.files[file].found),
            false => self.search.find(header, &self.tree.files[file].found),
        };
        let on_disk = match &found {
            Some(Found {
                is_beside: true, ..
            }) => return found,
            Some(Found {
                place: Place::Disk(path),
                ..
            }) => Some(path.clone()),
            _ => None,
        };
        self.tree.searches.insert((path_of(&header.name), on_disk));
        found
    }

    /// Whether all compilers find the same file for an `#include_next` in this file.
    pub fn agrees_on_next(&self, file: usize, header: &HeaderName) -> bool {
        (self.search).agrees_on_next(header, &self.tree.files[file].found)
    }

    /// Opens what was found for an include in this file.
    pub fn include(&mut self, file: usize, name: &[u8], found: Option<Found>) -> Result<Target> {
        let name = String::from_utf8_lossy(name);
        let Some(found) = found else {
            return Ok(Err(not_found(&name)));
        };
        let full_name = match self.tree.files[file].name.rsplit_once('/') {
            Some((folder, _)) if found.is_beside => format!("{folder}/{name}"),
            _ => name.to_string(),
        };
        // A header that cannot be read matters only if its branch is live. The message leaves
        // out its path, which would tie the key to this machine.
        match self.open(found, &full_name) {
            Err(error) if self.bytes > MAX_BYTES => Err(error),
            Err(Error::Io { cause, .. }) => Ok(Err(format!("{name}: {cause}"))),
            Err(Error::Source { problem, .. }) => Ok(Err(format!("{name}: {problem}"))),
            opened => opened.map(Ok),
        }
    }

    fn open(&mut self, found: Found, name: &str) -> Result<usize> {
        let (id, folder) = match &found.place {
            Place::Memory(name) => (FileId::Memory(name.clone()), None),
            Place::Disk(path) => (
                FileId::Disk(identity(path).at(path)?),
                Some(identity(folder_of(path)).at(path)?),
            ),
        };
        let key = (
            id.clone(),
            folder,
            found.position.filter(|_| self.positions_count),
        );
        if let Some(&index) = self.loaded.get(&key) {
            self.tree.files[index].found.is_beside |= found.is_beside;
            return Ok(index);
        }
        let text = match &found.place {
            Place::Disk(path) => self.sources.read(path).at(path)?,
            Place::Memory(name) => self.search.headers[name].to_vec(),
        };
        let index = self.add(found, name, text)?;
        self.tree.files[index].same_as = *self.by_id.entry(id).or_insert(index);
        self.loaded.insert(key, index);
        Ok(index)
    }

    fn add(&mut self, found: Found, name: &str, text: Vec<u8>) -> Result<usize> {
        let index = self.tree.files.len();
        let mut file = File {
            name: name.into(),
            found,
            text,
            scan: Default::default(),
            edits: BTreeMap::new(),
            same_as: index,
        };
        self.bytes += file.text.len();
        if self.bytes > MAX_BYTES {
            return Err(file.refuse("the program has more than 64 MiB of source"));
        }
        clean(&mut file.text).map_err(|problem| file.refuse(problem))?;
        while !self.names.insert(file.name.clone()) {
            file.name = format!("{index}/{}", file.name);
        }
        file.scan = scan(&file.text);
        self.tree.files.push(file);
        Ok(index)
    }
}

/// Makes a file as people save it the same bytes as a clean one.
pub(super) fn clean(text: &mut Vec<u8>) -> Result<(), &'static str> {
    // Programs often count a C string's terminator in its length.
    while text.pop_if(|last| *last == 0).is_some() {}
    match memchr::memchr_iter(0, text).count() {
        0 => {}
        // Compilers take a stray NUL for a blank.
        nuls if nuls <= text.len() / 10 => {
            (text.iter_mut().filter(|byte| **byte == 0)).for_each(|nul| *nul = b' ');
        }
        _ => return Err("it holds NUL bytes, so it is UTF-16 or not text; save it as UTF-8"),
    }
    if text.starts_with("\u{feff}".as_bytes()) {
        text.drain(.."\u{feff}".len());
    }
    if memchr::memchr(b'\r', text).is_some() {
        let mut before = 0;
        text.retain_mut(|byte| {
            let is_second_half = (before, *byte) == (b'\r', b'\n');
            before = *byte;
            *byte = if before == b'\r' { b'\n' } else { before };
            !is_second_half
        });
    }
    if !text.ends_with(b"\n") {
        text.push(b'\n');
    }
    // A last line that is continued must not swallow what is pasted after it.
    if text
        .iter()
        .rfind(|byte| !matches!(byte, b' ' | b'\t'..=b'\r'))
        == Some(&b'\\')
    {
        text.push(b'\n');
    }
    Ok(())
}
