//! What a caller has said about a program, and whether a device can build that.

use std::collections::BTreeMap;
use std::sync::Arc;

use ocl::ffi;

use crate::compiler::Target;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::source::Sources;

#[derive(Clone, Default)]
pub(super) struct Description {
    pub name: Option<String>,
    pub sources: Sources,
    pub precompiled: Option<Precompiled>,
    pub spec_constants: BTreeMap<u32, Vec<u8>>,
    pub options: Vec<String>,
    pub device_options: Vec<(Device, String)>,
    pub link_options: Vec<String>,
    pub native: bool,
    /// It describes an application's own build, which has had none of the context's options.
    pub is_foreign: bool,
}

/// What can stand in place of source.
#[derive(Clone)]
pub(super) enum Precompiled {
    Spirv(Arc<[u8]>),
    Binary(Arc<[u8]>),
    /// Kernels' names, with `;` between them.
    BuiltIn(String),
}

impl Description {
    /// Refuses steps that do not go together, and what the device lacks.
    pub fn check(&self, device: &Device, target: Target, links: bool) -> Result<()> {
        let (has_source, precompiled) = (!self.sources.roots.is_empty(), &self.precompiled);
        let is_spirv = matches!(precompiled, Some(Precompiled::Spirv(_)));
        let is_separate = links || target != Target::Executable;
        if has_source && precompiled.is_some() {
            return invalid("source cannot be combined with SPIR-V, a binary or built-in kernels");
        } else if !has_source && precompiled.is_none() && !links {
            return invalid("the program has no source");
        } else if target == Target::Object && links {
            return invalid("`compile` links nothing; use `library` or `build`");
        } else if !is_spirv && !self.spec_constants.is_empty() {
            return invalid("specialisation constants need a SPIR-V module");
        } else if !is_spirv && precompiled.is_some() && is_separate {
            return invalid("a binary or a built-in kernel cannot be compiled or linked");
        }
        if is_separate {
            let has_linker = device.number(ffi::CL_DEVICE_LINKER_AVAILABLE) != 0;
            device.require(has_linker, "compiling and linking separately")?;
        }
        match precompiled {
            Some(Precompiled::Spirv(module)) => self.check_spirv(device, module),
            Some(Precompiled::BuiltIn(names)) => check_built_in(device, names),
            Some(Precompiled::Binary(binary)) if binary.is_empty() => {
                invalid("the binary is empty")
            }
            Some(Precompiled::Binary(_)) | None => Ok(()),
        }
    }

    fn check_spirv(&self, device: &Device, module: &[u8]) -> Result<()> {
        const CL_DEVICE_IL_VERSION: u32 = 0x105B;
        const SPIRV_MAGIC: u32 = 0x0723_0203;
        let takes_spirv = device.text(CL_DEVICE_IL_VERSION).contains("SPIR-V");
        device.require(takes_spirv, "SPIR-V")?;
        let takes_constants = self.spec_constants.is_empty() || device.version >= (2, 2);
        device.require(takes_constants, "specialisation constants")?;
        let is_whole = module.len() > 20 && module.len().is_multiple_of(4);
        if !is_whole || !module.starts_with(&SPIRV_MAGIC.to_ne_bytes()) {
            return invalid("the module is not SPIR-V");
        }
        Ok(())
    }
}

fn check_built_in(device: &Device, names: &str) -> Result<()> {
    let offered = device.text(ffi::CL_DEVICE_BUILT_IN_KERNELS);
    names.split(';').try_for_each(|name| {
        device.require(
            !name.is_empty() && offered.split(';').any(|own| own.trim() == name),
            &format!("the built-in kernel `{name}` (it has [{offered}])"),
        )
    })
}

fn invalid(problem: &str) -> Result<()> {
    Err(Error::Invalid(problem.into()))
}
