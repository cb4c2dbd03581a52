//! `cl_khr_command_buffer`: launches that the driver has recorded.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use ocl::core::{CommandQueue, Kernel, PlatformId};
use ocl::ffi::{cl_command_queue, cl_event, cl_kernel};

use super::context::Events;
use super::kernel::Sizes;
use super::library::{extension, function};
use super::{check, create};
use crate::error::Result;

type Handle = *mut c_void;
type Create =
    unsafe extern "system" fn(u32, *const cl_command_queue, *const u64, *mut i32) -> Handle;
type Simple = unsafe extern "system" fn(Handle) -> i32;
type Enqueue = unsafe extern "system" fn(
    u32,
    *mut cl_command_queue,
    Handle,
    u32,
    *const cl_event,
    *mut cl_event,
) -> i32;
type Record = unsafe extern "system" fn(
    Handle,
    cl_command_queue,
    *const u64,
    cl_kernel,
    u32,
    *const usize,
    *const usize,
    *const usize,
    u32,
    *const u32,
    *mut u32,
    *mut Handle,
) -> i32;

pub(crate) struct CommandBuffer {
    handle: Handle,
    enqueue: Enqueue,
    release: Simple,
}

// SAFETY: OpenCL objects are not tied to the thread that made them.
unsafe impl Send for CommandBuffer {}

impl CommandBuffer {
    /// Records the launches, each after the one before.
    ///
    /// # Safety
    /// The queue's device must have a revision with the prototypes above, and
    /// the kernels' arguments must be live.
    pub unsafe fn record<'a>(
        platform: PlatformId,
        queue: &CommandQueue,
        flags: u64,
        launches: impl Iterator<Item = (&'a Kernel, &'a Sizes)>,
    ) -> Result<Self> {
        const CL_COMMAND_BUFFER_FLAGS_KHR: u64 = 0x1293;
        // SAFETY: the caller vouches for the prototypes and the arguments; the handles are live.
        unsafe {
            let new: Create = function(extension(platform, c"clCreateCommandBufferKHR")?);
            let record: Record = function(extension(platform, c"clCommandNDRangeKernelKHR")?);
            let finalize: Simple = function(extension(platform, c"clFinalizeCommandBufferKHR")?);
            let properties = [CL_COMMAND_BUFFER_FLAGS_KHR, flags, 0];
            let buffer = Self {
                enqueue: function(extension(platform, c"clEnqueueCommandBufferKHR")?),
                release: function(extension(platform, c"clReleaseCommandBufferKHR")?),
                handle: create("clCreateCommandBufferKHR", |code| {
                    new(1, &queue.as_ptr(), properties.as_ptr(), code)
                })?,
            };
            let mut previous = None;
            for (kernel, sizes) in launches {
                let [offset, global, local] = sizes.pointers();
                let mut sync_point = 0;
                let code = record(
                    buffer.handle,
                    null_mut(),
                    null(),
                    kernel.as_ptr(),
                    sizes.dimensions,
                    offset,
                    global,
                    local,
                    previous.is_some().into(),
                    previous.as_ref().map_or(null(), std::ptr::from_ref),
                    &mut sync_point,
                    null_mut(),
                );
                check("clCommandNDRangeKernelKHR", code)?;
                previous = Some(sync_point);
            }
            check("clFinalizeCommandBufferKHR", finalize(buffer.handle))?;
            Ok(buffer)
        }
    }

    /// # Safety
    /// As for [`crate::Kernel::launch`], for each launch.
    pub unsafe fn enqueue(&self, events: Events) -> Result<()> {
        // SAFETY: the buffer is finalised, and the caller vouches for the launches.
        unsafe {
            events.pass("clEnqueueCommandBufferKHR", |count, list, done| {
                (self.enqueue)(0, null_mut(), self.handle, count, list, done)
            })
        }
    }
}

impl Drop for CommandBuffer {
    fn drop(&mut self) {
        // SAFETY: we hold one reference, and give it up once.
        unsafe { (self.release)(self.handle) };
    }
}
