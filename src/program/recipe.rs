//! All that it takes to build a program for one device, and the key that stands for it.

use std::sync::Arc;

use ocl::ffi;

use super::ProgramBuilder;
use super::part::Part;
use super::warnings::Warnings;
use crate::cache::{Key, KeyInputs};
use crate::collections::split;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::hash::{self, Digest, Hasher};
use crate::source::{self, Options, Unit};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target {
    Executable,
    Object,
    Library,
}

/// What stands in for source.
#[derive(Clone)]
pub(super) enum Given {
    Spirv(Arc<[u8]>),
    Binary(Arc<[u8]>),
    /// Names with `;` between them.
    BuiltIn(String),
}

#[derive(Clone)]
pub(super) struct Recipe {
    pub name: String,
    pub device: Device,
    pub target: Target,
    pub unit: Option<Arc<Unit>>,
    pub given: Option<Given>,
    pub constants: Vec<(u32, Vec<u8>)>,
    pub flags: Vec<String>,
    pub link_flags: Vec<String>,
    pub warnings: Warnings,
    pub linked: Vec<Arc<Part>>,
    /// Whether machine code is wanted, and the driver has a way to it.
    pub native: bool,
    /// The key, or why the program cannot have one.
    pub key: Result<Key, String>,
}

pub(super) const ARG_INFO: &str = "-cl-kernel-arg-info";

impl Recipe {
    pub fn new(builder: &ProgramBuilder, device: &Device, target: Target) -> Result<Self> {
        check(builder, device, target)?;
        let (mut sources, mut options) = (builder.sources.clone(), Options::default());
        for text in &builder.options {
            options.parse(text, &mut sources)?;
        }
        for (own, text) in &builder.device_options {
            if own == device {
                options.parse(text, &mut sources)?;
            }
        }
        for text in &builder.cl.settings().options {
            options.parse(text, &mut sources)?;
        }
        let variables = device.family.variables();
        let unit = match builder.sources.roots.is_empty() {
            true => None,
            false => Some(Arc::new(Unit::new(sources, options.opaque(&variables))?)),
        };
        let mut flags = options.flags;
        if device.version >= (1, 2) && !flags.iter().any(|flag| flag == ARG_INFO) {
            flags.push(ARG_INFO.into());
        }
        let mut linked = Vec::new();
        for object in &builder.linked {
            match object.0.iter().find(|part| part.recipe.device == *device) {
                Some(part) => linked.push(part.clone()),
                None => {
                    return Err(Error::Invalid(format!(
                        "{object:?} is not compiled for {device}"
                    )));
                }
            }
        }
        let mut recipe = Self {
            name: builder.name.clone().unwrap_or_else(|| "program".into()),
            device: device.clone(),
            given: builder.given.clone(),
            constants: builder.constants.clone(),
            link_flags: source::plain_words(&builder.link_options)?,
            warnings: Warnings::of(&flags),
            native: false,
            key: Err(String::new()),
            target,
            unit,
            flags,
            linked,
        };
        recipe.key = recipe.make_key(&variables);
        Warnings::withhold(device.family, &mut recipe.flags);
        Warnings::withhold(device.family, &mut recipe.link_flags);
        recipe.native = builder.native && recipe.key.is_ok() && recipe.has_native_form();
        Ok(recipe)
    }

    fn make_key(&self, variables: &[String]) -> Result<Key, String> {
        let source = match (&self.unit, &self.given) {
            (Some(unit), _) => unit.digest.clone()?,
            (_, Some(Given::Spirv(module))) => spirv_digest(module, &self.constants),
            (_, Some(_)) => return Err("there is nothing to compile".into()),
            (None, None) => [0; 32],
        };
        let mut linked = Vec::new();
        for part in &self.linked {
            linked.push(part.recipe.key.clone()?.0);
        }
        let inputs = KeyInputs {
            compiler: &self.device.compiler,
            flags: &self.flags,
            link_flags: &self.link_flags,
            linked: &linked,
            target: match self.target {
                Target::Executable => "executable",
                Target::Object => "object",
                Target::Library => "library",
            },
            variables,
            source,
        };
        Ok(inputs.key())
    }

