//! Programs that build in the background.

use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use super::builder::ProgramBuilder;
use super::executable::Program;
use super::obtain::{self, Place};
use super::queue::Queue;
use super::request::Request;
use crate::compiler::{self, Target};
use crate::context::OpenCl;
use crate::error::{Error, Result};
use crate::sync::{lock, wait};
use crate::worker;

/// How often a thread that has nothing to start asks the queue again.
const POLL: Duration = Duration::from_millis(10);

/// How far a [`Batch`](crate::Batch) has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The place in the batch of the program that has just finished.
    pub index: usize,
    /// Its name.
    pub name: &'a str,
    /// Whether it was built.
    pub succeeded: bool,
    /// How many programs have finished, this one among them.
    pub finished: usize,
    /// How many there are.
    pub total: usize,
}

pub(super) type Callback = Arc<dyn Fn(Progress) + Send + Sync>;

#[derive(PartialEq)]
pub(super) enum Urgency {
    AllNow,
    OnRequest,
}

/// A program of a [started](crate::Batch::start) batch. Clones share it.
#[derive(Clone)]
pub struct Pending {
    threads: Arc<Threads>,
    index: usize,
}

/// A batch's threads, which end when its last handle is dropped.
struct Threads {
    shared: Arc<Shared>,
    handles: Vec<JoinHandle<()>>,
}

struct Shared {
    builders: Vec<ProgramBuilder>,
    cancelled: Vec<AtomicBool>,
    on_progress: Callback,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    stages: Vec<Stage>,
    queue: Queue,
    finished: usize,
}

enum Stage {
    Queued(Vec<Request>),
    Running,
    Built(Program),
    /// With the error, until a caller has had it.
    Failed(Option<Error>),
}

pub(super) fn start(
    cl: &OpenCl,
    builders: &[ProgramBuilder],
    on_progress: Callback,
    urgency: Urgency,
) -> Vec<Pending> {
    let (mut stages, mut misses, mut done) = (Vec::new(), Vec::new(), Vec::new());
    for (index, builder) in builders.iter().enumerate() {
        stages.push(Stage::Running);
        let requests = match builder.requests(Target::Executable) {
            Ok(requests) => requests,
            Err(error) => {
                done.push((index, Err(error)));
                continue;
            }
        };
        let hits = requests.iter().map(|r| obtain::look_up(&builder.cl, r));
        if let Some(hits) = hits.collect() {
            done.push((index, builder.finish(requests, hits)));
        } else {
            misses.push((index, requests.iter().map(estimate_time).sum()));
            stages[index] = Stage::Queued(requests);
        }
    }
    let slots = if misses.is_empty() {
        0
    } else {
        max_slots(cl).min(misses.len())
    };
    let mut queue = Queue::new(misses, slots, Instant::now());
    if urgency == Urgency::AllNow {
        queue.request_all();
    }
    let shared = Arc::new(Shared {
        builders: builders.into(),
        cancelled: builders.iter().map(|_| AtomicBool::new(false)).collect(),
        on_progress,
        state: Mutex::new(State {
            stages,
            queue,
            finished: 0,
        }),
        changed: Condvar::new(),
    });
    for (index, result) in done {
        shared.finish(index, result);
    }
    // A caller that waits for all is one of the threads.
    let count = slots.saturating_sub((urgency == Urgency::AllNow).into());
    let spawn = |_| {
        let shared = shared.clone();
        compiler::thread().spawn(move || shared.work()).ok()
    };
    let handles: Vec<_> = (0..count).filter_map(spawn).collect();
    if urgency == Urgency::AllNow || handles.is_empty() {
        shared.work();
    }
    let threads = Arc::new(Threads { shared, handles });
    let pending = |index| Pending {
        threads: threads.clone(),
        index,
    };
    (0..builders.len()).map(pending).collect()
}

fn max_slots(cl: &OpenCl) -> usize {
    match worker::capacity() {
        0 if cl.device().workarounds.compiles_under_one_lock => 1,
        0 => thread::available_parallelism()
            .map_or(1, NonZero::get)
            .min(8),
        workers => workers,
    }
}

