//! What a caller says about a program.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::description::{Description, Precompiled};
use super::executable::Program;
use super::load;
use super::object::Object;
use super::obtain::{self, Build, Code, Place, Usage};
use super::request::{Linked, Request};
use super::status::CacheStatus;
use crate::compiler::Target;
use crate::context::OpenCl;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::profile::Profile;
use crate::source::{DefineValue, FolderKind, Root};

impl OpenCl {
    /// Builds one file through the cache.
    pub fn build(&self, file: impl AsRef<Path>) -> Result<Program> {
        self.program().file(file).build()
    }

    /// Starts a program with more to say than one file's name.
    pub fn program(&self) -> ProgramBuilder {
        ProgramBuilder::new(self.clone())
    }
}

/// Makes a [`Program`] or an [`Object`]. Mistakes are reported by the last step.
///
/// One from [`oclkit::program`](crate::program()) has no context: there `C` is `()`.
#[derive(Clone)]
#[must_use]
pub struct ProgramBuilder<C = OpenCl> {
    pub(super) cl: C,
    pub(super) description: Description,
    linked: Vec<Object>,
    devices: Option<Vec<Device>>,
}

impl<C> ProgramBuilder<C> {
    pub(super) fn new(cl: C) -> Self {
        Self {
            cl,
            description: Description::default(),
            linked: Vec::new(),
            devices: None,
        }
    }

    /// Adds a source file. Several sources are compiled as one, in the order given.
    pub fn file(mut self, path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        self.description
            .name
            .get_or_insert_with(|| path.display().to_string());
        self.description.sources.roots.push(Root::File(path.into()));
        self
    }

    /// Adds a source held in memory. Messages and `__FILE__` use its name.
    pub fn source(mut self, name: &str, text: impl AsRef<[u8]>) -> Self {
        self.description.name.get_or_insert_with(|| name.into());
        let root = Root::Text(name.into(), text.as_ref().into());
        self.description.sources.roots.push(root);
        self
    }

    /// Offers a header held in memory, which is found before those in the include folders.
    pub fn header(mut self, name: &str, text: impl AsRef<[u8]>) -> Self {
        let header = (name.into(), text.as_ref().into());
        self.description.sources.headers.push(header);
        self
    }

    /// Adds a folder to look for headers in, like `-I`.
    pub fn include_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        (self.description.sources).add_folder(FolderKind::Plain, folder.into());
        self
    }

    /// Defines a macro, like `-D`. The name may have parameters: `SQUARE(x)`.
    pub fn define(mut self, name: &str, value: impl DefineValue) -> Self {
        self.description
            .sources
            .defines
            .set(name, Some(value.to_source()));
        self
    }

    /// Adds compiler options, quoted as in a POSIX shell.
    pub fn options(mut self, options: impl Into<String>) -> Self {
        self.description.options.push(options.into());
        self
    }

    /// Declares a file or folder that the compiler may read, for a source whose includes only
    /// the compiler can resolve, such as one named by a macro of the driver's. Without that,
    /// such a source is not cached.
    pub fn depends_on(mut self, path: impl Into<PathBuf>) -> Self {
        self.description.sources.depends.push(path.into());
        self
    }

    /// Names the program in messages and dumps.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.description.name = Some(name.into());
        self
    }

    /// Takes a SPIR-V module in place of source.
    ///
    /// # Safety
    /// The module must be valid. Drivers do not check, and crash on one that is not.
    pub unsafe fn spirv(mut self, module: &[u8]) -> Self {
        self.description.precompiled = Some(Precompiled::Spirv(module.into()));
        self
    }

    /// The name that the program will have.
    pub(crate) fn program_name(&self) -> &str {
        self.description.name.as_deref().unwrap_or("program")
    }
}

impl ProgramBuilder {
    /// Adds compiler options, defines among them, for one device.
    pub fn device_options(mut self, device: &Device, options: impl Into<String>) -> Self {
        self.description
            .device_options
            .push((device.clone(), options.into()));
        self
    }

