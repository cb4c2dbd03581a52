//! The key of a source whose files only the compiler can find, from what its caller declares.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::input::{FolderKind, MAX_BYTES, MAX_DEPTH, Sources, read};
use super::scan::CLOCK_MACROS;
use super::search::{Identity, Place, folder_of, identity};
use super::stamp::Stamp;
use super::tree::{File, Tree};
use crate::hash::{self, Digest};

/// The declared files as they were at one moment.
#[derive(PartialEq)]
pub(super) struct Snapshot {
    pub digest: Digest,
    /// The digest of the expanded texts at that moment.
    texts: Digest,
    /// The declared files and the tree's, with what shows an edit even after it is undone.
    stamps: Vec<(PathBuf, Option<Stamp>)>,
}

impl Snapshot {
    /// `texts` is the digest of the tree's expanded texts.
    pub fn take(sources: &Sources, tree: &Tree, texts: Digest) -> Result<Self, String> {
        let mut walk = Walk::default();
        let (ordinary, predicted) = tree.files.split_at(tree.ordinary);
        for file in ordinary {
            walk.add([file.name.as_bytes(), &file.text]);
        }
        for (name, text) in &sources.headers {
            walk.add([name.as_bytes(), text]);
        }
        let roots = tree
            .roots
            .iter()
            .filter_map(|&root| on_disk(&tree.files[root]));
        let searched = roots
            .map(folder_of)
            .chain(sources.folders.iter().map(|it| &*it.path));
        let searched: Vec<_> = searched.map(resolve).collect();
        for folder in &sources.folders {
            if folder.kind == FolderKind::Quoted {
                walk.add(["-iquote"]);
            }
        }
        for path in &sources.depends {
            // Where it lies from each searched folder decides what finds it, and survives a move.
            let whole = resolve(path);
            for folder in &searched {
                let shared = folder
                    .iter()
                    .zip(&whole)
                    .take_while(|(a, b)| a == b)
                    .count();
                let rest = |path: &Path| path.iter().skip(shared).collect::<PathBuf>();
                let paths = [rest(folder), rest(&whole)];
                walk.add(paths.map(|path| path.into_os_string().into_encoded_bytes()));
            }
            let failed = |cause| format!("{} cannot be hashed: {cause}", path.display());
            walk.visit(path, 0).map_err(failed)?;
        }
        // In these cases the declaration alone does not say what the compiler makes.
        let is_declared = |path| identity(path).is_ok_and(|file| walk.files.contains(&file));
        if !predicted.iter().filter_map(on_disk).all(is_declared)
            || tree.rests_on_search_path
            || tree.mentions(|m| m.clock || m.include_level)
            || walk.mentions_clock
        {
            walk.add([texts]);
        }
        let files = tree.files.iter().filter_map(on_disk);
        files
            .filter(|path| path.is_file())
            .for_each(|path| walk.stamp(path));
        Ok(Self {
            digest: hash::list(&walk.digests),
            texts,
            stamps: walk.stamps,
        })
    }

    /// A file in the working folder that a compiler could have taken for one of the program's.
    /// PoCL looks there before the include folders.
    pub fn shadowing_file(&self, tree: &Tree) -> Option<PathBuf> {
        let endings = self.stamps.iter().flat_map(|(path, _)| {
            let names = (1..path.iter().count()).map(|skipped| path.iter().skip(skipped).collect());
            names.map(move |name: PathBuf| (name, Some(path.clone())))
        });
        let mut names = tree.searches.iter().cloned().chain(endings);
        let id = |path: &Path| identity(path).ok();
        let shadows = |(name, meant): &(PathBuf, Option<PathBuf>)| {
            name.is_file() && id(name) != meant.as_deref().and_then(id)
        };
        names.find(shadows).map(|(name, _)| name)
    }
}

fn on_disk(file: &File) -> Option<&Path> {
    match &file.found.place {
        Place::Disk(path) => Some(path),
        Place::Memory(_) => None,
    }
}

/// An absolute path without links, even to something that is not there yet.
fn resolve(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.file_name()) {
        (Ok(real), _) => real,
        (_, Some(name)) => resolve(folder_of(path)).join(name),
        _ => path.into(),
    }
}

#[derive(Default)]
struct Walk {
    digests: Vec<Digest>,
    stamps: Vec<(PathBuf, Option<Stamp>)>,
    files: HashSet<Identity>,
    /// Each folder's number, in the order of their first visits.
    folders: HashMap<Identity, usize>,
    bytes: usize,
    mentions_clock: bool,
}

impl Walk {
    fn add<const N: usize>(&mut self, fields: [impl AsRef<[u8]>; N]) {
        self.digests.push(hash::list(fields));
    }

    fn stamp(&mut self, path: &Path) {
        (self.stamps).push((path.into(), Stamp::of(path)));
    }

    fn visit(&mut self, path: &Path, depth: usize) -> io::Result<()> {
        if self.bytes > MAX_BYTES || depth > MAX_DEPTH {
            return Err(io::Error::other(
                "it is larger than 64 MiB or deeper than 200",
            ));
        }
        self.stamp(path);
        match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => self.add(["absent"]),
            Err(error) => return Err(error),
            Ok(found) if found.is_dir() => self.visit_folder(path, depth)?,
            Ok(found) if found.is_file() && found.len() <= MAX_BYTES as u64 => {
                let (bytes, _) = read(path)?;
                let has = |name: &&str| memmem::find(&bytes, name.as_bytes()).is_some();
                self.mentions_clock |= CLOCK_MACROS.iter().any(has);
                self.bytes += bytes.len();
                self.files.insert(identity(path)?);
                self.add([&b"file"[..], &bytes]);
            }
            Ok(_) => return Err(io::Error::other("it holds a device, a pipe or a huge file")),
        }
        Ok(())
    }

    fn visit_folder(&mut self, folder: &Path, depth: usize) -> io::Result<()> {
        let next = self.folders.len();
        let number = *self.folders.entry(identity(folder)?).or_insert(next);
        self.add([format!("folder {number}")]);
        if number != next {
            return Ok(());
        }
        let names = folder.read_dir()?.map(|entry| Ok(entry?.file_name()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        names.sort();
        for name in names {
            self.add([&b"name"[..], name.as_encoded_bytes()]);
            self.bytes += 256;
            self.visit(&folder.join(name), depth + 1)?;
        }
        self.add(["end"]);
        Ok(())
    }
}
