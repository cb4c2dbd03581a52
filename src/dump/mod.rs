//! From a driver's binary to text that a person can read.
//!
//! This module takes plain data and calls no driver. A format is known by its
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
mod source_lines;
mod table;
mod tool;

pub use data::{Dump, DumpOptions, KernelDump};
#[cfg(fuzzing)]
pub use decode::fuzz;
pub(crate) use layout::OPTIONS;
pub use tool::{Disassembler, disassemblers};
