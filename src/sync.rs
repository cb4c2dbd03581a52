//! Locking that ignores poisoning.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Locks the mutex even if a thread panicked while holding it. Nothing that we guard is
/// left half-changed by a panic.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for a signal, or until the time is up.
pub(crate) fn wait<'a, T>(
    signal: &Condvar,
    guard: MutexGuard<'a, T>,
    timeout: Duration,
) -> MutexGuard<'a, T> {
    let woken = signal.wait_timeout(guard, timeout);
    woken.unwrap_or_else(PoisonError::into_inner).0
}

/// Measures a wait that polls, and leaves out any time for which the process was stopped, as by
/// Ctrl-Z. Whatever we are waiting for has been stopped with us.
pub(crate) struct Stopwatch {
    total: Duration,
    last_read: Instant,
}

impl Stopwatch {
    /// A longer gap between two readings counts only as this much.
    const LONGEST_STEP: Duration = Duration::from_millis(100);

    pub fn start() -> Self {
        Self {
            total: Duration::ZERO,
            last_read: Instant::now(),
        }
    }

    pub fn read(&mut self) -> Duration {
        let before = std::mem::replace(&mut self.last_read, Instant::now());
        self.total += (self.last_read - before).min(Self::LONGEST_STEP);
        self.total
    }
}
