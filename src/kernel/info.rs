//! What is known of a kernel whatever its Rust type, and the steps of a launch that need no more.

use std::ffi::c_void;
use std::ptr::{from_ref, null, null_mut};

use ocl::Queue;
use ocl::core::{Kernel, Program};

use super::arg::RawArg;
use super::limits::Limits;
use crate::context::ordering::Registration;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::signature::Signature;
use crate::sys;

/// What all clones of a kernel share.
pub(super) struct KernelInfo {
    pub signature: Signature,
    /// What it takes on the program's other devices, where that is different.
    pub other_signatures: Vec<(Device, Signature)>,
    pub is_spirv: bool,
    /// The default queue, and the limits on its device.
    pub queue: Queue,
    pub limits: Limits,
    /// Intel's CPU runtime makes no more kernels of a program once it has been released. There
    /// is none here if that had happened before the kernel came to us.
    program: Option<Program>,
    pub registration: Registration,
}

impl KernelInfo {
    pub fn new(
        kernel: &Kernel,
        signature: Signature,
        device: &Device,
        queue: &Queue,
    ) -> Result<Self> {
        Ok(Self {
            limits: Limits::new(kernel, &signature.name, device)?,
            signature,
            other_signatures: Vec::new(),
            is_spirv: false,
            queue: queue.clone(),
            program: sys::kernel::program(kernel).ok(),
            registration: Registration::new(sys::kernel::context(kernel)?),
        })
    }

    /// Another kernel of the same function, with no arguments set.
    pub fn sibling(&self, kernel: &Kernel) -> Result<Kernel> {
        let program = self.program.as_ref().ok_or_else(|| {
            let name = &self.signature.name;
            Error::Driver(format!(
                "the driver cannot copy kernel `{name}`, as its program was released"
            ))
        })?;
        sys::kernel::sibling(program, kernel)
    }

    /// The limits on the device of another queue. Any but the default device's are kept in `others`.
    pub fn limits_on<'a>(
        &'a self,
        kernel: &Kernel,
        queue: &Queue,
        others: &'a mut Vec<Limits>,
    ) -> Result<&'a Limits> {
        let (name, device) = (&self.signature.name, sys::context::queue_device(queue)?);
        if sys::context::queue_context(queue)? != self.registration.context() {
            return Err(Error::Invalid(format!(
                "kernel `{name}` and the queue are of different contexts"
            )));
        }
        if device == self.limits.device.handle {
            return Ok(&self.limits);
        }
        let known = others
            .iter()
            .position(|limits| limits.device.handle == device);
        if known.is_none() {
            // A fresh kernel is asked, as the answer would count the `Local` arguments that are set.
            others.push(Limits::new(
                &self.sibling(kernel)?,
                name,
                &Device::of(device)?,
            )?);
        }
        Ok(&others[known.unwrap_or(others.len() - 1)])
    }

    /// # Safety
    /// The arguments must be of the types that the kernel takes, and the pointers to live SVM.
    #[inline(always)]
    pub unsafe fn set_args(
        &self,
        kernel: &Kernel,
        args: &[RawArg],
        svm_pointers: &[usize],
    ) -> Result<()> {
        if !svm_pointers.is_empty() {
            // SAFETY: `set_svm_pointers` checked the device, and the caller vouches for the rest.
            unsafe { sys::kernel::set_svm_pointers(kernel, svm_pointers) }?;
        }
        for (&arg, index) in args.iter().zip(0..) {
            // SAFETY: each pointer is to a live value of the stated size; the caller vouches for
            // its type; and SVM exists only on devices that have it.
            let set = unsafe {
                let set = |size, value| sys::kernel::set_arg(kernel, index, size, value);
                let set_handle = |it: *mut c_void| set(size_of_val(&it), from_ref(&it).cast());
                match arg {
                    RawArg::Bytes(bytes) => set(bytes.len(), bytes.as_ptr().cast()),
                    RawArg::Memory(memory, ..) => set_handle(memory.as_ptr()),
                    RawArg::Null => set_handle(null_mut()),
                    RawArg::Sampler(sampler) => set_handle(sampler.as_ptr()),
                    RawArg::Svm(pointer, _) => sys::kernel::set_svm_arg(kernel, index, pointer),
                    RawArg::Local(size) => set(size, null()),
                }
            };
            set.inspect_err(|error| self.log_refused(index, error))?;
        }
        Ok(())
    }

    #[cold]
    fn log_refused(&self, index: u32, error: &Error) {
        log::error!("argument {index} of {}: {error}", self.signature);
    }
}
