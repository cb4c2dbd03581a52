//! The sizes of a launch.

use crate::sys::kernel::Sizes;

/// One to three sizes: an integer, or an array or a tuple of them.
pub trait Dims: Copy {
    /// How many there are, and the sizes followed by ones; or none, if one is negative.
    #[doc(hidden)]
    fn dims(self) -> Option<(u32, [usize; 3])>;
}

macro_rules! dims {
    ($($type:ty)*) => {$(
        dims!($type, 1, n => [n, 1, 1]);
        dims!([$type; 1], 1, [x] => [x, 1, 1]);
        dims!([$type; 2], 2, [x, y] => [x, y, 1]);
        dims!([$type; 3], 3, [x, y, z] => [x, y, z]);
        dims!(($type, $type), 2, (x, y) => [x, y, 1]);
        dims!(($type, $type, $type), 3, (x, y, z) => [x, y, z]);
    )*};
    ($type:ty, $count:literal, $pattern:pat => [$($size:expr),*]) => {
        impl Dims for $type {
            #[inline]
            fn dims(self) -> Option<(u32, [usize; 3])> {
                let $pattern = self;
                Some(($count, [$(usize::try_from($size).ok()?),*]))
            }
        }
    };
}
dims!(usize u32 i32 u64);

/// A global size, and perhaps a local size and an offset. Any [`Dims`] converts to one.
///
/// ```
/// let tiles = oclkit::Range::from([1920, 1080]).local([16, 16]).round_up();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Range {
    /// The sizes, or the first mistake in them, which the launch reports.
    sizes: Result<Sizes, &'static str>,
    round_up: bool,
}

const NEGATIVE: &str = "a size or an offset is negative";
const TOO_LARGE: &str = "its work-items cannot be counted in a `usize`";

impl<D: Dims> From<D> for Range {
    #[inline]
    fn from(global: D) -> Self {
        let sizes = global.dims().ok_or(NEGATIVE);
        let sizes = sizes.map(|(dimensions, global)| Sizes {
            dimensions,
            global,
            local: None,
            offset: None,
        });
        Self {
            sizes,
            round_up: false,
        }
    }
}

impl Range {
    /// The size of each work-group. Without it, a kernel's `reqd_work_group_size` is used, and
    /// otherwise the driver chooses.
    #[inline]
    pub fn local(self, size: impl Dims) -> Self {
        self.with(size, |sizes, local| Sizes {
            local: Some(local),
            ..sizes
        })
    }

    /// The first global id.
    #[inline]
    pub fn offset(self, offset: impl Dims) -> Self {
        self.with(offset, |sizes, offset| Sizes {
            offset: Some(offset),
            ..sizes
        })
    }

    /// Rounds the global size up to whole work-groups, of the [`local`](Self::local) size or the
    /// one that the kernel requires. The kernel must then ignore the ids beyond its data.
    #[inline]
    pub fn round_up(self) -> Self {
        Self {
            round_up: true,
            ..self
        }
    }

    #[inline]
    fn with(self, dims: impl Dims, set: impl FnOnce(Sizes, [usize; 3]) -> Sizes) -> Self {
        let sizes = self
            .sizes
            .and_then(|sizes| match dims.dims().ok_or(NEGATIVE)? {
                (count, dims) if count == sizes.dimensions => Ok(set(sizes, dims)),
                _ => Err(
                    "the global size, local size and offset differ in their number of dimensions",
                ),
            });
        Self { sizes, ..self }
    }

    /// The final sizes for a kernel with this `reqd_work_group_size`, or what is wrong with them.
    #[inline(always)]
    pub(super) fn sizes(&self, required: Option<[usize; 3]>) -> Result<Sizes, &'static str> {
        let mut sizes = self.sizes?;
        if let (None, Some(required)) = (sizes.local, required) {
            let in_use = |index| index < sizes.dimensions as usize;
            sizes.local =
                Some([0, 1, 2].map(|index| if in_use(index) { required[index] } else { 1 }));
        }
        if let Some(local) = sizes.local {
            if local.contains(&0) {
                return Err("the local size is zero");
            }
            if self.round_up {
                for (global, local) in sizes.global.iter_mut().zip(local) {
                    *global = global.checked_next_multiple_of(local).ok_or(TOO_LARGE)?;
                }
            }
        }
        sizes
            .global
            .into_iter()
            .try_fold(1, usize::checked_mul)
            .ok_or(TOO_LARGE)?;
        Ok(sizes)
    }
}
