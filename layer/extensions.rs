//! Functions of extensions. An application asks for their addresses and then calls the driver
//! directly, so those that must know of the layer are handed out with a wrapper.

use std::ffi::{CStr, c_void};
use std::mem::transmute;
use std::ptr::null_mut;

use oclkit::ocl::ffi::*;

use crate::entry_points::Ptr;
use crate::info::{self, ask};
use crate::table::{hook, next};
use crate::{profile, programs};

pub fn install() {
    hook! {
        // SAFETY: the name is the application's.
        clGetExtensionFunctionAddress => |name| unsafe {
            wrap(name, next::clGetExtensionFunctionAddress(name))
        },
        // SAFETY: the arguments are the application's.
        clGetExtensionFunctionAddressForPlatform => |platform, name| unsafe {
            wrap(name, next::clGetExtensionFunctionAddressForPlatform(platform, name))
        },
    }
}

/// Our wrapper for the function that the driver has given out, or else that function.
///
/// # Safety
/// Unless the function is null, the name must end in NUL.
unsafe fn wrap(name: Ptr, function: Ptr) -> Ptr {
    if function.is_null() {
        return function;
    }
    // SAFETY: the function is not null, so the name ends in NUL.
    match unsafe { CStr::from_ptr(name.cast()) }.to_str() {
        Ok("clCreateCommandQueueWithPropertiesKHR") if profile::is_on() => create_queue as Ptr,
        Ok(name) => program_wrapper(name).unwrap_or(function),
        Err(_) => function,
    }
}

/// The function of this name in a device's driver. `name` must end in NUL.
unsafe fn of_driver(device: Ptr, name: &str) -> Option<Ptr> {
    // SAFETY: the driver judges the device, and the caller vouches for the name.
    unsafe {
        let platform = info::handles(ask!(clGetDeviceInfo(device, CL_DEVICE_PLATFORM))).pop()?;
        let name = name.as_ptr().cast::<c_void>().cast_mut();
        Some(next::clGetExtensionFunctionAddressForPlatform(
            platform, name,
        ))
        .filter(|it| !it.is_null())
    }
}

unsafe extern "system" fn create_queue(
    context: Ptr,
    device: Ptr,
    list: Ptr,
    code: *mut i32,
) -> Ptr {
    type Function = unsafe extern "system" fn(Ptr, Ptr, Ptr, *mut i32) -> Ptr;
    // SAFETY: the function has this prototype, and the arguments are the application's.
    unsafe {
        let Some(create) = of_driver(device, "clCreateCommandQueueWithPropertiesKHR\0") else {
            info::write(code, CL_INVALID_DEVICE);
            return null_mut();
        };
        let create = transmute::<Ptr, Function>(create);
        profile::create_queue_from_list(list, |list| create(context, device, list, code))
    }
}

/// Wraps functions that take a device or a queue, a program, and then the named arguments. After a
/// hit, the wrapper passes the shadow in place of the application's program, which has no code.
macro_rules! take_a_program {
    ($($name:ident($($arg:ident: $type:ty),*);)*) => {
        $(unsafe extern "system" fn $name(first: Ptr, program: Ptr, $($arg: $type),*) -> i32 {
            type Function = unsafe extern "system" fn(Ptr, Ptr, $($type),*) -> i32;
            // SAFETY: the function has this prototype, and the arguments are the application's.
            unsafe {
                let device = info::handles(ask!(clGetProgramInfo(program, CL_PROGRAM_DEVICES))).pop();
                let name = concat!(stringify!($name), "\0");
                let Some(function) = device.and_then(|device| of_driver(device, name)) else {
                    return CL_INVALID_PROGRAM;
                };
                let (built, _alive) = programs::with_code(program);
                transmute::<Ptr, Function>(function)(first, built, $($arg),*)
            }
        })*

        fn program_wrapper(name: &str) -> Option<Ptr> {
            match name {
                $(stringify!($name) => Some($name as Ptr),)*
                _ => None,
            }
        }
    };
}

take_a_program! {
    clGetDeviceGlobalVariablePointerINTEL(name: Ptr, size: Ptr, pointer: Ptr);
    clGetDeviceFunctionPointerINTEL(name: Ptr, pointer: Ptr);
    clEnqueueReadGlobalVariableINTEL(name: Ptr, blocks: u32, size: usize, offset: usize, host: Ptr, count: u32, list: Ptr, event: Ptr);
    clEnqueueWriteGlobalVariableINTEL(name: Ptr, blocks: u32, size: usize, offset: usize, host: Ptr, count: u32, list: Ptr, event: Ptr);
    clEnqueueReadHostPipeINTEL(name: Ptr, blocks: u32, host: Ptr, size: usize, count: u32, list: Ptr, event: Ptr);
    clEnqueueWriteHostPipeINTEL(name: Ptr, blocks: u32, host: Ptr, size: usize, count: u32, list: Ptr, event: Ptr);
}
