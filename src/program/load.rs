//! Handing a program's binaries to the driver, and recovering if it refuses them.

use std::sync::Arc;

use ocl::core::Program;

use super::forms;
use super::part::{CacheStatus, Part};
use super::recipe::{Given, Recipe};
use crate::cache::Entry;
use crate::context::OpenCl;
use crate::device::Family;
use crate::error::{Error, Result};
use crate::sys::program as sys;

/// One program for all the parts' devices: from the native form, else the
/// portable one, else the source.
pub(super) fn load(cl: &OpenCl, parts: &[Arc<Part>]) -> Result<Program> {
    let name = &parts[0].recipe.name;
    for part in parts {
        part.fetch(cl, parts.len() > 1)?;
    }
    let mut loaded = attempt(cl, parts);
    if let Err(error) = &loaded
        && parts
            .iter()
            .any(|part| !part.built().entry.native.is_empty())
    {
        log::warn!("the driver refused the native form of {name}: {error}");
        for part in parts {
            part.drop_native(cl);
        }
        loaded = attempt(cl, parts);
    }
    if let Err(error) = &loaded {
        log::warn!("the driver refused the cached {name}, which is built again: {error}");
        for part in parts {
            if part.built().status == CacheStatus::Hit {
                part.rebuild(cl, parts.len() > 1)?;
            }
        }
        loaded = attempt(cl, parts);
    }
    let loaded = loaded?;
    for part in parts {
        // The driver has its own copy now.
        let mut built = part.built();
        (built.entry.portable, built.entry.native, built.live) = Default::default();
    }
    Ok(loaded)
}

fn attempt(cl: &OpenCl, parts: &[Arc<Part>]) -> Result<Program> {
    if let [only] = parts
        && let Some(live) = &only.built().live
    {
        return Ok(live.clone());
    }
    let (mut built, mut devices, mut native) = (Vec::new(), Vec::new(), true);
    for part in parts {
        // PoCL cannot mix its two forms in one program.
        native &= !part.built().entry.native.is_empty();
        devices.push(part.recipe.device.handle);
        built.push(part.built());
    }
    if let Some(Given::BuiltIn(names)) = &parts[0].recipe.given {
        return sys::built_in(cl.context(), &devices, names);
    }
    let mut each = Vec::new();
    for at in 0..parts.len() {
        let entry = &built[at].entry;
        let binary = if native {
            &entry.native
        } else {
            &entry.portable
        };
        each.push((&parts[at].recipe, &**binary));
    }
    from_binaries(cl, &each, &built[0].entry)
}

/// Builds each recipe's binary for its device. `entry` is that of the first.
pub(super) fn from_binaries(
    cl: &OpenCl,
    each: &[(&Recipe, &[u8])],
    entry: &Entry,
) -> Result<Program> {
    let (first, mut devices, mut alike) = (each[0].0, Vec::new(), true);
    for (recipe, _) in each {
        devices.push(recipe.device.handle);
        alike &= recipe.options() == first.options();
    }
    // SAFETY: the bytes are the driver's own, fresh or verified by their checksum,
    // or the caller of `ProgramBuilder::binary` vouched for them.
    let program = unsafe { forms::from_binaries(cl.context(), each) }?;
    let build = |recipe: &Recipe, devices: &[_]| {
        sys::build(&program, devices, &recipe.options())
            .map_err(|error| recipe.build_error(error, &sys::log(&program, devices[0])))
    };
    // A second build would make PoCL forget the first. Its options are in its binaries already.
    if alike || first.device.family == Family::Pocl {
        build(first, &devices)?;
    } else {
        for (recipe, _) in each {
            build(recipe, &[recipe.device.handle])?;
        }
    }
    let names = sys::kernel_names(&program)?;
    for kernel in &entry.kernels {
        if each.len() == 1 && !names.contains(&kernel.name) {
            return Err(Error::Invalid(format!("it lacks `{}`", kernel.name)));
        }
    }
    Ok(program)
}
