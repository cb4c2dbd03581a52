//! Transfers, mapping, SVM and pipes. Offsets and sizes are in bytes, and no call blocks.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::{from_ref, null, null_mut};

use ocl::core::{CommandQueue, Context, Mem};
use ocl::ffi::{self, cl_command_queue, cl_context, cl_event, cl_mem};

use super::context::{Events, query};
use super::library::newer_functions;
use super::made_or_error;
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

const NO_BLOCK: u32 = ffi::CL_FALSE;
const READ_WRITE: u64 = ffi::CL_MAP_READ | ffi::CL_MAP_WRITE;
const ORIGIN: *const usize = [0; 3].as_ptr();

/// The address of the object's context, to compare with others.
#[inline]
pub(crate) fn context(memory: &Mem) -> Result<usize> {
    query!(clGetMemObjectInfo(memory.as_ptr(), ffi::CL_MEM_CONTEXT) as usize)
}

/// The address of the sampler's context.
pub(crate) fn sampler_context(sampler: &ocl::core::Sampler) -> Result<usize> {
    // SAFETY: the handle is used only while the sampler is borrowed.
    let handle = unsafe { sampler.as_ptr() };
    query!(clGetSamplerInfo(handle, ffi::CL_SAMPLER_CONTEXT) as usize)
}

pub(crate) fn size(memory: &Mem) -> Result<usize> {
    query!(clGetMemObjectInfo(memory.as_ptr(), ffi::CL_MEM_SIZE) as usize)
}

#[cfg(feature = "pyramid")]
pub(crate) fn flags(memory: &Mem) -> Result<ocl::MemFlags> {
    let bits = query!(clGetMemObjectInfo(memory.as_ptr(), ffi::CL_MEM_FLAGS) as u64)?;
    Ok(ocl::MemFlags::from_bits_truncate(bits))
}

/// The address of the object that owns the memory behind a sub-buffer or an image, and their
/// offset in it. Any other object owns its memory itself.
pub(crate) fn owner(memory: &Mem) -> Result<(usize, usize)> {
    let (mut object, mut offset) = (memory.as_ptr(), 0);
    loop {
        let what = ffi::CL_MEM_ASSOCIATED_MEMOBJECT;
        let parent = query!(clGetMemObjectInfo(object, what) as cl_mem)?;
        if parent.is_null() {
            return Ok((object.addr(), offset));
        }
        offset += query!(clGetMemObjectInfo(object, ffi::CL_MEM_OFFSET) as usize)?;
        object = parent;
    }
}

/// # Safety
/// `to` must have room for these bytes, and be left alone until the command ends.
pub(crate) unsafe fn read(
    queue: &CommandQueue,
    from: &Mem,
    bytes: Range<usize>,
    to: *mut c_void,
    events: Events,
) -> Result<()> {
    let (queue, from, at, size) = (queue.as_ptr(), from.as_ptr(), bytes.start, bytes.len());
    let block = events.blocks.into();
    // SAFETY: the handles are live, the driver checks the range, and the caller vouches for `to`.
    unsafe {
        events.pass("clEnqueueReadBuffer", |count, list, done| {
            ffi::clEnqueueReadBuffer(queue, from, block, at, size, to, count, list, done)
        })
    }
}

/// # Safety
/// `from` must hold these bytes, and stay as it is until the command ends.
pub(crate) unsafe fn write(
    queue: &CommandQueue,
    to: &Mem,
    bytes: Range<usize>,
    from: *const c_void,
    events: Events,
) -> Result<()> {
    let (queue, to, at, size) = (queue.as_ptr(), to.as_ptr(), bytes.start, bytes.len());
    let block = events.blocks.into();
    // SAFETY: the handles are live, the driver checks the range, and the caller vouches for `from`.
    unsafe {
        events.pass("clEnqueueWriteBuffer", |count, list, done| {
            ffi::clEnqueueWriteBuffer(queue, to, block, at, size, from, count, list, done)
        })
    }
}

/// Repeats a value whose size is a power of two, up to 128 bytes.
pub(crate) fn fill<T>(
    queue: &CommandQueue,
    to: &Mem,
    bytes: Range<usize>,
    value: &T,
    events: Events,
) -> Result<()> {
    let (queue, to, at, size) = (queue.as_ptr(), to.as_ptr(), bytes.start, bytes.len());
    let (value, step) = (from_ref(value).cast(), size_of::<T>());
    // SAFETY: the handles are live, and the driver copies the pattern at once.
    unsafe {
        events.pass("clEnqueueFillBuffer", |count, list, done| {
            ffi::clEnqueueFillBuffer(queue, to, value, step, at, size, count, list, done)
        })
    }
}

pub(crate) fn pixel_size(image: &Mem) -> Result<usize> {
    query!(clGetImageInfo(image.as_ptr(), ffi::CL_IMAGE_ELEMENT_SIZE) as usize)
}

