//! Cleaning up when the command is stopped.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

static STOPPING: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Never returns once a signal has come. Ctrl-C also ends workers and disassemblers,
/// and that must not be reported, or written into a dump, as their failure.
pub fn halt_if_stopping() {
    while STOPPING.load(Ordering::SeqCst) {
        std::thread::park();
    }
}

/// On Ctrl-C, `SIGTERM` or `SIGHUP`, cleans up and then dies of that signal, as shells expect.
#[cfg(unix)]
pub fn install() -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

    // Under `nohup`, or in a script's background job, some signals are meant to stay ignored.
    let is_ignored = |signal| {
        // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only reads.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction == libc::SIG_IGN
        }
    };
    let wanted = [SIGHUP, SIGINT, SIGTERM]
        .into_iter()
        .filter(|&signal| !is_ignored(signal));
    let mut signals = signal_hook::iterator::Signals::new(wanted.clone())?;
    for signal in wanted {
        signal_hook::flag::register(signal, Arc::clone(&STOPPING))?;
    }
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            oclkit::clean_up_before_exit();
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}

/// On Ctrl-C, cleans up and exits.
#[cfg(not(unix))]
pub fn install() -> io::Result<()> {
    ctrlc::set_handler(|| exit_now()).map_err(io::Error::other)
}

/// Cleans up and exits while other threads are busy.
pub fn exit_now() -> ! {
    oclkit::clean_up_before_exit();
    // `process::exit` would run a driver's destructors under its running compiler.
    signal_hook::low_level::exit(1)
}
