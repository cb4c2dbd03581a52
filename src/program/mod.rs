//! Programs: from a builder, through the cache or a compiler, to the driver.
//!
//! A [`ProgramBuilder`] collects a `Description`. For each device that becomes a `Request`, which
//! has the key. `obtain` looks it up, or compiles and stores it, and gives a `Build`. A
//! [`Program`] holds those, and has `load` give them to the driver when a kernel is first wanted.

mod batch;
mod builder;
mod description;
mod detached;
mod executable;
#[cfg(feature = "cli")]
pub mod foreign;
mod inspect;
mod load;
mod object;
mod obtain;
mod pending;
mod queue;
mod request;
mod status;
mod types;

pub use batch::Batch;
pub use builder::ProgramBuilder;
pub use detached::program;
pub use executable::Program;
pub use object::Object;
pub use pending::{Pending, Progress};
pub use status::CacheStatus;
