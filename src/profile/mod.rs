//! `OCLKIT_PROFILE`: where a process's OpenCL time goes, as a table and as a trace.
//!
//! The library and the layer of `oclkit run` both hand each command's event to the one
//! [`Profile`] of their process. It reads the times later, and reports as the process exits.

mod event;
mod recorder;
mod table;
mod totals;
mod trace;

pub use recorder::Profile;
