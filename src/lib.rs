//! OpenCL set-up in one call: the best device, a build cache that is never
//! stale, kernels as typed functions, and their assembly on request.
//!
//! ```
//! use oclkit::{BufferExt, OpenCl, ocl::Buffer};
//!
//! let cl = OpenCl::new()?; // best device, context, queue, cache
//! let program = cl.build("kernels/saxpy.cl")?; // compiled once, then read from disk
//! let mut saxpy = program.kernel::<(&mut Buffer<f32>, &Buffer<f32>, f32)>("saxpy")?;
//!
//! let x = cl.upload(&[1.0, 2.0, 3.0])?;
//! let mut y = cl.upload(&[10.0, 20.0, 30.0])?;
//! // SAFETY: each work-item touches one item of each buffer.
//! unsafe { saxpy.launch(y.len(), (&mut y, &x, 2.0))? };
//! assert_eq!(y.to_vec()?, [12.0, 24.0, 36.0]);
//! # Ok::<(), oclkit::Error>(())
//! ```
//!
//! Each harder case is one more builder step.
//!
//! | to | start at |
//! |---|---|
//! | choose a device, or adopt a context | [`OpenClBuilder`], [`devices`] |
//! | build with defines, headers in memory, libraries or SPIR-V | [`ProgramBuilder`] |
//! | build in parallel, or in the background | [`enable_workers`], [`Batch`] |
//! | launch | [`Kernel`], [`Arg`], [`Sequence`] |
//! | move data | [`BufferExt`], [`Svm`] |
//! | read the assembly | [`Program::dump`] |
//! | look after the cache | [`Cache`] |
//!
//! The feature `cli` (on by default) builds the command, `dynamic` lets a program
//! start where OpenCL is absent, `gl` adds sharing with OpenGL, `targets` compiles
//! for GPUs that are not there, `tune` finds a kernel's fastest variant, and `pyramid` adds stream compaction.
//! The library reports through [`log`] and never prints.

// Each module imports only from those above it.
mod hash;
mod signature;
mod sync;
mod writing;

mod error;

mod cleanup;
mod env;
mod scratch;

mod profile;
mod source;
mod sys;
mod vendor;

mod cache;
mod device;
mod dump;

mod compiler;
mod worker;

mod context;

mod memory;
mod program;

mod embed;
mod kernel;

#[cfg(feature = "pyramid")]
pub mod pyramid;

#[cfg(feature = "targets")]
pub mod target;

#[cfg(feature = "tune")]
pub mod tune;

#[cfg(feature = "gl")]
pub mod gl;

/// The code in the docs is compiled and run as doctests.
#[cfg(all(
    doctest,
    feature = "gl",
    feature = "pyramid",
    feature = "targets",
    feature = "tune"
))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/building.md")]
#[doc = include_str!("../docs/cache.md")]
#[doc = include_str!("../docs/devices.md")]
#[doc = include_str!("../docs/dumps.md")]
#[doc = include_str!("../docs/gl.md")]
#[doc = include_str!("../docs/kernels.md")]
#[doc = include_str!("../docs/migrating.md")]
#[doc = include_str!("../docs/pyramids.md")]
#[doc = include_str!("../docs/targets.md")]
#[doc = include_str!("../docs/tuning.md")]
#[doc = include_str!("../docs/workers.md")]
struct Docs;

#[cfg(fuzzing)]
#[doc(hidden)]
pub mod fuzz;

/// What the `oclkit` command needs beyond the public API. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::profile::Profile;
    #[cfg(feature = "cli")]
    pub use crate::program::foreign;
    pub use crate::vendor::damaged_driver_files;
    pub use crate::writing::without_signals;

    /// Whether the device can build from source.
    pub fn has_compiler(device: &crate::Device) -> bool {
        device.has_compiler()
    }

    /// Whether it is quick and safe to make each of the program's kernels, only to ask about it.
    pub fn may_inspect_kernels(program: &crate::Program, device: &crate::Device) -> bool {
        program.may_inspect_kernels(device, program.kernel_names().len())
    }
}

/// What the crate's macros expand to.
#[doc(hidden)]
pub mod macro_support {
    pub use crate::kernel::{StructField, define_struct};
    pub use include_dir;
}

pub use ocl;

pub use cache::{Cache, CacheEntry, CacheMode, Removed};
pub use cleanup::clean_up_before_exit;
pub use context::{DeviceQueue, Level, OpenCl, OpenClBuilder, QueueOptions, Timing};
pub use context::{best_device, best_platform, create_context};
pub use device::{Device, DeviceType, Selector, Want, devices};
pub use dump::{Disassembler, Dump, DumpOptions, KernelDump, disassemblers};
pub use embed::Embedded;
pub use error::{BuildError, Diagnostic, Error, ErrorCode, Result, Severity};
#[cfg(feature = "gl")]
pub use gl::create_gl_context;
pub use kernel::{Aligned, Field};
pub use kernel::{
    Arg, ArgList, Args, Dims, Kernel, Launch, Local, LocalBytes, Range, Sequence, Value, WorkGroup,
};
pub use memory::{BufferExt, ImageExt, Mapped, Pipe, Svm, Transfer};
pub use program::{
    Batch, CacheStatus, Object, Pending, Program, ProgramBuilder, Progress, program,
};
pub use source::{DefineValue, Quoted};
pub use sys::library::check_loader;
pub use worker::{Workers, enable_workers};
