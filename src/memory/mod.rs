//! Typed memory: `ocl`'s buffers and images with checked transfers, SVM and pipes.

mod buffer;
mod checks;
mod image;
mod mapped;
mod pipe;
mod svm;
mod transfer;

pub use buffer::BufferExt;
pub use image::ImageExt;
pub use mapped::Mapped;
pub use pipe::Pipe;
pub use svm::Svm;
pub(crate) use svm::{SvmKind, require_svm};
pub use transfer::Transfer;
