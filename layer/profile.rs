//! `OCLKIT_PROFILE`: every queue records times, and every command gets an event. An application
//! that did not ask for either sees neither.

use std::collections::BTreeMap;
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};

use oclkit::internal::Profile;
use oclkit::ocl::core::Event;
use oclkit::ocl::ffi::*;

use crate::engine::{self, lock};
use crate::entry_points::Ptr;
use crate::info::{self, Reply, ask};
use crate::table::{hook, next};

const CL_QUEUE_PROPERTIES_ARRAY: u32 = 0x1098;

/// The queues that record times only for us, each with the list that it was asked for with.
/// A new queue at the same address replaces the entry.
static OURS: Mutex<BTreeMap<usize, Vec<u64>>> = Mutex::new(BTreeMap::new());

/// Hooks functions that take a queue, the named arguments, a wait list and an event.
macro_rules! time {
    ($($name:ident($($arg:ident),*) $(of $kernel:ident)? $(then $code:ident)?;)*) => {
        hook! {$(
            $name => |queue, $($arg,)* count, list, event $(, $code)?| {
                let kernel = None$(.or(Some($kernel)))?;
                // SAFETY: the arguments are the application's, or a place for an event.
                unsafe {
                    timed(queue, kernel, event, |event| {
                        next::$name(queue, $($arg,)* count, list, event $(, $code)?)
                    })
                }
            }
        ),*}
    };
}

pub fn is_on() -> bool {
    Profile::get().is_some()
}

pub fn install() {
    if !is_on() {
        return;
    }
    hook! {
        clCreateCommandQueue => create_queue,
        clCreateCommandQueueWithProperties => create_queue_with_properties,
        clGetCommandQueueInfo => queue_info,
        clGetEventProfilingInfo => event_times,
        clFinish => finish,
        clReleaseCommandQueue => release_queue,
        clReleaseMemObject => release_memory,
    }
    time! {
        clEnqueueNDRangeKernel(kernel, dimensions, offset, global, local) of kernel;
        clEnqueueTask(kernel) of kernel;
        clEnqueueReadBuffer(buffer, blocks, offset, size, host);
        clEnqueueWriteBuffer(buffer, blocks, offset, size, host);
        clEnqueueCopyBuffer(from, to, from_offset, to_offset, size);
        clEnqueueFillBuffer(buffer, pattern, pattern_size, offset, size);
        clEnqueueReadBufferRect(buffer, blocks, origin, host_origin, region, a, b, c, d, host);
        clEnqueueWriteBufferRect(buffer, blocks, origin, host_origin, region, a, b, c, d, host);
        clEnqueueCopyBufferRect(from, to, from_origin, to_origin, region, a, b, c, d);
        clEnqueueReadImage(image, blocks, origin, region, row, slice, host);
        clEnqueueWriteImage(image, blocks, origin, region, row, slice, host);
        clEnqueueCopyImage(from, to, from_origin, to_origin, region);
        clEnqueueFillImage(image, colour, origin, region);
        clEnqueueCopyImageToBuffer(from, to, origin, region, offset);
        clEnqueueCopyBufferToImage(from, to, offset, origin, region);
        clEnqueueMapBuffer(buffer, blocks, flags, offset, size) then code;
        clEnqueueMapImage(image, blocks, flags, origin, region, row, slice) then code;
        clEnqueueUnmapMemObject(object, mapped);
        clEnqueueMigrateMemObjects(number, objects, flags);
        clEnqueueSVMMemcpy(blocks, to, from, size);
        clEnqueueSVMMemFill(start, pattern, pattern_size, size);
        clEnqueueSVMMap(blocks, flags, start, size);
        clEnqueueSVMUnmap(start);
        clEnqueueSVMMigrateMem(number, starts, sizes, flags);
    }
}

/// Enqueues a command with an event of our own, and shares that if the application wants one.
#[inline]
unsafe fn timed<T>(
    queue: Ptr,
    kernel: Option<Ptr>,
    wanted: Ptr,
    enqueue: impl FnOnce(Ptr) -> T,
) -> T {
    let Some(profile) = Profile::get() else {
        return enqueue(wanted);
    };
    let (enqueued, mut event): (_, Ptr) = (profile.start(), null_mut());
    let result = enqueue((&raw mut event).cast());
    if !event.is_null() {
        // SAFETY: the event is new, the application has room for it, and its kernel is live.
        unsafe {
            if !wanted.is_null() {
                next::clRetainEvent(event);
                info::write(wanted.cast(), event);
            }
            engine::run(|| profile.command(Some(queue), kernel, Event::from_raw(event), enqueued));
        }
        collect_at_exit();
    }
    result
}

/// Reads the last times just before the profile reports, which it does from outside the engine,
/// where [`event_times`] would hide them.
fn collect_at_exit() {
    extern "C" fn handler() {
        if PROCESS.get() == Some(&std::process::id()) {
            collect(None);
        }
    }
    /// A forked child has the handler too, but not the driver's threads.
    static PROCESS: OnceLock<u32> = OnceLock::new();
    PROCESS.get_or_init(|| {
        // SAFETY: this library is never unloaded.
        unsafe { libc::atexit(handler) };
        std::process::id()
    });
}

