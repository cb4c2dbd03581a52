//! Many programs at once.

use std::fmt;
use std::sync::Arc;

use super::builder::ProgramBuilder;
use super::executable::Program;
use super::pending::{self, Callback, Pending, Progress, Urgency};
use crate::context::OpenCl;
use crate::error::Result;

impl OpenCl {
    /// Builds the programs, and returns one result for each, in the same order.
    ///
    /// They compile in parallel in [workers](crate::enable_workers), or else on threads where
    /// the driver gains by that.
    pub fn build_all(&self, programs: &[ProgramBuilder]) -> Vec<Result<Program>> {
        self.batch(programs).build()
    }

    /// Like [`build_all`](Self::build_all), with progress or without waiting.
    ///
    /// ```
    /// let cl = oclkit::OpenCl::new()?;
    /// let programs = ["kernels/saxpy.cl", "examples/filter/blur.cl"].map(|f| cl.program().file(f));
    /// let pending = cl.batch(&programs).start(); // returns at once
    /// let saxpy = pending[0].wait()?; // compiled first; the other follows in the background
    /// # Ok::<(), oclkit::Error>(())
    /// ```
    pub fn batch<'a>(&'a self, programs: &'a [ProgramBuilder]) -> Batch<'a> {
        Batch {
            cl: self,
            programs,
            on_progress: Arc::new(|_| {}),
        }
    }
}

/// Programs to build together. It comes from [`OpenCl::batch`].
#[derive(Clone)]
#[must_use]
pub struct Batch<'a> {
    cl: &'a OpenCl,
    programs: &'a [ProgramBuilder],
    on_progress: Callback,
}

impl Batch<'_> {
    /// Calls this each time that a program has been found, built, refused or cancelled.
    /// It may be called on any thread.
    pub fn on_progress(mut self, callback: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.on_progress = Arc::new(callback);
        self
    }

    /// Builds them all, and returns one result for each, in the same order.
    pub fn build(self) -> Vec<Result<Program>> {
        let pending = pending::start(self.cl, self.programs, self.on_progress, Urgency::AllNow);
        pending.iter().map(Pending::wait).collect()
    }

    /// Reads the sources, and returns a handle for each program without waiting for a compiler.
    ///
    /// What is [waited for](Pending::wait) is compiled first, and the rest follows in the
    /// background. Dropping the last handle cancels what is left.
    #[must_use = "dropping the handles cancels the builds"]
    pub fn start(self) -> Vec<Pending> {
        pending::start(self.cl, self.programs, self.on_progress, Urgency::OnRequest)
    }
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Batch").field(&self.programs).finish()
    }
}
