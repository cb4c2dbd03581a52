//! Contexts, queues and events.

use std::collections::VecDeque;
use std::ptr::{null, null_mut};
use std::sync::Mutex;

use ocl::Event;
use ocl::core::{CommandQueue, Context, DeviceId, PlatformId};
use ocl::ffi::{self, cl_command_queue, cl_context, cl_device_id, cl_event};

use super::{check, create, handles, info, library};
use crate::error::Result;
use crate::profile::Profile;
use crate::sync::lock;

/// Calls `clGet*Info(handle, what, ..)` for one integer or handle, without allocating.
macro_rules! query {
    ($call:ident($handle:expr, $what:expr) as $type:ty) => {{
        let (handle, what, mut value) = ($handle, $what, <$type>::default());
        let (size, to) = (size_of::<$type>(), (&raw mut value).cast());
        // SAFETY: the handle is live, and `to` has room for `size` bytes.
        let code = unsafe { ocl::ffi::$call(handle, what, size, to, std::ptr::null_mut()) };
        $crate::sys::check(stringify!($call), code).map(|()| value)
    }};
}
pub(super) use query;

type CreateQueue =
    unsafe extern "system" fn(cl_context, cl_device_id, *const u64, *mut i32) -> cl_command_queue;

/// A context's list of properties: the platform, these names and values, and a final zero.
pub(super) fn properties(platform: PlatformId, more: &[[isize; 2]]) -> Vec<isize> {
    let platform = [
        ffi::CL_CONTEXT_PLATFORM as isize,
        platform.as_ptr() as isize,
    ];
    [&platform, more.as_flattened(), &[0]].concat()
}

/// Makes a context. `more` holds further properties, each a name and a value.
///
/// # Safety
/// The devices must be the platform's, and each handle in `more` must be live
/// and of a kind that the driver takes.
pub(crate) unsafe fn new(
    platform: PlatformId,
    devices: &[DeviceId],
    more: &[[isize; 2]],
) -> Result<Context> {
    let properties = properties(platform, more);
    let (count, list) = handles(devices);
    // SAFETY: the list ends in zero, the caller vouches for its handles, and we own the result.
    unsafe {
        let raw = create("clCreateContext", |code| {
            ffi::clCreateContext(properties.as_ptr(), count, list, None, null_mut(), code)
        })?;
        Ok(Context::from_raw_create_ptr(raw))
    }
}

pub(crate) fn devices(context: &Context) -> Result<Vec<DeviceId>> {
    let found = info!(clGetContextInfo(context.as_ptr(), ffi::CL_CONTEXT_DEVICES))?;
    // SAFETY: these are the live context's own devices.
    let wrap = |raw| unsafe { DeviceId::from_raw(raw as cl_device_id) };
    Ok(found.words().into_iter().map(wrap).collect())
}

/// The devices of a context that has this property, which asks for those that only compile.
/// The driver keeps them for the life of the process.
pub(crate) fn offline_devices(platform: PlatformId, property: isize) -> Result<Vec<DeviceId>> {
    let (properties, all) = (
        properties(platform, &[[property, 1]]),
        ffi::CL_DEVICE_TYPE_ALL,
    );
    // SAFETY: the list ends in zero, its only handle is the live platform, and we own the result.
    let context = unsafe {
        let raw = create("clCreateContextFromType", |code| {
            ffi::clCreateContextFromType(properties.as_ptr(), all, None, null_mut(), code)
        })?;
        Context::from_raw_create_ptr(raw)
    };
    devices(&context)
}

/// Makes a queue from a list of names and values, through OpenCL 2 or else `cl_khr_create_command_queue`.
pub(crate) fn queue_with(
    context: &Context,
    device: DeviceId,
    properties: &[[u64; 2]],
    by_extension: Option<PlatformId>,
) -> Result<CommandQueue> {
    let address = library::core_or_extension(
        c"clCreateCommandQueueWithProperties",
        c"clCreateCommandQueueWithPropertiesKHR",
        by_extension,
    )?;
    let properties = [properties.as_flattened(), &[0]].concat();
    // SAFETY: both functions have this prototype, the handles are live, the list ends
    // in zero, and we own the result.
    unsafe {
        let function: CreateQueue = library::function(address);
        let raw = create("clCreateCommandQueueWithProperties", |code| {
            function(context.as_ptr(), device.as_raw(), properties.as_ptr(), code)
        })?;
        Ok(CommandQueue::from_raw_create_ptr(raw))
    }
}

