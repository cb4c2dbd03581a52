//! The sizes of a launch.

use crate::error::{Error, Result};
use crate::sys::kernel::Sizes;

/// One to three sizes: an integer, or an array or a tuple of them.
pub trait Dims: Copy {
    /// How many there are, and the sizes followed by zeros; or none, if one is negative.
    #[doc(hidden)]
    fn dims(self) -> Option<(u32, [usize; 3])>;
}

macro_rules! dims {
    ($($type:ty)*) => {$(
        dims!($type, 1, n => [n, 0, 0]);
        dims!([$type; 1], 1, [x] => [x, 0, 0]);
        dims!([$type; 2], 2, [x, y] => [x, y, 0]);
        dims!([$type; 3], 3, [x, y, z] => [x, y, z]);
        dims!(($type, $type), 2, (x, y) => [x, y, 0]);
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
/// let tiles = oclkit::Range::from([1920, 1080]).local([16, 8]).offset([0, 8]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Range(Result<Sizes, &'static str>);

const NEGATIVE: &str = "a size or an offset is negative";

impl<D: Dims> From<D> for Range {
    #[inline]
    fn from(global: D) -> Self {
        Self(
            global
                .dims()
                .ok_or(NEGATIVE)
                .map(|(dimensions, global)| Sizes {
                    dimensions,
                    global,
                    local: None,
                    offset: None,
                }),
        )
    }
}

impl Range {
    /// The size of each work-group. Without it the driver chooses.
    #[inline]
    pub fn local(self, size: impl Dims) -> Self {
        self.with(size, |sizes, local| {
            sizes.local = Some(local);
            let empty = local[..sizes.dimensions as usize].contains(&0);
            empty.then_some("the local size is zero")
        })
    }

    /// The first global id.
    #[inline]
    pub fn offset(self, offset: impl Dims) -> Self {
        self.with(offset, |sizes, offset| {
            sizes.offset = Some(offset);
            None
        })
    }

    #[inline]
    fn with(
        self,
        dims: impl Dims,
        set: impl FnOnce(&mut Sizes, [usize; 3]) -> Option<&'static str>,
    ) -> Self {
        Self(self.0.and_then(|mut sizes| match dims.dims().ok_or(NEGATIVE)? {
            (count, dims) if count == sizes.dimensions => set(&mut sizes, dims).map_or(Ok(sizes), Err),
            _ => Err("the global size, local size and offset differ in their number of dimensions"),
        }))
    }

    /// The sizes, unless there is no work.
    #[inline]
    pub(super) fn sizes(&self) -> Result<Option<&Sizes>> {
        match &self.0 {
            Ok(sizes) => {
                let empty = sizes.global[..sizes.dimensions as usize].contains(&0);
                Ok((!empty).then_some(sizes))
            }
            Err(problem) => Err(Error::Invalid(format!(
                "the launch's range is wrong: {problem}"
            ))),
        }
    }
}
