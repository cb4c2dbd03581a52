//! The Rust types that kernels take.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use ocl::core::Mem;
use ocl::{Buffer, Image, OclPrm, Sampler};

use super::types::{RustType, Value};
use crate::context::ordering::Region;
use crate::memory::{Pipe, Svm};

/// What a Rust type is in OpenCL's terms.
#[derive(Clone, Copy)]
pub enum ArgKind {
    Value(RustType),
    /// A `global` or `constant` pointer.
    Pointer(RustType),
    /// A pointer to any of the host's memory.
    HostPointer(RustType),
    Local(RustType),
    /// A `local` pointer to any type.
    LocalBytes,
    Pipe(RustType),
    Image,
    Sampler,
    /// Any buffer, image or pipe.
    Memory,
}

/// An argument as a driver takes it.
#[derive(Clone, Copy)]
pub enum RawArg<'a> {
    Bytes(&'a [MaybeUninit<u8>]),
    /// A memory object and its bytes. A buffer also gives the address of its default queue.
    Memory(&'a Mem, Region, Option<usize>),
    Sampler(&'a ocl::core::Sampler),
    /// A null pointer.
    Null,
    /// A size in bytes.
    Local(usize),
    /// An address, and that of its context unless it is the host's own memory.
    Svm(*const c_void, Option<usize>),
}

impl<'a> RawArg<'a> {
    #[inline]
    pub(crate) fn buffer<T: OclPrm>(buffer: &'a Buffer<T>) -> Self {
        let queue = buffer.default_queue().map(|queue| queue.as_ptr().addr());
        Self::Memory(buffer, Region::of_buffer(buffer), queue)
    }

    #[inline]
    fn memory(memory: &'a Mem) -> Self {
        Self::Memory(memory, Region::of(memory), None)
    }
}

/// A [`RawArg`] that keeps its bytes or its object alive.
pub(super) enum OwnedArg {
    Bytes(Vec<MaybeUninit<u8>>),
    Memory(Mem, Region, Option<usize>),
    Sampler(ocl::core::Sampler),
    Null,
    Local(usize),
    Svm(usize, Option<usize>),
}

impl OwnedArg {
    pub fn new(raw: RawArg) -> Self {
        match raw {
            RawArg::Bytes(bytes) => Self::Bytes(bytes.into()),
            RawArg::Memory(memory, region, queue) => Self::Memory(memory.clone(), region, queue),
            RawArg::Sampler(sampler) => Self::Sampler(sampler.clone()),
            RawArg::Null => Self::Null,
            RawArg::Local(size) => Self::Local(size),
            RawArg::Svm(pointer, context) => Self::Svm(pointer.expose_provenance(), context),
        }
    }

    #[inline]
    pub fn raw(&self) -> RawArg<'_> {
        match self {
            Self::Bytes(bytes) => RawArg::Bytes(bytes),
            Self::Memory(memory, region, queue) => RawArg::Memory(memory, *region, *queue),
            Self::Sampler(sampler) => RawArg::Sampler(sampler),
            Self::Null => RawArg::Null,
            Self::Local(size) => RawArg::Local(*size),
            Self::Svm(address, context) => {
                RawArg::Svm(std::ptr::with_exposed_provenance(*address), *context)
            }
        }
    }
}

/// A type that can be a kernel's argument.
///
/// | Rust | OpenCL C |
/// |---|---|
/// | a [`Value`]: `f32`, `Float4`, your struct | `float`, `float4`, your struct |
/// | `&Buffer<T>`, `&mut Buffer<T>`, `&Svm<T>`, `&mut Svm<T>` | `global T*`, `constant T*` |
/// | `Option<&Buffer<T>>` | the same, or null |
/// | `&[T]`, `&mut [T]`, with system-wide SVM | `global const T*`, `global T*` |
/// | [`Local<T>`] | `local T*` |
/// | [`LocalBytes`] | any `local` pointer |
/// | `&Image<T>`, `&mut Image<T>` | `image2d_t` and the like |
/// | `&Sampler` | `sampler_t` |
/// | `&Pipe<T>` | `pipe T` |
/// | `&ocl::core::Mem` | any buffer, image or pipe |
pub trait Arg {
    /// The type with its borrow renewed, so that each launch takes fresh ones.
    type At<'a>;
    #[doc(hidden)]
    fn kind() -> ArgKind;
    #[doc(hidden)]
    fn raw<'r>(value: &'r mut Self::At<'_>) -> RawArg<'r>;
}

impl<T: Value> Arg for T {
    type At<'a> = T;

    fn kind() -> ArgKind {
        ArgKind::Value(RustType::of::<T>())
    }

    #[inline]
    fn raw(value: &mut T) -> RawArg<'_> {
        let start = std::ptr::from_ref(value).cast();
        // SAFETY: these are the value's own bytes, and `MaybeUninit` allows for padding.
        RawArg::Bytes(unsafe { std::slice::from_raw_parts(start, size_of::<T>()) })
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

/// Room in local memory for each work-group, as a number of bytes. Unlike [`Local`], it suits a
/// pointer to any type.
#[derive(Clone, Copy, Debug)]
pub struct LocalBytes(pub usize);

macro_rules! args {
    ($(<$($item:ident)?> $type:ty => $at:ty, $kind:expr, |$value:ident| $raw:expr;)*) => {$(
        impl<$($item: OclPrm)?> Arg for $type {
            type At<'a> = $at;

            fn kind() -> ArgKind {
                $kind
            }

            #[inline]
            fn raw<'r>($value: &'r mut Self::At<'_>) -> RawArg<'r> {
                $raw
            }
        }
    )*};
}

#[rustfmt::skip]
args! {
    <T> &Buffer<T> => &'a Buffer<T>, ArgKind::Pointer(RustType::of::<T>()), |v| RawArg::buffer(v);
    <T> &mut Buffer<T> => &'a mut Buffer<T>, ArgKind::Pointer(RustType::of::<T>()), |v| RawArg::buffer(v);
    <T> Option<&Buffer<T>> => Option<&'a Buffer<T>>, ArgKind::Pointer(RustType::of::<T>()), |v| v.map_or(RawArg::Null, RawArg::buffer);
    <T> &Svm<T> => &'a Svm<T>, ArgKind::Pointer(RustType::of::<T>()), |v| RawArg::Svm(v.as_ptr().cast(), Some(v.context()));
    <T> &mut Svm<T> => &'a mut Svm<T>, ArgKind::Pointer(RustType::of::<T>()), |v| RawArg::Svm(v.as_ptr().cast(), Some(v.context()));
    <T> &[T] => &'a [T], ArgKind::HostPointer(RustType::of::<T>()), |v| RawArg::Svm(v.as_ptr().cast(), None);
    <T> &mut [T] => &'a mut [T], ArgKind::HostPointer(RustType::of::<T>()), |v| RawArg::Svm(v.as_mut_ptr().cast(), None);
    <T> Local<T> => Local<T>, ArgKind::Local(RustType::of::<T>()), |v| RawArg::Local(v.0);
    <T> &Image<T> => &'a Image<T>, ArgKind::Image, |v| RawArg::memory(v);
    <T> &mut Image<T> => &'a mut Image<T>, ArgKind::Image, |v| RawArg::memory(v);
    <T> &Pipe<T> => &'a Pipe<T>, ArgKind::Pipe(RustType::of::<T>()), |v| RawArg::Memory(&v.0, Region::whole(v.0.as_ptr().addr()), None);
    <> LocalBytes => LocalBytes, ArgKind::LocalBytes, |v| RawArg::Local(v.0);
    <> &Sampler => &'a Sampler, ArgKind::Sampler, |v| RawArg::Sampler(v);
    <> &Mem => &'a Mem, ArgKind::Memory, |v| RawArg::memory(v);
}

/// A tuple of up to 32 [`Arg`]s, or an [`ArgList`](crate::ArgList).
pub trait Args {
    /// The tuple with its borrows renewed.
    type At<'a>;
    /// The types, if they are known before a launch.
    #[doc(hidden)]
    const TYPES: Option<&'static [ArgType]>;
    #[doc(hidden)]
    fn types<'a>(_values: &Self::At<'a>) -> &'a [ArgType] {
        Self::TYPES.unwrap_or_default()
    }
    #[doc(hidden)]
    fn raw<'r>(values: &'r mut Self::At<'_>) -> impl AsRef<[RawArg<'r>]>;
}

/// Gives an argument's kind, and the name of its Rust type.
pub type ArgType = fn() -> (ArgKind, &'static str);

pub(super) fn describe<A: Arg>() -> (ArgKind, &'static str) {
    (A::kind(), std::any::type_name::<A>())
}

macro_rules! tuples {
    (@one $($name:ident)*) => {
        #[allow(non_snake_case)]
        impl<$($name: Arg),*> Args for ($($name,)*) {
            type At<'a> = ($($name::At<'a>,)*);
            const TYPES: Option<&'static [ArgType]> = Some(&[$(describe::<$name>),*]);

            #[inline]
            fn raw<'r>(($($name,)*): &'r mut Self::At<'_>) -> impl AsRef<[RawArg<'r>]> {
                [$($name::raw($name)),*]
            }
        }
    };
    () => { tuples!(@one); };
    ($first:ident $($rest:ident)*) => { tuples!(@one $first $($rest)*); tuples!($($rest)*); };
}
tuples!(A B C D E F G H I J K L M N O P Q R S T U V W X Y Z A2 B2 C2 D2 E2 F2);
