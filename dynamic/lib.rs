//! What `-lOpenCL` links under the feature `dynamic`: every OpenCL function, as a jump to the
//! real one, which is looked up on the first call.
//!
//! `build.rs` compiles this crate into a static library. It is linked after Rust's own
//! libraries, so the compiled code must call nothing in `core`, and cannot panic.

#![no_std]

#[macro_use]
mod entry_points;
#[cfg_attr(unix, path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[macro_use]
mod system;

use core::mem::transmute;
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering};

use entry_points::Ptr;

/// The answer of a function that the loader lacks, and of every function if there is no loader.
/// It is not `CL_PLATFORM_NOT_FOUND_KHR`, because `ocl` retries for ten seconds on that code.
const CL_INVALID_OPERATION: i32 = -59;

/// What a missing function returns.
trait Failure {
    const VALUE: Self;
}

impl Failure for i32 {
    const VALUE: Self = CL_INVALID_OPERATION;
}

impl Failure for Ptr {
    const VALUE: Self = null_mut();
}

impl Failure for () {
    const VALUE: Self = ();
}

/// What a missing function does with an argument: nothing, unless it is `errcode_ret`.
trait Argument: Sized {
    /// # Safety
    /// The argument must be valid by the rules of OpenCL.
    unsafe fn report_failure(self) {}
}

impl Argument for u32 {}
impl Argument for i32 {}
impl Argument for u64 {}
impl Argument for usize {}
impl Argument for Ptr {}

impl Argument for *mut i32 {
    unsafe fn report_failure(self) {
        if !self.is_null() {
            // SAFETY: an `errcode_ret` that is not null can be written.
            unsafe { self.write(CL_INVALID_OPERATION) };
        }
    }
}

macro_rules! forward {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $ret:ty;)*) => {$(
        #[allow(non_snake_case)]
        pub mod $name {
            use super::*;

            type Function = unsafe extern "system" fn($($type),*) -> $ret;

            export! {
                $name,
                /// Where calls go: to `look_up`, until that has found the real function.
                static TARGET: AtomicPtr<()> = AtomicPtr::new(look_up as *mut ());

                unsafe extern "system" fn jump($($arg: $type),*) -> $ret {
                    // SAFETY: both targets have this prototype, and the caller vouches for
                    // the arguments.
                    unsafe { transmute::<*mut (), Function>(TARGET.load(Ordering::Acquire))($($arg),*) }
                }
            }

            unsafe extern "system" fn look_up($($arg: $type),*) -> $ret {
                // SAFETY: the name ends in NUL, and the caller vouches for the arguments.
                unsafe {
                    let found = system::find(concat!(stringify!($name), "\0").as_ptr().cast());
                    if found.is_null() {
                        $($arg.report_failure();)*
                        return <$ret>::VALUE;
                    }
                    TARGET.store(found.cast(), Ordering::Release);
                    jump($($arg),*)
                }
            }
        }
    )*};
}

entry_points!(forward);
