//! From a driver's binary to text that a person can read.
//!
//! This module calls no driver. A format is known by its
//! bytes and has one file under `format/`; established tools decode the instructions.

mod data;
mod decode;
mod elf;
mod folder;
mod format;
mod layout;
mod listing;
mod manifest;
mod objdump;
mod ownership;
pub(crate) mod process;
mod source_lines;
mod table;
mod tool;

pub use data::{Dump, DumpOptions, KernelDump};
#[cfg(fuzzing)]
pub use decode::fuzz;
#[cfg(feature = "targets")]
pub(crate) use format::intel_gpu_kernels;
pub use tool::{Disassembler, disassemblers};
