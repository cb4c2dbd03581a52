//! One-call, length-checked transfers for `ocl::Buffer`.

use std::ops::{Range, RangeBounds};

use ocl::{Buffer, Event, MemFlags, OclPrm, Queue};

use super::checks::{allocation_size, byte_range, queue_for};
use super::mapped::Mapped;
use super::transfer::Transfer;
use crate::context::OpenCl;
use crate::context::ordering::{self, Access, Command, Region};
use crate::error::{Error, Result};
use crate::sys;

impl OpenCl {
    /// A buffer that holds a copy of the slice. Its default queue is [`queue`](Self::queue).
    pub fn upload<T: OclPrm>(&self, data: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.uninitialised(data.len())?;
        buffer.write_from(.., data)?;
        Ok(buffer)
    }

    /// A buffer of `len` default values, which for numbers are zeros.
    pub fn zeros<T: OclPrm>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.uninitialised(len)?;
        buffer.fill(.., T::default())?;
        Ok(buffer)
    }

    pub(crate) fn uninitialised<T: OclPrm>(&self, len: usize) -> Result<Buffer<T>> {
        allocation_size::<T>(self.device(), len)?;
        // SAFETY: no host memory is given, so there is none to keep alive.
        let buffer = unsafe { Buffer::new(self.queue(), MemFlags::READ_WRITE, len, None) }
            .map_err(|error| Error::from_ocl("clCreateBuffer", error))?;
        ordering::note_new(&buffer);
        Ok(buffer)
    }
}

/// Transfers from and to a buffer. Ranges count items.
///
/// Each follows the earlier launches and transfers that use the buffer, on any queue, and is an
/// error if one of those failed. Those that name no queue use the buffer's default queue, and
/// have finished when they return.
pub trait BufferExt<T: OclPrm> {
    /// Reads the whole buffer.
    fn to_vec(&self) -> Result<Vec<T>>;

    /// Reads a range into a slice of the same length.
    fn read_into(&self, range: impl RangeBounds<usize>, to: &mut [T]) -> Result<()>;

    /// Writes a slice into a range of the same length.
    fn write_from(&mut self, range: impl RangeBounds<usize>, from: &[T]) -> Result<()>;

    /// Sets every item of a range.
    fn fill(&mut self, range: impl RangeBounds<usize>, value: T) -> Result<()>;

    /// Starts to read a range into a vector of the same length, once the events in `after` have
    /// completed. [`Transfer::wait`] gives the vector back.
    fn start_read(
        &self,
        queue: &Queue,
        range: impl RangeBounds<usize>,
        to: Vec<T>,
        after: &[Event],
    ) -> Result<Transfer<T>>;

    /// Starts to write a vector into a range of the same length, once the events in `after` have
    /// completed. [`Transfer::wait`] gives the vector back.
    fn start_write(
        &mut self,
        queue: &Queue,
        range: impl RangeBounds<usize>,
        from: Vec<T>,
        after: &[Event],
    ) -> Result<Transfer<T>>;

    /// Shows a range as a slice, through the given queue, until the guard is dropped.
    ///
    /// # Safety
    /// Until then, nothing else may use that memory: no running command, and no
    /// clone or sub-buffer of this buffer, which the borrow cannot rule out.
    unsafe fn map_on(
        &mut self,
        queue: &Queue,
        range: impl RangeBounds<usize>,
    ) -> Result<Mapped<'_, T>>;
}

impl<T: OclPrm> BufferExt<T> for Buffer<T> {
    fn to_vec(&self) -> Result<Vec<T>> {
        let mut items = Vec::<T>::with_capacity(self.len());
        // SAFETY: the vector has room, the read fills it, and an `OclPrm` is plain bytes.
        unsafe {
            read(self, 0..self.len() * size_of::<T>(), items.as_mut_ptr())?;
            items.set_len(self.len());
        }
        Ok(items)
    }

    fn read_into(&self, range: impl RangeBounds<usize>, to: &mut [T]) -> Result<()> {
        let bytes = byte_range::<T>(self.len(), range, Some(to.len()))?;
        // SAFETY: the slice is as long as the range, and an `OclPrm` is plain bytes.
        unsafe { read(self, bytes, to.as_mut_ptr()) }
    }

    fn write_from(&mut self, range: impl RangeBounds<usize>, from: &[T]) -> Result<()> {
        let bytes = byte_range::<T>(self.len(), range, Some(from.len()))?;
        if bytes.is_empty() {
            return Ok(());
        }
        let queue = queue_for(self, self.default_queue())?;
        Command::transfer(queue, &[write_of(self)]).run(|events| {
            // SAFETY: the slice is as long as the range, and is borrowed until the write has ended.
            unsafe { sys::memory::write(queue, self, bytes, from.as_ptr().cast(), events) }
        })
    }