    /// Builds for these of the context's devices, not for all.
    pub fn devices<'a>(mut self, devices: impl IntoIterator<Item = &'a Device>) -> Self {
        self.devices = Some(devices.into_iter().cloned().collect());
        self
    }

    /// Also stores machine code: slow once, so that a machine whose driver has an
    /// empty cache starts fast. Later builds use it unasked.
    pub fn native(mut self, native: bool) -> Self {
        self.description.native = native;
        self
    }

    /// Links an object or a library in.
    pub fn link(mut self, object: &Object) -> Self {
        self.linked.push(object.clone());
        self
    }

    /// Adds linker options.
    pub fn link_options(mut self, options: &str) -> Self {
        self.description.link_options.push(options.into());
        self
    }

    /// Sets a specialisation constant of the SPIR-V module to the bytes of a
    /// number, such as `2.5f32.to_ne_bytes()`.
    pub fn spec_constant(mut self, id: u32, value: impl AsRef<[u8]>) -> Self {
        self.description
            .spec_constants
            .insert(id, value.as_ref().into());
        self
    }

    /// Takes a driver's binary in place of source, such as one that a dump wrote.
    ///
    /// # Safety
    /// It must be whole, as the driver gave it out. A damaged one crashes some drivers.
    pub unsafe fn binary(mut self, binary: &[u8]) -> Self {
        self.description.precompiled = Some(Precompiled::Binary(binary.into()));
        self
    }

    /// Takes kernels that are built into the device, in place of source.
    pub fn built_in(mut self, kernels: &[&str]) -> Self {
        self.description.precompiled = Some(Precompiled::BuiltIn(kernels.join(";")));
        self
    }

    /// Builds the program, or finds it in the cache.
    pub fn build(&self) -> Result<Program> {
        self.build_requests(self.requests(Target::Executable)?, Place::ANYWHERE)
    }

    /// The program if the cache has it. Nothing is compiled.
    pub fn cached(&self) -> Result<Option<Program>> {
        let requests = self.requests(Target::Executable)?;
        let look_up = |request| obtain::look_up(&self.cl, request);
        let builds: Option<_> = requests.iter().map(look_up).collect();
        builds.map(|hits| self.finish(requests, hits)).transpose()
    }

    /// Compiles the sources without linking them.
    pub fn compile(&self) -> Result<Object> {
        self.object(Target::Object)
    }

    /// Links the sources and the linked objects into a library.
    pub fn library(&self) -> Result<Object> {
        self.object(Target::Library)
    }

    pub(super) fn build_requests(&self, requests: Vec<Request>, place: Place) -> Result<Program> {
        let _building = Profile::of_library().map(Profile::building);
        let obtain = |request| match obtain::look_up(&self.cl, request) {
            Some(hit) => Ok(hit),
            None => obtain::obtain(&self.cl, request, load::usage(&requests), place),
        };
        let builds = requests.iter().map(obtain).collect::<Result<_>>()?;
        self.finish(requests, builds)
    }

    pub(super) fn finish(&self, requests: Vec<Request>, builds: Vec<Build>) -> Result<Program> {
        if let Some(profile) = Profile::of_library() {
            profile.program(builds.iter().all(|it| it.status == CacheStatus::Hit));
        }
        Program::new(self.cl.clone(), requests, builds).inspect(Program::dump_if_asked)
    }

    fn object(&self, target: Target) -> Result<Object> {
        let _building = Profile::of_library().map(Profile::building);
        let obtain = |request| {
            let build = obtain::obtain(&self.cl, &request, Usage::Binaries, Place::ANYWHERE)?;
            let Code::Binaries(binaries) = build.code else {
                unreachable!("binaries were asked for");
            };
            Ok(Arc::new(Linked {
                request,
                binary: binaries.portable,
                log: build.metadata.log,
                status: build.status,
            }))
        };
        let each = self.requests(target)?.into_iter().map(obtain);
        each.collect::<Result<_>>().map(Object)
    }

    /// One request for each device to build for, in the context's order.
    pub(super) fn requests(&self, target: Target) -> Result<Vec<Request>> {
        let _building = Profile::of_library().map(Profile::building);
        let wanted = self.devices.as_deref().unwrap_or(self.cl.devices());
        let with_options = self.description.device_options.iter().map(|pair| &pair.0);
        for device in with_options.chain(wanted) {
            self.cl.index_of(device)?;
        }
        if wanted.is_empty() {
            let problem = "the program's list of devices is empty";
            return Err(Error::Invalid(problem.into()));
        }
        let request = |device: &Device| {
            let for_device = |object: &Object| {
                let own = object.0.iter().find(|own| own.request.device == *device);
                let missing = || Error::Invalid(format!("{object:?} is not compiled for {device}"));
                own.cloned().ok_or_else(missing)
            };
            let linked = self.linked.iter().map(for_device).collect::<Result<_>>()?;
            Request::new(&self.cl, &self.description, device, target, linked)
        };
        let devices = self.cl.devices().iter();
        devices
            .filter(|d| wanted.contains(d))
            .map(request)
            .collect()
    }
}

impl<C> fmt::Debug for ProgramBuilder<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProgramBuilder")
            .field("name", &self.description.name)
            .field("options", &self.description.options)
            .finish_non_exhaustive()
    }
}

#[cfg(feature = "tune")]
impl ProgramBuilder {
    pub(crate) fn context(&self) -> &OpenCl {
        &self.cl
    }

    /// The key of the program on its first device, if it has one.
    pub(crate) fn key(&self) -> Option<crate::cache::Key> {
        let requests = self.requests(Target::Executable).ok()?;
        requests[0].key.clone().ok()
    }
}
