//! Asking and answering `clGet*Info`, and reading the C API's lists.

use std::ptr::null_mut;

use oclkit::ocl::ffi::{CL_INVALID_VALUE, CL_SUCCESS};

use crate::entry_points::Ptr;

/// What a driver answers: bytes, or an error code.
pub type Answer = Result<Vec<u8>, i32>;

/// Calls `next::clGet*Info(leading.., size, value, size_ret)` for the size, then for the value.
/// The handles must be live, so it needs `unsafe`.
macro_rules! ask {
    ($call:ident($($leading:expr),*)) => {
        $crate::info::ask_with(|size, value, size_ret| {
            $crate::table::next::$call($($leading,)* size, value, size_ret)
        })
    };
}
pub(crate) use ask;

pub fn ask_with(get: impl Fn(usize, Ptr, Ptr) -> i32) -> Answer {
    let mut size = 0_usize;
    check(get(0, null_mut(), (&raw mut size).cast()))?;
    let mut bytes = vec![0_u8; size];
    if size > 0 {
        check(get(size, bytes.as_mut_ptr().cast(), null_mut()))?;
    }
    Ok(bytes)
}

pub fn check(code: i32) -> Result<(), i32> {
    if code == CL_SUCCESS {
        Ok(())
    } else {
        Err(code)
    }
}

/// An answer that is a `cl_uint` or a `cl_int`.
pub fn number(answer: Answer) -> Option<u32> {
    Some(u32::from_ne_bytes(answer.ok()?.try_into().ok()?))
}

/// An answer that is a list of handles. It is empty after an error.
pub fn handles(answer: Answer) -> Vec<Ptr> {
    let bytes = answer.unwrap_or_default();
    let words = bytes.as_chunks().0.iter();
    words
        .map(|&word| usize::from_ne_bytes(word) as Ptr)
        .collect()
}

/// A list that an application passes, or `None` if its count and its pointer disagree.
///
/// # Safety
/// The pointer must be null or lead to so many items, which outlast the result.
pub unsafe fn list<'a, T>(count: u32, items: Ptr) -> Option<&'a [T]> {
    match (count, items.is_null()) {
        (0, true) => Some(&[]),
        // SAFETY: the caller's promise is the same.
        (1.., false) => Some(unsafe { std::slice::from_raw_parts(items.cast(), count as usize) }),
        _ => None,
    }
}

/// A list in the form that the C API takes.
pub fn pass<T>(items: &[T]) -> (u32, Ptr) {
    match items {
        [] => (0, null_mut()),
        _ => (items.len() as u32, items.as_ptr().cast_mut().cast()),
    }
}

/// Writes a result for which an application need not have passed a place.
///
/// # Safety
/// The pointer must be null, or lead to a `T` that can be written.
pub unsafe fn write<T>(place: *mut T, value: T) {
    if !place.is_null() {
        // SAFETY: the caller's promise is the same.
        unsafe { place.write_unaligned(value) };
    }
}

/// Where an application wants its answer.
#[derive(Clone, Copy)]
pub struct Reply {
    pub size: usize,
    pub value: Ptr,
    pub size_ret: Ptr,
}

impl Reply {
    /// # Safety
    /// These must be the last three arguments of a `clGet*Info` call that has not yet returned.
    pub unsafe fn new(size: usize, value: Ptr, size_ret: Ptr) -> Self {
        Self {
            size,
            value,
            size_ret,
        }
    }

    pub fn send(self, bytes: &[u8]) -> i32 {
        if !self.value.is_null() && self.size < bytes.len() {
            return CL_INVALID_VALUE;
        }
        // SAFETY: `value` has room for `size` bytes, and `size_ret` for a size, unless null.
        unsafe {
            if !self.value.is_null() {
                (self.value.cast::<u8>()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            }
            write(self.size_ret.cast(), bytes.len());
        }
        CL_SUCCESS
    }

    pub fn repeat(self, answer: &Answer) -> i32 {
        answer
            .as_ref()
            .map_or_else(|&code| code, |bytes| self.send(bytes))
    }
}
