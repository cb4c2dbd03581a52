//! Structs that are written once, for Rust and for OpenCL C.

use std::fmt::Debug;
use std::ops::{Deref, DerefMut};

use ocl::OclPrm;
use ocl::prm::*;

use super::types::RustType;

/// Defines structs that have the same layout in Rust and in OpenCL C.
///
/// A field is an integer of 8 to 64 bits, `f32`, `f64`, an [`Aligned`] vector, another such
/// struct, or an array of these. Each struct can be an argument or a buffer's item. It gets
/// `Clone`, `Copy`, `Debug`, `PartialEq`, a `Default` of zeros, and a function `declaration()`
/// that returns its OpenCL C, with that of the structs in it.
///
/// The declaration has the device's compiler check every field's offset and size. A build fails
/// with an error that names the field if one differs, if its name is a keyword of OpenCL C, or if
/// two different structs have one name.
///
/// ```
/// use oclkit::{Aligned, BufferExt, OpenCl, ocl::Buffer, ocl::prm::Float3};
///
/// oclkit::cl_struct! {
///     pub struct Ray {
///         pub id: i32,
///         pub direction: Aligned<Float3>,
///     }
/// }
///
/// let cl = OpenCl::new()?;
/// let source = "#include \"ray.h\"
///     kernel void height(Ray ray, global float *out) { *out = ray.direction.z; }";
/// let program = cl.program().header("ray.h", Ray::declaration()).source("k.cl", source).build()?;
/// let mut height = program.kernel::<(Ray, &mut Buffer<f32>)>("height")?;
///
/// let ray = Ray { id: 1, direction: Float3::new(0.0, 0.0, 5.0).into() };
/// let mut out = cl.zeros(1)?;
/// // SAFETY: it writes one item.
/// unsafe { height.launch(1, (ray, &mut out))? };
/// assert_eq!(out.to_vec()?, [5.0]);
/// # Ok::<(), oclkit::Error>(())
/// ```
#[macro_export]
macro_rules! cl_struct {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident {
            $($(#[$field_attribute:meta])* $field_visibility:vis $field:ident: $type:ty),+ $(,)?
        }
    )+) => {$(
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(C)]
        $visibility struct $name {
            $($(#[$field_attribute])* $field_visibility $field: $type),+
        }

        impl $name {
            /// Its declaration in OpenCL C, for a header. It may be included more than once.
            #[allow(dead_code)]
            pub fn declaration() -> ::std::string::String {
                let mut header = ::std::string::String::new();
                <Self as $crate::Field>::define(&mut header, "");
                header
            }
        }

        impl ::std::default::Default for $name {
            fn default() -> Self {
                Self { $($field: $crate::Field::zero()),+ }
            }
        }

        // SAFETY: every field is plain numbers, and its declaration does not compile unless
        // OpenCL C places them as `repr(C)` does.
        unsafe impl $crate::Field for $name {
            const ALIGN_IN_C: usize = {
                let mut most = 1;
                $(if <$type as $crate::Field>::ALIGN_IN_C > most {
                    most = <$type as $crate::Field>::ALIGN_IN_C;
                })+
                most
            };

            fn zero() -> Self {
                ::std::default::Default::default()
            }

            fn declare(field: &str) -> ::std::string::String {
                ::std::format!("{} {field}", ::std::stringify!($name))
            }

            fn define(header: &mut ::std::string::String, holder: &str) {
                let fields = [$($crate::macro_support::StructField::of::<$type>(
                    ::std::stringify!($field),
                    ::std::mem::offset_of!(Self, $field),
                )),+];
                let (name, size) = (::std::stringify!($name), ::std::mem::size_of::<Self>());
                $crate::macro_support::define_struct(header, name, size, &fields, holder);
            }
        }

        // SAFETY: as above.
        unsafe impl $crate::ocl::OclPrm for $name {}
        impl $crate::Value for $name {}
    )+};
}

/// A type that can be a field in [`cl_struct!`](crate::cl_struct).
///
/// # Safety
/// Any bytes must be a valid value, and its size must be that of its OpenCL C type.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a field of a struct that kernels use",
    note = "use a number of a fixed size, an array, another `cl_struct!`, or for a vector `Aligned<Float4>` and the like"
)]
pub unsafe trait Field: Copy + Debug + PartialEq + Send + Sync + 'static {
    /// Its alignment in OpenCL C, which knows nothing of a `repr(align)`.
    #[doc(hidden)]
    const ALIGN_IN_C: usize = size_of::<Self>();
    #[doc(hidden)]
    fn zero() -> Self;
    /// The declaration of a field of this type, such as `float4 position`.
    #[doc(hidden)]
    fn declare(field: &str) -> String;
    /// Adds the definitions that such a field needs to a header. `holder` names the field.
    #[doc(hidden)]
    fn define(_header: &mut String, _holder: &str) {}
}