pub(crate) fn is_out_of_order(queue: &CommandQueue) -> Result<bool> {
    let flags = query!(clGetCommandQueueInfo(queue.as_ptr(), ffi::CL_QUEUE_PROPERTIES) as u64)?;
    Ok(flags & ffi::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0)
}

/// The address of the queue's context, to compare with others.
pub(crate) fn queue_context(queue: &CommandQueue) -> Result<usize> {
    query!(clGetCommandQueueInfo(queue.as_ptr(), ffi::CL_QUEUE_CONTEXT) as usize)
}

pub(crate) fn queue_device(queue: &CommandQueue) -> Result<DeviceId> {
    let raw = query!(clGetCommandQueueInfo(queue.as_ptr(), ffi::CL_QUEUE_DEVICE) as cl_device_id)?;
    // SAFETY: it is the live queue's own device.
    Ok(unsafe { DeviceId::from_raw(raw) })
}

pub(crate) fn flush(queue: &CommandQueue) -> Result<()> {
    // SAFETY: the queue is live.
    check("clFlush", unsafe { ffi::clFlush(queue.as_ptr()) })
}

/// Waits for all that is on the queue.
///
/// `clFinish` reports no command that failed. On rusticl 22.3 it also waits only for commands
/// that were not yet flushed, and releasing any reference to the queue flushes it.
pub(crate) fn finish(queue: &CommandQueue) -> Result<()> {
    blocking(|events| marker(queue, events))
}

/// The last arguments of every `clEnqueue*` call.
#[derive(Default)]
pub(crate) struct Events<'a> {
    /// The command waits for these.
    pub after: &'a [Event],
    /// Receives the command's own event.
    pub done: Option<&'a mut Event>,
    /// Whether a read or a write blocks in the call.
    pub blocks: bool,
}

impl<'a> Events<'a> {
    pub fn new(after: &'a [Event], done: &'a mut Event) -> Self {
        let (done, blocks) = (Some(done), false);
        Self {
            after,
            done,
            blocks,
        }
    }

    /// Gives `enqueue` the wait list's length, the list, and the place for a new event.
    ///
    /// # Safety
    /// On success, `enqueue` must write a new event to that place, unless it is null.
    #[inline]
    pub(super) unsafe fn pass(
        self,
        call: &'static str,
        enqueue: impl FnOnce(u32, *const cl_event, *mut cl_event) -> i32,
    ) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.pass_profiled(call, None, enqueue) }
    }

    /// Like [`pass`](Self::pass), for a command that may launch a kernel, which must be live.
    #[inline]
    pub(super) unsafe fn pass_profiled(
        self,
        call: &'static str,
        kernel: Option<ffi::cl_kernel>,
        enqueue: impl FnOnce(u32, *const cl_event, *mut cl_event) -> i32,
    ) -> Result<()> {
        let Some(profile) = Profile::of_library() else {
            // SAFETY: the caller's promise is the same.
            return unsafe { self.pass_unprofiled(call, enqueue) };
        };
        let (enqueued, mut event) = (profile.start(), Event::empty());
        // SAFETY: the caller's promise is the same.
        unsafe {
            Events::new(self.after, &mut event).pass_unprofiled(call, enqueue)?;
            if let Some(done) = self.done {
                done.clone_from(&event);
            }
            profile.command(None, kernel, event.into(), enqueued);
        }
        Ok(())
    }

    /// Like [`pass`](Self::pass), for a command that a profile leaves out.
    #[inline]
    unsafe fn pass_unprofiled(
        self,
        call: &'static str,
        enqueue: impl FnOnce(u32, *const cl_event, *mut cl_event) -> i32,
    ) -> Result<()> {
        self.after
            .iter()
            .try_for_each(|event| handle(event).map(drop))?;
        let (count, list) = handles(self.after);
        let Some(done) = self.done else {
            return check(call, enqueue(count, list, null_mut()));
        };
        let mut raw = null_mut();
        check(call, enqueue(count, list, &mut raw))?;
        // SAFETY: the caller vouches that the event is new, so we own it.
        *done = unsafe { ocl::core::Event::from_raw(raw) }.into();
        Ok(())
    }
}

