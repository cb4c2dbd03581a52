//! For each OpenCL function, where its calls go: to a hook of ours, or on to the loader.

use std::mem::transmute;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering};

use crate::entry_points::Ptr;
use crate::failure::{Argument, Failure};

macro_rules! table {
    ($(fn $name:ident($($arg:ident: $type:ty),*) -> $ret:ty;)*) => {
        /// What is called in place of each function, if anything.
        #[allow(clippy::type_complexity, clippy::unused_unit)]
        pub mod hooks {
            use super::*;
            $(pub static $name: OnceLock<unsafe fn($($type),*) -> $ret> = OnceLock::new();)*
        }

        mod addresses {
            use super::*;
            $(pub static $name: AtomicPtr<std::ffi::c_void> = AtomicPtr::new(std::ptr::null_mut());)*
        }

        /// The functions behind this layer: the next layer's, or the loader's own.
        #[allow(clippy::too_many_arguments)]
        pub mod next {
            use super::*;
            $(
                #[inline]
                pub unsafe fn $name($($arg: $type),*) -> $ret {
                    type Function = unsafe extern "system" fn($($type),*) -> $ret;
                    let address = addresses::$name.load(Ordering::Relaxed);
                    // SAFETY: the function has this prototype, and the caller vouches for the
                    // arguments.
                    unsafe {
                        if address.is_null() {
                            $($arg.report_failure();)*
                            return <$ret>::VALUE;
                        }
                        transmute::<Ptr, Function>(address)($($arg),*)
                    }
                }
            )*
        }

        /// Fills [`next`] in.
        ///
        /// # Safety
        /// `find` must return null, or the OpenCL function of that name.
        pub unsafe fn connect(find: &dyn Fn(&str) -> Ptr) {
            $(addresses::$name.store(find(stringify!($name)), Ordering::Relaxed);)*
        }
    };
}

entry_points!(table);

/// Installs hooks: `hook! { clFinish => finish, .. }`.
macro_rules! hook {
    ($($name:ident => $hook:expr),* $(,)?) => {{
        $(let _ = $crate::table::hooks::$name.set($hook);)*
    }};
}
pub(crate) use hook;
