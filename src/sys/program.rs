//! Making, compiling and linking programs.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use ocl::core::{Context, DeviceId, PlatformId, Program};
use ocl::ffi::{self, cl_context, cl_program};

use super::library::{self, newer_functions};
use super::{check, create, handles, info};
use crate::error::{Error, ErrorCode, Result};

type CreateWithIl =
    unsafe extern "system" fn(cl_context, *const c_void, usize, *mut i32) -> cl_program;

newer_functions! {
    fn clSetProgramSpecializationConstant(program: cl_program, id: u32, size: usize, value: *const c_void) -> i32;
}

pub(super) fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::Invalid(format!("{text:?} holds a NUL byte")))
}

/// # Safety
/// `make` must return a new program, or null.
unsafe fn new(call: &'static str, make: impl FnOnce(*mut i32) -> cl_program) -> Result<Program> {
    let raw = create(call, make)?;
    // SAFETY: `create` refused null, and the caller vouches for the rest.
    Ok(unsafe { Program::from_raw_create_ptr(raw) })
}

/// Makes a program of the pieces, one after the other.
pub(crate) fn from_source(context: &Context, pieces: &[&[u8]]) -> Result<Program> {
    // One string that also ends in NUL, because a length of zero means "up to the NUL".
    let mut text = pieces.concat();
    let length = text.len();
    text.push(0);
    let start = text.as_ptr().cast();
    // SAFETY: one string of `length` bytes, which the driver copies.
    unsafe {
        new("clCreateProgramWithSource", |code| {
            ffi::clCreateProgramWithSource(context.as_ptr(), 1, &start, &length, code)
        })
    }
}

/// # Safety
/// Each binary must be whole, as a driver wrote it: drivers crash on damaged ones.
pub(crate) unsafe fn from_binaries(
    context: &Context,
    binaries: &[(DeviceId, &[u8])],
) -> Result<Program> {
    let devices: Vec<_> = binaries.iter().map(|(device, _)| *device).collect();
    let lengths: Vec<_> = binaries.iter().map(|(_, bytes)| bytes.len()).collect();
    let starts: Vec<_> = binaries.iter().map(|(_, bytes)| bytes.as_ptr()).collect();
    let (context, (count, devices)) = (context.as_ptr(), handles(&devices));
    let (lengths, starts) = (lengths.as_ptr(), starts.as_ptr());
    // SAFETY: three arrays of `count` items; the caller vouches for the bytes.
    unsafe {
        new("clCreateProgramWithBinary", |code| {
            let each = null_mut();
            ffi::clCreateProgramWithBinary(context, count, devices, lengths, starts, each, code)
        })
    }
}

/// Makes a program of SPIR-V, through OpenCL 2.1 or else `cl_khr_il_program`.
///
/// # Safety
/// The device must take SPIR-V, and the module must be valid.
pub(crate) unsafe fn from_il(
    context: &Context,
    module: &[u8],
    by_extension: Option<PlatformId>,
) -> Result<Program> {
    let (core, khr) = (c"clCreateProgramWithIL", c"clCreateProgramWithILKHR");
    let address = library::core_or_extension(core, khr, by_extension)?;
    let (context, start, length) = (context.as_ptr(), module.as_ptr().cast(), module.len());
    // SAFETY: both functions have this prototype, the context is live, and the caller
    // vouches for the module.
    unsafe {
        let function: CreateWithIl = library::function(address);
        new("clCreateProgramWithIL", |code| {
            function(context, start, length, code)
        })
    }
}

/// Sets a specialisation constant, on a device of OpenCL 2.2 or later.
pub(crate) fn specialise(program: &Program, id: u32, value: &[u8]) -> Result<()> {
    let (program, start) = (program.as_ptr(), value.as_ptr().cast());
    // SAFETY: the program is live, and the driver copies `value.len()` bytes.
    let code = unsafe { clSetProgramSpecializationConstant(program, id, value.len(), start) }?;
    check("clSetProgramSpecializationConstant", code)
}

pub(crate) fn built_in(context: &Context, devices: &[DeviceId], names: &str) -> Result<Program> {
    let ((count, list), names) = (handles(devices), c_string(names)?);
    let (context, names) = (context.as_ptr(), names.as_ptr().cast());
    // SAFETY: the handles are live, and the names end in NUL.
    let program = unsafe {
        new("clCreateProgramWithBuiltInKernels", |code| {
            ffi::clCreateProgramWithBuiltInKernels(context, count, list, names, code)
        })
    }?;
    // PoCL needs this build. The specification has other drivers refuse it as an invalid operation.
    match build(&program, devices, "") {
        Err(error @ Error::Api { code, .. }) if code.0 == ffi::CL_BUILD_PROGRAM_FAILURE => {
            Err(error)
        }
        _ => Ok(program),
    }
}

