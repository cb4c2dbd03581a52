//! Writes a dump's files, and none outside its folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::layout::{KERNELS, MANIFEST, sanitize};
use super::manifest::Manifest;
use super::{BINARY, Dump, OPTIONS};
use crate::error::{At, Error, Result};
use crate::hash::{Digest, Hasher};
use crate::sync::lock;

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
        let stem = sanitize(&stem.to_string_lossy());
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
        for source in &self.sources {
            hasher.item(&source.bytes);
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
}

/// Removes what the last manifest lists, so that a kernel that is gone leaves no listing.
fn remove_earlier(folder: &Path) -> Option<()> {
    let manifest: Manifest = serde_json::from_slice(&fs::read(folder.join(MANIFEST)).ok()?).ok()?;
    for path in &manifest.files {
        let name = path.strip_prefix(&*format!("{KERNELS}/")).unwrap_or(path);
        if matches!(Path::new(name).file_name(), Some(last) if last == name) {
            let _ = fs::remove_file(&*folder.join(path));
        }
    }
    Some(())
}
