//! Contexts, queues and events.

use std::ptr::{null, null_mut};

use ocl::core::{CommandQueue, Context, DeviceId, Event, PlatformId};
use ocl::ffi::{self, cl_command_queue, cl_context, cl_device_id};

use super::{check, create, handles, info, library};
use crate::error::{Error, Result};

type CreateQueue =
    unsafe extern "system" fn(cl_context, cl_device_id, *const u64, *mut i32) -> cl_command_queue;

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
    let mut properties = vec![
        ffi::CL_CONTEXT_PLATFORM as isize,
        platform.as_ptr() as isize,
    ];
    for &[name, value] in more {
        properties.push(name);
        properties.push(value);
    }
    properties.push(0);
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
    let mut devices = Vec::new();
    for &raw in &found.words() {
        // SAFETY: these are the live context's own devices.
        devices.push(unsafe { DeviceId::from_raw(raw as cl_device_id) });
    }
    Ok(devices)
}

/// Makes a queue from a list of names and values, through OpenCL 2 or else `cl_khr_create_command_queue`.
pub(crate) fn queue_with(
    context: &Context,
    device: DeviceId,
    properties: &[u64],
    by_extension: Option<PlatformId>,
) -> Result<CommandQueue> {
    let address = library::core_or_extension(
        c"clCreateCommandQueueWithProperties",
        c"clCreateCommandQueueWithPropertiesKHR",
        by_extension,
    )?;
    let mut properties = properties.to_vec();
    properties.push(0);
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

/// Whether a queue's commands can overtake each other.
#[derive(Clone, Copy, Default)]
pub(crate) struct Order {
    pub out_of_order: bool,
}

impl Order {
    pub fn of(queue: &CommandQueue) -> Result<Self> {
        let what = ffi::CL_QUEUE_PROPERTIES;
        let flags = info!(clGetCommandQueueInfo(queue.as_ptr(), what))?.number();
        let out_of_order = flags & ffi::CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0;
        Ok(Self { out_of_order })
    }

    /// Makes later commands wait for earlier ones, unless the queue does that by itself.
    #[inline]
    pub fn keep(self, queue: &CommandQueue) -> Result<()> {
        if !self.out_of_order {
            return Ok(());
        }
        // SAFETY: the queue is live, and the wait list is empty.
        let code =
            unsafe { ffi::clEnqueueBarrierWithWaitList(queue.as_ptr(), 0, null(), null_mut()) };
        check("clEnqueueBarrierWithWaitList", code)
    }
}

pub(crate) fn finish(queue: &CommandQueue) -> Result<()> {
    // SAFETY: the queue is live.
    check("clFinish", unsafe { ffi::clFinish(queue.as_ptr()) })
}

/// A wait list in the form that the C API takes.
#[inline]
pub(super) fn wait_list(events: &[ocl::Event]) -> Result<(u32, *const ffi::cl_event)> {
    if events.iter().any(|event| event.is_null()) {
        check("waiting for events", ffi::CL_INVALID_EVENT_WAIT_LIST)?;
    }
    Ok(handles(events))
}

/// Waits for the event, then reads when it was queued, submitted, started and ended.
pub(crate) fn times(event: &ocl::Event) -> Result<[u64; 4]> {
    let (count, list) = wait_list(std::slice::from_ref(event))?;
    // SAFETY: the list holds one live event.
    let (code, raw) = unsafe { (ffi::clWaitForEvents(count, list), *list) };
    check("clWaitForEvents", code)?;
    let time = |what| Ok::<_, Error>(info!(clGetEventProfilingInfo(raw, what))?.number());
    Ok([
        time(ffi::CL_PROFILING_COMMAND_QUEUED)?,
        time(ffi::CL_PROFILING_COMMAND_SUBMIT)?,
        time(ffi::CL_PROFILING_COMMAND_START)?,
        time(ffi::CL_PROFILING_COMMAND_END)?,
    ])
}

/// Runs an enqueue, and keeps its event if one is wanted.
///
/// # Safety
/// On success, `enqueue` must write a new event through a pointer that is not null.
#[inline]
pub(super) unsafe fn with_event(
    call: &'static str,
    event: Option<&mut Event>,
    enqueue: impl FnOnce(*mut ffi::cl_event) -> i32,
) -> Result<()> {
    let Some(event) = event else {
        return check(call, enqueue(null_mut()));
    };
    let mut raw = null_mut();
    check(call, enqueue(&mut raw))?;
    // SAFETY: the caller vouches that the event is new, so we own it.
    *event = unsafe { Event::from_raw(raw) };
    Ok(())
}

/// Enqueues a command that does nothing but wait.
pub(crate) fn marker(
    queue: &CommandQueue,
    after: &[ocl::Event],
    event: Option<&mut Event>,
) -> Result<()> {
    let (count, list) = wait_list(after)?;
    // SAFETY: the queue and the events are live, and the call makes a new event.
    unsafe {
        with_event("clEnqueueMarkerWithWaitList", event, |out| {
            ffi::clEnqueueMarkerWithWaitList(queue.as_ptr(), count, list, out)
        })
    }
}
