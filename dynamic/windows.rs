//! Finding and defining OpenCL's functions on Windows.

use core::ffi::{c_char, c_void};
use core::ptr::null_mut;

unsafe extern "system" {
    fn LoadLibraryA(file: *const c_char) -> *mut c_void;
    fn GetProcAddress(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// The function that a program linked to the loader would call, or null.
///
/// # Safety
/// The name must end in NUL.
#[inline(never)]
pub unsafe fn find(name: *const c_char) -> *mut c_void {
    // SAFETY: both strings end in NUL. The loader is never closed, so its functions stay.
    unsafe {
        let loader = LoadLibraryA(c"OpenCL.dll".as_ptr());
        if loader.is_null() {
            return null_mut();
        }
        GetProcAddress(loader, name)
    }
}

/// Defines the two symbols that an import library would. Code for the GNU targets calls the
/// function, and code for MSVC calls through the pointer `__imp_NAME`.
macro_rules! export {
    ($name:ident, $target:item $jump:item) => {
        #[unsafe(export_name = concat!("__imp_", stringify!($name)))]
        $target
        #[unsafe(export_name = stringify!($name))]
        $jump
    };
}
