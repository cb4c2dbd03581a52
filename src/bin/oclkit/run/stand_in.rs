//! For a loader that ignores layers, as the CUDA toolkit's does, the layer stands in under the
//! loader's name, and passes the calls on.

use std::ffi::{CStr, OsStr};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

/// The link to the real loader, which the layer looks for beside itself.
const LOADER: &str = "loader";

/// A folder for `LD_LIBRARY_PATH`, if the system's loader needs one.
pub fn folder_if_needed(layer: &Path) -> Result<Option<PathBuf>> {
    // With none, the command may still bring its own. Under `oclkit run`, there is a stand-in.
    let Some(loader) = system_loader().filter(|found| !found.with_file_name(LOADER).is_symlink())
    else {
        return Ok(None);
    };
    let code = fs::read(&loader).with_context(|| loader.display().to_string())?;
    if memchr::memmem::find(&code, b"OPENCL_LAYERS\0").is_some() {
        return Ok(None);
    }
    let loader = std::path::absolute(loader)?;
    let mut hasher = DefaultHasher::new();
    (layer, &loader).hash(&mut hasher);
    // SAFETY: this call has no preconditions.
    let user = unsafe { libc::geteuid() };
    let name = format!("oclkit-run-{user}-{:016x}", hasher.finish());
    let make = |parent: PathBuf| {
        let folder = std::path::absolute(parent.join(&name))?;
        let made = make(&folder, user, layer, &loader);
        made.with_context(|| folder.display().to_string())
            .map(|()| Some(folder))
    };
    let at_home = dirs::cache_dir().context("there is no home").and_then(make);
    at_home.or_else(|_| make(env::temp_dir()))
}

/// The file that the dynamic linker takes for `libOpenCL.so.1`. Opening it starts no driver.
fn system_loader() -> Option<PathBuf> {
    // SAFETY: the names end in NUL, zeros are a valid `Dl_info`, and `dladdr` leaves null or a
    // string in it.
    unsafe {
        let library = libc::dlopen(c"libOpenCL.so.1".as_ptr(), libc::RTLD_LAZY);
        let function =
            (!library.is_null()).then(|| libc::dlsym(library, c"clGetPlatformIDs".as_ptr()))?;
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(function, &mut found);
        let name = (!found.dli_fname.is_null()).then(|| CStr::from_ptr(found.dli_fname))?;
        Some(OsStr::from_bytes(name.to_bytes()).into())
    }
}

fn make(folder: &Path, user: u32, layer: &Path, loader: &Path) -> Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    // Programs will load code from it.
    let found = folder.symlink_metadata()?;
    let is_private = found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0;
    ensure!(is_private, "someone else can write to it");
    // The loader comes first, so that no program finds a stand-in without one.
    for (name, target) in [
        (LOADER, loader),
        ("libOpenCL.so.1", layer),
        ("libOpenCL.so", layer),
    ] {
        let exists = |error: &io::Error| error.kind() == ErrorKind::AlreadyExists;
        symlink(target, folder.join(name))
            .or_else(|error| exists(&error).then_some(()).ok_or(error))?;
    }
    Ok(())
}
