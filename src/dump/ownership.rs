//! Tells the files that an earlier dump wrote from the user's files in the same folder.
//!
//! A dump records the checksum of each file that it writes. A file is the dump's only
//! while it matches, so one that the user has edited or replaced is the user's.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use sha2::{Digest, Sha256};

use super::layout::{CHECKSUMS, KERNELS, MANIFEST};
use super::manifest::Manifest;
use crate::error::{At, Error, Result};

const HEADER: &str = "# Written by oclkit: a later dump replaces only the files that match.\n";

/// The lines of a checksum file, in the format of `sha256sum`.
#[derive(Clone, Default)]
pub(super) struct Checksums(BTreeSet<Checksum>);

#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
struct Checksum {
    path: String,
    sha256: String,
}

impl Checksum {
    fn new(path: &str, bytes: &[u8]) -> Self {
        let (path, sha256) = (path.into(), hex::encode(Sha256::digest(bytes)));
        Self { path, sha256 }
    }
}

impl Checksums {
    pub fn of(files: &[(String, &[u8])]) -> Self {
        Self(
            files
                .iter()
                .map(|(path, bytes)| Checksum::new(path, bytes))
                .collect(),
        )
    }

    pub fn union(&self, other: &Self) -> Self {
        Self(&self.0 | &other.0)
    }

    pub fn to_text(&self) -> String {
        let lines = self
            .0
            .iter()
            .map(|sum| format!("{}  {}\n", sum.sha256, sum.path));
        HEADER.to_owned() + &lines.collect::<String>()
    }

    fn parse(text: &str) -> Option<Self> {
        let lines = text.strip_prefix(HEADER)?.lines().map(|line| {
            let (sha256, path) = line.split_once("  ")?;
            let (path, sha256) = (path.into(), sha256.into());
            Some(Checksum { path, sha256 })
        });
        lines.collect::<Option<_>>().map(Self)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|sum| sum.path.as_str())
    }
}

/// What is in a dump's folder before it is written.
pub(super) struct Contents<'a> {
    folder: &'a Path,
    /// The entries of the folder and of `kernels/`, by their paths in the dump.
    /// No other path is ever opened, whatever a manifest or a checksum file lists.
    entries: BTreeMap<String, Metadata>,
}

impl<'a> Contents<'a> {
    /// `None` if the folder does not exist. It is an error if it, or `kernels` in it, is a file or a link.
    pub fn read(folder: &'a Path) -> Result<Option<Self>> {
        let mut entries = BTreeMap::new();
        if !is_real_folder(folder)? {
            return Ok(None);
        }
        list(folder, "", &mut entries).at(folder)?;
        let kernels = folder.join(KERNELS);
        if is_real_folder(&kernels)? {
            list(&kernels, &format!("{KERNELS}/"), &mut entries).at(&kernels)?;
        }
        Ok(Some(Self { folder, entries }))
    }

    /// The files of an earlier dump that are unchanged, which may be removed.
    ///
    /// It is an error if anything else is in the way of one of the `new` files, or of their checksums.
    pub fn replaceable(&self, new: &Checksums) -> Result<Checksums> {
        let recorded = self
            .text(CHECKSUMS)
            .and_then(|text| Checksums::parse(&text));
        let ours = match &recorded {
            Some(recorded) => &self.checksums(recorded.paths()).0 & &recorded.0,
            None => self.checksums(self.dumped_without_checksums()).0,
        };
        let ours = Checksums(ours);
        let mut owned: BTreeSet<_> = ours.paths().collect();
        owned.extend(recorded.is_some().then_some(CHECKSUMS));
        let is_free = |path: &str| match self.entries.contains_key(path) {
            true => owned.contains(path),
            // Where the file system ignores case, the path may lead to a file of another name.
            false => {
                self.folder.join(path).symlink_metadata().is_err()
                    || owned
                        .iter()
                        .any(|own| own.to_lowercase() == path.to_lowercase())
            }
        };
        let mut wanted = [MANIFEST, CHECKSUMS].into_iter().chain(new.paths());
        match wanted.find(|path| !is_free(path)) {
            Some(path) => Err(refusal(
                &self.folder.join(path),
                "is no part of an earlier dump, or has been changed since",
            )),
            None => Ok(ours),
        }
    }

    /// The bytes of an ordinary file. A link is not followed.
    fn bytes(&self, path: &str) -> Option<Vec<u8>> {
        self.entries.get(path).filter(|entry| entry.is_file())?;
        fs::read(self.folder.join(path)).ok()
    }

    fn text(&self, path: &str) -> Option<String> {
        String::from_utf8(self.bytes(path)?).ok()
    }

    fn checksums(&self, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Checksums {
        let checksum = |path: &str| Some(Checksum::new(path, &self.bytes(path)?));
        Checksums(
            paths
                .into_iter()
                .filter_map(|path| checksum(path.as_ref()))
                .collect(),
        )
    }

    /// The files of a dump by oclkit 0.1, which has only its manifest to show for them.
    fn dumped_without_checksums(&self) -> Vec<String> {
        /// A dump writes its files at once. One that is older or newer than this was edited or replaced.
        const SAME_TIME: Duration = Duration::from_secs(2);
        let Some(text) = self.text(MANIFEST) else {
            return Vec::new();
        };
        // On a full disk, that release left an empty manifest beside an empty `kernels`.
        let is_empty = |mut entries: fs::ReadDir| entries.next().is_none();
        if text.is_empty() && self.folder.join(KERNELS).read_dir().is_ok_and(is_empty) {
            return vec![MANIFEST.into()];
        }
        let Some(mut files) = Manifest::files_if_genuine(&text) else {
            return Vec::new();
        };
        let modified = |path: &str| self.entries.get(path)?.modified().ok();
        let distance = |path: &str| {
            let since = modified(path)?.duration_since(modified(MANIFEST)?);
            Some(since.unwrap_or_else(|earlier| earlier.duration()))
        };
        files.retain(|path| {
            path != CHECKSUMS && distance(path).is_some_and(|time| time <= SAME_TIME)
        });
        // Its expanded sources begin with a `#line` directive or with a comment that holds a hash.
        let is_expanded = |bytes: Vec<u8>| {
            let hash = bytes.strip_prefix(b"// ").and_then(|rest| rest.get(..64));
            bytes.is_empty()
                || bytes.starts_with(b"#line ")
                || hash.is_some_and(|hash| hex::decode(hash).is_ok())
        };
        files.retain(|path| !path.ends_with(".cl") || self.bytes(path).is_some_and(is_expanded));
        files.push(MANIFEST.into());
        files
    }
}

fn list(folder: &Path, prefix: &str, entries: &mut BTreeMap<String, Metadata>) -> io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        if let (Some(name), Ok(metadata)) = (entry.file_name().to_str(), entry.metadata()) {
            entries.insert(format!("{prefix}{name}"), metadata);
        }
    }
    Ok(())
}

/// Whether the path exists. It is an error if it is anything but a folder.
fn is_real_folder(path: &Path) -> Result<bool> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => Ok(true),
        Ok(_) => Err(refusal(
            path,
            "is a file or a link, where a dump needs a folder",
        )),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error).at(path),
    }
}

fn refusal(path: &Path, problem: &str) -> Error {
    Error::Invalid(format!(
        "{} {problem}; move it, or choose another folder",
        path.display()
    ))
}
