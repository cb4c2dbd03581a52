//! Compiling for GPUs that this machine does not have, with each vendor's own compiler.
//!
//! ```no_run
//! use oclkit::DumpOptions;
//! use oclkit::target::Target;
//!
//! let program = oclkit::program().file("kernels/saxpy.cl");
//! for name in ["gfx1030", "dg2"] {
//!     let built = program.build_for(&Target::new(name)?)?;
//!     println!("{}", built.inspect(&DumpOptions::default())?);
//! }
//! # Ok::<(), oclkit::Error>(())
//! ```
//!
//! AMD's and NVIDIA's compilers are part of their drivers, so a crash or a hang there becomes an
//! error only with [workers](crate::enable_workers). Intel's is always a process of its own.

mod amd;
mod backend;
mod catalogue;
mod intel;
mod nvidia;
mod program;

pub use catalogue::{Target, Vendor};
pub use program::TargetProgram;
