//! The buffers and images that a pyramid reads.

use std::fmt;

use ocl::core::Mem;
use ocl::enums::{
    ImageChannelDataType as Channel, ImageChannelOrder as Order, ImageInfo, ImageInfoResult,
    MemInfo, MemInfoResult, MemObjectType,
};
use ocl::{Buffer, Image, MemFlags, OclPrm};

use crate::context::OpenCl;
use crate::error::{Error, Result};
use crate::program::ProgramBuilder;
use crate::sys;

/// What a pyramid reads: any 2D or 3D [`Image`], or a [`Buffer`] of `u8`, `i8`,
/// `u16`, `i16`, `u32`, `i32` or `f32`.
pub trait Source {
    // `SourceType` cannot be named outside the crate, which seals the trait.
    #[doc(hidden)]
    fn describe(&self) -> Result<(&Mem, SourceType)>;
}

/// All that the kernels assume of a source.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SourceType {
    Buffer {
        /// The OpenCL C type.
        item: &'static str,
        len: usize,
    },
    Image {
        /// The suffix of the `read_image` function.
        read: &'static str,
        channel: &'static str,
        dimensions: u8,
        size: [usize; 3],
    },
}

macro_rules! buffers {
    ($($type:ty: $item:literal),*) => {$(
        impl Source for Buffer<$type> {
            fn describe(&self) -> Result<(&Mem, SourceType)> {
                Ok((self, SourceType::Buffer { item: $item, len: len(self)? }))
            }
        }
    )*};
}
buffers!(u8: "uchar", i8: "char", u16: "ushort", i16: "short");
buffers!(u32: "uint", i32: "int", f32: "float");

impl<T: OclPrm> Source for Image<T> {
    fn describe(&self) -> Result<(&Mem, SourceType)> {
        let refuse = |what: String| Err(Error::Invalid(format!("a pyramid cannot read {what}")));
        let dimensions = match self.mem_info(MemInfo::Type)? {
            MemInfoResult::Type(MemObjectType::Image2d) => 2,
            MemInfoResult::Type(MemObjectType::Image3d) => 3,
            other => return refuse(format!("an {other}, only 2D and 3D images")),
        };
        let format = match self.info(ImageInfo::Format)? {
            ImageInfoResult::Format(Ok(format)) => format,
            other => return refuse(format!("the image format {other}")),
        };
        let channel = match format.channel_order {
            Order::Depth | Order::DepthStencil => return refuse("a depth image".into()),
            Order::A => "w",
            _ => "x",
        };
        let read = match format.channel_data_type {
            Channel::UnsignedInt8 | Channel::UnsignedInt16 | Channel::UnsignedInt32 => "ui",
            Channel::SignedInt8 | Channel::SignedInt16 | Channel::SignedInt32 => "i",
            _ => "f",
        };
        let size = sys::memory::image_region(self)?;
        let source_type = SourceType::Image {
            read,
            channel,
            dimensions,
            size,
        };
        Ok((self, source_type))
    }
}

impl SourceType {
    /// Its own width, height and depth. A buffer is one row.
    pub(super) fn size(self) -> [usize; 3] {
        match self {
            Self::Buffer { len, .. } => [len, 1, 1],
            Self::Image { size, .. } => size,
        }
    }

    pub(super) fn is_float(self) -> bool {
        matches!(
            self,
            Self::Buffer { item: "float", .. } | Self::Image { read: "f", .. }
        )
    }

    /// Tells `kernels/pyramid/build.cl` how to read it.
    pub(super) fn define(self, program: ProgramBuilder) -> ProgramBuilder {
        match self {
            Self::Buffer { item, .. } => program
                .define("CELL", item)
                .define("BYTES", item.ends_with("char")),
            Self::Image {
                read,
                channel,
                dimensions,
                ..
            } => program
                .define("READ_IMAGE", format!("read_image{read}"))
                .define("CHANNEL", channel)
                .define("DIMENSIONS", dimensions),
        }
    }
}

impl fmt::Display for SourceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Buffer { item, len } => write!(f, "a buffer of {len} `{item}`"),
            Self::Image {
                read,
                channel,
                dimensions,
                size,
            } => {
                let size = &size[..usize::from(*dimensions)];
                write!(f, "an image of {size:?} for `read_image{read}().{channel}`")
            }
        }
    }
}

/// A buffer's length as the driver knows it: safe code can put other memory into a `Buffer`.
pub(super) fn len<T: OclPrm>(buffer: &Buffer<T>) -> Result<usize> {
    Ok(sys::memory::size(buffer)? / size_of::<T>())
}

/// Refuses memory of another context, or with a flag that keeps our kernels from using it.
pub(super) fn check_access(
    cl: &OpenCl,
    name: &str,
    memory: &Mem,
    forbidden: MemFlags,
) -> Result<()> {
    let problem = if sys::memory::context(memory)? != cl.context().as_ptr().addr() {
        "belongs to another context".into()
    } else if sys::memory::flags(memory)?.contains(forbidden) {
        format!("is {forbidden:?}")
    } else {
        return Ok(());
    };
    Err(Error::Invalid(format!("the pyramid's {name} {problem}")))
}
