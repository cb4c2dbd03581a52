//! Functions that are found at run time: in a library, or in a platform's extensions.

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

use ocl::core::PlatformId;
use ocl::ffi;

use crate::error::{Error, Result};

/// A library that the process has loaded already.
pub(super) struct Library {
    file: &'static str,
    opened: OnceLock<Option<libloading::Library>>,
}

pub(super) static LOADER: Library = Library::new(if cfg!(windows) {
    "OpenCL.dll"
} else if cfg!(target_vendor = "apple") {
    "/System/Library/Frameworks/OpenCL.framework/OpenCL"
} else {
    "libOpenCL.so.1"
});

impl Library {
    pub const fn new(file: &'static str) -> Self {
        let opened = OnceLock::new();
        Self { file, opened }
    }

    /// A function's address, which lasts as long as the process.
    pub fn address(&'static self, name: &CStr) -> Result<*mut c_void> {
        // SAFETY: it is loaded already, so opening it runs no code, and an address has no type.
        unsafe {
            let opened = (self.opened).get_or_init(|| libloading::Library::new(self.file).ok());
            if let Some(library) = opened
                && let Ok(found) = library.get::<*mut c_void>(name)
            {
                return Ok(*found);
            }
        }
        Err(lacks(self.file, name))
    }
}

/// The address of an extension's function on one platform.
pub(super) fn extension(platform: PlatformId, name: &CStr) -> Result<*mut c_void> {
    // SAFETY: the platform is live, and the name ends in NUL.
    let found =
        unsafe { ffi::clGetExtensionFunctionAddressForPlatform(platform.as_ptr(), name.as_ptr()) };
    match found.is_null() {
        true => Err(lacks("the driver", name)),
        false => Ok(found),
    }
}

/// A core function from the loader, or on an `old` platform the extension's that preceded it.
pub(super) fn core_or_extension(
    core: &CStr,
    khr: &CStr,
    old: Option<PlatformId>,
) -> Result<*mut c_void> {
    match old {
        Some(platform) => extension(platform, khr),
        None => LOADER.address(core),
    }
}

fn lacks(what: &str, function: &CStr) -> Error {
    Error::Unsupported {
        device: what.into(),
        feature: function.to_string_lossy().into_owned(),
    }
}

/// # Safety
/// `F` must be the pointer type of the function at this address.
pub(super) unsafe fn function<F: Copy>(address: *mut c_void) -> F {
    // SAFETY: the caller vouches for `F`.
    unsafe { *(&raw const address).cast() }
}

/// Declares functions that the loader is asked for on their first call, because they
/// are newer than OpenCL 1.2 and an older loader does not export them.
///
/// A caller first asks the device for the feature: the loader passes the call
/// on blindly, and a driver without it crashes.
macro_rules! newer_functions {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $ret:ty;)*) => {$(
        #[allow(non_snake_case, clippy::too_many_arguments)]
        #[inline]
        unsafe fn $name($($arg: $type),*) -> Result<$ret> {
            use std::sync::atomic::{AtomicPtr, Ordering::{Acquire, Release}};
            use $crate::sys::library::{LOADER, function, name};
            static FOUND: AtomicPtr<std::ffi::c_void> = AtomicPtr::new(std::ptr::null_mut());
            let mut address = FOUND.load(Acquire);
            if address.is_null() {
                address = LOADER.address(name!($name))?;
                FOUND.store(address, Release);
            }
            // SAFETY: each declaration repeats the prototype in `CL/cl.h`, and the caller
            // vouches for the arguments.
            Ok(unsafe { function::<unsafe extern "system" fn($($type),*) -> $ret>(address)($($arg),*) })
        }
    )*};
}
pub(super) use newer_functions;

/// An identifier as a C string.
macro_rules! name {
    ($name:ident) => {
        const {
            match std::ffi::CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()) {
                Ok(name) => name,
                Err(_) => unreachable!(),
            }
        }
    };
}
pub(super) use name;
