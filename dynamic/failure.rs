//! What a function does when the loader lacks it.

use core::ptr::null_mut;

use crate::entry_points::Ptr;

/// The answer of a function that the loader lacks, and of every function if there is no loader.
/// It is not `CL_PLATFORM_NOT_FOUND_KHR`, because `ocl` retries for ten seconds on that code.
const CL_INVALID_OPERATION: i32 = -59;

/// What a missing function returns.
pub trait Failure {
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
pub trait Argument: Sized {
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
