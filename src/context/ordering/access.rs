//! The memory that a command reads or writes.

use std::ops::Range;

use ocl::core::Mem;
use ocl::{Buffer, OclPrm};

use crate::sys;

/// Bytes of a memory object or of SVM.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Region {
    /// The handle of the object that owns the memory, or the address of SVM.
    pub(super) owner: usize,
    start: usize,
    end: usize,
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

    /// Some of its bytes, counted from its own start.
    pub(crate) fn part(self, bytes: Range<usize>) -> Self {
        let (start, end) = (self.start + bytes.start, self.start + bytes.end);
        Self { start, end, ..self }
    }

    pub(super) fn contains(&self, other: &Self) -> bool {
        self.owner == other.owner && self.start <= other.start && other.end <= self.end
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.owner == other.owner && self.start < other.end && other.start < self.end
    }
}

/// What one command does with one region.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Access {
    pub region: Region,
    pub writes: bool,
    /// Whether the command is a launch, and not a transfer.
    pub by_kernel: bool,
}

/// The accesses of a command that is enqueued again and again.
#[derive(Default)]
pub(crate) struct Footprint {
    pub(super) accesses: Vec<Access>,
    /// The queue and the generation in which the table last had all of them, and no conflict.
    pub(super) recorded: Option<(usize, u64)>,
}

impl Footprint {
    pub fn with_capacity(capacity: usize) -> Self {
        Self {
            accesses: Vec::with_capacity(capacity),
            recorded: None,
        }
    }

    /// Replaces the access at this index, or adds it at the end.
    #[inline]
    pub fn set(&mut self, index: usize, access: Access) {
        if self.accesses.get(index) != Some(&access) {
            self.accesses.truncate(index);
            self.accesses.push(access);
            self.recorded = None;
        }
    }

    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.accesses.truncate(len);
    }

    pub fn merge(&mut self, other: &Self) {
        for access in &other.accesses {
            if !self.accesses.contains(access) {
                self.set(self.accesses.len(), *access);
            }
        }
    }
}

impl Access {
    /// A transfer that reads the region.
    pub fn read(region: Region) -> Self {
        Self {
            region,
            writes: false,
            by_kernel: false,
        }
    }

    /// A transfer that writes the region.
    pub fn write(region: Region) -> Self {
        Self {
            writes: true,
            ..Self::read(region)
        }
    }

    /// Whether the order of the two matters.
    #[inline]
    pub(super) fn conflicts_with(&self, other: &Self) -> bool {
        (self.writes || other.writes) && self.region.overlaps(&other.region)
    }
}
