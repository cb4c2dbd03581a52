//! Functions that are looked up at run time: in a shared library, or among a platform's extensions.

use std::error::Error as _;
use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

use ocl::core::PlatformId;
use ocl::ffi;

use crate::error::{Error, Result};

/// A shared library that is opened on first use, and never closed.
pub(crate) struct Library {
    file: &'static str,
    opened: OnceLock<Result<libloading::Library, libloading::Error>>,
}

/// The OpenCL loader. The system keeps one copy of a library in a process, so this is the one
/// that `ocl` calls, whether it was linked or the feature `dynamic` has opened it.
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

    fn open(&'static self) -> Result<&'static libloading::Library, &'static libloading::Error> {
        // SAFETY: these are the system's OpenCL libraries, whose start-up code every
        // OpenCL program runs.
        let open = || unsafe { libloading::Library::new(self.file) };
        self.opened.get_or_init(open).as_ref()
    }

    /// A function's address, which stays valid for the life of the process.
    pub fn address(&'static self, name: &CStr) -> Result<*mut c_void> {
        let found = self.open().ok().and_then(|library| symbol(library, name));
        found.ok_or_else(|| unsupported(self.file, name))
    }
}

fn symbol(library: &libloading::Library, name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the symbol is read as a bare address, which promises no type.
    unsafe { library.get(name).ok().map(|address| *address) }
}

/// Checks that the OpenCL loader is present, without starting any driver.
///
/// Only a program with the feature `dynamic` can start without the loader. There, this tells
/// whether plain [`ocl`] calls can work; oclkit's own calls need no such check.
///
/// # Errors
/// [`Error::NoDriver`], with the system's reason.
pub fn check_loader() -> Result<()> {
    let Err(error) = LOADER.open() else {
        return Ok(());
    };
    let (file, reason) = (LOADER.file, error.source().unwrap_or(error));
    let found = if cfg!(windows) {
        format!("the OpenCL loader, {file}, is missing or broken ({reason})")
    } else {
        format!("the OpenCL loader is missing or broken ({reason})")
    };
    Err(Error::NoDriver { found })
}

/// The address that a linked call of this OpenCL function would reach: a wrapper's, if a
/// library in `LD_PRELOAD` has one, and otherwise the loader's.
pub(crate) fn core(name: &CStr) -> Result<*mut c_void> {
    #[cfg(target_os = "linux")]
    if let Some(address) = symbol(&libloading::os::unix::Library::this().into(), name) {
        return Ok(address);
    }
    LOADER.address(name)
}

/// The address of an extension's function on one platform.
pub(crate) fn extension(platform: PlatformId, name: &CStr) -> Result<*mut c_void> {
    // SAFETY: the platform is live, and the name ends in NUL.
    let address =
        unsafe { ffi::clGetExtensionFunctionAddressForPlatform(platform.as_ptr(), name.as_ptr()) };
    if address.is_null() {
        return Err(unsupported("the driver", name));
    }
    Ok(address)
}

/// A core function, or the extension function that came before it, if the platform is too old
/// for the core one.
pub(crate) fn core_or_extension(
    core_name: &CStr,
    extension_name: &CStr,
    old_platform: Option<PlatformId>,
) -> Result<*mut c_void> {
    match old_platform {
        Some(platform) => extension(platform, extension_name),
        None => core(core_name),
    }
}

fn unsupported(provider: &str, function: &CStr) -> Error {
    Error::Unsupported {
        device: provider.into(),
        feature: function.to_string_lossy().into_owned(),
    }
}

/// Turns an address into a function pointer.
///
/// # Safety
/// `F` must be the pointer type of the function at this address.
pub(crate) unsafe fn function<F: Copy>(address: *mut c_void) -> F {
    const { assert!(size_of::<F>() == size_of::<*mut c_void>()) };
    // SAFETY: the sizes agree, and the caller vouches for `F`.
    unsafe { std::mem::transmute_copy(&address) }
}

/// Declares functions that are newer than OpenCL 1.2. They are looked up on their first call,
/// since a program that linked them would not start with an older loader.
///
/// Ask the device for the feature before calling one. The loader does not check that the driver
/// has the function, and crashes if it has not.
macro_rules! newer_functions {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $ret:ty;)*) => {$(
        #[allow(non_snake_case, clippy::too_many_arguments)]
        #[inline]
        unsafe fn $name($($arg: $type),*) -> Result<$ret> {
            use $crate::sys::library;
            type Function = unsafe extern "system" fn($($type),*) -> $ret;
            static FOUND: std::sync::OnceLock<Function> = std::sync::OnceLock::new();
            let function = match FOUND.get() {
                Some(function) => function,
                None => {
                    let address = library::core(library::name!($name))?;
                    // SAFETY: each declaration repeats the prototype in `CL/cl.h`.
                    FOUND.get_or_init(|| unsafe { library::function(address) })
                }
            };
            // SAFETY: the caller vouches for the arguments.
            Ok(unsafe { function($($arg),*) })
        }
    )*};
}
pub(crate) use newer_functions;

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
pub(crate) use name;
