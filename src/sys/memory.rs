//! Transfers, mapping, SVM and pipes. Offsets and sizes are in bytes, and every call blocks.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use ocl::core::{CommandQueue, Context, Mem};
use ocl::ffi::{self, cl_command_queue, cl_context, cl_event, cl_mem};

use super::library::newer_functions;
use super::{check, create, info, made_or_error};
use crate::error::Result;

newer_functions! {
    fn clSVMAlloc(context: cl_context, flags: u64, size: usize, align: u32) -> *mut c_void;
    fn clSVMFree(context: cl_context, start: *mut c_void) -> ();
    fn clEnqueueSVMMap(
        queue: cl_command_queue, block: u32, flags: u64, start: *mut c_void, size: usize,
        count: u32, after: *const cl_event, event: *mut cl_event
    ) -> i32;
    fn clEnqueueSVMUnmap(
        queue: cl_command_queue, start: *mut c_void,
        count: u32, after: *const cl_event, event: *mut cl_event
    ) -> i32;
    fn clCreatePipe(
        context: cl_context, flags: u64, size: u32, packets: u32, more: *const isize, code: *mut i32
    ) -> cl_mem;
}

const BLOCK: u32 = ffi::CL_TRUE;
const READ_WRITE: u64 = ffi::CL_MAP_READ | ffi::CL_MAP_WRITE;

/// # Safety
/// `to` must have room for `size` bytes.
pub(crate) unsafe fn read(
    queue: &CommandQueue,
    from: &Mem,
    offset: usize,
    size: usize,
    to: *mut c_void,
) -> Result<()> {
    let (queue, from) = (queue.as_ptr(), from.as_ptr());
    // SAFETY: the handles are live, and the copy ends before the call returns.
    check("clEnqueueReadBuffer", unsafe {
        ffi::clEnqueueReadBuffer(queue, from, BLOCK, offset, size, to, 0, null(), null_mut())
    })
}

pub(crate) fn write<T>(queue: &CommandQueue, to: &Mem, offset: usize, from: &[T]) -> Result<()> {
    let (queue, to) = (queue.as_ptr(), to.as_ptr());
    let (size, from) = (size_of_val(from), from.as_ptr().cast());
    // SAFETY: the handles are live, and the slice has been read when the call returns.
    check("clEnqueueWriteBuffer", unsafe {
        ffi::clEnqueueWriteBuffer(queue, to, BLOCK, offset, size, from, 0, null(), null_mut())
    })
}

/// Repeats a value whose size is a power of two, up to 128 bytes.
pub(crate) fn fill<T>(
    queue: &CommandQueue,
    to: &Mem,
    offset: usize,
    size: usize,
    value: &T,
) -> Result<()> {
    let (raw, to) = (queue.as_ptr(), to.as_ptr());
    let (value, step) = (std::ptr::from_ref(value).cast(), size_of::<T>());
    // SAFETY: the handles are live, and the driver copies the pattern at once.
    check("clEnqueueFillBuffer", unsafe {
        ffi::clEnqueueFillBuffer(raw, to, value, step, offset, size, 0, null(), null_mut())
    })?;
    super::context::finish(queue)
}

pub(crate) fn pixel_size(image: &Mem) -> Result<usize> {
    Ok(info!(clGetImageInfo(image.as_ptr(), ffi::CL_IMAGE_ELEMENT_SIZE))?.number() as usize)
}

pub(crate) fn map(queue: &CommandQueue, mem: &Mem, at: usize, size: usize) -> Result<*mut c_void> {
    let (queue, mem, how) = (queue.as_ptr(), mem.as_ptr(), READ_WRITE);
    // SAFETY: the handles are live, and the driver checks the range.
    create("clEnqueueMapBuffer", |code| unsafe {
        ffi::clEnqueueMapBuffer(
            queue,
            mem,
            BLOCK,
            how,
            at,
            size,
            0,
            null(),
            null_mut(),
            code,
        )
    })
}

/// Unmaps a buffer, or SVM where there is no `mem`.
///
/// # Safety
/// `start` must be mapped, and nothing may use the mapping afterwards.
pub(crate) unsafe fn unmap(
    queue: &CommandQueue,
    mem: Option<&Mem>,
    start: *mut c_void,
) -> Result<()> {
    let (raw, none) = (queue.as_ptr(), null_mut());
    // SAFETY: the handles are live, and the caller vouches for the mapping.
    check("unmapping", unsafe {
        match mem {
            Some(mem) => ffi::clEnqueueUnmapMemObject(raw, mem.as_ptr(), start, 0, null(), none),
            None => clEnqueueSVMUnmap(raw, start, 0, null(), none)?,
        }
    })?;
    super::context::finish(queue)
}

/// # Safety
/// The context's devices must have SVM.
pub(crate) unsafe fn svm_alloc(
    context: &Context,
    flags: u64,
    size: usize,
    align: u32,
) -> Result<*mut c_void> {
    // SAFETY: the context is live, and the caller vouches for the feature.
    let start = unsafe { clSVMAlloc(context.as_ptr(), flags, size, align) }?;
    made_or_error("clSVMAlloc", start, 0)
}

/// # Safety
/// `start` must come from [`svm_alloc`], and nothing may use it any more.
pub(crate) unsafe fn svm_free(context: &Context, start: *mut c_void) -> Result<()> {
    // SAFETY: the caller vouches for the pointer.
    unsafe { clSVMFree(context.as_ptr(), start) }
}

/// # Safety
/// The range must be in a live SVM allocation.
pub(crate) unsafe fn svm_map(queue: &CommandQueue, start: *mut c_void, size: usize) -> Result<()> {
    let (queue, how) = (queue.as_ptr(), READ_WRITE);
    // SAFETY: the queue is live, and the caller vouches for the range.
    let code = unsafe { clEnqueueSVMMap(queue, BLOCK, how, start, size, 0, null(), null_mut()) }?;
    check("clEnqueueSVMMap", code)
}

/// # Safety
/// The context's devices must have pipes.
pub(crate) unsafe fn pipe(context: &Context, packet_size: u32, packets: u32) -> Result<Mem> {
    let mut code = 0;
    // SAFETY: the context is live, the caller vouches for the feature, and we own the result.
    unsafe {
        let raw = clCreatePipe(context.as_ptr(), 0, packet_size, packets, null(), &mut code)?;
        let raw = made_or_error("clCreatePipe", raw, code)?;
        Ok(Mem::from_raw_create_ptr(raw))
    }
}
