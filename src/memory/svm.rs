//! Shared virtual memory: one address on the host and on the device.

use std::fmt;

use ocl::{OclPrm, Queue, ffi};

use super::checks::allocation_size;
use super::mapped::Mapped;
use crate::context::{OpenCl, ordering};
use crate::device::Device;
use crate::error::Result;
use crate::sys;

/// The bits of `CL_DEVICE_SVM_CAPABILITIES`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SvmKind {
    Coarse = 1,
    Fine = 2,
    System = 4,
    Atomics = 8,
}

fn has(device: &Device, kind: SvmKind) -> bool {
    const CL_DEVICE_SVM_CAPABILITIES: u32 = 0x1053;
    device.version >= (2, 0) && device.number(CL_DEVICE_SVM_CAPABILITIES) & kind as u64 != 0
}

pub(crate) fn require_svm(device: &Device, kind: SvmKind) -> Result<()> {
    let feature = match kind {
        SvmKind::Coarse => "shared virtual memory (SVM)",
        SvmKind::Fine | SvmKind::Atomics => "fine-grained SVM",
        SvmKind::System => "system-wide SVM, which a slice as an argument needs",
    };
    device.require(has(device, kind), feature)
}

impl OpenCl {
    /// Coarse-grained SVM that holds a copy of the slice.
    pub fn svm<T: OclPrm>(&self, data: &[T]) -> Result<Svm<T>> {
        Svm::new(self, SvmKind::Coarse, data)
    }

    /// Fine-grained SVM that holds a copy of the slice, with atomics where the devices have them.
    pub fn svm_fine<T: OclPrm>(&self, data: &[T]) -> Result<Svm<T>> {
        Svm::new(self, SvmKind::Fine, data)
    }
}

/// An owned SVM allocation. Pointers into it mean the same to kernels.
///
/// [`map`](Self::map) and dropping wait for the context's first queue, and for launches on any
/// other that got it as an argument or through [`set_svm_pointers`](crate::Kernel::set_svm_pointers).
pub struct Svm<T> {
    start: *mut T,
    len: usize,
    queue: Queue,
    context: ocl::Context,
}

// SAFETY: it owns its items, like a `Vec`, and only `&mut self` gives access to them.
unsafe impl<T: Send> Send for Svm<T> {}
// SAFETY: `&self` gives out the address and nothing else.
unsafe impl<T: Sync> Sync for Svm<T> {}

impl<T: OclPrm> Svm<T> {
    fn new(cl: &OpenCl, kind: SvmKind, data: &[T]) -> Result<Self> {
        let devices = cl.devices();
        devices.iter().try_for_each(|d| require_svm(d, kind))?;
        let size = allocation_size::<T>(cl.device(), data.len())?;
        const FINE_GRAIN_BUFFER: u64 = 1 << 10;
        const ATOMICS: u64 = 1 << 11;
        let flags = match kind {
            SvmKind::Fine if devices.iter().all(|d| has(d, SvmKind::Atomics)) => {
                FINE_GRAIN_BUFFER | ATOMICS
            }
            SvmKind::Fine => FINE_GRAIN_BUFFER,
            _ => 0,
        };
        // Zero asks for the alignment of OpenCL's widest type, which is 128 bytes.
        let align = Some(align_of::<T>() as u32).filter(|&align| align > 128);
        let flags = flags | ffi::CL_MEM_READ_WRITE;
        // SAFETY: every device has this kind of SVM.
        let start =
            unsafe { sys::memory::svm_alloc(cl.context(), flags, size, align.unwrap_or(0)) }?;
        let mut svm = Self {
            start: start.cast(),
            len: data.len(),
            queue: cl.queue().clone(),
            context: cl.context().clone(),
        };
        svm.map()?.copy_from_slice(data);
        Ok(svm)
    }

    /// The number of items, which is never zero.
    #[allow(clippy::len_without_is_empty)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Its address, to store in structures that kernels follow.
    pub fn as_ptr(&self) -> *mut T {
        self.start
    }

    /// Waits for the kernels that use it, then shows the items as a slice.
    pub fn map(&mut self) -> Result<Mapped<'_, T>> {
        self.wait_for_kernels()?;
        let (start, size) = (self.start.cast(), self.len * size_of::<T>());
        // SAFETY: the range is our allocation, no kernel uses it, and the borrow keeps it from
        // new launches.
        unsafe {
            sys::context::blocking(|events| {
                sys::memory::svm_map(&self.queue, start, size, events)
            })?;
            Mapped::new(&self.queue, None, self.start, self.len)
        }
    }
}

impl<T> Svm<T> {
    /// The address of its context.
    pub(crate) fn context(&self) -> usize {
        self.context.as_ptr().addr()
    }

    fn wait_for_kernels(&self) -> Result<()> {
        let addresses = self.start.addr()..self.start.wrapping_add(self.len).addr();
        let named = ordering::wait_for_svm(self.context(), addresses);
        // On some devices a kernel can also follow a pointer that it was not told of.
        named.and(sys::context::finish(&self.queue))
    }
}

impl<T> Drop for Svm<T> {
    fn drop(&mut self) {
        // A kernel that failed has ended, and is reported once. If a second wait fails too, a
        // kernel may still be running, so the memory is left to it.
        let idle = self.wait_for_kernels().or_else(|_| self.wait_for_kernels());
        let freed = idle.and_then(|()| {
            // SAFETY: the allocation is ours, and no kernel uses it.
            unsafe { sys::memory::svm_free(&self.context, self.start.cast()) }
        });
        if let Err(error) = freed {
            log::error!("SVM was not freed: {error}");
        }
    }
}

impl<T> fmt::Debug for Svm<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let item = std::any::type_name::<T>();
        write!(f, "Svm([{item}; {}] at {:p})", self.len, self.start)
    }
}
