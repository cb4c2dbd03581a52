//! The memory that a command reads or writes.

use std::hash::{Hash, Hasher};

use ocl::core::Mem;
use ocl::{Buffer, OclPrm};

use crate::sys;

/// The memory behind one buffer, sub-buffer, image, pipe or SVM pointer.
///
/// A command counts as using all of its object, even if it transfers only a part. OpenCL leaves
/// the result undefined when two queues use one object at once and one of them writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// The handle of the object that owns the memory, or the address of SVM.
    pub(super) owner: usize,
    /// The range of the owner's bytes.
    pub(super) start: usize,
    pub(super) end: usize,
}

impl Region {
    /// All that the handle or the address stands for.
    #[inline]
    pub(crate) fn whole(owner: usize) -> Self {
        let (start, end) = (0, usize::MAX);
        Self { owner, start, end }
    }

    /// Any memory object. The driver is asked whether it is a view of another one.
    pub(crate) fn of(memory: &Mem) -> Self {
        let handle = memory.as_ptr().addr();
        match sys::memory::owner(memory) {
            Ok((owner, start)) if owner != handle => {
                let end = sys::memory::size(memory).map_or(usize::MAX, |size| start + size);
                Self { owner, start, end }
            }
            _ => Self::whole(handle),
        }
    }

    /// Like [`of`](Self::of), but only a sub-buffer costs a call to the driver.
    #[inline]
    pub(crate) fn of_buffer<T: OclPrm>(buffer: &Buffer<T>) -> Self {
        match buffer.offset() {
            None => Self::whole(buffer.as_core().as_ptr().addr()),
            Some(_) => Self::of(buffer),
        }
    }

    #[inline]
    pub(super) fn is_whole(&self) -> bool {
        *self == Self::whole(self.owner)
    }

    #[inline]
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        self.owner == other.owner && self.start < other.end && other.start < self.end
    }
}

/// What one command does with one region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Access {
    pub region: Region,
    pub writes: bool,
}

impl Hash for Access {
    /// One word is quicker to hash than four, and tells most accesses apart.
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_usize(self.region.owner.wrapping_add(self.region.start));
    }
}

impl Access {
    pub fn read(region: Region) -> Self {
        let writes = false;
        Self { region, writes }
    }

    pub fn write(region: Region) -> Self {
        let writes = true;
        Self { region, writes }
    }
}
