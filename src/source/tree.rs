//! Reads every file that a program could include, once each.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Component, Path, PathBuf};

use super::input::{MAX_BYTES, MAX_DEPTH, Root, Sources};
use super::scan::{Kind, Scan, scan};
use crate::error::{At, Error, Result};

pub(super) struct Tree {
    pub files: Vec<File>,
    /// The defines, then the program's sources.
    pub roots: Vec<usize>,
}

pub(super) struct File {
    /// What `__FILE__` says: unique, and the same wherever the tree is.
    pub name: String,
    pub place: Place,
    /// Without a byte-order mark, and with `\n` after every line.
    pub text: Vec<u8>,
    pub scan: Scan,
    /// For each include in turn: its file, or why there is none.
    pub includes: Vec<Result<usize, String>>,
    /// The first file that is this one, under whatever path.
    pub same_as: usize,
}

#[derive(Clone)]
pub(super) enum Place {
    Disk(PathBuf),
    Memory(String),
}

impl File {
    /// What to call it in a message.
    pub fn shown(&self) -> String {
        match &self.place {
            Place::Disk(path) => path.to_string_lossy().into_owned(),
            Place::Memory(name) => name.clone(),
        }
    }

    pub fn refuse(&self, problem: String) -> Error {
        let file = self.shown();
        Error::Source { file, problem }
    }
}

/// What is the same for all paths to one file or folder.
pub(super) type Identity = String;

#[cfg(unix)]
pub(super) fn identity(path: &Path) -> io::Result<Identity> {
    use std::os::unix::fs::MetadataExt;
    let found = path.metadata()?;
    Ok(format!("{}:{}", found.dev(), found.ino()))
}
#[cfg(not(unix))]
pub(super) fn identity(path: &Path) -> io::Result<Identity> {
    Ok(format!("{:?}", path.canonicalize()?))
}

/// The folder that a file is in, which is `.` for a bare name.
pub(super) fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    }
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

impl Tree {
    pub fn load(sources: &Sources) -> Result<Self> {
        let mut loader = Loader {
            sources,
            headers: HashMap::new(),
            files: Vec::new(),
            by_place: HashMap::new(),
            by_identity: HashMap::new(),
            names: HashSet::new(),
            bytes: 0,
        };
        for at in 0..sources.headers.len() {
            let name = sources.headers[at].0.as_str();
            let normal = normal(Path::new(name)).unwrap_or_default();
            if normal.is_empty() {
                return Err(Error::Source {
                    file: name.into(),
                    problem: "a header's name must be a relative path that does not lead upwards"
                        .into(),
                });
            }
            loader.headers.insert(normal, at);
        }
        let mut roots = Vec::new();
        roots.push(loader.root_text("<defines>", sources.defines.text()?.as_bytes())?);
        for root in &sources.roots {
            roots.push(match root {
                Root::Text(name, text) => loader.root_text(name, text)?,
                Root::File(path) => loader.open(Place::Disk(path.clone()), &file_name(path), 0)?,
                Root::Forced(name) => {
                    let beside = Place::Disk("./<options>".into());
                    let Some((place, _)) = loader.find(Some(&beside), name) else {
                        return Err(Error::Invalid(format!("-include {name}: no such file")));
                    };
                    loader.open(place, &file_name(Path::new(name)), 0)?
                }
            });
        }
        let files = loader.files;
        Ok(Self { files, roots })
    }

    /// Names the first file for which `uses` has an answer.
    pub fn reason(&self, uses: fn(&Scan) -> Option<&'static str>) -> Option<String> {
        for file in &self.files {
            if let Some(what) = uses(&file.scan) {
                return Some(format!("{} uses {what}", file.shown()));
            }
        }
        None
    }
}

pub(super) fn file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

struct Loader<'a> {
    sources: &'a Sources,
    /// The sources' headers, by their normal names.
    headers: HashMap<String, usize>,
    files: Vec<File>,
    by_place: HashMap<String, usize>,
    by_identity: HashMap<String, usize>,
    names: HashSet<String>,
    bytes: usize,
}

