//! OpenCL C's scalars and vectors, and the Rust types that stand for them.

use std::any::TypeId;
use std::fmt;

use ocl::OclPrm;
use ocl::prm::*;

/// A type that is passed by value.
///
/// [`cl_struct!`](crate::cl_struct) implements it. A `repr(C)` struct of your own can too, but
/// must be padded by hand around a vector, which `ocl` aligns only like its items.
pub trait Value: OclPrm {}

/// A Rust type, as far as OpenCL can know it.
#[derive(Clone, Copy)]
pub struct RustType {
    /// None for a struct or the like.
    pub(super) number: Option<Number>,
    pub(super) size: usize,
    pub(super) align: usize,
}

/// A scalar, or a vector of them.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Number {
    pub scalar: &'static str,
    pub width: u8,
}

macro_rules! numbers {
    ($($name:literal: $scalar:ty, $v1:ty, $v2:ty, $v3:ty, $v4:ty, $v8:ty, $v16:ty;)*) => {
        numbers!(@each $($name 1 $scalar, $name 1 $v1, $name 2 $v2, $name 3 $v3, $name 4 $v4,
            $name 8 $v8, $name 16 $v16,)*);
        const SCALARS: &[(&str, usize)] = &[$(($name, size_of::<$scalar>())),*];
    };
    (@each $($name:literal $width:literal $type:ty,)*) => {
        $(impl Value for $type {})*
        const NUMBERS: &[(fn() -> TypeId, &str, u8)] = &[$((TypeId::of::<$type>, $name, $width)),*];
    };
}

numbers! {
    "char": i8, Char, Char2, Char3, Char4, Char8, Char16;
    "uchar": u8, Uchar, Uchar2, Uchar3, Uchar4, Uchar8, Uchar16;
    "short": i16, Short, Short2, Short3, Short4, Short8, Short16;
    "ushort": u16, Ushort, Ushort2, Ushort3, Ushort4, Ushort8, Ushort16;
    "int": i32, Int, Int2, Int3, Int4, Int8, Int16;
    "uint": u32, Uint, Uint2, Uint3, Uint4, Uint8, Uint16;
    "long": i64, Long, Long2, Long3, Long4, Long8, Long16;
    "ulong": u64, Ulong, Ulong2, Ulong3, Ulong4, Ulong8, Ulong16;
    "float": f32, Float, Float2, Float3, Float4, Float8, Float16;
    "double": f64, Double, Double2, Double3, Double4, Double8, Double16;
}

impl RustType {
    pub(crate) fn of<T: 'static>() -> Self {
        // By a mistake in `ocl`, its `Uint8` holds eight `i8`s.
        let own = match TypeId::of::<T>() {
            id if id == TypeId::of::<Uint8>() && size_of::<T>() == 8 => TypeId::of::<Char8>(),
            id => id,
        };
        let row = NUMBERS.iter().find(|(id, ..)| id() == own);
        Self {
            number: row.map(|&(_, scalar, width)| Number { scalar, width }),
            size: size_of::<T>(),
            align: align_of::<T>(),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.width {
            1 => f.write_str(self.scalar),
            width => write!(f, "{}{width}", self.scalar),
        }
    }
}

impl Number {
    /// Reads a driver's name for a type. Rust has no `half`, so its bits are a `ushort`.
    pub fn parse(name: &str) -> Option<Self> {
        let name = name.trim_start_matches("signed ").replace("unsigned ", "u");
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        let width = match &name[stem.len()..] {
            "" => 1,
            width @ ("2" | "3" | "4" | "8" | "16") => width.parse().ok()?,
            _ => return None,
        };
        let stem = if stem == "half" { "ushort" } else { stem };
        let (scalar, _) = *SCALARS.iter().find(|(name, _)| *name == stem)?;
        Some(Self { scalar, width })
    }

    /// A vector of three takes the room of four.
    pub fn size(self) -> usize {
        self.scalar_size() * usize::from(self.width).next_power_of_two()
    }

    pub fn scalar_size(self) -> usize {
        let row = SCALARS.iter().find(|(name, _)| *name == self.scalar);
        row.map_or(0, |&(_, size)| size)
    }
}
