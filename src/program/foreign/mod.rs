//! The cache and the dumps for programs that someone else builds through the C API. This is all
//! that the layer of `oclkit run` knows of the engine.
//!
//! Such a program reaches the driver with its own text and options, since its log and its errors
//! must be the driver's. So its entries are apart from those of a `ProgramBuilder`.

// It is public only for the layer, and hidden from the docs.
#![allow(missing_docs)]

mod call;
mod devices;
mod dump;
mod entries;
mod sources;

pub use call::{Call, Code, Step};
pub use devices::note_device;
pub use entries::{Claims, Hit, Made};
pub use sources::Header;
