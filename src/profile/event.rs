//! What a profile asks about a command. These run at every launch, so none allocates.
//!
//! They are not in `sys`, because that reports its commands to the profile.

use std::ffi::c_void;
use std::ptr::null_mut;

use ocl::core::Event;
use ocl::ffi;

/// Runs a `clGet*Info` call whose answer is one number.
fn number<T: Default>(get: impl FnOnce(usize, *mut c_void) -> i32) -> Option<T> {
    let mut value = T::default();
    (get(size_of::<T>(), (&raw mut value).cast()) == 0).then_some(value)
}

fn event_info<T: Default>(event: &Event, what: u32) -> Option<T> {
    let event = handle(event);
    // SAFETY: the event is live, and `number` passes `size` writable bytes.
    number(|size, value| unsafe { ffi::clGetEventInfo(event, what, size, value, null_mut()) })
}

/// Whether the command has yet to complete or fail.
pub(super) fn is_pending(event: &Event) -> bool {
    event_info(event, ffi::CL_EVENT_COMMAND_EXECUTION_STATUS) > Some(ffi::CL_COMPLETE)
}

/// The address of the command's queue.
pub(super) fn queue(event: &Event) -> usize {
    event_info(event, ffi::CL_EVENT_COMMAND_QUEUE).unwrap_or_default()
}

/// What a command that is not a launch does.
pub(super) fn transfer_name(event: &Event) -> &'static str {
    const SVM_MEMCPY: u32 = 0x120A;
    const SVM_MEMFILL: u32 = 0x120B;
    const SVM_MAP: u32 = 0x120C;
    const SVM_UNMAP: u32 = 0x120D;
    const SVM_MIGRATE: u32 = 0x120E;
    const COMMAND_BUFFER: u32 = 0x12A8;
    match event_info(event, ffi::CL_EVENT_COMMAND_TYPE).unwrap_or_default() {
        ffi::CL_COMMAND_READ_BUFFER | ffi::CL_COMMAND_READ_BUFFER_RECT => "read buffer",
        ffi::CL_COMMAND_WRITE_BUFFER | ffi::CL_COMMAND_WRITE_BUFFER_RECT => "write buffer",
        ffi::CL_COMMAND_COPY_BUFFER | ffi::CL_COMMAND_COPY_BUFFER_RECT => "copy buffer",
        ffi::CL_COMMAND_FILL_BUFFER => "fill buffer",
        ffi::CL_COMMAND_MAP_BUFFER => "map buffer",
        ffi::CL_COMMAND_READ_IMAGE => "read image",
        ffi::CL_COMMAND_WRITE_IMAGE => "write image",
        ffi::CL_COMMAND_COPY_IMAGE => "copy image",
        ffi::CL_COMMAND_FILL_IMAGE => "fill image",
        ffi::CL_COMMAND_MAP_IMAGE => "map image",
        ffi::CL_COMMAND_COPY_IMAGE_TO_BUFFER => "copy image to buffer",
        ffi::CL_COMMAND_COPY_BUFFER_TO_IMAGE => "copy buffer to image",
        ffi::CL_COMMAND_UNMAP_MEM_OBJECT => "unmap",
        ffi::CL_COMMAND_MIGRATE_MEM_OBJECTS | SVM_MIGRATE => "migrate",
        ffi::CL_COMMAND_ACQUIRE_GL_OBJECTS => "acquire from OpenGL",
        ffi::CL_COMMAND_RELEASE_GL_OBJECTS => "release to OpenGL",
        SVM_MEMCPY => "copy SVM",
        SVM_MEMFILL => "fill SVM",
        SVM_MAP => "map SVM",
        SVM_UNMAP => "unmap SVM",
        COMMAND_BUFFER => "command buffer",
        _ => "other command",
    }
}

/// One of a completed command's times, in nanoseconds on the device's clock.
pub(super) fn time(event: &Event, what: u32) -> Option<u64> {
    let event = handle(event);
    // SAFETY: the event is live, and `number` passes `size` writable bytes.
    number(|size, value| unsafe {
        ffi::clGetEventProfilingInfo(event, what, size, value, null_mut())
    })
}

/// The kernel's name, if it fits into the buffer.
///
/// # Safety
/// The kernel must be live.
pub(super) unsafe fn kernel_name(kernel: ffi::cl_kernel, buffer: &mut [u8]) -> Option<&[u8]> {
    let (what, mut length) = (ffi::CL_KERNEL_FUNCTION_NAME, 0);
    let (size, value) = (buffer.len(), buffer.as_mut_ptr().cast());
    // SAFETY: the buffer has `size` bytes, and the caller vouches for the kernel.
    let code = unsafe { ffi::clGetKernelInfo(kernel, what, size, value, &mut length) };
    buffer.get(..length.checked_sub(1)?).filter(|_| code == 0)
}

fn handle(event: &Event) -> ffi::cl_event {
    // SAFETY: the handle is only lent to a call that ends before the event does.
    unsafe { *event.as_ptr_ref() }
}