pub(crate) fn build(program: &Program, devices: &[DeviceId], options: &str) -> Result<()> {
    let ((count, list), options) = (handles(devices), c_string(options)?);
    let options = options.as_ptr();
    // SAFETY: the handles are live, and the options end in NUL.
    let code =
        unsafe { ffi::clBuildProgram(program.as_ptr(), count, list, options, None, null_mut()) };
    check("clBuildProgram", code)
}

/// Compiles a program. Each input header comes with the name that includes it.
pub(crate) fn compile(
    program: &Program,
    device: DeviceId,
    options: &str,
    headers: &[(&str, Program)],
) -> Result<()> {
    let options = c_string(options)?;
    let names = headers.iter().map(|(name, _)| c_string(name));
    let names = names.collect::<Result<Vec<_>>>()?;
    let starts: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    let texts: Vec<_> = headers.iter().map(|(_, text)| text.as_ptr()).collect();
    let (count, texts) = handles(&texts);
    // SAFETY: the handles are live, and both arrays have one item for each header.
    let code = unsafe {
        ffi::clCompileProgram(
            program.as_ptr(),
            1,
            &device.as_raw(),
            options.as_ptr(),
            count,
            texts,
            if count == 0 { null() } else { starts.as_ptr() },
            None,
            null_mut(),
        )
    };
    check("clCompileProgram", code)
}

/// Links objects and libraries. A failed link may still have a log, so both come back.
pub(crate) fn link(
    context: &Context,
    device: DeviceId,
    options: &str,
    inputs: &[Program],
) -> (Result<Program>, String) {
    let (count, inputs) = handles(inputs);
    let options = match c_string(options) {
        Ok(options) => options,
        Err(error) => return (Err(error), String::new()),
    };
    let mut code = 0;
    // SAFETY: the handles are live, and we own the program that comes back, failed or not.
    let made = unsafe {
        new("clLinkProgram", |_| {
            ffi::clLinkProgram(
                context.as_ptr(),
                1,
                &device.as_raw(),
                options.as_ptr(),
                count,
                inputs,
                None,
                null_mut(),
                &mut code,
            )
        })
    };
    let log = made.as_ref().map_or(String::new(), |p| log(p, device));
    (check("clLinkProgram", code).and(made), log)
}

pub(crate) fn log(program: &Program, device: DeviceId) -> String {
    let (program, device) = (program.as_ptr(), device.as_raw());
    let what = ffi::CL_PROGRAM_BUILD_LOG;
    info!(clGetProgramBuildInfo(program, device, what))
        .unwrap_or_default()
        .text()
}

pub(crate) fn kernel_names(program: &Program) -> Result<Vec<String>> {
    const UNBUILT: ErrorCode = ErrorCode(ffi::CL_INVALID_PROGRAM_EXECUTABLE);
    let ask = |what| info!(clGetProgramInfo(program.as_ptr(), what));
    // Where there is no kernel, Intel calls the program unbuilt, and NVIDIA crashes on the names.
    match ask(ffi::CL_PROGRAM_NUM_KERNELS) {
        Err(Error::Api { code: UNBUILT, .. }) => Ok(Vec::new()),
        count => match count?.number() {
            0 => Ok(Vec::new()),
            _ => {
                let names = ask(ffi::CL_PROGRAM_KERNEL_NAMES)?.text();
                Ok(names.split_terminator(';').map(String::from).collect())
            }
        },
    }
}

/// One device's binary. On PoCL, asking an executable for it generates every kernel's code.
pub(crate) fn binary(program: &Program, device: DeviceId) -> Result<Vec<u8>> {
    let raw = program.as_ptr();
    // Binaries come in the order of the program's devices, which need not be the context's.
    let devices = info!(clGetProgramInfo(raw, ffi::CL_PROGRAM_DEVICES))?.words();
    let sizes = info!(clGetProgramInfo(raw, ffi::CL_PROGRAM_BINARY_SIZES))?.words();
    let index = (devices
        .iter()
        .position(|&own| own == device.as_raw() as usize))
    .filter(|&index| sizes.get(index) > Some(&0))
    .ok_or_else(|| Error::Driver("the driver gives out no binary".into()))?;
    let mut binaries: Vec<_> = sizes.iter().map(|&size| vec![0u8; size]).collect();
    let mut starts: Vec<_> = binaries.iter_mut().map(Vec::as_mut_ptr).collect();
    let (size, starts) = (size_of_val(&*starts), starts.as_mut_ptr().cast());
    // SAFETY: each pointer has room for the size that the driver stated.
    let code =
        unsafe { ffi::clGetProgramInfo(raw, ffi::CL_PROGRAM_BINARIES, size, starts, null_mut()) };
    check("clGetProgramInfo", code)?;
    Ok(binaries.swap_remove(index))
}
