//! Telling a kernel's first launch with each size from the later ones.

use rustc_hash::FxHashSet;

use crate::context::ordering;
use crate::device::Device;
use crate::sys::kernel::Sizes;

/// Past this many, all are forgotten. That only costs each one an event again.
const MAX_SIZES: usize = 4096;

/// The sizes that a kernel has been launched with.
///
/// A driver may compile or load code for each new size, and if that fails only the launch's event
/// says so (PoCL 7.1, when its own cache is damaged). Such launches get an event, and others none.
pub(super) struct SeenSizes {
    seen: FxHashSet<Shape>,
    last: Option<Shape>,
    /// The count of failed commands when `seen` was last cleared.
    failures: u64,
}

/// What can make a driver choose other code for a launch.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Shape {
    device: usize,
    /// The local size, or else the global size, from which the driver chooses one.
    size: [usize; 3],
    is_local: bool,
    has_offset: bool,
    /// Whether a side has 65,535 work-items or more. PoCL has other code for smaller ranges.
    is_large: bool,
}

impl SeenSizes {
    pub fn new() -> Self {
        Self {
            seen: FxHashSet::with_capacity_and_hasher(7, Default::default()),
            last: None,
            failures: 0,
        }
    }

    /// Returns whether the sizes are new. After any command has failed, all are new again.
    #[inline(always)]
    pub fn insert(&mut self, device: &Device, sizes: &Sizes) -> bool {
        let failures = ordering::failures();
        if self.failures != failures || self.seen.len() >= MAX_SIZES {
            self.seen.clear();
            (self.last, self.failures) = (None, failures);
        }
        let shape = Shape {
            device: device.handle.as_raw().addr(),
            size: sizes.local.unwrap_or(sizes.global),
            is_local: sizes.local.is_some(),
            has_offset: (sizes.offset)
                .is_some_and(|it| it[..sizes.dimensions as usize].iter().any(|&n| n > 0)),
            is_large: sizes.global.iter().any(|&size| size >= 0xffff),
        };
        self.last.replace(shape) != Some(shape) && self.seen.insert(shape)
    }
}

#[cfg(test)]
#[test]
fn no_two_sizes_are_taken_for_one() {
    let (cl, mut seen) = (crate::OpenCl::new().unwrap(), SeenSizes::new());
    for length in 1..MAX_SIZES {
        let sizes = Sizes {
            dimensions: 1,
            global: [length, 1, 1],
            local: None,
            offset: None,
        };
        assert!(seen.insert(cl.device(), &sizes), "{length}");
        assert!(!seen.insert(cl.device(), &sizes), "{length}");
    }
}
