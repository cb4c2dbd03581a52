//! What a caller says about a program.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::part::Part;
use super::recipe::{Given, Recipe, Target};
use super::{Object, Program};
use crate::context::OpenCl;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::source::{DefineValue, Root, Sources};

impl OpenCl {
    /// Builds one file through the cache.
    pub fn build(&self, file: impl AsRef<Path>) -> Result<Program> {
        self.program().file(file).build()
    }

    /// Starts a program with more to say than one file's name.
    pub fn program(&self) -> ProgramBuilder {
        ProgramBuilder {
            cl: self.clone(),
            name: None,
            sources: Sources::default(),
            given: None,
            constants: Vec::new(),
            options: Vec::new(),
            device_options: Vec::new(),
            link_options: String::new(),
            linked: Vec::new(),
            devices: None,
            native: false,
        }
    }
}

/// Makes a [`Program`] or an [`Object`]. Mistakes are reported by the last step.
#[derive(Clone)]
#[must_use]
pub struct ProgramBuilder {
    pub(super) cl: OpenCl,
    pub(super) name: Option<String>,
    pub(super) sources: Sources,
    pub(super) given: Option<Given>,
    /// Sorted, as their order is no part of the key.
    pub(super) constants: Vec<(u32, Vec<u8>)>,
    pub(super) options: Vec<String>,
    pub(super) device_options: Vec<(Device, String)>,
    pub(super) link_options: String,
    pub(super) linked: Vec<Object>,
    pub(super) native: bool,
    devices: Option<Vec<Device>>,
}

impl ProgramBuilder {
    /// Adds a source file. Several sources are compiled as one, in the order given.
    pub fn file(mut self, path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        self.name.get_or_insert_with(|| path.display().to_string());
        self.sources.roots.push(Root::File(path.into()));
        self
    }

    /// Adds a source held in memory. Messages and `__FILE__` use its name.
    pub fn source(mut self, name: &str, text: impl AsRef<[u8]>) -> Self {
        self.name.get_or_insert_with(|| name.into());
        let root = Root::Text(name.into(), text.as_ref().into());
        self.sources.roots.push(root);
        self
    }

    /// Offers a header held in memory, which is found before those in the include folders.
    pub fn header(mut self, name: &str, text: impl AsRef<[u8]>) -> Self {
        let header = (name.into(), text.as_ref().into());
        self.sources.headers.push(header);
        self
    }

    /// Adds a folder to look for headers in, like `-I`.
    pub fn include_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.sources.folders.push(folder.into());
        self
    }

    /// Defines a macro, like `-D`. The name may have parameters: `SQUARE(x)`.
    pub fn define(mut self, name: &str, value: impl DefineValue) -> Self {
        self.sources.defines.set(name, Some(value.to_source()));
        self
    }

    /// Adds compiler options, quoted as in a POSIX shell.
    pub fn options(mut self, options: impl Into<String>) -> Self {
        self.options.push(options.into());
        self
    }

    /// Adds compiler options, defines among them, for one device.
    pub fn device_options(mut self, device: &Device, options: impl Into<String>) -> Self {
        self.device_options.push((device.clone(), options.into()));
        self
    }

    /// Builds for these of the context's devices, not for all.
    pub fn devices<'a>(mut self, devices: impl IntoIterator<Item = &'a Device>) -> Self {
        self.devices = Some(devices.into_iter().cloned().collect());
        self
    }

    /// Declares a file or folder that an include named by a macro, or
    /// `__has_include`, may reach. Without that, such a source is not cached.
    pub fn depends_on(mut self, path: impl Into<PathBuf>) -> Self {
        self.sources.depends.push(path.into());
        self
    }

    /// Also stores machine code: slow once, so that a machine whose driver has an
    /// empty cache starts fast. Later builds use it unasked.
    pub fn native(mut self, native: bool) -> Self {
        self.native = native;
        self
    }

    /// Names the program in messages and dumps.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Links an object or a library in.
    pub fn link(mut self, object: &Object) -> Self {
        self.linked.push(object.clone());
        self
    }

    /// Adds linker options.
    pub fn link_options(mut self, options: &str) -> Self {
        self.link_options += &format!(" {options}");
        self
    }

    /// Takes a SPIR-V module in place of source.
    ///
    /// # Safety
    /// The module must be valid. Drivers do not check, and crash on one that is not.
    pub unsafe fn spirv(mut self, module: &[u8]) -> Self {
        self.given = Some(Given::Spirv(module.into()));
        self
    }

    /// Sets a specialisation constant of the SPIR-V module to the bytes of a
    /// number, such as `2.5f32.to_ne_bytes()`.
    pub fn spec_constant(mut self, id: u32, value: impl AsRef<[u8]>) -> Self {
        self.constants.retain(|(other, _)| *other != id);
        self.constants.push((id, value.as_ref().into()));
        self.constants.sort();
        self
    }

    /// Takes a driver's binary in place of source, such as one that a dump wrote.
    ///
    /// # Safety
    /// It must be whole, as the driver gave it out. A damaged one crashes some drivers.
    pub unsafe fn binary(mut self, binary: &[u8]) -> Self {
        self.given = Some(Given::Binary(binary.into()));
        self
    }

    /// Takes kernels that are built into the device, in place of source.
    pub fn built_in(mut self, kernels: &[&str]) -> Self {
        self.given = Some(Given::BuiltIn(kernels.join(";")));
        self
    }

    /// Builds the program, or finds it in the cache.
    pub fn build(&self) -> Result<Program> {
        Program::new(self.cl.clone(), self.parts(Target::Executable)?)
    }

    /// The program if the cache has it. Nothing is compiled.
    pub fn cached(&self) -> Result<Option<Program>> {
        let mut parts = Vec::new();
        for device in &self.chosen()? {
            match Part::find(&self.cl, Recipe::new(self, device, Target::Executable)?) {
                Some(part) => parts.push(Arc::new(part)),
                None => return Ok(None),
            }
        }
        Ok(Some(Program::new(self.cl.clone(), parts)?))
    }

    /// Compiles the sources without linking them.
    pub fn compile(&self) -> Result<Object> {
        Ok(Object(self.parts(Target::Object)?))
    }

    /// Links the sources and the linked objects into a library.
    pub fn library(&self) -> Result<Object> {
        Ok(Object(self.parts(Target::Library)?))
    }

    fn parts(&self, target: Target) -> Result<Vec<Arc<Part>>> {
        let (devices, mut parts) = (self.chosen()?, Vec::new());
        for device in &devices {
            let recipe = Recipe::new(self, device, target)?;
            parts.push(Arc::new(Part::obtain(&self.cl, recipe, devices.len() > 1)?));
        }
        Ok(parts)
    }

    /// The devices to build for, in the context's order.
    fn chosen(&self) -> Result<Vec<&Device>> {
        let wanted = self.devices.as_deref().unwrap_or(self.cl.devices());
        for (device, _) in &self.device_options {
            self.cl.index_of(device)?;
        }
        for device in wanted {
            self.cl.index_of(device)?;
        }
        let mut chosen = Vec::new();
        for device in self.cl.devices() {
            if wanted.contains(device) {
                chosen.push(device);
            }
        }
        match chosen.is_empty() {
            true => Err(Error::Invalid(
                "the program's list of devices is empty".into(),
            )),
            false => Ok(chosen),
        }
    }
}

impl fmt::Debug for ProgramBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProgramBuilder")
            .field("name", &self.name)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
