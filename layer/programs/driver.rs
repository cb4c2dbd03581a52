//! Makes a recorded call on the driver, long after the application made it.
//!
//! Every function here needs the call's context to be live, and any program that it is given.

use std::ffi::CString;
use std::ptr::null_mut;

use oclkit::internal::foreign::{Call, Code, Step};
use oclkit::ocl::ffi::*;

use crate::entry_points::Ptr;
use crate::info::{self, ask};
use crate::table::next;

/// A program that only the layer knows of.
pub struct Owned(usize);

impl Owned {
    /// Takes over one reference to a live program, or gives `None` for null.
    pub unsafe fn new(program: Ptr) -> Option<Self> {
        (!program.is_null()).then(|| Self(program as usize))
    }

    pub fn handle(&self) -> Ptr {
        self.0 as Ptr
    }

    pub fn into_handle(self) -> Ptr {
        std::mem::ManuallyDrop::new(self).handle()
    }
}

impl From<&oclkit::ocl::core::Program> for Owned {
    fn from(program: &oclkit::ocl::core::Program) -> Self {
        // SAFETY: the program is live.
        unsafe { next::clRetainProgram(program.as_ptr()) };
        Self(program.as_ptr() as usize)
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: this reference is ours.
        unsafe { next::clReleaseProgram(self.handle()) };
    }
}

pub fn c_string(text: &str) -> CString {
    // Each of these texts came from a C string.
    CString::new(text).unwrap_or_default()
}

pub unsafe fn status(program: Ptr, device: Ptr) -> Option<i32> {
    // SAFETY: the caller vouches for both.
    let status = unsafe {
        ask!(clGetProgramBuildInfo(
            program,
            device,
            CL_PROGRAM_BUILD_STATUS
        ))
    };
    info::number(status).map(u32::cast_signed)
}

pub unsafe fn from_source(context: Ptr, text: &[u8]) -> Option<Owned> {
    // A length of zero means "up to the NUL".
    let terminated = [text, b"\0"].concat();
    let (starts, lengths) = ([terminated.as_ptr()], [text.len()]);
    let (starts, lengths) = (info::pass(&starts).1, info::pass(&lengths).1);
    // SAFETY: one string of that length, which the driver copies.
    unsafe {
        Owned::new(next::clCreateProgramWithSource(
            context,
            1,
            starts,
            lengths,
            null_mut(),
        ))
    }
}

/// Builds or compiles the program as the call asked, but with these options.
pub unsafe fn repeat(call: &Call, program: Ptr, options: &str) -> i32 {
    let (devices, options) = (call.devices(), c_string(options));
    let ((count, devices), options) = (info::pass(&devices), options.as_ptr() as Ptr);
    let none = null_mut();
    if call.step == Step::Build {
        // SAFETY: the handles are live, and the options end in NUL.
        return unsafe { next::clBuildProgram(program, count, devices, options, none, none) };
    }
    let names: Vec<_> = (call.headers.iter().map(|(name, _)| c_string(name))).collect();
    let names: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    // SAFETY: as above, and both lists have one item for each header.
    unsafe {
        let headers = (call.headers.iter()).map(|(_, text)| from_source(call.context(), text));
        let Some(headers) = headers.collect::<Option<Vec<_>>>() else {
            return CL_OUT_OF_HOST_MEMORY;
        };
        let headers: Vec<_> = headers.iter().map(Owned::handle).collect();
        let ((number, headers), (_, names)) = (info::pass(&headers), info::pass(&names));
        next::clCompileProgram(
            program, count, devices, options, number, headers, names, none, none,
        )
    }
}

/// Links programs for the call's devices.
pub unsafe fn link(call: &Call, options: &str, inputs: &[Ptr]) -> Option<Owned> {
    let (devices, options) = (call.devices(), c_string(options));
    let ((count, devices), (number, inputs)) = (info::pass(&devices), info::pass(inputs));
    let (context, options, none, mut code) =
        (call.context(), options.as_ptr() as Ptr, null_mut(), 0);
    // SAFETY: the handles are live, and the options end in NUL.
    let linked = unsafe {
        Owned::new(next::clLinkProgram(
            context, count, devices, options, number, inputs, none, none, &mut code,
        ))
    };
    linked.filter(|_| code == CL_SUCCESS)
}

/// Makes the call's result afresh, and all that goes into it, with a `prefix` to the options.
///
/// A file may have been edited or removed since the call. The driver then gets the text as we
/// expanded it at that time. If no such text was kept, there is no result.
pub unsafe fn remake(call: &Call, prefix: &str) -> Option<Owned> {
    // SAFETY: the caller vouches for the context, and the program is new.
    unsafe {
        if !matches!(call.code, Code::Source(_)) {
            return remake_as_asked(call, prefix);
        }
        let from_files = (call.is_unchanged()).then(|| remake_as_asked(call, prefix));
        from_files
            .flatten()
            .filter(|_| call.is_unchanged())
            .or_else(|| {
                let (text, options) = call.as_one_text()?;
                let program = from_source(call.context(), &text)?;
                let code = repeat(call, program.handle(), &format!("{prefix}{options}"));
                (code == CL_SUCCESS).then_some(program)
            })
    }
}

unsafe fn remake_as_asked(call: &Call, prefix: &str) -> Option<Owned> {
    // SAFETY: the context is live, and the code is what the application gave this driver.
    unsafe {
        let program = match &call.code {
            Code::Source(text) => from_source(call.context(), text)?,
            Code::Spirv { module, constants } => {
                let (start, length) = (info::pass(module).1, module.len());
                let made = next::clCreateProgramWithIL(call.context(), start, length, null_mut());
                let program = Owned::new(made)?;
                for (&id, value) in constants {
                    let (size, value) = (value.len(), info::pass(value).1);
                    next::clSetProgramSpecializationConstant(made, id, size, value);
                }
                program
            }
            Code::Linked(inputs) => {
                let inputs: Vec<_> =
                    (inputs.iter().map(|it| remake(it, prefix))).collect::<Option<_>>()?;
                let handles: Vec<_> = inputs.iter().map(Owned::handle).collect();
                return link(call, &call.options, &handles);
            }
            Code::Other => return None,
        };
        let options = call.salt().unwrap_or_default() + prefix + &call.options;
        (repeat(call, program.handle(), &options) == CL_SUCCESS).then_some(program)
    }
}
