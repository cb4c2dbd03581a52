//! Many programs at once.

use std::num::NonZero;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use super::builder::ProgramBuilder;
use super::executable::Program;
use crate::context::OpenCl;
use crate::error::Result;

impl OpenCl {
    /// Builds the programs, on several threads where the driver gains by that.
    ///
    /// There is one result for each, in the same order.
    pub fn build_all(&self, programs: &[ProgramBuilder]) -> Vec<Result<Program>> {
        let serial = self.device().workarounds.compiles_under_one_lock;
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let threads = if serial {
            1
        } else {
            cores.min(programs.len()).min(8)
        };
        let results: Vec<_> = programs.iter().map(|_| OnceLock::new()).collect();
        let next = AtomicUsize::new(0);
        let work = || {
            let places = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
            for at in places.take_while(|&at| at < programs.len()) {
                results[at].get_or_init(|| programs[at].build());
            }
        };
        thread::scope(|scope| {
            for _ in 1..threads {
                // Compilers recurse deeply. If no thread can be had, this one does the work.
                let _ = (thread::Builder::new().stack_size(16 << 20)).spawn_scoped(scope, work);
            }
            work();
        });
        results
            .into_iter()
            .filter_map(OnceLock::into_inner)
            .collect()
    }
}
