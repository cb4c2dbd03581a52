//! A built program.

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use memchr::memmem;

use super::load;
use super::obtain::{self, Build, Place};
use super::request::Request;
use super::status::CacheStatus;
use super::types;
use crate::context::OpenCl;
use crate::device::Device;
use crate::error::{Diagnostic, Error, Result};
use crate::profile::Profile;
use crate::signature::Signature;
use crate::sync::lock;
use crate::{compiler, sys};

/// A built program. Clones share it.
///
/// After a hit, its binary is read, checked and given to the driver only when a
/// kernel is first wanted. If that fails, it is compiled then, and becomes a miss.
#[derive(Clone)]
pub struct Program(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub cl: OpenCl,
    /// One for each device that it is built for, as are the `builds`.
    pub requests: Vec<Request>,
    builds: Mutex<Vec<Build>>,
    /// Sorted by name.
    pub kernels: Vec<KernelName>,
    loaded: OnceLock<ocl::Program>,
}

pub(super) struct KernelName {
    pub in_source: String,
    pub in_driver: String,
}

impl KernelName {
    fn create(&self, program: &ocl::Program) -> Result<ocl::core::Kernel> {
        sys::kernel::new(program, &self.in_driver).map_err(|error| {
            let name = &self.in_source;
            Error::Driver(format!("the driver refuses kernel `{name}`: {error}"))
        })
    }
}

impl Program {
    pub(super) fn new(cl: OpenCl, requests: Vec<Request>, builds: Vec<Build>) -> Result<Self> {
        let signatures = builds[0].metadata.kernels.iter();
        let mut kernels: Vec<_> = signatures.map(|k| kernel_name(&requests[0], k)).collect();
        kernels.sort_by(|a, b| a.in_source.cmp(&b.in_source));
        let program = Self(Arc::new(Shared {
            cl,
            requests,
            builds: Mutex::new(builds),
            kernels,
            loaded: OnceLock::new(),
        }));
        // Files that the compiler reads itself may be gone by the time of a late rebuild.
        if program.0.requests.iter().any(Request::uses_depends_on) {
            program.as_ocl()?;
        }
        Ok(program)
    }

    /// Its name in messages and dumps: by default that of its first source.
    pub fn name(&self) -> &str {
        &self.0.requests[0].name
    }

    /// The names of its kernels, sorted.
    pub fn kernel_names(&self) -> Vec<&str> {
        self.0.kernels.iter().map(|k| &*k.in_source).collect()
    }

    /// Whether it came from the cache. It is a hit only if it was one for every device.
    pub fn cache_status(&self) -> CacheStatus {
        CacheStatus::of_all(self.builds().iter().map(|build| build.status))
    }

    /// Why the next build of it will not be a hit, if it will not.
    pub fn uncached_reason(&self) -> Option<String> {
        self.builds().iter().find_map(|b| b.uncached.clone())
    }

    /// The compiler's warnings, after a hit too.
    pub fn diagnostics(&self) -> Vec<Diagnostic> {
        let mut all = Vec::new();
        for (request, build) in self.0.requests.iter().zip(self.builds().iter()) {
            let own = request.diagnostics(&build.metadata.log);
            // Most often, devices say the same.
            let earlier: HashSet<_> = all.iter().collect();
            if !own.iter().all(|diagnostic| earlier.contains(diagnostic)) {
                all.extend(own);
            }
        }
        all
    }

    /// The drivers' build logs as they came, after a hit too.
    pub fn log(&self) -> String {
        let builds = self.builds();
        let logs: Vec<_> = builds.iter().map(|b| &*b.metadata.log).collect();
        logs.join("\n")
    }

    /// The program as `ocl` knows it, loaded into the driver if it was not yet.
    pub fn as_ocl(&self) -> Result<&ocl::Program> {
        let mut builds = self.builds();
        if let Some(loaded) = self.0.loaded.get() {
            return Ok(loaded);
        }
        let _building = Profile::of_library().map(Profile::building);
        let loaded = load::load(&self.0.cl, &self.0.requests, &mut builds)?;
        Ok(self.0.loaded.get_or_init(|| loaded.into()))
    }

    /// Has the driver make every kernel, which proves that the program loads.
    pub fn create_kernels(&self) -> Result<Vec<ocl::core::Kernel>> {
        let program = self.as_ocl()?;
        self.0.kernels.iter().map(|k| k.create(program)).collect()
    }

