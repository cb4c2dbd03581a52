//! Keeps events until their commands have ended, and reports at the exit.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Mutex, Once, OnceLock};
use std::time::{Duration, Instant};

use ocl::core::Event;
use ocl::ffi;

use super::totals::{Kind, Span, Totals, now};
use super::{event, table, trace};
use crate::env;
use crate::sync::lock;
use crate::writing::without_signals;

/// How many events gather before the ended ones are read. An event can keep memory alive.
const BATCH: usize = 64;

/// How much memory may be made or released before the ended events are read, however few they are.
const BATCH_BYTES: usize = 16 << 20;

/// The profile of this process.
pub struct Profile {
    /// A forked child inherits the profile, and must not report it.
    process: u32,
    trace: Option<PathBuf>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    totals: Totals,
    pending: Vec<Pending>,
    /// How many were still pending when all were last looked at.
    left_over: usize,
    /// The memory that has been made or released since [`BATCH_BYTES`] was last reached.
    bytes: usize,
    /// How many builds are under way, and since when any has been.
    builds: usize,
    building_since: Option<Instant>,
    /// For each queue, the host's clock less the device's, in nanoseconds.
    clock_offsets: BTreeMap<usize, i128>,
}

struct Pending {
    event: Event,
    row: usize,
    queue: usize,
    /// The host's time just before it was enqueued, if a trace is wanted.
    enqueued: Option<Duration>,
}

impl Profile {
    /// The profile, if `OCLKIT_PROFILE` asks for one.
    #[inline]
    pub fn get() -> Option<&'static Self> {
        static PROFILE: OnceLock<Option<Profile>> = OnceLock::new();
        PROFILE.get_or_init(Self::from_env).as_ref()
    }

    /// The profile for the library's own commands. Under `oclkit run` there is none, as the layer
    /// sees those commands too.
    #[inline]
    pub(crate) fn of_library() -> Option<&'static Self> {
        static OWN: OnceLock<Option<&Profile>> = OnceLock::new();
        let has_layer = || env::text("OPENCL_LAYERS").is_some_and(|it| it.contains("oclkit-layer"));
        *OWN.get_or_init(|| Self::get().filter(|_| !has_layer()))
    }

    fn from_env() -> Option<Self> {
        Some(Self {
            trace: Self::setting()?.map(|file| std::path::absolute(&file).unwrap_or(file)),
            process: std::process::id(),
            state: Mutex::default(),
        })
    }

    /// What `OCLKIT_PROFILE` asks for: no profile, or one with or without a file for the trace.
    pub fn setting() -> Option<Option<PathBuf>> {
        let value = env::path("OCLKIT_PROFILE")?;
        match value.as_os_str().to_ascii_lowercase().to_str() {
            Some("0" | "off" | "false" | "no") => None,
            Some("1" | "on" | "true" | "yes") => Some(None),
            _ => Some(Some(value)),
        }
    }

    /// Call this just before a command is enqueued, and give the result to [`Self::command`].
    #[inline]
    pub fn start(&self) -> Option<Duration> {
        self.trace.is_some().then(now)
    }

    /// Adds a launch of the kernel, or without one a transfer, that has just been enqueued.
    ///
    /// # Safety
    /// The kernel must be live.
    pub unsafe fn command(
        &self,
        queue: Option<ffi::cl_command_queue>,
        kernel: Option<ffi::cl_kernel>,
        event: Event,
        enqueued: Option<Duration>,
    ) {
        let mut buffer = [0; 512];
        let (kind, name) = match kernel {
            // SAFETY: the caller's promise is the same.
            Some(kernel) => (Kind::Kernel, unsafe {
                event::kernel_name(kernel, &mut buffer).unwrap_or(b"(a very long name)")
            }),
            None => (Kind::Transfer, event::transfer_name(&event).as_bytes()),
        };
        report_at_exit();
        // Only a trace needs to ask.
        let queue = (queue.map(|it| it.addr())).or_else(|| enqueued.map(|_| event::queue(&event)));
        let queue = queue.unwrap_or_default();
        let mut state = lock(&self.state);
        let row = state.totals.count(kind, name);
        state.pending.push(Pending {
            event,
            row,
            queue,
            enqueued,
        });
        // The doubling keeps the cost constant while the device lags far behind.
        let count = state.pending.len();
        let is_due = count >= BATCH + 2 * state.left_over;
        drop(state);
        if is_due {
            // Commands mostly end in order, but one that waits must not keep all later ones.
            self.sweep(None, if count < BATCH * BATCH { 1 } else { usize::MAX });
        }
    }

    /// Counts the time until the result is dropped as building. Builds that overlap count once.
    pub fn building(&self) -> Building<'_> {
        report_at_exit();
        let mut state = lock(&self.state);
        state.builds += 1;
        state.building_since.get_or_insert_with(Instant::now);
        Building(self)
    }

    /// Counts a program that has been built, or has come from the cache.
    pub fn program(&self, is_hit: bool) {
        let totals = &mut lock(&self.state).totals;
        totals.programs += 1;
        totals.hits += u64::from(is_hit);
    }

    /// Reads and releases the events of commands that have ended, on one queue or on all.
    pub fn collect(&self, queue: Option<ffi::cl_command_queue>) {
        self.sweep(queue, usize::MAX);
    }

    /// Call this as memory is made or released. Our events may be all that keeps memory alive, so
    /// they must not gather while a program goes through large buffers.
    pub fn note_memory(&self, bytes: usize) {
        let mut state = lock(&self.state);
        state.bytes = state.bytes.saturating_add(bytes);
        if state.bytes >= BATCH_BYTES {
            state.bytes = 0;
            drop(state);
            self.collect(None);
        }
    }

    /// Gives up once it has found so many commands still running.
    fn sweep(&self, queue: Option<ffi::cl_command_queue>, most_running: usize) {
        let is_chosen = |it: &mut Pending| queue.is_none_or(|queue| queue.addr() == it.queue);
        // The driver is asked without the lock, as it may be waiting for a callback that enqueues.
        let chosen: Vec<_> = (lock(&self.state).pending.extract_if(.., is_chosen)).collect();
        let (mut ended, mut running) = (Vec::new(), Vec::new());
        for pending in chosen {
            if running.len() >= most_running {
                running.push(pending);
            } else if let Some(times) = pending.times() {
                ended.push((pending, times));
            } else if event::is_pending(&pending.event) {
                running.push(pending);
            }
        }

        let mut state = lock(&self.state);
        for (pending, times) in &ended {
            state.add(pending, *times);
        }
        state.pending.append(&mut running);
        state.left_over = state.pending.len();
        drop(state);
    }

    fn report(&self) {
        self.collect(None);
        let totals = &lock(&self.state).totals;
        let program = std::env::args_os().next().map(PathBuf::from);
        let program = program.as_deref().and_then(|path| path.file_name());
        let program = program.unwrap_or_default().to_string_lossy();
        let mut text = format!("oclkit: profile of {program}, process {}\n", self.process);
        text += &table::render(totals);
        if let Some(path) = &self.trace {
            text += &match trace::write(path, &program, totals) {
                Ok(note) => format!("trace: {}{note}\n", path.display()),
                Err(error) => format!("no trace: {}: {error}\n", path.display()),
            };
        }
        let _ = io::stderr().write_all(text.as_bytes());
    }
}

