//! Writing to files and pipes without the risk of a signal that ends the application.

use std::io;
use std::path::Path;

/// Calls [`std::fs::write`] inside [`without_signals`].
pub(crate) fn write_file(path: impl AsRef<Path>, bytes: impl AsRef<[u8]>) -> io::Result<()> {
    without_signals(|| std::fs::write(path, bytes))
}

/// Runs code that writes, so that a closed pipe or the limit on a file's size is only an error.
///
/// Those raise `SIGPIPE` and `SIGXFSZ` on the thread that writes. The handlers are the
/// application's, so we block both signals on this thread, and discard any that the code raised.
#[cfg(unix)]
pub fn without_signals<T>(write: impl FnOnce() -> T) -> T {
    const SIGNALS: [i32; 2] = [libc::SIGPIPE, libc::SIGXFSZ];
    // SAFETY: zeros are a valid signal set, and every pointer is to a set or a number of ours.
    // `sigwait` is called only for a signal that is blocked and pending, so it returns at once.
    unsafe {
        let set_of = |signals: &[i32]| {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            for &signal in signals {
                libc::sigaddset(&mut set, signal);
            }
            set
        };
        let is_pending = |signal| {
            let mut pending = set_of(&[]);
            libc::sigpending(&mut pending);
            libc::sigismember(&pending, signal) == 1
        };
        let mut old_mask = set_of(&[]);
        libc::pthread_sigmask(libc::SIG_BLOCK, &set_of(&SIGNALS), &mut old_mask);
        let were_pending = SIGNALS.map(is_pending);
        let result = write();
        for (signal, was_pending) in SIGNALS.into_iter().zip(were_pending) {
            if !was_pending && is_pending(signal) {
                libc::sigwait(&set_of(&[signal]), &mut 0);
            }
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &old_mask, std::ptr::null_mut());
        result
    }
}

/// Runs code that writes. This system raises no signal for a failed write.
#[cfg(not(unix))]
pub fn without_signals<T>(write: impl FnOnce() -> T) -> T {
    write()
}