/// The whole image, as transfers name it. An array's length follows its images' sides.
pub(crate) fn image_region(image: &Mem) -> Result<[usize; 3]> {
    let ask = |what| query!(clGetImageInfo(image.as_ptr(), what) as usize);
    let (height, depth, layers) = (
        ffi::CL_IMAGE_HEIGHT,
        ffi::CL_IMAGE_DEPTH,
        ffi::CL_IMAGE_ARRAY_SIZE,
    );
    let width = ask(ffi::CL_IMAGE_WIDTH)?;
    let kind = query!(clGetMemObjectInfo(image.as_ptr(), ffi::CL_MEM_TYPE) as u32)?;
    Ok(match kind {
        ffi::CL_MEM_OBJECT_IMAGE1D_ARRAY => [width, ask(layers)?, 1],
        ffi::CL_MEM_OBJECT_IMAGE2D => [width, ask(height)?, 1],
        ffi::CL_MEM_OBJECT_IMAGE2D_ARRAY => [width, ask(height)?, ask(layers)?],
        ffi::CL_MEM_OBJECT_IMAGE3D => [width, ask(height)?, ask(depth)?],
        _ => [width, 1, 1],
    })
}

/// # Safety
/// `to` must have room for that region, and be left alone until the command ends.
pub(crate) unsafe fn read_image(
    queue: &CommandQueue,
    from: &Mem,
    region: [usize; 3],
    to: *mut c_void,
    events: Events,
) -> Result<()> {
    let (queue, from, size) = (queue.as_ptr(), from.as_ptr(), region.as_ptr());
    let block = events.blocks.into();
    // SAFETY: the handles are live, and the caller vouches for `to`.
    unsafe {
        events.pass("clEnqueueReadImage", |n, list, done| {
            ffi::clEnqueueReadImage(queue, from, block, ORIGIN, size, 0, 0, to, n, list, done)
        })
    }
}

/// # Safety
/// `from` must hold that region, and stay as it is until the command ends.
#[cfg(feature = "gl")]
pub(crate) unsafe fn write_image(
    queue: &CommandQueue,
    to: &Mem,
    region: [usize; 3],
    from: *const c_void,
    events: Events,
) -> Result<()> {
    let (queue, to, size) = (queue.as_ptr(), to.as_ptr(), region.as_ptr());
    let block = events.blocks.into();
    // SAFETY: the handles are live, and the caller vouches for `from`.
    unsafe {
        events.pass("clEnqueueWriteImage", |n, list, done| {
            ffi::clEnqueueWriteImage(queue, to, block, ORIGIN, size, 0, 0, from, n, list, done)
        })
    }
}

/// The address at which the bytes will be, once the command has completed.
pub(crate) fn map(
    queue: &CommandQueue,
    buffer: &Mem,
    bytes: Range<usize>,
    events: Events,
) -> Result<*mut c_void> {
    let (queue, buffer, at, size) = (queue.as_ptr(), buffer.as_ptr(), bytes.start, bytes.len());
    let (mut start, mut code) = (null_mut(), 0);
    // SAFETY: the handles are live, and the driver checks the range.
    unsafe {
        events.pass("clEnqueueMapBuffer", |count, list, done| {
            start = ffi::clEnqueueMapBuffer(
                queue, buffer, NO_BLOCK, READ_WRITE, at, size, count, list, done, &mut code,
            );
            code
        })?;
    }
    made_or_error("clEnqueueMapBuffer", start, code)
}

/// Unmaps a buffer, or SVM where there is no `buffer`.
///
/// # Safety
/// `start` must be mapped, and nothing may use the mapping afterwards.
pub(crate) unsafe fn unmap(
    queue: &CommandQueue,
    buffer: Option<&Mem>,
    start: *mut c_void,
    events: Events,
) -> Result<()> {
    let queue = queue.as_ptr();
    // SAFETY: the handles are live, and the caller vouches for the mapping.
    unsafe {
        match buffer {
            Some(buffer) => events.pass("clEnqueueUnmapMemObject", |count, list, done| {
                ffi::clEnqueueUnmapMemObject(queue, buffer.as_ptr(), start, count, list, done)
            }),
            None => events.pass("clEnqueueSVMUnmap", |count, list, done| {
                clEnqueueSVMUnmap(queue, start, count, list, done).unwrap_or(NO_FUNCTION)
            }),
        }
    }
}

/// The code for a function that the loader lacks.
const NO_FUNCTION: i32 = ffi::CL_INVALID_OPERATION;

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
pub(crate) unsafe fn svm_map(
    queue: &CommandQueue,
    start: *mut c_void,
    size: usize,
    events: Events,
) -> Result<()> {
    // SAFETY: the queue is live, and the caller vouches for the range.
    unsafe {
        events.pass("clEnqueueSVMMap", |count, list, done| {
            clEnqueueSVMMap(
                queue.as_ptr(),
                NO_BLOCK,
                READ_WRITE,
                start,
                size,
                count,
                list,
                done,
            )
            .unwrap_or(NO_FUNCTION)
        })
    }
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