    /// The options for `clBuildProgram`.
    pub fn options(&self) -> String {
        let both = format!("{} {}", self.flags.join(" "), self.link_flags.join(" "));
        both.trim().into()
    }

    fn any_unit(&self, test: fn(&Unit) -> bool) -> bool {
        matches!(&self.unit, Some(unit) if test(unit))
            || self.linked.iter().any(|part| part.recipe.any_unit(test))
    }

    pub fn reads_files(&self) -> bool {
        self.any_unit(Unit::reads_files)
    }

    /// Whether a file that the compiler reads itself is no longer what the key stands for.
    pub fn has_changed(&self) -> bool {
        self.any_unit(|unit| !unit.is_unchanged())
    }
}

fn spirv_digest(module: &[u8], constants: &[(u32, Vec<u8>)]) -> Digest {
    let mut hasher = Hasher::default();
    for (id, value) in constants {
        hasher.item(&[&id.to_le_bytes(), &value[..]].concat());
    }
    hash::list(&[b"SPIR-V".as_slice(), module, &hasher.finish()])
}

/// Refuses steps that do not go together, and what the device lacks.
fn check(builder: &ProgramBuilder, device: &Device, target: Target) -> Result<()> {
    const CL_DEVICE_IL_VERSION: u32 = 0x105B;
    const SPIRV_MAGIC: u32 = 0x0723_0203;
    let invalid = |problem: &str| Err(Error::Invalid(problem.into()));
    let (has_source, links) = (
        !builder.sources.roots.is_empty(),
        !builder.linked.is_empty(),
    );
    let is_spirv = matches!(builder.given, Some(Given::Spirv(_)));
    if has_source && builder.given.is_some() {
        return invalid("source cannot be combined with SPIR-V, a binary or built-in kernels");
    } else if !has_source && builder.given.is_none() && !links {
        return invalid("the program has no source");
    } else if target == Target::Object && links {
        return invalid("`compile` links nothing; use `library` or `build`");
    } else if !is_spirv && !builder.constants.is_empty() {
        return invalid("specialisation constants need a SPIR-V module");
    } else if !is_spirv && builder.given.is_some() && (links || target != Target::Executable) {
        return invalid("a binary or a built-in kernel cannot be compiled or linked");
    }
    if links || target != Target::Executable {
        let linker = device.number(ffi::CL_DEVICE_LINKER_AVAILABLE) != 0;
        device.require(linker, "compiling and linking separately")?;
    }
    match &builder.given {
        Some(Given::Spirv(module)) => {
            let takes = device.text(CL_DEVICE_IL_VERSION).contains("SPIR-V");
            device.require(takes, "SPIR-V")?;
            let constants = builder.constants.is_empty() || device.version >= (2, 2);
            device.require(constants, "specialisation constants")?;
            let whole = module.len() > 20 && module.len() % 4 == 0;
            if !whole || !module.starts_with(&SPIRV_MAGIC.to_ne_bytes()) {
                return invalid("the module is not SPIR-V");
            }
        }
        Some(Given::BuiltIn(names)) => {
            let offered = device.text(ffi::CL_DEVICE_BUILT_IN_KERNELS);
            for name in names.split(';') {
                let has =
                    !name.is_empty() && split(&offered, ';').iter().any(|own| own.trim() == name);
                device.require(
                    has,
                    &format!("the built-in kernel `{name}` (it has [{offered}])"),
                )?;
            }
        }
        Some(Given::Binary(binary)) if binary.is_empty() => return invalid("the binary is empty"),
        Some(Given::Binary(_)) | None => {}
    }
    Ok(())
}

/// If this fails, shipped caches have stopped hitting.
#[cfg(test)]
#[test]
fn version_1_digests_of_spirv_stay_put() {
    let digest = spirv_digest(b"module", &[(1, vec![7]), (300, vec![8, 9])]);
    assert_eq!(
        hash::hex(&digest),
        "5e39dadcb64585ef15d24b01870ed30bbfff9d9b51175d40ecc8ef2f248b9f98"
    );
}
