//! Kernels as typed functions.

mod arg;
mod check;
mod declaration;
mod footprint;
mod info;
mod launch;
mod limits;
mod list;
mod range;
mod seen;
mod sequence;
mod structs;
mod typed;
mod types;

pub use crate::sys::kernel::WorkGroup;
pub use arg::{Arg, Args, Local, LocalBytes};
#[cfg(feature = "pyramid")]
pub(crate) use arg::{ArgKind, RawArg};
pub use declaration::{StructField, define_struct};
pub use launch::Launch;
pub use list::ArgList;
pub use range::{Dims, Range};
pub use sequence::Sequence;
pub use structs::{Aligned, Field};
pub use typed::Kernel;
pub use types::Value;
