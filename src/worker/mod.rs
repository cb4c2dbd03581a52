//! Compiling in other processes: in parallel, where most drivers hold a lock, and out of the
//! way, where a compiler may crash or hang.
//!
//! A worker is the program's own executable, started again. It is given a `compiler::Job` and
//! answers with binaries. The cache and the user's files stay with the parent.

mod alone;
mod machine;
mod options;
mod pool;
mod process;
mod protocol;
mod serve;

pub(crate) use alone::compile_with;
pub use options::{Workers, enable_workers};
#[cfg(feature = "targets")]
pub(crate) use pool::timeout;
pub(crate) use pool::{capacity, compile, warm_up};
