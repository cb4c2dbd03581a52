//! Programs: from a builder's wishes, through the cache or a compiler, to the driver.

mod batch;
mod builder;
mod compile;
mod forms;
mod inspect;
mod load;
mod part;
mod ptx;
mod recipe;
mod warnings;

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use crate::context::OpenCl;
use crate::device::Device;
use crate::error::{Diagnostic, Error, Result};
use crate::signature::Signature;
use crate::sync::lock;

pub use builder::ProgramBuilder;
pub use part::CacheStatus;
use part::Part;

/// A built program. Clones share it.
///
/// After a hit, its binary is read, checked and given to the driver only when a
/// kernel is first wanted. If that fails, it is compiled then, and becomes a miss.
#[derive(Clone)]
pub struct Program(Arc<Shared>);

struct Shared {
    cl: OpenCl,
    /// One for each device that it is built for.
    parts: Vec<Arc<Part>>,
    kernels: Vec<Signature>,
    loaded: OnceLock<ocl::Program>,
    loading: Mutex<()>,
}

impl Program {
    fn new(cl: OpenCl, parts: Vec<Arc<Part>>) -> Result<Self> {
        let kernels = parts[0].built().entry.kernels.clone();
        let program = Self(Arc::new(Shared {
            cl,
            parts,
            kernels,
            loaded: OnceLock::new(),
            loading: Mutex::new(()),
        }));
        // Files that the compiler reads itself may be gone by the time of a late rebuild.
        if program.0.parts.iter().any(|part| part.recipe.reads_files()) {
            program.as_ocl()?;
        }
        program.dump_if_asked();
        Ok(program)
    }

    /// Its name in messages and dumps: by default that of its first source.
    pub fn name(&self) -> &str {
        &self.0.parts[0].recipe.name
    }

    /// The names of its kernels, sorted.
    pub fn kernel_names(&self) -> Vec<&str> {
        let mut names = Vec::new();
        for kernel in &self.0.kernels {
            names.push(&*kernel.name);
        }
        names
    }

    /// Whether it came from the cache. It is a hit only if it was one for every device.
    pub fn cache_status(&self) -> CacheStatus {
        part::status(&self.0.parts)
    }

    /// Why the next build of it will not be a hit, if it will not.
    pub fn uncached_reason(&self) -> Option<String> {
        (self.0.parts.iter()).find_map(|part| part.built().uncached.clone())
    }

    /// The compiler's warnings, after a hit too.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let mut all = Vec::new();
        for part in &self.0.parts {
            let start = all.len();
            part.add_diagnostics(&mut all);
            // Most often, devices say the same.
            let (earlier, own) = all.split_at(start);
            if own.iter().all(|diagnostic| earlier.contains(diagnostic)) {
                all.truncate(start);
            }
        }
        all
    }

    /// The drivers' build logs as they came, after a hit too.
    pub fn log(&self) -> String {
        let mut logs = Vec::new();
        for part in &self.0.parts {
            logs.push(part.built().entry.log.clone());
        }
        logs.join("\n")
    }

    /// The program as `ocl` knows it, loaded into the driver if it was not yet.
    pub fn as_ocl(&self) -> Result<&ocl::Program> {
        let _alone = lock(&self.0.loading);
        if let Some(loaded) = self.0.loaded.get() {
            return Ok(loaded);
        }
        let loaded = load::load(&self.0.cl, &self.0.parts)?;
        Ok(self.0.loaded.get_or_init(|| loaded.into()))
    }

    pub(crate) fn signature(&self, name: &str) -> Result<&Signature> {
        if let Some(found) = self.0.kernels.iter().find(|kernel| kernel.name == name) {
            return Ok(found);
        }
        let mut kernels = Vec::new();
        for kernel in &self.0.kernels {
            kernels.push(kernel.name.clone());
        }
        let name = name.into();
        Err(Error::NoKernel { name, kernels })
    }

    /// The first device that it is built for, and that device's queue.
    pub(crate) fn home(&self) -> Result<(&Device, &ocl::Queue)> {
        let Shared { cl, parts, .. } = &*self.0;
        let device = &parts[0].recipe.device;
        Ok((device, &cl.queues()[cl.index_of(device)?]))
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (status, kernels) = (self.cache_status(), self.kernel_names().join(", "));
        write!(f, "{} (cache {status}): {kernels}", self.name())
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Program({self})")
    }
}

/// A compiled object or a library, to [`link`](ProgramBuilder::link) into programs.
#[derive(Clone)]
pub struct Object(Vec<Arc<Part>>);

impl Object {
    /// Whether it came from the cache.
    pub fn cache_status(&self) -> CacheStatus {
        part::status(&self.0)
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.0[0].recipe.name;
        write!(f, "Object({name}, cache {})", self.cache_status())
    }
}
