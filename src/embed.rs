//! A folder of kernels inside the executable.

use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry, File};

use crate::error::{Error, Result};
use crate::program::ProgramBuilder;

/// Puts a folder, with all below it, into the executable as an [`Embedded`].
///
/// Start the path with `$CARGO_MANIFEST_DIR`, which stands for your package's folder.
///
/// ```
/// use oclkit::{Embedded, OpenCl};
///
/// static KERNELS: Embedded =
///     oclkit::embed!("$CARGO_MANIFEST_DIR/kernels").prefer_disk(cfg!(debug_assertions));
///
/// let program = OpenCl::new()?.program().embedded(&KERNELS, "saxpy.cl")?.build()?;
/// assert_eq!(program.kernel_names(), ["saxpy"]);
/// # Ok::<(), oclkit::Error>(())
/// ```
///
/// Cargo compiles your crate again when one of the files changes. A new file is taken in at the
/// next such compile, or at once if a build script prints `cargo::rerun-if-changed=FOLDER`.
#[macro_export]
macro_rules! embed {
    ($folder:tt) => {{
        use $crate::macro_support::include_dir;
        static FILES: include_dir::Dir<'static> = include_dir::include_dir!($folder);
        $crate::Embedded::new(&FILES, $folder, ::std::env!("CARGO_MANIFEST_DIR"))
    }};
}

/// A folder of sources and headers that [`embed!`] has put into the executable.
#[derive(Clone, Copy, Debug)]
pub struct Embedded {
    files: &'static Dir<'static>,
    /// The path as it was written, and the value of the variable in it.
    folder: &'static str,
    manifest_dir: &'static str,
    prefer_disk: bool,
}

impl Embedded {
    #[doc(hidden)]
    pub const fn new(
        files: &'static Dir<'static>,
        folder: &'static str,
        manifest_dir: &'static str,
    ) -> Self {
        Self {
            files,
            folder,
            manifest_dir,
            prefer_disk: false,
        }
    }

    /// Reads the original folder at each build instead, on a machine that has it. An edit to a
    /// kernel then needs no new executable.
    #[must_use]
    pub const fn prefer_disk(self, prefer_disk: bool) -> Self {
        Self {
            prefer_disk,
            ..self
        }
    }

    fn on_disk(&self) -> Option<PathBuf> {
        let folder = PathBuf::from(
            self.folder
                .replace("$CARGO_MANIFEST_DIR", self.manifest_dir),
        );
        // A relative path meant the compiler's working folder, which is not ours.
        (self.prefer_disk && folder.is_absolute() && folder.is_dir()).then_some(folder)
    }
}

impl<C> ProgramBuilder<C> {
    /// Adds one file of an embedded folder as a source, and offers all the others as headers.
    /// Includes are looked for beside the including file, and then from the top of the folder.
    pub fn embedded(self, folder: &Embedded, file: &str) -> Result<Self> {
        if let Some(folder) = folder.on_disk() {
            return Ok(self.file(folder.join(file)).include_dir(folder));
        }
        let files = all_files(folder.files);
        let Some(source) = files.iter().find(|it| it.path() == Path::new(file)) else {
            let names: Vec<_> = files.iter().map(|it| it.path().to_string_lossy()).collect();
            return Err(Error::Source {
                file: file.into(),
                problem: format!(
                    "it is not in the embedded folder, which has [{}]",
                    names.join(", ")
                ),
            });
        };
        let add_header =
            |builder: Self, it: &&File| builder.header(&it.path().to_string_lossy(), it.contents());
        Ok(files
            .iter()
            .fold(self.source(file, source.contents()), add_header))
    }
}

fn all_files(folder: &'static Dir<'static>) -> Vec<&'static File<'static>> {
    let files_of = |entry: &'static DirEntry| match entry {
        DirEntry::Dir(folder) => all_files(folder),
        DirEntry::File(file) => vec![file],
    };
    folder.entries().iter().flat_map(files_of).collect()
}
