//! The process's workers. They are started when a job finds none free.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use super::machine;
use super::process::{DRIVER_LIST, POLL, START_TIMEOUT, Silence, Worker};
use super::protocol::{Order, Reply};
use crate::compiler::{Artifacts, Failure, Job};
use crate::device::{Device, Selector};
use crate::error::ErrorCode;
use crate::sync::{lock, wait};

/// How long one program may compile, unless the caller says otherwise.
pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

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
    timeout: DEFAULT_TIMEOUT,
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

/// How long one program may compile before its compiler counts as hung.
pub(crate) fn timeout() -> Duration {
    lock(&POOL).timeout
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
    let order = Order::new(device, job)?;
    loop {
        let Some(worker) = acquire(device, cancelled) else {
            return (cancelled.load(Ordering::Relaxed)).then_some(Err(Failure::Cancelled));
        };
        let (reply, accepted) = ask(&worker, &order, cancelled);
        release(reply.is_ok().then_some(worker));
        let idled_out = matches!(reply, Err(Silence::Ended(Some(status))) if status.success());
        if accepted || !idled_out {
            return outcome(reply, accepted);
        }
    }
}

/// The worker's last reply to an order, and whether it had accepted the order.
pub(super) fn ask(
    worker: &Worker,
    order: &Order,
    cancelled: &AtomicBool,
) -> (Result<Reply, Silence>, bool) {
    worker.send(order);
    match worker.reply(START_TIMEOUT, cancelled) {
        Ok(Reply::Accepted) => (worker.reply(timeout(), cancelled), true),
        other => (other, false),
    }
}

/// What the compiler did, or `None` if it did not run.
pub(super) fn outcome(
    reply: Result<Reply, Silence>,
    accepted: bool,
) -> Option<Result<Artifacts, Failure>> {
    Some(match reply {
        Ok(Reply::Compiled(artifacts)) => Ok(artifacts),
        Ok(Reply::Rejected { code, log }) => Err(Failure::Rejected {
            code: ErrorCode(code),
            log,
        }),
        Err(Silence::Cancelled) => Err(Failure::Cancelled),
        Err(Silence::TimedOut) if accepted => Err(Failure::hung(timeout())),
        Err(Silence::Ended(status)) if accepted => Err(Failure::crashed(status)),
        _ => return None,
    })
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
            let worker = Worker::start(&selector, |_| {});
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