impl Loader<'_> {
    fn root_text(&mut self, name: &str, text: &[u8]) -> Result<usize> {
        let text = text[..text.len().min(MAX_BYTES + 1)].to_vec();
        let at = self.add(Place::Memory(name.into()), name, text, self.files.len())?;
        self.follow(at, 0)
    }

    /// Looks beside the including file, then in memory, then in the folders.
    /// Also says whether the first of these found it.
    fn find(&self, beside: Option<&Place>, name: &str) -> Option<(Place, bool)> {
        let on_disk = |path: PathBuf| path.is_file().then_some(Place::Disk(path));
        let in_memory = |name: &Path| {
            let name = normal(name)?;
            (self.headers.contains_key(name.as_str())).then_some(Place::Memory(name))
        };
        let near = match beside {
            Some(Place::Disk(path)) => on_disk(path.parent()?.join(name)),
            Some(Place::Memory(own)) => in_memory(&folder_of(Path::new(own)).join(name)),
            None => None,
        };
        if let Some(place) = near {
            return Some((place, true));
        }
        let far = match in_memory(Path::new(name)) {
            Some(place) => place,
            None if Path::new(name).is_absolute() => on_disk(name.into())?,
            None => (self.sources.folders.iter()).find_map(|folder| on_disk(folder.join(name)))?,
        };
        Some((far, false))
    }

    fn open(&mut self, place: Place, name: &str, depth: usize) -> Result<usize> {
        let (file, key) = match &place {
            Place::Memory(name) => (format!("/{name}"), format!("/{name}")),
            // A file on disk is keyed on its folder too, because that decides what it includes.
            Place::Disk(path) => {
                let file = identity(path).at(path)?;
                let key = format!("{file} in {}", identity(folder_of(path)).at(path)?);
                (file, key)
            }
        };
        if let Some(&at) = self.by_place.get(key.as_str()) {
            return Ok(at);
        }
        let text = match &place {
            Place::Disk(path) => self.sources.read(path).at(path)?,
            Place::Memory(name) => self.sources.headers[self.headers[name.as_str()]].1.to_vec(),
        };
        let same_as = *(self.by_identity.get(file.as_str())).unwrap_or(&self.files.len());
        let at = self.add(place, name, text, same_as)?;
        self.by_identity.insert(file, same_as);
        self.by_place.insert(key, at);
        self.follow(at, depth)
    }

    fn add(&mut self, place: Place, name: &str, text: Vec<u8>, same_as: usize) -> Result<usize> {
        let mut file = File {
            name: name.into(),
            place,
            text,
            scan: Scan::default(),
            includes: Vec::new(),
            same_as,
        };
        self.bytes += file.text.len();
        if self.bytes > MAX_BYTES {
            return Err(file.refuse("the program has more than 64 MiB of source".into()));
        }
        if memchr::memchr(0, &file.text).is_some() {
            let problem = "it holds NUL bytes, so it is UTF-16 or not text; save it as UTF-8";
            return Err(file.refuse(problem.into()));
        }
        while !self.names.insert(file.name.clone()) {
            file.name = format!("{}/{}", self.files.len(), file.name);
        }
        clean(&mut file.text);
        file.scan = scan(&file.text);
        self.files.push(file);
        Ok(self.files.len() - 1)
    }

    /// Opens all that a file includes, in every branch.
    fn follow(&mut self, at: usize, depth: usize) -> Result<usize> {
        if depth > MAX_DEPTH {
            return Err(too_deep(&self.files[at]));
        }
        for index in 0..self.files[at].scan.directives.len() {
            let file = &self.files[at];
            let Kind::Include { name, quoted } = &file.scan.directives[index].kind else {
                continue;
            };
            let name = name.clone();
            let found = match self.find(quoted.then_some(&file.place), &name) {
                None => Err(format!("'{name}' file not found")),
                Some((place, near)) => {
                    let full = match file.name.rsplit_once('/') {
                        Some((folder, _)) if near => format!("{folder}/{name}"),
                        _ => name.clone(),
                    };
                    let count = self.files.len();
                    match self.open(place, &full, depth + 1) {
                        // A header that cannot be read matters only if its branch is live.
                        Err(error) if self.files.len() == count && self.bytes <= MAX_BYTES => {
                            Err(unreadable(&name, error))
                        }
                        opened => Ok(opened?),
                    }
                }
            };
            self.files[at].includes.push(found);
        }
        Ok(at)
    }
}

/// The error's cause, without the path that would tie the key to this machine.
fn unreadable(name: &str, error: Error) -> String {
    match error {
        Error::Io { cause, .. } => format!("{name}: {cause}"),
        Error::Source { problem, .. } => format!("{name}: {problem}"),
        other => format!("{other}"),
    }
}

pub(super) fn too_deep(file: &File) -> Error {
    file.refuse(format!("includes nest more than {MAX_DEPTH} deep"))
}

/// Makes a file as people save it the same bytes as a clean one.
fn clean(text: &mut Vec<u8>) {
    if let [0xEF, 0xBB, 0xBF, rest @ ..] = &**text {
        *text = rest.to_vec();
    }
    if memchr::memchr(b'\r', text).is_some() {
        let (saved, mut before) = (std::mem::take(text), 0);
        for &byte in &saved {
            match (before, byte) {
                (b'\r', b'\n') => {}
                (_, b'\r') => text.push(b'\n'),
                _ => text.push(byte),
            }
            before = byte;
        }
    }
    if !text.ends_with(b"\n") {
        text.push(b'\n');
    }
    // A last line that is continued must not swallow what is pasted after it.
    let mut end = &**text;
    while let [rest @ .., b' ' | b'\t'..=b'\r'] = end {
        end = rest;
    }
    if end.ends_with(b"\\") {
        text.push(b'\n');
    }
}
