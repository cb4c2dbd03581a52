//! What `-lOpenCL` links under the feature `dynamic`: every OpenCL function, as a jump to the
//! real one, which is looked up on the first call.
//!
//! `build.rs` compiles this crate into a static library. It is linked after Rust's own
//! libraries, so the compiled code must call nothing in `core`, and cannot panic.

#![no_std]

#[macro_use]
mod entry_points;
mod failure;
#[cfg_attr(unix, path = "linux.rs")]
#[cfg_attr(windows, path = "windows.rs")]
#[macro_use]
mod system;

use core::mem::transmute;
use core::sync::atomic::{AtomicPtr, Ordering};

use entry_points::Ptr;
use failure::{Argument, Failure};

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
