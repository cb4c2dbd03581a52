//! Giving binaries back to a driver.

use std::borrow::Cow;

use ocl::core::{Context, Program};

use super::job::Failure;
use crate::device::Device;
use crate::error::Result;
use crate::sys;

/// Makes a program of one binary for each device, without building it.
///
/// # Safety
/// Each binary must be whole, as a driver wrote it.
pub(crate) unsafe fn create(context: &Context, binaries: &[(&Device, &[u8])]) -> Result<Program> {
    let mut repaired = Vec::new();
    for &(device, binary) in binaries {
        let workarounds = &device.workarounds;
        if (workarounds.aborts_on_foreign_binary).is_some_and(|is_own| !is_own(binary)) {
            sys::check("clCreateProgramWithBinary", ocl::ffi::CL_INVALID_BINARY)?;
        }
        let repair = (workarounds.binary_loses_multiple).or(workarounds.binary_names_system);
        let copy = repair.and_then(|repair| repair(binary, device.handle));
        repaired.push((device.handle, copy.map_or(binary.into(), Cow::Owned)));
    }
    let binaries: Vec<_> = repaired.iter().map(|(id, bytes)| (*id, &**bytes)).collect();
    // SAFETY: the caller's promise is the same.
    unsafe { sys::program::from_binaries(context, &binaries) }
}

/// Builds one executable from a binary and an option string for each device.
///
/// # Safety
/// As for [`create`].
pub(crate) unsafe fn load(
    context: &Context,
    binaries: &[(&Device, &[u8])],
    options: &[String],
) -> Result<Program, Failure> {
    // SAFETY: the caller's promise is the same.
    let program = unsafe { create(context, binaries) }?;
    let devices: Vec<_> = binaries.iter().map(|(device, _)| device.handle).collect();
    let at_once = binaries[0].0.workarounds.second_build_discards_first
        || options.iter().all(|own| *own == options[0]);
    let group = if at_once { devices.len() } else { 1 };
    for (devices, options) in devices.chunks(group).zip(options) {
        sys::program::build(&program, devices, options)
            .map_err(|error| Failure::with_log(error, &sys::program::log(&program, devices[0])))?;
    }
    Ok(program)
}