    fn fill(&mut self, range: impl RangeBounds<usize>, value: T) -> Result<()> {
        let (bytes, each) = (byte_range::<T>(self.len(), range, None)?, size_of::<T>());
        if bytes.is_empty() {
            return Ok(());
        }
        if each.is_power_of_two() && each <= 128 {
            let queue = queue_for(self, self.default_queue())?;
            return Command::transfer(queue, &[write_of(self)])
                .run(|events| sys::memory::fill(queue, self, bytes, &value, events));
        }
        // OpenCL repeats no pattern of this size, so it is written 4 MiB at a time.
        let chunk = vec![value; bytes.len().min(4 << 20).div_ceil(each)];
        let (first, end) = (bytes.start / each, bytes.end / each);
        (first..end).step_by(chunk.len()).try_for_each(|start| {
            let count = chunk.len().min(end - start);
            self.write_from(start..start + count, &chunk[..count])
        })
    }

    fn start_read(
        &self,
        queue: &Queue,
        range: impl RangeBounds<usize>,
        to: Vec<T>,
        after: &[Event],
    ) -> Result<Transfer<T>> {
        let bytes = byte_range::<T>(self.len(), range, Some(to.len()))?;
        // SAFETY: the vector is as long as the range.
        unsafe { start(self, queue, bytes, to, after, Direction::Read) }
    }

    fn start_write(
        &mut self,
        queue: &Queue,
        range: impl RangeBounds<usize>,
        from: Vec<T>,
        after: &[Event],
    ) -> Result<Transfer<T>> {
        let bytes = byte_range::<T>(self.len(), range, Some(from.len()))?;
        // SAFETY: the vector is as long as the range.
        unsafe { start(self, queue, bytes, from, after, Direction::Write) }
    }

    unsafe fn map_on(
        &mut self,
        queue: &Queue,
        range: impl RangeBounds<usize>,
    ) -> Result<Mapped<'_, T>> {
        let bytes = byte_range::<T>(self.len(), range, None)?;
        if bytes.is_empty() {
            return Err(Error::Invalid("an empty range cannot be mapped".into()));
        }
        let (queue, len) = (queue_for(self, Some(queue))?, bytes.len() / size_of::<T>());
        let start = Command::transfer(queue, &[write_of(self)])
            .run(|events| sys::memory::map(queue, self, bytes, events))?;
        // SAFETY: the range is mapped now, and the caller vouches that we have it alone.
        unsafe { Mapped::new(queue, Some(self), start.cast(), len) }
    }
}

fn read_of<T: OclPrm>(buffer: &Buffer<T>) -> Access {
    Access::read(Region::of_buffer(buffer))
}

fn write_of<T: OclPrm>(buffer: &Buffer<T>) -> Access {
    Access::write(Region::of_buffer(buffer))
}

enum Direction {
    Read,
    Write,
}

/// Starts a transfer between these bytes and the vector.
///
/// # Safety
/// The vector must have so many bytes.
unsafe fn start<T: OclPrm>(
    buffer: &Buffer<T>,
    queue: &Queue,
    bytes: Range<usize>,
    items: Vec<T>,
    after: &[Event],
    direction: Direction,
) -> Result<Transfer<T>> {
    let queue = queue_for(buffer, Some(queue))?;
    let access = match direction {
        Direction::Read => read_of(buffer),
        Direction::Write => write_of(buffer),
    };
    // SAFETY: the caller vouches for the vector's length, and the transfer keeps it to the end.
    Transfer::start(queue, access, items, after, |host, events| unsafe {
        match direction {
            _ if bytes.is_empty() => sys::context::marker(queue, events),
            Direction::Read => sys::memory::read(queue, buffer, bytes.clone(), host, events),
            Direction::Write => sys::memory::write(queue, buffer, bytes.clone(), host, events),
        }
    })
}

/// # Safety
/// `to` must have room for these bytes.
unsafe fn read<T: OclPrm>(buffer: &Buffer<T>, bytes: Range<usize>, to: *mut T) -> Result<()> {
    if bytes.is_empty() {
        return Ok(());
    }
    let queue = queue_for(buffer, buffer.default_queue())?;
    Command::transfer(queue, &[read_of(buffer)]).run(|events| {
        // SAFETY: the caller vouches for the room, and the read has ended when we return.
        unsafe { sys::memory::read(queue, buffer, bytes, to.cast(), events) }
    })
}
