//! The digest of a source whose files only the compiler can find, from what its caller declares.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::input::{MAX_BYTES, MAX_DEPTH, Sources, read};
use super::tree::{Identity, Place, Tree, folder_of, identity};
use crate::hash::{self, Digest};

pub(super) fn digest(sources: &Sources, tree: &Tree) -> Result<Digest, String> {
    let mut walk = Walk::default();
    for file in &tree.files {
        walk.add([file.name.as_bytes(), &file.text]);
    }
    for (name, text) in &sources.headers {
        walk.add([name.as_bytes(), text]);
    }
    let own_folders = (tree.roots.iter()).filter_map(|&root| match &tree.files[root].place {
        Place::Disk(path) => Some(folder_of(path)),
        Place::Memory(_) => None,
    });
    let searched = own_folders.chain(sources.folders.iter().map(PathBuf::as_path));
    let searched: Vec<_> = searched.map(resolve).collect();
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
            walk.add([rest(folder), rest(&whole)].map(|p| p.into_os_string().into_encoded_bytes()));
        }
        let failed = |cause| format!("{} cannot be hashed: {cause}", path.display());
        walk.visit(path, 0).map_err(failed)?;
    }
    Ok(hash::list(&walk.digests))
}

/// An absolute path without links, even to something that is not there yet.
fn resolve(path: &Path) -> PathBuf {
    path.canonicalize()
        .unwrap_or_else(|_| match path.file_name() {
            Some(name) => resolve(folder_of(path)).join(name),
            None => path.into(),
        })
}

#[derive(Default)]
struct Walk {
    digests: Vec<Digest>,
    folders: HashMap<Identity, usize>,
    bytes: usize,
}

impl Walk {
    fn add<const N: usize>(&mut self, fields: [impl AsRef<[u8]>; N]) {
        self.digests.push(hash::list(&fields));
    }

    fn visit(&mut self, path: &Path, depth: usize) -> io::Result<()> {
        if self.bytes > MAX_BYTES || depth > MAX_DEPTH {
            return Err(io::Error::other(
                "it is larger than 64 MiB or deeper than 200",
            ));
        }
        match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => self.add(["absent"]),
            Err(error) => return Err(error),
            Ok(found) if found.is_dir() => {
                let next = self.folders.len();
                let number = *self.folders.entry(identity(path)?).or_insert(next);
                self.add([format!("folder {number}")]);
                if number == next {
                    let names = path.read_dir()?.map(|entry| Ok(entry?.file_name()));
                    let mut names = names.collect::<io::Result<Vec<_>>>()?;
                    names.sort();
                    for name in names {
                        self.add([&b"name"[..], name.as_encoded_bytes()]);
                        self.bytes += 256;
                        self.visit(&path.join(name), depth + 1)?;
                    }
                    self.add(["end"]);
                }
            }
            Ok(found) if found.is_file() && found.len() <= MAX_BYTES as u64 => {
                let bytes = read(path)?;
                self.bytes += bytes.len();
                self.add([&b"file"[..], &bytes]);
            }
            Ok(_) => return Err(io::Error::other("it holds a device, a pipe or a huge file")),
        }
        Ok(())
    }
}
