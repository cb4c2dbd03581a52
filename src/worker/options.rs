//! Turning workers on.

use std::time::Duration;

use super::{pool, protocol, serve};
use crate::{env, vendor};

/// Lets this program compile in worker processes. Make it the first line of `main`.
///
/// [Several programs](crate::OpenCl::build_all) then compile in parallel on every driver, and a
/// compiler that crashes or hangs is an [error](crate::Error::Compiler). Without this call,
/// no worker is ever started.
///
/// A worker is this executable, started again with the same arguments. There, this call serves
/// the parent and never returns, so whatever `main` does before it is done again in each worker.
///
/// ```no_run
/// fn main() -> oclkit::Result<()> {
///     oclkit::enable_workers();
///     let cl = oclkit::OpenCl::new()?;
///     let programs = cl.build_all(&["a.cl", "b.cl"].map(|file| cl.program().file(file)));
///     Ok(())
/// }
/// ```
pub fn enable_workers() {
    Workers::new().enable();
}

/// [`enable_workers`], with limits of your own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Workers {
    max: Option<usize>,
    timeout: Duration,
}

impl Default for Workers {
    fn default() -> Self {
        Self {
            max: None,
            timeout: pool::DEFAULT_TIMEOUT,
        }
    }
}

impl Workers {
    /// The default limits.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most programs that compile at once (`OCLKIT_WORKERS`). With 0, no worker is started.
    ///
    /// The default is one for each core, up to 16, as far as there is memory for them.
    pub fn max(mut self, count: impl Into<Option<usize>>) -> Self {
        self.max = count.into();
        self
    }

    /// How long one program may compile before its compiler counts as hung. The default is ten
    /// minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// As [`enable_workers`]. A later call changes the limits.
    pub fn enable(self) {
        if let Some(selector) = std::env::var_os(protocol::VARIABLE) {
            serve::serve(selector.to_string_lossy().parse().ok());
        }
        // This is likely the last moment at which the process has one thread.
        vendor::prepare();
        let max = env::setting(self.max, "OCLKIT_WORKERS", str::parse);
        let max = max.inspect_err(|error| log::warn!("{error}"));
        pool::configure(max.unwrap_or_default(), self.timeout);
    }
}
