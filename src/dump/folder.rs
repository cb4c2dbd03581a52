//! Writes a dump's files, and none outside its folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use jzon::JsonValue;

use super::listing::Listing;
use super::{BINARY, Dump, OPTIONS};
use crate::collections::Table;
use crate::error::{At, Error, Result};
use crate::hash::{Digest, Hasher};
use crate::sync::lock;

const MANIFEST: &str = "manifest.json";
const KERNELS: &str = "kernels";

/// A name that is one ordinary file name on every system.
fn file_name(name: &str) -> String {
    let mut plain = String::new();
    for (at, c) in name.char_indices() {
        if at < 100 {
            plain.push(if c.is_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            });
        }
    }
    // Windows keeps these names for devices, whatever extension follows.
    match plain.to_ascii_lowercase().as_bytes() {
        b"" | b"aux" | b"con" | b"nul" | b"prn" => plain + "_",
        [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9'] => plain + "_",
        _ => plain,
    }
}

/// The path of a listing in its dump.
pub(super) fn kernel_file(stem: &str, listing: &Listing) -> String {
    format!("{KERNELS}/{stem}.{}", listing.syntax.extension)
}

impl Dump {
    /// Writes the files into a folder under `parent` that is named after the program, and returns it.
    ///
    /// They replace those of an earlier run. Within one process, different
    /// programs of one name get the folders `NAME`, `NAME-2` and so on.
    pub fn write(&self, parent: impl AsRef<Path>) -> Result<PathBuf> {
        self.write_under(parent.as_ref())
    }

    pub(crate) fn write_under(&self, parent: &Path) -> Result<PathBuf> {
        /// Each folder that this process has written, in lower case, and what is in it.
        static OWNERS: Mutex<Vec<(String, Digest)>> = Mutex::new(Vec::new());
        let mut owners = lock(&OWNERS);
        fs::create_dir_all(parent).at(parent)?;
        let real = parent.canonicalize().at(parent)?;
        let stem = Path::new(&self.name).file_stem().unwrap_or_default();
        let stem = file_name(&stem.to_string_lossy());
        let (identity, mut name) = (self.identity(), stem.clone());
        for number in 2..usize::MAX {
            let key = real.join(&*name).to_string_lossy().to_lowercase();
            match owners.iter().find(|owner| owner.0 == key) {
                Some((_, owner)) if *owner != identity => name = format!("{stem}-{number}"),
                Some(_) => break,
                None => {
                    owners.push((key, identity));
                    break;
                }
            }
        }
        let folder = parent.join(&*name);
        self.write_files(&folder)?;
        Ok(folder)
    }

    /// Stands for what was built. Drivers put temporary names in binaries, so source comes first.
    fn identity(&self) -> Digest {
        let mut hasher = Hasher::default();
        for (_, text) in &self.sources {
            hasher.item(text);
        }
        let file = if self.sources.is_empty() {
            BINARY
        } else {
            OPTIONS
        };
        hasher.item(self.file(file).unwrap_or_default());
        hasher.item(self.device.as_deref().unwrap_or("").as_bytes());
        hasher.finish()
    }

    /// Writing through a link would change what it points to, so links are replaced.
    fn write_files(&self, folder: &Path) -> Result<()> {
        let real_folder = |folder: &Path| {
            if folder.is_symlink() {
                fs::remove_file(folder).at(folder)?;
            }
            fs::create_dir_all(folder).at(folder)
        };
        real_folder(folder)?;
        real_folder(&folder.join(KERNELS))?;
        let is_ours = remove_earlier(folder).is_some();
        let manifest = self.manifest();
        // The manifest comes first, so that a dump that is cut short is still known as ours.
        let mut files = self.all_files();
        files.insert(0, (MANIFEST.into(), manifest.as_bytes()));
        for (name, _) in &files {
            let path = folder.join(name.as_str());
            if !is_ours && path.is_file() && !path.is_symlink() {
                let problem = "is no part of an earlier dump; choose another folder";
                return Err(Error::Invalid(format!("{} {problem}", path.display())));
            }
        }
        for &(ref name, bytes) in &files {
            let path = &*folder.join(name.as_str());
            let _ = fs::remove_file(path);
            fs::write(path, bytes).at(path)?;
        }
        Ok(())
    }

    /// For each kernel, how the names of its files begin.
    pub(super) fn kernel_stems(&self) -> Vec<String> {
        let (mut stems, mut taken) = (Vec::new(), Table::new());
        for kernel in &self.kernels {
            let (mut stem, at) = (file_name(&kernel.name), stems.len());
            // Some file systems ignore case.
            if taken.insert(stem.to_lowercase(), at).is_some() {
                stem += &format!("+{at}");
            }
            stems.push(stem);
        }
        stems
    }

    pub(super) fn all_files(&self) -> Vec<(String, &[u8])> {
        let (mut files, stems) = (Vec::new(), self.kernel_stems());
        for (name, text) in &self.sources {
            files.push((name.clone(), &**text));
        }
        for (name, bytes) in &self.files {
            files.push((name.clone(), &**bytes));
        }
        for (at, kernel) in self.kernels.iter().enumerate() {
            if let Some(listing) = &kernel.listing {
                files.push((kernel_file(&stems[at], listing), listing.text.as_bytes()));
            }
            for (word, listing) in &kernel.variants {
                let stem = format!("{}.{}", stems[at], file_name(word));
                files.push((kernel_file(&stem, listing), listing.text.as_bytes()));
            }
        }
        files
    }
}

/// Removes what the last manifest lists, so that a kernel that is gone leaves no listing.
fn remove_earlier(folder: &Path) -> Option<()> {
    let manifest = jzon::parse(&fs::read_to_string(&*folder.join(MANIFEST)).ok()?).ok()?;
    let JsonValue::Array(files) = &manifest["files"] else {
        return None;
    };
    for file in files {
        let path = file.as_str().unwrap_or("");
        let name = path.strip_prefix(&*format!("{KERNELS}/")).unwrap_or(path);
        if matches!(Path::new(name).file_name(), Some(last) if last == name) {
            let _ = fs::remove_file(&*folder.join(path));
        }
    }
    Some(())
}
