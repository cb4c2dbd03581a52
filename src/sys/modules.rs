//! The shared libraries that this process has loaded.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use findshlibs::{Avma, IterationControl, Segment, SharedLibrary, TargetSharedLibrary};
use object::read::elf::{Dyn, FileHeader};
use object::{NativeEndian, ReadCache, elf};
use ocl::core::PlatformId;

/// A loaded library.
#[derive(Default)]
pub(crate) struct Module {
    pub path: PathBuf,
    /// Its build id and its size in memory, which are the same wherever it is installed.
    pub identity: String,
}

fn find(wanted: impl Fn(&TargetSharedLibrary) -> bool) -> Option<Module> {
    let mut found = None;
    TargetSharedLibrary::each(|library| {
        if !wanted(library) {
            return IterationControl::Continue;
        }
        let id = library.id().map(|id| id.to_string()).unwrap_or_default();
        found = Some(Module {
            path: library.name().into(),
            identity: format!("library {id} {}", library.len()),
        });
        IterationControl::Break
    });
    found
}

/// The library that implements a platform. Only for drivers that a loader has loaded.
pub(crate) fn of_platform(platform: PlatformId) -> Option<Module> {
    if cfg!(target_vendor = "apple") {
        return None;
    }
    // SAFETY: under `cl_khr_icd` a handle points to a pointer to its driver's table of
    // functions, of which the second is `clGetPlatformInfo`.
    let function = unsafe { *(*platform.as_ptr().cast::<*const usize>()).add(1) };
    find(|library| (library.segments()).any(|part| part.contains_avma(library, Avma(function))))
}

/// The library whose file name starts with one of these. If none is loaded yet, the first
/// that can be is loaded, as its driver would do at the first build.
pub(crate) fn named(names: &[&str]) -> Option<Module> {
    let has_name = |library: &TargetSharedLibrary| {
        let file = Path::new(library.name()).file_name().unwrap_or_default();
        let file = file.to_string_lossy().to_lowercase();
        names.iter().any(|name| file.starts_with(name))
    };
    find(has_name).or_else(|| {
        // SAFETY: these are a driver's own libraries, and they are never unloaded.
        let load = |name: &&str| unsafe { libloading::Library::new(*name) }.ok();
        std::mem::forget(names.iter().find_map(load)?);
        find(has_name)
    })
}

/// The sorted identities of the loaded libraries that these depend on, directly or through each
/// other, and whose file names start with one of the `prefixes`.
///
/// Another driver in the process may have another version of the same library, so it is each
/// file's own list of dependencies that decides.
pub(crate) fn dependencies(mut pending: Vec<Module>, prefixes: &[&str]) -> Vec<String> {
    let mut identities = BTreeSet::new();
    while let Some(module) = pending.pop() {
        let mut names = needed(&module.path).unwrap_or_default();
        names.retain(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)));
        let loaded = |name: &String| find(|it| Path::new(it.name()).ends_with(name));
        let found = names.iter().filter_map(loaded);
        pending.extend(found.filter(|it| identities.insert(it.identity.clone())));
    }
    identities.into_iter().collect()
}

/// The names of the libraries that an ELF file asks for. Only those parts of the file are read.
fn needed(path: &Path) -> Option<Vec<String>> {
    #[cfg(target_pointer_width = "64")]
    type Header = elf::FileHeader64<NativeEndian>;
    #[cfg(not(target_pointer_width = "64"))]
    type Header = elf::FileHeader32<NativeEndian>;
    let (file, endian) = (
        &ReadCache::new(File::open(path).ok()?),
        NativeEndian::default(),
    );
    let sections = Header::parse(file).ok()?.sections(endian, file).ok()?;
    let (entries, link) = sections.dynamic(endian, file).ok()??;
    let strings = sections.strings(endian, file, link).ok()?;
    let needed = entries.iter().filter(|it| it.tag(endian) == elf::DT_NEEDED);
    let names = needed.flat_map(|it| it.string(endian, strings));
    Some(
        names
            .map(|name| String::from_utf8_lossy(name).into())
            .collect(),
    )
}
