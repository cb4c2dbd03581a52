//! The digest of a source whose files only the compiler can find, from what its caller declares.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::tree::{Place, Tree, folder_of, identity, read};
use super::{MAX_BYTES, MAX_DEPTH, Sources};
use crate::collections::{Table, sort};
use crate::hash::{self, Digest, Hasher};

pub(super) fn digest(sources: &Sources, tree: &Tree) -> Result<Digest, String> {
    let mut walk = Walk::default();
    for file in &tree.files {
        walk.add(&[file.name.as_bytes(), &file.text]);
    }
    for (name, text) in &sources.headers {
        walk.add(&[name.as_bytes(), text]);
    }
    let mut searched = Vec::new();
    for &root in &tree.roots {
        if let Place::Disk(path) = &tree.files[root].place {
            searched.push(resolve(folder_of(path)));
        }
    }
    for folder in &sources.folders {
        searched.push(resolve(folder));
    }
    for path in &sources.depends {
        // Where it lies from each searched folder decides what finds it, and survives a move.
        let whole = resolve(path);
        for folder in &searched {
            let (mut from, mut to) = (folder.iter(), whole.iter());
            let (mut up, mut down) = (folder.as_path(), whole.as_path());
            while let (Some(a), Some(b)) = (from.next(), to.next())
                && a == b
            {
                (up, down) = (from.as_path(), to.as_path());
            }
            walk.add(&[bytes(up), bytes(down)]);
        }
        if let Err(cause) = walk.visit(path, 0) {
            return Err(format!("{} cannot be hashed: {cause}", path.display()));
        }
    }
    Ok(walk.hasher.finish())
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

/// An absolute path without links, even to something that is not there yet.
fn resolve(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.file_name()) {
        (Ok(real), _) => real,
        (_, Some(name)) => resolve(folder_of(path)).join(name),
        _ => path.to_owned(),
    }
}

#[derive(Default)]
struct Walk {
    hasher: Hasher,
    folders: Table,
    bytes: usize,
}

impl Walk {
    fn add(&mut self, fields: &[&[u8]]) {
        self.hasher.item(&hash::list(fields));
    }

    fn visit(&mut self, path: &Path, depth: usize) -> io::Result<()> {
        let refuse = |problem: &str| Err(io::Error::other(String::from(problem)));
        if self.bytes > MAX_BYTES || depth > MAX_DEPTH {
            return refuse("it is larger than 64 MiB or deeper than 200");
        }
        match path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => self.add(&[b"absent"]),
            Err(error) => return Err(error),
            Ok(found) if found.is_dir() => self.visit_folder(path, depth)?,
            Ok(found) if found.is_file() && found.len() <= MAX_BYTES as u64 => {
                let bytes = read(path)?;
                self.bytes += bytes.len();
                self.add(&[b"file", &bytes]);
            }
            Ok(_) => return refuse("it holds a device, a pipe or a huge file"),
        }
        Ok(())
    }

    fn visit_folder(&mut self, folder: &Path, depth: usize) -> io::Result<()> {
        let (identity, next) = (identity(folder)?, self.folders.len());
        let number = *self.folders.get(identity.as_str()).unwrap_or(&next);
        self.add(&[format!("folder {number}").as_bytes()]);
        if self.folders.insert(identity, number).is_some() {
            return Ok(());
        }
        let mut names = Vec::new();
        for entry in folder.read_dir()? {
            names.push(PathBuf::from(entry?.file_name()));
        }
        sort(&mut names, &|a, b| bytes(a).cmp(bytes(b)));
        for name in &names {
            self.add(&[b"name", bytes(name)]);
            self.bytes += 256;
            self.visit(&folder.join(name.as_os_str()), depth + 1)?;
        }
        self.add(&[b"end"]);
        Ok(())
    }
}
