//! `cl_khr_gl_sharing`.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use ocl::core::{CommandQueue, PlatformId};
use ocl::ffi::{self, cl_device_id, cl_mem};

use super::context::{self, Events};
use super::library::{LOADER, extension, function};
use super::{check, create};
use crate::error::Result;

/// The platform's device that drives a GL context, or null.
///
/// # Safety
/// The platform must have GL sharing, and `properties` must name the live `gl_context`.
pub(crate) unsafe fn driving_device(
    platform: PlatformId,
    properties: &[[isize; 2]],
    gl_context: *mut c_void,
) -> Result<cl_device_id> {
    const CL_CGL_DEVICE_FOR_CURRENT_VIRTUAL_SCREEN_APPLE: u32 = 0x1000_0002;
    type AskApple = unsafe extern "C" fn(
        ffi::cl_context,
        *mut c_void,
        u32,
        usize,
        *mut c_void,
        *mut usize,
    ) -> i32;

    let properties = context::properties(platform, properties);
    let mut device: cl_device_id = null_mut();
    let (list, size, to) = (
        properties.as_ptr(),
        size_of_val(&device),
        (&raw mut device).cast(),
    );
    // SAFETY: the types are the headers', the list ends in zero, `to` has room for one
    // device, and the caller vouches for the rest.
    unsafe {
        if cfg!(target_vendor = "apple") {
            // Apple answers only about an OpenCL context, here one of the whole share group.
            let call = "clGetGLContextInfoAPPLE";
            let ask: AskApple = function(LOADER.address(c"clGetGLContextInfoAPPLE")?);
            let group = create("clCreateContext", |code| {
                ffi::clCreateContext(list, 0, null(), None, null_mut(), code)
            })?;
            let group = ocl::core::Context::from_raw_create_ptr(group);
            let what = CL_CGL_DEVICE_FOR_CURRENT_VIRTUAL_SCREEN_APPLE;
            check(
                call,
                ask(group.as_ptr(), gl_context, what, size, to, null_mut()),
            )?;
        } else {
            let call = "clGetGLContextInfoKHR";
            let ask: ffi::clGetGLContextInfoKHR_fn =
                function(extension(platform, c"clGetGLContextInfoKHR")?);
            let what = ffi::CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR;
            check(call, ask(list, what, size, to, null_mut()))?;
        }
    }
    Ok(device)
}

/// # Safety
/// The objects must be live, and made from GL objects in the queue's context.
pub(crate) unsafe fn acquire(
    queue: &CommandQueue,
    objects: &[cl_mem],
    events: Events,
) -> Result<()> {
    let (queue, len, objects) = (queue.as_ptr(), objects.len() as u32, objects.as_ptr());
    // SAFETY: the queue is live, and the caller vouches for the objects.
    unsafe {
        events.pass("clEnqueueAcquireGLObjects", |count, list, done| {
            ffi::clEnqueueAcquireGLObjects(queue, len, objects, count, list, done)
        })
    }
}

/// # Safety
/// As for [`acquire`].
pub(crate) unsafe fn release(
    queue: &CommandQueue,
    objects: &[cl_mem],
    events: Events,
) -> Result<()> {
    let (queue, len, objects) = (queue.as_ptr(), objects.len() as u32, objects.as_ptr());
    // SAFETY: the queue is live, and the caller vouches for the objects.
    unsafe {
        events.pass("clEnqueueReleaseGLObjects", |count, list, done| {
            ffi::clEnqueueReleaseGLObjects(queue, len, objects, count, list, done)
        })
    }
}