/// A build that is under way.
pub struct Building<'a>(&'a Profile);

impl Drop for Building<'_> {
    fn drop(&mut self) {
        let state = &mut *lock(&self.0.state);
        state.builds -= 1;
        let Some(since) = state.building_since.take_if(|_| state.builds == 0) else {
            return;
        };
        let (totals, length) = (&mut state.totals, since.elapsed());
        totals.building += length;
        if self.0.trace.is_some() {
            let span = Span {
                row: totals.count(Kind::Build, b"build"),
                queue: 0,
                start: now().saturating_sub(length),
                length,
            };
            totals.add_span(span);
        }
    }
}

impl Pending {
    /// When it was queued (for a trace), started and ended, if it has ended and the driver really knows.
    fn times(&self) -> Option<[u64; 3]> {
        let time = |what| event::time(&self.event, what);
        let ended = time(ffi::CL_PROFILING_COMMAND_END)?;
        let started = time(ffi::CL_PROFILING_COMMAND_START)?;
        let queued = (self.enqueued).and_then(|_| time(ffi::CL_PROFILING_COMMAND_QUEUED));
        // A driver without a clock answers 0, 1, 2 and 3 for the four stages.
        (3 < started && started <= ended).then_some([queued.unwrap_or(started), started, ended])
    }
}

impl State {
    fn add(&mut self, pending: &Pending, [queued, started, ended]: [u64; 3]) {
        let (row, queue) = (pending.row, pending.queue);
        let length = Duration::from_nanos(ended - started);
        self.totals.add_time(row, length);
        if let Some(enqueued) = pending.enqueued {
            // One offset keeps a queue's commands exactly apart. It is renewed when it is far
            // off: the clocks drift, and a new queue on another device may get the same address.
            let offset = enqueued.as_nanos() as i128 - i128::from(queued);
            let kept = self.clock_offsets.entry(queue).or_insert(offset);
            if kept.abs_diff(offset) > 1_000_000 {
                *kept = offset;
            }
            let start = Duration::from_nanos((i128::from(started) + *kept) as u64);
            self.totals.add_span(Span {
                row,
                queue,
                start,
                length,
            });
        }
    }
}

/// Handlers run in reverse order. This one is added after the driver's own, so it runs while the
/// driver still answers.
fn report_at_exit() {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }
    extern "C" fn report() {
        if let Some(profile) = Profile::get().filter(|own| own.process == std::process::id()) {
            let _ = std::panic::catch_unwind(|| without_signals(|| profile.report()));
        }
    }
    static ONCE: Once = Once::new();
    ONCE.call_once(|| _ = atexit(report));
}
