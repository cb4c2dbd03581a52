//! The process's workers. They are started when a job finds none free.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use super::machine;
use super::process::{DRIVER_LIST, POLL, Silence, Worker};
use super::protocol::{Compiler, Order, Reply};
use crate::compiler::{Artifacts, Failure, Job};
use crate::device::{Device, Selector};
use crate::error::ErrorCode;
use crate::sync::{lock, wait};

/// How long a worker may take to start its driver.
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// Drivers take turns as they start. If all started at once, none would be ready until the end.
const MAX_STARTING: usize = 4;

struct Pool {
    /// The most workers, or none for as many as the machine has room for. It is 0 while
    /// workers are off.
    max: Option<usize>,
    timeout: Duration,
    idle: Vec<Worker>,
    starting: usize,
    busy: usize,
    /// Jobs that have no worker yet.
    waiting: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    max: Some(0),
    timeout: Duration::ZERO,
    idle: Vec::new(),
    starting: 0,
    busy: 0,
    waiting: 0,
});
static WORKER_FREED: Condvar = Condvar::new();

pub(super) fn configure(max: Option<usize>, timeout: Duration) {
    LazyLock::force(&DRIVER_LIST);
    let mut pool = lock(&POOL);
    (pool.max, pool.timeout) = (max, timeout);
}

/// How many programs can compile in workers at once. It is 0 if workers are off.
pub(crate) fn capacity() -> usize {
    lock(&POOL).capacity()
}

/// Starts a worker ahead of need, so that its driver starts while ours does.
pub(crate) fn warm_up(selector: Option<&Selector>, will_compile: impl FnOnce() -> bool) {
    let mut pool = lock(&POOL);
    if pool.max != Some(0) && pool.count() == 0 && will_compile() {
        pool.start(selector.map(Selector::to_string).unwrap_or_default());
    }
}

/// Runs the job in a worker. Returns `None` if none could take it, so that it must run here.
pub(crate) fn compile(
    device: &Device,
    job: &Job,
    cancelled: &AtomicBool,
) -> Option<Result<Artifacts, Failure>> {
    let order = Order {
        compiler: Compiler::of(device)?,
        working_folder: std::env::current_dir()
            .ok()
            .filter(|f| f.to_str().is_some()),
        job: job.clone(),
    };
    let timeout = lock(&POOL).timeout;
    loop {
        let Some(worker) = acquire(device, cancelled) else {
            return (cancelled.load(Ordering::Relaxed)).then_some(Err(Failure::Cancelled));
        };
        worker.send(&order);
        let mut reply = worker.reply(START_TIMEOUT, cancelled);
        let accepted = matches!(reply, Ok(Reply::Accepted));
        if accepted {
            reply = worker.reply(timeout, cancelled);
        }
        release(reply.is_ok().then_some(worker));
        return Some(match reply {
            Ok(Reply::Compiled(artifacts)) => Ok(artifacts),
            Ok(Reply::Rejected { code, log }) => Err(Failure::Rejected {
                code: ErrorCode(code),
                log,
            }),
            Err(Silence::Cancelled) => Err(Failure::Cancelled),
            Err(Silence::TimedOut) if accepted => {
                let seconds = timeout.as_secs_f64();
                Err(Failure::Died(format!("gave no answer in {seconds} s")))
            }
            Err(Silence::Ended(status)) if accepted => Err(Failure::Died(match status {
                Some(status) => format!("crashed ({status})"),
                None => "crashed".into(),
            })),
            // It had been idle for too long.
            Err(Silence::Ended(Some(status))) if status.success() => continue,
            _ => return None,
        });
    }
}

/// Waits for whichever worker is free first, old or new.
fn acquire(device: &Device, cancelled: &AtomicBool) -> Option<Worker> {
    let mut pool = lock(&POOL);
    pool.waiting += 1;
    while pool.idle.is_empty() && pool.capacity() > 0 && !cancelled.load(Ordering::Relaxed) {
        if pool.starting < pool.waiting.min(MAX_STARTING) && pool.count() < pool.capacity() {
            pool.start(device.id.clone());
        }
        pool = wait(&WORKER_FREED, pool, POLL);
    }
    pool.waiting -= 1;
    let worker = pool.idle.pop()?;
    pool.busy += 1;
    Some(worker)
}

fn release(alive: Option<Worker>) {
    let mut pool = lock(&POOL);
    pool.busy -= 1;
    add_idle(pool, alive);
}

fn add_idle(mut pool: MutexGuard<Pool>, worker: Option<Worker>) {
    pool.idle.extend(worker);
    WORKER_FREED.notify_all();
}

impl Pool {
    fn capacity(&mut self) -> usize {
        *self.max.get_or_insert_with(machine::capacity)
    }

    fn count(&self) -> usize {
        self.idle.len() + self.starting + self.busy
    }

    fn start(&mut self, selector: String) {
        let start = move || {
            let never = AtomicBool::new(false);
            let is_ready = |w: &Worker| matches!(w.reply(START_TIMEOUT, &never), Ok(Reply::Ready));
            let worker = Worker::spawn(&selector).ok().filter(is_ready);
            let mut pool = lock(&POOL);
            pool.starting -= 1;
            if worker.is_none() {
                pool.stop_growing();
            }
            add_idle(pool, worker);
        };
        match thread::Builder::new().spawn(start) {
            Ok(_) => self.starting += 1,
            Err(_) => self.stop_growing(),
        }
    }

    /// After a worker has failed to start, those that there are do the work. With none, it is
    /// done in this process.
    fn stop_growing(&mut self) {
        log::warn!("a worker process did not start");
        self.max = Some(self.count());
    }
}
