//! One-call, length-checked transfers for `ocl::Buffer`.

use std::ops::{Bound, Range, RangeBounds};

use ocl::{Buffer, MemFlags, OclPrm, Queue};

use super::{Mapped, allocation};
use crate::context::OpenCl;
use crate::error::{Error, Result};
use crate::sys::memory as sys;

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
        allocation::<T>(self.device(), len)?;
        // SAFETY: no host memory is given, so there is none to keep alive.
        unsafe { Buffer::new(self.queue(), MemFlags::READ_WRITE, len, None) }
            .map_err(|error| Error::from_ocl("clCreateBuffer", error))
    }
}

/// Transfers on a buffer's default queue. Each has finished when it returns.
///
/// Ranges count items. On an out-of-order queue, wait for the kernels' events first.
pub trait BufferExt<T: OclPrm> {
    /// Reads the whole buffer.
    fn to_vec(&self) -> Result<Vec<T>>;

    /// Reads a range into a slice of the same length.
    fn read_into(&self, range: impl RangeBounds<usize>, to: &mut [T]) -> Result<()>;

    /// Writes a slice into a range of the same length.
    fn write_from(&mut self, range: impl RangeBounds<usize>, from: &[T]) -> Result<()>;

    /// Sets every item of a range.
    fn fill(&mut self, range: impl RangeBounds<usize>, value: T) -> Result<()>;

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
        let size = self.len() * size_of::<T>();
        // SAFETY: the vector has room, the read fills it, and an `OclPrm` is plain bytes.
        unsafe {
            sys::read(queue(self)?, self, 0, size, items.as_mut_ptr().cast())?;
            items.set_len(self.len());
        }
        Ok(items)
    }

    fn read_into(&self, range: impl RangeBounds<usize>, to: &mut [T]) -> Result<()> {
        let Some(bytes) = bytes(self, range, Some(to.len()))? else {
            return Ok(());
        };
        // SAFETY: the slice is as long as the range, and an `OclPrm` is plain bytes.
        unsafe {
            sys::read(
                queue(self)?,
                self,
                bytes.start,
                bytes.len(),
                to.as_mut_ptr().cast(),
            )
        }
    }

    fn write_from(&mut self, range: impl RangeBounds<usize>, from: &[T]) -> Result<()> {
        match bytes(self, range, Some(from.len()))? {
            Some(bytes) => sys::write(queue(self)?, self, bytes.start, from),
            None => Ok(()),
        }
    }

    fn fill(&mut self, range: impl RangeBounds<usize>, value: T) -> Result<()> {
        let Some(bytes) = bytes(self, range, None)? else {
            return Ok(());
        };
        let (queue, each) = (queue(self)?, size_of::<T>());
        if each.is_power_of_two() && each <= 128 {
            return sys::fill(queue, self, bytes.start, bytes.len(), &value);
        }
        // OpenCL repeats no pattern of this size, so it is written in pieces.
        let piece = vec![value; bytes.len().min(4 << 20).div_ceil(each)];
        bytes
            .clone()
            .step_by(piece.len() * each)
            .try_for_each(|at| {
                let count = piece.len().min((bytes.end - at) / each);
                sys::write(queue, self, at, &piece[..count])
            })
    }

    unsafe fn map_on(
        &mut self,
        queue: &Queue,
        range: impl RangeBounds<usize>,
    ) -> Result<Mapped<'_, T>> {
        let bytes = bytes(self, range, None)?
            .ok_or_else(|| Error::Invalid("an empty range cannot be mapped".into()))?;
        let start = sys::map(queue, self, bytes.start, bytes.len())?;
        let len = bytes.len() / size_of::<T>();
        // SAFETY: the range is mapped now, and the caller vouches that we have it alone.
        unsafe { Mapped::new(queue, Some(self), start.cast(), len) }
    }
}

fn queue<T: OclPrm>(buffer: &Buffer<T>) -> Result<&Queue> {
    let missing = "the buffer has no default queue; give it one with `set_default_queue`";
    (buffer.default_queue()).ok_or_else(|| Error::Invalid(missing.into()))
}

/// The bytes of a range, unless it is empty. It must be in the buffer, and as long as the `slice`.
fn bytes<T: OclPrm>(
    buffer: &Buffer<T>,
    range: impl RangeBounds<usize>,
    slice: Option<usize>,
) -> Result<Option<Range<usize>>> {
    let (len, each) = (buffer.len(), size_of::<T>());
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
    if let Some(slice) = slice.filter(|&slice| slice != end - start) {
        let count = end - start;
        let problem = format!("the range has {count} items, but the slice has {slice}");
        return Err(Error::Invalid(problem));
    }
    Ok(Some(start * each..end * each).filter(|bytes| !bytes.is_empty()))
}
