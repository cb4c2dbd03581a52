//! Finding and defining OpenCL's functions on Linux.

use core::ffi::{c_char, c_int, c_void};
use core::ptr::null_mut;

const RTLD_LAZY: c_int = 1;
const RTLD_GLOBAL: c_int = 0x100;
const RTLD_DEFAULT: *mut c_void = null_mut();

unsafe extern "C" {
    fn dlopen(file: *const c_char, mode: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// The function that a program linked to the loader would call, or null.
///
/// The loader joins the global scope, and the whole scope is searched. So a library in
/// `LD_PRELOAD` comes first, finds the loader through `RTLD_NEXT`, and may even replace it.
///
/// # Safety
/// The name must end in NUL.
#[inline(never)]
pub unsafe fn find(name: *const c_char) -> *mut c_void {
    // SAFETY: both strings end in NUL. The loader is never closed, so its functions stay.
    unsafe {
        dlopen(c"libOpenCL.so.1".as_ptr(), RTLD_LAZY | RTLD_GLOBAL);
        dlsym(RTLD_DEFAULT, name)
    }
}

/// Gives the function its OpenCL name, which `no_mangle` could not make hidden or weak.
///
/// Hidden, it is not exported even under `-rdynamic`, where it would capture the calls of
/// drivers and be found by [`find`]. Weak, it yields to a program's own function of that name.
macro_rules! export {
    ($name:ident, $target:item $jump:item) => {
        $target
        $jump
        core::arch::global_asm!(
            concat!(".weak ", stringify!($name)),
            concat!(".hidden ", stringify!($name)),
            concat!(".set ", stringify!($name), ", {}"),
            sym jump,
        );
    };
}
