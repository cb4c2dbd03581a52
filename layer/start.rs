//! Connects the layer to a loader, once in each process, and installs the hooks.

use std::ffi::{CStr, CString, OsStr};
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::ptr::null_mut;
use std::sync::Once;

use crate::entry_points::Ptr;
use crate::{devices, engine, extensions, profile, programs, table};

static STARTED: Once = Once::new();

/// Starts with a loader's table. Returns false if the layer has been started before.
///
/// # Safety
/// As for [`table::connect`].
pub unsafe fn as_layer(find: &dyn Fn(&str) -> Ptr) -> bool {
    let mut is_first = false;
    STARTED.call_once(|| {
        is_first = true;
        // An application may close the loader, but we call it until the exit.
        if let Some(loader) = library_of(find("clGetPlatformIDs")) {
            open(&loader, libc::RTLD_NOLOAD | libc::RTLD_NODELETE);
        }
        // SAFETY: the caller's promise is the same.
        unsafe { start(find) };
    });
    is_first
}

/// Starts, if no loader has done that: the application has then loaded us as `libOpenCL.so.1`,
/// from a folder in which `oclkit run` has put a link to the real one.
#[inline]
pub fn as_stand_in() {
    STARTED.call_once(|| {
        let own = library_of(as_stand_in as Ptr).unwrap_or_default();
        let loader = open(&own.with_file_name("loader"), libc::RTLD_LOCAL);
        let find = |name: &str| match CString::new(name) {
            // SAFETY: the library is open, and the name ends in NUL.
            Ok(name) if !loader.is_null() => unsafe { libc::dlsym(loader, name.as_ptr()) },
            _ => null_mut(),
        };
        // SAFETY: these are the loader's functions.
        unsafe { start(&find) };
    });
}

/// # Safety
/// As for [`table::connect`].
unsafe fn start(find: &dyn Fn(&str) -> Ptr) {
    // SAFETY: the caller's promise is the same.
    unsafe { table::connect(find) };
    // This library has its own copy of `std`, so the application keeps its hook and its logger.
    std::panic::set_hook(Box::new(|panic| log::warn!("{panic}")));
    let _ = std::panic::catch_unwind(|| {
        // An error is only ever that something which the user asked for cannot be done.
        let _ =
            env_logger::Builder::from_env(env_logger::Env::new().filter_or("OCLKIT_LOG", "error"))
                .format(|out, record| writeln!(out, "oclkit: {}", record.args()))
                .target(env_logger::Target::Pipe(Box::new(StandardError)))
                .try_init();
        engine::prepare();
        devices::install();
        profile::install();
        programs::install();
        extensions::install();
    });
}

/// The application's standard error. If that is closed or full, a message must not end the process.
struct StandardError;

impl Write for StandardError {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        oclkit::internal::without_signals(|| io::stderr().write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The name under which the library that holds this address was loaded.
fn library_of(address: Ptr) -> Option<PathBuf> {
    // SAFETY: zeros are a valid `Dl_info`, and `dladdr` leaves null or a string in it.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address, &mut found);
        let name = (!found.dli_fname.is_null()).then(|| CStr::from_ptr(found.dli_fname))?;
        Some(OsStr::from_bytes(name.to_bytes()).into())
    }
}

/// Opens a library for good.
fn open(library: &Path, flags: i32) -> Ptr {
    match CString::new(library.as_os_str().to_owned().into_vec()) {
        // SAFETY: the name ends in NUL, and the library is the application's OpenCL loader.
        Ok(name) => unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | flags) },
        Err(_) => null_mut(),
    }
}
