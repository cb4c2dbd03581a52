//! The only caller of the OpenCL C API: thin, returns `Result`, and has no policy.
//!
//! Handles are `ocl::core` types, which are live for as long as they exist.

pub(crate) mod command_buffer;
pub(crate) mod context;
pub(crate) mod cuda;
pub(crate) mod device;
#[cfg(feature = "gl")]
pub(crate) mod gl;
pub(crate) mod kernel;
pub(crate) mod library;
pub(crate) mod memory;
pub(crate) mod modules;
pub(crate) mod program;

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use ocl::ffi;

use crate::error::{Error, ErrorCode, Result};

#[inline]
pub(crate) fn check(call: &'static str, code: i32) -> Result<()> {
    match code {
        0 => Ok(()),
        _ => Err(Error::Api {
            call,
            code: ErrorCode(code),
        }),
    }
}

/// Runs a call that returns a pointer and reports through its last argument.
pub(crate) fn create(
    call: &'static str,
    make: impl FnOnce(*mut i32) -> *mut c_void,
) -> Result<*mut c_void> {
    let mut code = 0;
    let made = make(&mut code);
    made_or_error(call, made, code)
}

fn made_or_error(call: &'static str, made: *mut c_void, mut code: i32) -> Result<*mut c_void> {
    if made.is_null() && code == 0 {
        code = ffi::CL_OUT_OF_RESOURCES;
    }
    check(call, code)?;
    Ok(made)
}

/// Runs a call that lists handles: for the count, then for the list.
fn list(
    call: &'static str,
    get: impl Fn(u32, *mut *mut c_void, *mut u32) -> i32,
) -> Result<Vec<*mut c_void>> {
    let mut count = 0;
    check(call, get(0, null_mut(), &mut count))?;
    let mut handles = vec![null_mut(); count as usize];
    if count > 0 {
        check(call, get(count, handles.as_mut_ptr(), null_mut()))?;
    }
    handles.retain(|handle| !handle.is_null());
    Ok(handles)
}

/// A list of `ocl`'s devices, programs or events in the form that the C API takes.
#[inline]
fn handles<T>(list: &[T]) -> (u32, *const *mut c_void) {
    // Each holds one handle, and at this size it holds nothing else.
    const { assert!(size_of::<T>() == size_of::<*mut c_void>()) };
    match list {
        [] => (0, null()),
        _ => (list.len() as u32, list.as_ptr().cast()),
    }
}

/// The answer to a `clGet*Info` call. The default is no text, and zero.
#[derive(Default)]
pub(crate) struct Info(pub Vec<u8>);

/// Calls `clGet*Info(leading.., size, value, size_ret)` for the size, then for the value.
macro_rules! info {
    ($call:ident($($leading:expr),*)) => {
        $crate::sys::Info::ask(stringify!($call), |size, value, size_ret| {
            // SAFETY: the handles are live, and `ask` passes `size` writable bytes.
            unsafe { ocl::ffi::$call($($leading,)* size, value, size_ret) }
        })
    };
}
pub(crate) use info;

impl Info {
    pub fn ask(
        call: &'static str,
        get: impl Fn(usize, *mut c_void, *mut usize) -> i32,
    ) -> Result<Self> {
        let mut size = 0;
        check(call, get(0, null_mut(), &mut size))?;
        let mut bytes = vec![0u8; size];
        if size > 0 {
            check(call, get(size, bytes.as_mut_ptr().cast(), null_mut()))?;
        }
        Ok(Self(bytes))
    }

    pub fn text(self) -> String {
        let text = String::from_utf8_lossy(&self.0);
        text.trim_end_matches('\0').to_owned()
    }

    /// A `cl_uint`, `cl_ulong` or `size_t`.
    pub fn number(self) -> u64 {
        match *self.0 {
            [a, b, c, d] => u32::from_ne_bytes([a, b, c, d]).into(),
            [a, b, c, d, e, f, g, h] => u64::from_ne_bytes([a, b, c, d, e, f, g, h]),
            _ => 0,
        }
    }

    /// An array of `size_t`, or of handles.
    pub fn words(self) -> Vec<usize> {
        let words = self.0.as_chunks().0.iter();
        words.map(|&word| usize::from_ne_bytes(word)).collect()
    }

    pub fn handle(self) -> *mut c_void {
        self.number() as usize as *mut c_void
    }
}