/// Lets go of the events of commands that have ended, which keep queues, kernels and memory alive.
pub fn collect(queue: Option<Ptr>) {
    if let Some(profile) = Profile::get() {
        engine::run(|| profile.collect(queue));
    }
}

unsafe fn finish(queue: Ptr) -> i32 {
    // SAFETY: the queue is the application's.
    let code = unsafe { next::clFinish(queue) };
    collect(Some(queue));
    code
}

unsafe fn release_queue(queue: Ptr) -> i32 {
    collect(Some(queue));
    // SAFETY: the queue is the application's.
    unsafe { next::clReleaseCommandQueue(queue) }
}

unsafe fn release_memory(memory: Ptr) -> i32 {
    // SAFETY: the handle is the application's, and a size is as wide as a pointer.
    unsafe {
        let size = info::handles(ask!(clGetMemObjectInfo(memory, CL_MEM_SIZE))).pop();
        if let Some((profile, size)) = Profile::get().zip(size) {
            engine::run(|| profile.note_memory(size.addr()));
        }
        next::clReleaseMemObject(memory)
    }
}

/// Tries to make a queue that records times, unless the application's does so anyway or lives on
/// the device. Otherwise it makes the application's.
fn create(
    flags: u64,
    list: &[u64],
    ours: impl FnOnce() -> Ptr,
    plain: impl FnOnce() -> Ptr,
) -> Ptr {
    let is_left = flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE) != 0;
    let queue = if is_left { null_mut() } else { ours() };
    if queue.is_null() {
        let queue = plain();
        lock(&OURS).remove(&queue.addr());
        return queue;
    }
    lock(&OURS).insert(queue.addr(), list.into());
    queue
}

unsafe fn create_queue(context: Ptr, device: Ptr, flags: u64, code: *mut i32) -> Ptr {
    // SAFETY: the arguments are the application's.
    let with = |more| unsafe { next::clCreateCommandQueue(context, device, flags | more, code) };
    create(flags, &[], || with(CL_QUEUE_PROFILING_ENABLE), || with(0))
}

unsafe fn create_queue_with_properties(
    context: Ptr,
    device: Ptr,
    list: Ptr,
    code: *mut i32,
) -> Ptr {
    // SAFETY: the arguments are the application's, or a list that ends in zero.
    unsafe {
        let with = |list| next::clCreateCommandQueueWithProperties(context, device, list, code);
        create_queue_from_list(list, with)
    }
}

/// Makes a queue by calling `with` on the application's list of properties, or on ours.
///
/// # Safety
/// The list must be null, or pairs of a name and a value and then a zero.
pub unsafe fn create_queue_from_list(list: Ptr, with: impl Fn(Ptr) -> Ptr) -> Ptr {
    let (start, mut asked) = (list.cast::<u64>(), Vec::new());
    // SAFETY: the list is null, or pairs of a name and a value and then a zero.
    unsafe {
        while !start.is_null() && *start.add(asked.len()) != 0 {
            asked.extend(start.add(asked.len()).cast::<[u64; 2]>().read());
        }
    }
    let mut pairs = asked.as_chunks::<2>().0.to_vec();
    let name = u64::from(CL_QUEUE_PROPERTIES);
    let flags = (pairs.iter().position(|pair| pair[0] == name)).map_or(0, |at| pairs.remove(at)[1]);
    let ours = [
        pairs.as_flattened(),
        &[name, flags | CL_QUEUE_PROFILING_ENABLE, 0],
    ]
    .concat();
    asked.extend((!list.is_null()).then_some(0));
    create(flags, &asked, || with(info::pass(&ours).1), || with(list))
}

unsafe fn queue_info(queue: Ptr, what: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32 {
    if what == CL_QUEUE_REFERENCE_COUNT {
        collect(Some(queue));
    }
    let asked = lock(&OURS).get(&queue.addr()).cloned();
    // SAFETY: the arguments are the application's. After a success, `value` is null or has flags.
    unsafe {
        if let (CL_QUEUE_PROPERTIES_ARRAY, Some(list)) = (what, &asked) {
            let bytes = list.iter().flat_map(|word| word.to_ne_bytes()).collect();
            let answer = ask!(clGetCommandQueueInfo(queue, what)).and(Ok(bytes));
            return Reply::new(size, value, size_ret).repeat(&answer);
        }
        let code = next::clGetCommandQueueInfo(queue, what, size, value, size_ret);
        if (what, code) == (CL_QUEUE_PROPERTIES, CL_SUCCESS) && asked.is_some() && !value.is_null()
        {
            let flags = value.cast::<u64>();
            flags.write_unaligned(flags.read_unaligned() & !CL_QUEUE_PROFILING_ENABLE);
        }
        code
    }
}

unsafe fn event_times(event: Ptr, what: u32, size: usize, value: Ptr, size_ret: Ptr) -> i32 {
    // SAFETY: the arguments are the application's.
    unsafe {
        let queue = info::handles(ask!(clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE)));
        if queue
            .iter()
            .any(|queue| lock(&OURS).contains_key(&queue.addr()))
        {
            return CL_PROFILING_INFO_NOT_AVAILABLE;
        }
        next::clGetEventProfilingInfo(event, what, size, value, size_ret)
    }
}