/// A rough guess from the size of the source, which is the only sign that there is.
fn estimate_time(request: &Request) -> Duration {
    let bytes = request.unit.as_ref().map_or(0, |unit| unit.size());
    Duration::from_millis(40) + Duration::from_micros(5 * bytes as u64)
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Builds programs until none is left to start.
    fn work(&self) {
        while let Some((index, requests)) = self.next() {
            let place = Place::Anywhere(&self.cancelled[index]);
            let build = || self.builders[index].build_requests(requests, place);
            // A panic must not leave the caller waiting for ever.
            let result = catch_unwind(AssertUnwindSafe(build));
            let panicked = |_| Err(Error::Driver("the build panicked".into()));
            self.finish(index, result.unwrap_or_else(panicked));
        }
    }

    fn next(&self) -> Option<(usize, Vec<Request>)> {
        let mut state = self.state();
        while !state.queue.is_empty() {
            if let Some(index) = state.queue.start_next(Instant::now())
                && let Stage::Queued(requests) =
                    mem::replace(&mut state.stages[index], Stage::Running)
            {
                return Some((index, requests));
            }
            state = wait(&self.changed, state, POLL);
        }
        None
    }

    fn finish(&self, index: usize, result: Result<Program>) {
        let mut state = self.state();
        state.finished += 1;
        let progress = Progress {
            index,
            name: self.builders[index].program_name(),
            succeeded: result.is_ok(),
            finished: state.finished,
            total: self.builders.len(),
        };
        state.stages[index] = result.map_or_else(|error| Stage::Failed(Some(error)), Stage::Built);
        state.queue.finish(index, Instant::now());
        drop(state);
        self.changed.notify_all();
        let _ = catch_unwind(AssertUnwindSafe(|| (self.on_progress)(progress)));
    }

    fn cancel(&self, index: usize) {
        self.cancelled[index].store(true, Ordering::Relaxed);
        let mut state = self.state();
        if let Stage::Queued(_) = state.stages[index] {
            state.stages[index] = Stage::Running;
            state.queue.remove(index);
            drop(state);
            self.finish(index, Err(self.cancelled_error(index)));
        }
    }

    fn cancelled_error(&self, index: usize) -> Error {
        let program = self.builders[index].program_name().into();
        Error::Cancelled { program }
    }
}

impl Pending {
    /// Moves the program to the front, and waits for it.
    ///
    /// After an error has been returned, another call builds the program again.
    pub fn wait(&self) -> Result<Program> {
        let (shared, index) = (&self.threads.shared, self.index);
        let mut state = shared.state();
        if matches!(state.stages[index], Stage::Queued(_) | Stage::Running) {
            state.queue.wait_for(index);
            shared.changed.notify_all();
        }
        let error = loop {
            match &mut state.stages[index] {
                Stage::Built(program) => return Ok(program.clone()),
                Stage::Failed(error) => break error.take(),
                Stage::Queued(_) | Stage::Running => {
                    state = wait(&shared.changed, state, Duration::MAX)
                }
            }
        };
        drop(state);
        match error {
            Some(error) => Err(error),
            None if shared.cancelled[index].load(Ordering::Relaxed) => {
                Err(shared.cancelled_error(index))
            }
            None => shared.builders[index].build(),
        }
    }

    /// Whether [`wait`](Self::wait) has its result.
    pub fn is_finished(&self) -> bool {
        let state = self.threads.shared.state();
        matches!(state.stages[self.index], Stage::Built(_) | Stage::Failed(_))
    }

    /// Moves the program ahead of all that have not been asked for, without waiting.
    pub fn prioritize(&self) {
        self.threads.shared.state().queue.request(self.index);
    }

    /// Gives the build up, so that [`wait`](Self::wait) returns [`Error::Cancelled`].
    ///
    /// A compiler in a [worker](crate::enable_workers) is stopped. One that is running in this
    /// process cannot be, so its program is finished as usual.
    pub fn cancel(&self) {
        self.threads.shared.cancel(self.index);
    }
}

impl Drop for Threads {
    /// Waits for compilers that run in this process, as drivers crash if it exits under them.
    fn drop(&mut self) {
        (0..self.shared.builders.len()).for_each(|index| self.shared.cancel(index));
        self.shared.changed.notify_all();
        let own = thread::current().id();
        for handle in self.handles.drain(..).filter(|h| h.thread().id() != own) {
            let _ = handle.join();
        }
    }
}

impl fmt::Debug for Pending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending")
            .field(
                "name",
                &self.threads.shared.builders[self.index].program_name(),
            )
            .field("is_finished", &self.is_finished())
            .finish()
    }
}
