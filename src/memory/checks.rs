//! What is checked before memory is allocated or transferred.

use std::ops::{Bound, Range, RangeBounds};

use ocl::Queue;
use ocl::core::Mem;

use crate::device::Device;
use crate::error::{Error, Result};
use crate::profile::Profile;
use crate::sys;

/// The size in bytes of `len` items, if the device can allocate that. Call it before allocating.
pub(super) fn allocation_size<T>(device: &Device, len: usize) -> Result<usize> {
    if let Some(profile) = Profile::of_library() {
        profile.note_memory(len.saturating_mul(size_of::<T>()));
    }
    let (max, each) = (device.max_allocation, size_of::<T>());
    match len.checked_mul(each) {
        Some(0) => Err(Error::Invalid("OpenCL cannot allocate zero bytes".into())),
        Some(bytes) if bytes as u64 <= max => Ok(bytes),
        _ => Err(Error::Invalid(format!(
            "{len} items of {each} bytes are more than the {max} bytes that {} allocates at once",
            device.name
        ))),
    }
}

/// The queue, if there is one and it is of the memory's context. A driver would take another
/// driver's handle for its own, and crash.
pub(super) fn queue_for<'a>(memory: &Mem, queue: Option<&'a Queue>) -> Result<&'a Queue> {
    let missing = "the memory has no default queue; give it one with `set_default_queue`";
    let queue = queue.ok_or_else(|| Error::Invalid(missing.into()))?;
    if sys::memory::context(memory)? != sys::context::queue_context(queue)? {
        return Err(Error::Invalid(
            "the memory and the queue are of different contexts".into(),
        ));
    }
    Ok(queue)
}

/// A range of items in bytes. It must be within `len` items, and as long as any host `slice`.
pub(super) fn byte_range<T>(
    len: usize,
    range: impl RangeBounds<usize>,
    slice: Option<usize>,
) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    if start > end || end > len {
        let problem = format!("the range {start}..{end} is not in a buffer of {len} items");
        return Err(Error::Invalid(problem));
    }
    let count = end - start;
    if let Some(slice) = slice.filter(|&slice| slice != count) {
        let problem = format!("the range has {count} items, but the slice has {slice}");
        return Err(Error::Invalid(problem));
    }
    Ok(start * size_of::<T>()..end * size_of::<T>())
}
