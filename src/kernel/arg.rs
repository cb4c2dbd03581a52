//! The Rust types that kernels take.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use ocl::core::Mem;
use ocl::{Buffer, Image, OclPrm, Sampler};

use super::types::Type;
use crate::memory::{Pipe, Svm};

/// What a Rust type is in OpenCL's terms.
#[derive(Clone, Copy)]
pub enum Expect {
    Value(Type),
    /// A `global` or `constant` pointer.
    Pointer(Type),
    /// A pointer to any of the host's memory.
    HostPointer(Type),
    Local(Type),
    Pipe(Type),
    Image,
    Sampler,
    /// Any buffer, image or pipe.
    Memory,
}

/// An argument as a driver takes it.
#[derive(Clone, Copy)]
pub enum Raw<'a> {
    Bytes(&'a [MaybeUninit<u8>]),
    Memory(&'a Mem),
    Sampler(&'a ocl::core::Sampler),
    /// A null pointer.
    Null,
    /// A size in bytes.
    Local(usize),
    Svm(*const c_void),
}

/// A type that can be a kernel's argument.
///
/// | Rust | OpenCL C |
/// |---|---|
/// | a [`Value`]: `f32`, `Float4`, your struct | `float`, `float4`, your struct |
/// | `&Buffer<T>`, `&mut Buffer<T>`, `&Svm<T>`, `&mut Svm<T>` | `global T*`, `constant T*` |
/// | `Option<&Buffer<T>>` | the same, or null |
/// | `&[T]`, `&mut [T]`, with system-wide SVM | `global T*` |
/// | [`Local<T>`] | `local T*` |
/// | `&Image<T>`, `&mut Image<T>` | `image2d_t` and the like |
/// | `&Sampler` | `sampler_t` |
/// | `&Pipe<T>` | `pipe T` |
/// | `&ocl::core::Mem` | any buffer, image or pipe |
pub trait Arg {
    /// The type with its borrow renewed, so that each launch takes fresh ones.
    type At<'a>;
    #[doc(hidden)]
    fn expect() -> Expect;
    #[doc(hidden)]
    fn raw<'r>(value: &'r Self::At<'_>) -> Raw<'r>;
}

/// A type that is passed by value. Implement it for your `repr(C)` structs.
///
/// `ocl`'s vectors have the alignment of their items, so a struct that holds
/// one needs explicit padding to match OpenCL's layout.
pub trait Value: OclPrm {}

impl<T: Value> Arg for T {
    type At<'a> = T;

    fn expect() -> Expect {
        Expect::Value(Type::of::<T>())
    }

    #[inline]
    fn raw(value: &T) -> Raw<'_> {
        let start = std::ptr::from_ref(value).cast();
        // SAFETY: these are the value's own bytes, and `MaybeUninit` allows for padding.
        Raw::Bytes(unsafe { std::slice::from_raw_parts(start, size_of::<T>()) })
    }
}

/// Room in local memory for each work-group.
#[derive(Clone, Copy, Debug)]
pub struct Local<T>(usize, PhantomData<T>);

impl<T> Local<T> {
    /// Room for `len` items.
    pub fn new(len: usize) -> Self {
        Self(len.saturating_mul(size_of::<T>()), PhantomData)
    }
}

macro_rules! args {
    ($(<$($item:ident)?> $type:ty => $at:ty, $expect:expr, |$value:ident| $raw:expr;)*) => {$(
        impl<$($item: OclPrm)?> Arg for $type {
            type At<'a> = $at;

            fn expect() -> Expect {
                $expect
            }

            #[inline]
            fn raw<'r>($value: &'r Self::At<'_>) -> Raw<'r> {
                $raw
            }
        }
    )*};
}

#[rustfmt::skip]
args! {
    <T> &Buffer<T> => &'a Buffer<T>, Expect::Pointer(Type::of::<T>()), |v| Raw::Memory(v);
    <T> &mut Buffer<T> => &'a mut Buffer<T>, Expect::Pointer(Type::of::<T>()), |v| Raw::Memory(v);
    <T> Option<&Buffer<T>> => Option<&'a Buffer<T>>, Expect::Pointer(Type::of::<T>()), |v| v.map_or(Raw::Null, |v| Raw::Memory(v));
    <T> &Svm<T> => &'a Svm<T>, Expect::Pointer(Type::of::<T>()), |v| Raw::Svm(v.as_ptr().cast());
    <T> &mut Svm<T> => &'a mut Svm<T>, Expect::Pointer(Type::of::<T>()), |v| Raw::Svm(v.as_ptr().cast());
    <T> &[T] => &'a [T], Expect::HostPointer(Type::of::<T>()), |v| Raw::Svm(v.as_ptr().cast());
    <T> &mut [T] => &'a mut [T], Expect::HostPointer(Type::of::<T>()), |v| Raw::Svm(v.as_ptr().cast());
    <T> Local<T> => Local<T>, Expect::Local(Type::of::<T>()), |v| Raw::Local(v.0);
    <T> &Image<T> => &'a Image<T>, Expect::Image, |v| Raw::Memory(v);
    <T> &mut Image<T> => &'a mut Image<T>, Expect::Image, |v| Raw::Memory(v);
    <T> &Pipe<T> => &'a Pipe<T>, Expect::Pipe(Type::of::<T>()), |v| Raw::Memory(&v.0);
    <> &Sampler => &'a Sampler, Expect::Sampler, |v| Raw::Sampler(v);
    <> &Mem => &'a Mem, Expect::Memory, |v| Raw::Memory(v);
}

/// A tuple of up to 32 [`Arg`]s.
pub trait Args {
    /// The tuple with its borrows renewed.
    type At<'a>;
    #[doc(hidden)]
    const EXPECTED: &[Describe];
    #[doc(hidden)]
    fn raw<'r>(values: &'r Self::At<'_>) -> impl AsRef<[Raw<'r>]>;
}

/// Tells what an argument is, and its name in Rust.
pub type Describe = fn() -> (Expect, &'static str);

fn describe<A: Arg>() -> (Expect, &'static str) {
    (A::expect(), std::any::type_name::<A>())
}

macro_rules! tuples {
    (@one $($name:ident)*) => {
        #[allow(non_snake_case)]
        impl<$($name: Arg),*> Args for ($($name,)*) {
            type At<'a> = ($($name::At<'a>,)*);
            const EXPECTED: &[Describe] = &[$(describe::<$name>),*];

            #[inline]
            fn raw<'r>(($($name,)*): &'r Self::At<'_>) -> impl AsRef<[Raw<'r>]> {
                [$($name::raw($name)),*]
            }
        }
    };
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => { tuples!(@one $first $($rest)*); tuples!($($rest)*); };
}
tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X Y Z A2 B2 C2 D2 E2 F2);
