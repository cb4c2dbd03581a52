//! What is stored for each driver: a portable form, and on request a native one.
//!
//! | driver | portable | native |
//! |---|---|---|
//! | PoCL on a CPU | LLVM bitcode before linking | its binary, with every kernel's code |
//! | NVIDIA | its binary, which is PTX | a cubin |
//! | others | its binary | none |

use ocl::core::{Context, Program};

use super::recipe::{ARG_INFO, Given, Recipe, Target};
use crate::device::{DeviceType, Family};
use crate::error::Result;
use crate::sys::{self, jit_cache::Jit};

impl Recipe {
    /// Asking PoCL for an executable's binary generates every kernel's code, at eight times
    /// the cost of the build. An object's bitcode is free, and PoCL builds it as a binary.
    pub fn stores_bitcode(&self) -> bool {
        let cpu = self.device.family == Family::Pocl && self.device.device_type == DeviceType::Cpu;
        let compiles = matches!(self.given, None | Some(Given::Spirv(_)));
        cpu && compiles && self.target == Target::Executable
    }

    pub fn has_native_form(&self) -> bool {
        // Only these are known never to reach NVIDIA's JIT, whose options our cubin would lack.
        let front_end_only = |flags: &[String]| {
            flags.iter().all(|flag| {
                matches!(&**flag, ARG_INFO | "-cl-single-precision-constant")
                    || flag.starts_with("-cl-std=")
            })
        };
        let cubin = self.device.family == Family::Nvidia
            && self.target == Target::Executable
            && front_end_only(&self.flags)
            && front_end_only(&self.link_flags)
            && self.device.family.variables().is_empty();
        cubin || self.stores_bitcode()
    }

    /// Makes the native form of a built program and its portable form.
    pub fn native_form(&self, program: &Program, portable: &[u8]) -> Result<Vec<u8>> {
        match self.device.family {
            Family::Nvidia => match &mut *Jit::default().find(portable) {
                // The very code that the driver runs, and at no cost.
                [only] => Ok(std::mem::take(only)),
                _ => sys::cuda::cubin(portable, self.device.uuid, Jit::default()),
            },
            _ => sys::program::binary(program, self.device.handle),
        }
    }
}

/// Gives each recipe's device its binary. rusticl aborts on another driver's, so that is refused here.
///
/// # Safety
/// Each binary must be whole, as a driver wrote it.
pub(super) unsafe fn from_binaries(
    context: &Context,
    each: &[(&Recipe, &[u8])],
) -> Result<Program> {
    let mut binaries = Vec::new();
    for &(Recipe { device, .. }, binary) in each {
        let is_mesas = binary.starts_with(b"rusticl\0") || binary.starts_with(&1u32.to_ne_bytes());
        if device.family == Family::Rusticl && !is_mesas {
            sys::check("clCreateProgramWithBinary", ocl::ffi::CL_INVALID_BINARY)?;
        }
        binaries.push((device.handle, binary));
    }
    // SAFETY: the caller's promise is the same.
    unsafe { sys::program::from_binaries(context, &binaries) }
}

/// Puts the objects in a state that the device's linker takes.
///
/// Mesa 22 marks each module with the lowest SPIR-V version that it needs, and
/// then links only equal versions. So all get the highest, as later Mesa does itself.
pub(super) fn make_linkable(
    context: &Context,
    recipe: &Recipe,
    objects: &mut [Program],
) -> Result<()> {
    let device = &recipe.device;
    if device.family != Family::Rusticl || objects.len() < 2 {
        return Ok(());
    }
    let (mut binaries, mut highest) = (Vec::new(), 0);
    for object in &*objects {
        let binary = sys::program::binary(object, device.handle)?;
        // After a header of twelve bytes come SPIR-V's magic number and the version.
        let Some(&[3, 2, 0x23, 7, a, b, c, d]) = binary.get(12..20) else {
            return Ok(());
        };
        highest = highest.max(u32::from_le_bytes([a, b, c, d]));
        binaries.push(binary);
    }
    for at in 0..objects.len() {
        let binary = &mut *binaries[at];
        binary[16..20].copy_from_slice(&highest.to_le_bytes());
        // SAFETY: the driver has just made these bytes, and only their label has changed.
        objects[at] = unsafe { from_binaries(context, &[(recipe, binary)]) }?;
    }
    Ok(())
}
