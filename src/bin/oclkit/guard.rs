//! Carries on without a driver that crashes or hangs as it starts.
//!
//! The loader starts all drivers in this process, so one bad driver takes the others with it.
//! Trying each in a child first would slow every command down. So we do that only after trouble:
//! the command then starts itself again, finds the bad drivers, and hides them from the loader.

use std::ffi::{CString, OsString, c_char, c_int};
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{env, fs, ptr};

use tempfile::TempDir;

use crate::doctor::installed;
use crate::doctor::probe::{self, Offer};

/// Set for a command that has started itself again.
const RESTARTED: &str = "OCLKIT_RESTARTED";
/// After this long, the drivers are tried one by one.
const PATIENCE_SECONDS: u32 = 10;
/// How long each may then take.
const TIMEOUT: Duration = Duration::from_secs(30);

static IS_GUARDING: AtomicBool = AtomicBool::new(false);
/// The arguments and the variables for `execve`, as addresses of lists that are never freed.
static RESTART: OnceLock<[usize; 2]> = OnceLock::new();

/// Runs code that starts the drivers. If it crashes or hangs, the command starts again, once.
pub fn start_drivers<T>(start: impl FnOnce() -> T) -> T {
    if env::var_os(RESTARTED).is_some() {
        return start();
    }
    RESTART.get_or_init(|| {
        let variables = env::vars_os().chain([(RESTARTED.into(), "1".into())]);
        let variables = variables.map(|(name, value)| [name, value].join("=".as_ref()));
        [c_list(env::args_os()), c_list(variables)]
    });
    for signal in [
        libc::SIGABRT,
        libc::SIGALRM,
        libc::SIGBUS,
        libc::SIGFPE,
        libc::SIGILL,
        libc::SIGTRAP,
        libc::SIGSEGV,
    ] {
        // SAFETY: zeros are a valid `sigaction`, and the handler makes only calls that are safe in
        // one. The flags leave the signal unblocked, and give it its default action back.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_signal as extern "C" fn(c_int) as usize;
            action.sa_flags = libc::SA_NODEFER | libc::SA_RESETHAND | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
    // SAFETY: the function lasts as long as the process. Some drivers exit when they fail.
    unsafe { libc::atexit(restart_if_guarding) };
    IS_GUARDING.store(true, SeqCst);
    // This is an alarm because a timer thread cannot start while a library is being loaded.
    set_alarm(PATIENCE_SECONDS);
    let result = start();
    set_alarm(0);
    IS_GUARDING.store(false, SeqCst);
    result
}

/// Has `SIGALRM` raised after this many seconds, or with 0 never.
fn set_alarm(seconds: u32) {
    // SAFETY: this call has no preconditions.
    unsafe { libc::alarm(seconds) };
}

/// The address of a list of C strings that ends in null.
fn c_list(words: impl Iterator<Item = OsString>) -> usize {
    let words = words.flat_map(|word| CString::new(word.into_vec()));
    let list = words.map(CString::into_raw).chain([ptr::null_mut()]);
    list.collect::<Vec<_>>().leak().as_ptr().expose_provenance()
}

extern "C" fn on_signal(signal: c_int) {
    restart_if_guarding();
    // SAFETY: this call has no preconditions.
    unsafe { libc::raise(signal) };
}

extern "C" fn restart_if_guarding() {
    if let Some(lists) = RESTART.get().filter(|_| IS_GUARDING.load(SeqCst)) {
        let [arguments, variables] = lists.map(ptr::with_exposed_provenance::<*const c_char>);
        set_alarm(0);
        // SAFETY: both lists end in null, and each item in NUL.
        unsafe { libc::execve(c"/proc/self/exe".as_ptr(), arguments, variables) };
    }
}

/// In a command that has started again, names each bad driver and hides it from the loader. The
/// result is the folder that lists the good ones.
///
/// # Safety
/// No other thread may be using the environment.
pub unsafe fn hide_bad_drivers() -> Option<TempDir> {
    env::var_os(RESTARTED).filter(|value| value == "1")?;
    // SAFETY: the caller vouches for its threads, and those of `probe::ask` only read from pipes.
    let set = |name, value: OsString| unsafe { env::set_var(name, value) };
    // Child processes are not to do this again.
    set(RESTARTED, "checked".into());
    log::warn!("a driver has crashed or is slow to start, so each is being tried alone");
    let mut good = Vec::new();
    for (place, library) in installed::drivers() {
        let Ok(Some(library)) = library else { continue };
        match probe::ask::<Offer>("devices", &library, Some(&library), TIMEOUT) {
            Ok(_) => good.push(library),
            Err(problem) => {
                log::warn!("going on without the driver {library}, from {place}: {problem}")
            }
        }
    }
    let folder = tempfile::tempdir().ok()?;
    for (index, library) in good.iter().enumerate() {
        fs::write(folder.path().join(format!("{index:03}.icd")), library).ok()?;
    }
    // Debian's loader reads the first, and the CUDA toolkit's the second.
    set("OCL_ICD_VENDORS", folder.path().into());
    set("OCL_ICD_FILENAMES", good.join(":").into());
    Some(folder)
}
