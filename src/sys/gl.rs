//! `cl_khr_gl_sharing`, and the image transfers that stand in for it.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use ocl::core::{CommandQueue, Mem, PlatformId};
use ocl::ffi::{self, cl_device_id, cl_mem};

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

    let own = [
        ffi::CL_CONTEXT_PLATFORM as isize,
        platform.as_ptr() as isize,
    ];
    let properties = [&own, properties.as_flattened(), &[0]].concat();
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
pub(crate) unsafe fn acquire(queue: &CommandQueue, objects: &[cl_mem]) -> Result<()> {
    let (queue, count, list) = (queue.as_ptr(), objects.len() as u32, objects.as_ptr());
    // SAFETY: the queue is live, and the caller vouches for the objects.
    check("clEnqueueAcquireGLObjects", unsafe {
        ffi::clEnqueueAcquireGLObjects(queue, count, list, 0, null(), null_mut())
    })
}

/// # Safety
/// As for [`acquire`].
pub(crate) unsafe fn release(queue: &CommandQueue, objects: &[cl_mem]) -> Result<()> {
    let (queue, count, list) = (queue.as_ptr(), objects.len() as u32, objects.as_ptr());
    // SAFETY: the queue is live, and the caller vouches for the objects.
    check("clEnqueueReleaseGLObjects", unsafe {
        ffi::clEnqueueReleaseGLObjects(queue, count, list, 0, null(), null_mut())
    })
}

const ORIGIN: *const usize = [0; 3].as_ptr();

/// # Safety
/// `to` must have room for that region of the image.
pub(crate) unsafe fn read_image(
    queue: &CommandQueue,
    from: &Mem,
    region: [usize; 3],
    to: &mut [u8],
) -> Result<()> {
    let (queue, from, size, to) = (
        queue.as_ptr(),
        from.as_ptr(),
        region.as_ptr(),
        to.as_mut_ptr().cast(),
    );
    // SAFETY: the handles are live, and the copy ends before the call returns.
    check("clEnqueueReadImage", unsafe {
        ffi::clEnqueueReadImage(
            queue,
            from,
            1,
            ORIGIN,
            size,
            0,
            0,
            to,
            0,
            null(),
            null_mut(),
        )
    })
}

/// # Safety
/// `from` must hold that region of the image.
pub(crate) unsafe fn write_image(
    queue: &CommandQueue,
    to: &Mem,
    region: [usize; 3],
    from: &[u8],
) -> Result<()> {
    let (queue, to, size, from) = (
        queue.as_ptr(),
        to.as_ptr(),
        region.as_ptr(),
        from.as_ptr().cast(),
    );
    // SAFETY: the handles are live, and the slice has been read when the call returns.
    check("clEnqueueWriteImage", unsafe {
        ffi::clEnqueueWriteImage(
            queue,
            to,
            1,
            ORIGIN,
            size,
            0,
            0,
            from,
            0,
            null(),
            null_mut(),
        )
    })
}
