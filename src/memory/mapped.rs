//! The host's view of device memory.

use std::fmt;
use std::ops::{Deref, DerefMut};

use ocl::Queue;
use ocl::core::Mem;

use crate::error::{Error, Result};
use crate::sys;

/// Device memory as a slice. Dropping it gives the memory back to the device.
pub struct Mapped<'a, T> {
    start: *mut T,
    len: usize,
    queue: Queue,
    /// The buffer, or none for SVM.
    buffer: Option<&'a Mem>,
}

impl<'a, T> Mapped<'a, T> {
    /// # Safety
    /// `len` items at `start` must be mapped on the queue, and be ours alone for `'a`.
    pub(super) unsafe fn new(
        queue: &Queue,
        buffer: Option<&'a Mem>,
        start: *mut T,
        len: usize,
    ) -> Result<Self> {
        let queue = queue.clone();
        let mapped = Self {
            start,
            len,
            queue,
            buffer,
        };
        if !start.is_aligned() {
            return Err(Error::Driver(
                "the driver's mapping is not aligned for the type".into(),
            ));
        }
        Ok(mapped)
    }
}

impl<T> Deref for Mapped<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: `new` was promised these items, and checked their alignment.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

impl<T> DerefMut for Mapped<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and the guard is borrowed uniquely.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }
}

impl<T> Drop for Mapped<'_, T> {
    fn drop(&mut self) {
        let unmapped = sys::context::blocking(|events| {
            // SAFETY: it is mapped, and no slice outlives the guard.
            unsafe { sys::memory::unmap(&self.queue, self.buffer, self.start.cast(), events) }
        });
        if let Err(error) = unmapped {
            log::error!("{error}");
        }
    }
}

impl<T: fmt::Debug> fmt::Debug for Mapped<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}