    /// Has the driver make one kernel, to be launched.
    pub(crate) fn create_kernel(&self, name: &str) -> Result<ocl::core::Kernel> {
        let kernel = self.find(name)?;
        let name = &kernel.in_driver;
        (self.0.requests.iter()).try_for_each(|r| compiler::check_kernel_name(&r.device, name))?;
        kernel.create(self.as_ocl()?)
    }

    /// What a kernel takes on each device that has it, under its name in the source. The list
    /// is never empty.
    pub(crate) fn signatures(&self, name: &str) -> Result<Vec<(Device, Signature)>> {
        let (kernel, cl, mut found) = (self.find(name)?, &self.0.cl, Vec::new());
        for (request, build) in self.0.requests.iter().zip(self.builds().iter_mut()) {
            let metadata = &mut build.metadata;
            let Some(index) = (metadata.kernels.iter()).position(|it| it.name == kernel.in_driver)
            else {
                continue;
            };
            if !metadata.types_resolved && types::has_questions(&metadata.kernels[index]) {
                obtain::resolve_types(cl, request, metadata, Place::ANYWHERE);
                obtain::update(cl, request, metadata);
            }
            let (name, params) = (
                kernel.in_source.clone(),
                metadata.kernels[index].params.clone(),
            );
            found.push((request.device.clone(), Signature { name, params }));
        }
        // None are stored for a kernel that the driver refused then, and it may take it now.
        for (_, signature) in found.iter_mut().filter(|(_, it)| it.params.is_empty()) {
            signature.params = sys::kernel::signature(&self.create_kernel(name)?)?.params;
        }
        (!found.is_empty())
            .then_some(found)
            .ok_or_else(|| self.no_kernel(name))
    }

    /// Whether we may make this many kernels only to ask about them. Where a driver compiles each
    /// as it is made, that could take minutes, or abort over one that the application never uses.
    pub(crate) fn may_inspect_kernels(&self, device: &Device, count: usize) -> bool {
        /// rusticl 22.3 takes about a second to make this many.
        const MAX_KERNELS_WHEN_SLOW: usize = 50;
        let binary = || sys::program::binary(self.as_ocl()?, device.handle);
        let may_abort = (device.workarounds.aborts_on_global_variables)
            .is_some_and(|has_one| binary().is_ok_and(|binary| has_one(&binary)));
        let is_slow = device.workarounds.kernels_are_slow_to_make.is_some();
        !(may_abort || is_slow && count > MAX_KERNELS_WHEN_SLOW)
    }

    /// Whether it was built from SPIR-V, whose integers have no sign.
    pub(crate) fn is_spirv(&self) -> bool {
        self.0.requests[0].has_spirv()
    }

    /// The first device that it is built for, and that device's queue.
    pub(crate) fn home(&self) -> Result<(&Device, &ocl::Queue)> {
        let (cl, device) = (&self.0.cl, &self.0.requests[0].device);
        Ok((device, &cl.queues()[cl.index_of(device)?]))
    }

    pub(super) fn find(&self, name: &str) -> Result<&KernelName> {
        let mut kernels = self.0.kernels.iter();
        let found = kernels.find(|kernel| kernel.in_source == name || kernel.in_driver == name);
        found.ok_or_else(|| self.no_kernel(name))
    }

    fn no_kernel(&self, name: &str) -> Error {
        Error::NoKernel {
            name: name.into(),
            kernels: self.kernel_names().into_iter().map(String::from).collect(),
        }
    }

    pub(super) fn builds(&self) -> MutexGuard<'_, Vec<Build>> {
        lock(&self.0.builds)
    }
}

#[cfg(feature = "tune")]
impl Program {
    pub(crate) fn context(&self) -> &OpenCl {
        &self.0.cl
    }

    /// Its key on its first device, if it has one.
    pub(crate) fn key(&self) -> Option<crate::cache::Key> {
        self.0.requests[0].key.clone().ok()
    }

    pub(crate) fn file_name(&self) -> &str {
        self.0.requests[0].file_name()
    }
}

/// Takes off a prefix that the driver has added, unless the author wrote it.
fn kernel_name(request: &Request, signature: &Signature) -> KernelName {
    let name = &signature.name;
    let is_authors = || {
        let units = request.units();
        let texts = units.iter().map(|unit| unit.expanded());
        let mut texts = texts.flat_map(|texts| texts.headers.into_iter().chain([texts.main]));
        texts.any(|text| memmem::find(&text.bytes, name.as_bytes()).is_some())
    };
    let prefix = request.device.workarounds.renames_kernels_with;
    let bare = prefix.and_then(|prefix| name.strip_prefix(prefix));
    KernelName {
        in_source: bare.filter(|_| !is_authors()).unwrap_or(name).into(),
        in_driver: name.clone(),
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
