//! Running oclkit's own code inside someone else's process.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

/// Whether this thread is in the engine. `thread_local!` cannot be used in this crate.
static INSIDE: LazyLock<libc::pthread_key_t> = LazyLock::new(|| {
    let mut key = 0;
    // SAFETY: the key can be written.
    let code = unsafe { libc::pthread_key_create(&mut key, None) };
    assert_eq!(code, 0, "the process has used up its thread-local keys");
    key
});

/// Prepares [`run`] and [`is_inside`], or panics.
pub fn prepare() {
    LazyLock::force(&INSIDE);
}

#[inline]
pub fn is_inside() -> bool {
    // SAFETY: the key exists.
    !unsafe { libc::pthread_getspecific(*INSIDE) }.is_null()
}

/// Runs code whose OpenCL calls go straight to the driver. If it panics there is no result, and
/// the application carries on.
#[inline]
pub fn run<T>(work: impl FnOnce() -> T) -> Option<T> {
    let set = |inside: bool| {
        // SAFETY: the key exists, and its value is never followed.
        unsafe { libc::pthread_setspecific(*INSIDE, std::ptr::without_provenance(inside.into())) }
    };
    let before = is_inside();
    set(true);
    let result = catch_unwind(AssertUnwindSafe(work));
    set(before);
    result.ok()
}

/// Locks the mutex even if a thread panicked while holding it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
