//! Runs a driver's compiler and linker on a [`Job`], and loads the binaries that they make.
//!
//! This module knows nothing of the cache or of the user's files.

mod binary;
mod job;
mod run;
mod steps;

#[cfg(feature = "cli")]
pub(crate) use binary::create;
pub(crate) use binary::load;
pub(crate) use job::{ARG_INFO, Failure, Input, Job, LinkedJob, Output, Target, option_string};
#[cfg(feature = "cli")]
pub(crate) use run::kernel_names;
pub(crate) use run::{Artifacts, check_kernel_name, check_kernels, run, thread};