/// Enqueues a command and waits for its event.
///
/// The C API's own blocking calls report success for a command that failed (PoCL 7.1), and
/// return early if another thread has flushed the queue (rusticl 22.3).
pub(crate) fn blocking<T>(enqueue: impl FnOnce(Events) -> Result<T>) -> Result<T> {
    let mut done = Event::empty();
    let result = enqueue(Events::new(&[], &mut done))?;
    wait(&done)?;
    Ok(result)
}

/// Enqueues a command that does nothing but wait: for its list, or without one for the queue.
pub(crate) fn marker(queue: &CommandQueue, events: Events) -> Result<()> {
    // SAFETY: the queue and the events are live, and the call makes a new event.
    unsafe {
        events.pass_unprofiled("clEnqueueMarkerWithWaitList", |count, list, done| {
            ffi::clEnqueueMarkerWithWaitList(queue.as_ptr(), count, list, done)
        })
    }
}

/// Makes an out-of-order queue's later commands wait for its earlier ones.
pub(crate) fn barrier(queue: &CommandQueue) -> Result<()> {
    // SAFETY: the queue is live, and the wait list is empty.
    let code = unsafe { ffi::clEnqueueBarrierWithWaitList(queue.as_ptr(), 0, null(), null_mut()) };
    check("clEnqueueBarrierWithWaitList", code)
}

/// The event's handle. `ocl` also has empty events, which have none.
#[inline]
fn handle(event: &Event) -> Result<cl_event> {
    if event.is_null() {
        check("waiting for events", ffi::CL_INVALID_EVENT_WAIT_LIST)?;
    }
    // SAFETY: the handle is only copied.
    Ok(unsafe { *event.as_core().as_ptr_ref() })
}

/// The event's address, to sort by.
pub(crate) fn address(event: &Event) -> usize {
    handle(event).map_or(0, |raw| raw.addr())
}

/// The address of the event's context, to compare with others.
pub(crate) fn event_context(event: &Event) -> Result<usize> {
    query!(clGetEventInfo(handle(event)?, ffi::CL_EVENT_CONTEXT) as usize)
}

/// Whether the event's command has completed. It is an error if the command failed.
pub(crate) fn is_complete(event: &Event) -> Result<bool> {
    if status(event)? > ffi::CL_COMPLETE {
        return Ok(false);
    }
    // Intel's CPU runtime calls a failed command complete, and tells the truth only in a wait.
    wait(event).map(|()| true)
}

/// Waits for the event's command to end. It is an error if the command failed.
pub(crate) fn wait(event: &Event) -> Result<()> {
    let raw = handle(event)?;
    // SAFETY: the list holds one live event.
    let code = match unsafe { ffi::clWaitForEvents(1, &raw) } {
        // NVIDIA's wait succeeds for a failed event, and only its status tells.
        ffi::CL_SUCCESS => status(event)?.min(ffi::CL_COMPLETE),
        code => code,
    };
    check("waiting for a launch or a transfer", code).inspect_err(|_| keep_failed(event))
}

fn status(event: &Event) -> Result<i32> {
    query!(clGetEventInfo(handle(event)?, ffi::CL_EVENT_COMMAND_EXECUTION_STATUS) as i32)
}

/// Keeps the last few failed events alive. PoCL 3.1 still uses one after it has woken those who
/// wait for it, and crashes if they have released it.
#[cold]
fn keep_failed(event: &Event) {
    static FAILED: Mutex<VecDeque<Event>> = Mutex::new(VecDeque::new());
    let mut failed = lock(&FAILED);
    failed.push_front(event.clone());
    failed.truncate(8);
}

/// When a completed command was queued, submitted, started and ended, in nanoseconds.
pub(crate) fn times(event: &Event) -> Result<[u64; 4]> {
    let time = |what| query!(clGetEventProfilingInfo(handle(event)?, what) as u64);
    Ok([
        time(ffi::CL_PROFILING_COMMAND_QUEUED)?,
        time(ffi::CL_PROFILING_COMMAND_SUBMIT)?,
        time(ffi::CL_PROFILING_COMMAND_START)?,
        time(ffi::CL_PROFILING_COMMAND_END)?,
    ])
}