// SAFETY: both languages lay an array's items end to end.
unsafe impl<T: Field, const N: usize> Field for [T; N] {
    const ALIGN_IN_C: usize = T::ALIGN_IN_C;

    fn zero() -> Self {
        [T::zero(); N]
    }

    fn declare(field: &str) -> String {
        T::declare(&format!("{field}[{N}]"))
    }

    fn define(header: &mut String, holder: &str) {
        T::define(header, holder);
    }
}

fn declare_number<T: 'static>(field: &str) -> String {
    let number = RustType::of::<T>()
        .number
        .expect("only numbers are declared here");
    format!("{number} {field}")
}

macro_rules! scalars {
    ($($type:ty)*) => {$(
        // SAFETY: it is a number of the same size in both languages.
        unsafe impl Field for $type {
            fn zero() -> Self {
                Self::default()
            }

            fn declare(field: &str) -> String {
                declare_number::<Self>(field)
            }
        }
    )*};
}
scalars!(i8 u8 i16 u16 i32 u32 i64 u64 f32 f64);

/// One of `ocl`'s vectors, aligned to its size as in OpenCL C. `ocl` aligns them like their items.
///
/// It derefs to the vector. `into()` makes one from the vector or from an array. There is none
/// for `ocl`'s `Uint8`, which by mistake holds `i8`s.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C)]
pub struct Aligned<V: Vector> {
    alignment: [V::Alignment; 0],
    vector: V,
}

// SAFETY: it is a vector of numbers, with the size and the alignment that OpenCL C gives it.
unsafe impl<V: Vector> Field for Aligned<V> {
    fn zero() -> Self {
        Self::default()
    }

    fn declare(field: &str) -> String {
        declare_number::<V>(field)
    }
}

impl<V: Vector> From<V> for Aligned<V> {
    fn from(vector: V) -> Self {
        Self {
            alignment: [],
            vector,
        }
    }
}

impl<V: Vector + From<[T; N]>, T, const N: usize> From<[T; N]> for Aligned<V> {
    fn from(items: [T; N]) -> Self {
        V::from(items).into()
    }
}

impl<V: Vector> Deref for Aligned<V> {
    type Target = V;

    fn deref(&self) -> &V {
        &self.vector
    }
}

impl<V: Vector> DerefMut for Aligned<V> {
    fn deref_mut(&mut self) -> &mut V {
        &mut self.vector
    }
}

impl<V: Vector> Debug for Aligned<V> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.vector.fmt(f)
    }
}

/// A vector of `ocl::prm`. The trait cannot be named outside this crate.
pub trait Vector: OclPrm {
    /// An empty type that is aligned to the vector's size.
    type Alignment: Copy + Default + PartialEq + Send + Sync;
}

macro_rules! vectors {
    ($($alignment:ident $bytes:literal: $($vector:ty)*;)*) => {$(
        #[derive(Clone, Copy, Default, PartialEq)]
        #[repr(align($bytes))]
        pub struct $alignment;

        $(
            impl Vector for $vector {
                type Alignment = $alignment;
            }
            const _: () = assert!(size_of::<$vector>() == $bytes);
        )*
    )*};
}

vectors! {
    Align2 2: Char2 Uchar2;
    Align4 4: Char3 Uchar3 Char4 Uchar4 Short2 Ushort2;
    Align8 8: Char8 Uchar8 Short3 Ushort3 Short4 Ushort4 Int2 Uint2 Float2;
    Align16 16: Char16 Uchar16 Short8 Ushort8 Int3 Uint3 Float3 Int4 Uint4 Float4 Long2 Ulong2 Double2;
    Align32 32: Short16 Ushort16 Int8 Float8 Long3 Ulong3 Double3 Long4 Ulong4 Double4;
    Align64 64: Int16 Uint16 Float16 Long8 Ulong8 Double8;
    Align128 128: Long16 Ulong16 Double16;
}
