//! The kernel type, and the ways to make one.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use ocl::Queue;

use super::arg::{ArgType, Args};
use super::check::check;
use super::footprint::Footprint;
use super::info::KernelInfo;
use super::limits::Limits;
use super::seen::SeenSizes;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::memory::{SvmKind, require_svm};
use crate::program::Program;
use crate::sys::{self, kernel::WorkGroup};

/// A kernel that takes the tuple `A`, which was checked against it when it was made.
///
/// It is `Send`. Give each thread its own with [`try_clone`](Self::try_clone).
pub struct Kernel<A> {
    pub(super) core: ocl::core::Kernel,
    pub(super) info: Arc<KernelInfo>,
    /// SVM that it reaches through pointers inside other memory.
    pub(super) svm_pointers: Vec<usize>,
    /// Its limits on the other devices that it has been launched on.
    pub(super) other_limits: Vec<Limits>,
    /// The types in the last [`ArgList`](crate::ArgList) that passed the check.
    pub(super) checked: Option<Vec<ArgType>>,
    pub(super) seen: SeenSizes,
    pub(super) footprint: Footprint,
    takes: PhantomData<fn() -> A>,
}

impl Program {
    /// The kernel of this name, if it takes the tuple `A` on each of the program's devices.
    ///
    /// It launches on the queue of the program's first device, unless told otherwise.
    pub fn kernel<A: Args>(&self, name: &str) -> Result<Kernel<A>> {
        let mut signatures = self.signatures(name)?;
        let (_, signature) = signatures.remove(0);
        signatures.retain(|(_, other)| *other != signature);
        let (device, queue) = self.home()?;
        let core = self.create_kernel(name)?;
        let mut info = KernelInfo::new(&core, signature, device, queue)?;
        // A launch counts as writing what the kernel may write on any device.
        for (_, other) in &signatures {
            for (param, other) in info.signature.params.iter_mut().zip(&other.params) {
                param.read_only &= other.read_only;
            }
        }
        info.other_signatures = signatures;
        info.is_spirv = self.is_spirv();
        Kernel::checked(core, info)
    }

    /// Why no launch of this kernel can succeed on one of the program's devices, if none can:
    /// it needs more local or private memory than there is, or requires too large a work-group.
    pub fn unlaunchable_reason(&self, kernel: &str, device: &Device) -> Result<Option<String>> {
        self.home()?.0.require_same_driver(device)?;
        Ok(Limits::new(&self.create_kernel(kernel)?, kernel, device)?.obstacle)
    }

    /// The program's `cl_program`, for the C API or another crate. It is borrowed: retain it
    /// if it must outlive this program, or if its new owner will release it.
    pub fn as_raw(&self) -> Result<ocl::ffi::cl_program> {
        Ok(self.as_ocl()?.as_ptr())
    }
}

impl<A: Args> Kernel<A> {
    fn new(core: ocl::core::Kernel, info: Arc<KernelInfo>) -> Self {
        Self {
            footprint: Footprint::new(&info),
            core,
            info,
            svm_pointers: Vec::new(),
            other_limits: Vec::new(),
            checked: None,
            seen: SeenSizes::new(),
            takes: PhantomData,
        }
    }

    fn checked(core: ocl::core::Kernel, info: KernelInfo) -> Result<Self> {
        if let Some(types) = A::TYPES {
            check(&core, &info, types)?;
        }
        Ok(Self::new(core, Arc::new(info)))
    }

    /// Types a kernel that was made elsewhere, to launch on `queue`.
    ///
    /// Types are checked if its program was built with `-cl-kernel-arg-info`, and
    /// otherwise only the count. Other handles to it share its arguments.
    pub fn from_core(kernel: ocl::core::Kernel, queue: &Queue) -> Result<Self> {
        if sys::kernel::context(&kernel)? != sys::context::queue_context(queue)? {
            return Err(Error::Invalid(
                "the kernel and the queue are of different contexts".into(),
            ));
        }
        let device = Device::of(sys::context::queue_device(queue)?)?;
        let info = KernelInfo::new(&kernel, sys::kernel::signature(&kernel)?, &device, queue)?;
        Self::checked(kernel, info)
    }

    /// The driver's kernel.
    pub fn as_core(&self) -> &ocl::core::Kernel {
        &self.core
    }

    /// Its `cl_kernel`, for the C API or another crate. It is borrowed, as in [`Program::as_raw`].
    pub fn as_raw(&self) -> ocl::ffi::cl_kernel {
        self.core.as_ptr()
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.info.signature.name
    }

    /// The same function with arguments of its own, as each thread needs.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            svm_pointers: self.svm_pointers.clone(),
            ..Self::new(self.info.sibling(&self.core)?, self.info.clone())
        })
    }

    /// Its limits and its use of memory on one of the program's devices.
    pub fn work_group(&self, device: &Device) -> Result<WorkGroup> {
        self.info.limits.device.require_same_driver(device)?;
        Ok(Limits::new(&self.core, self.name(), device)?.group)
    }

    /// Names the [`Svm`](crate::Svm) allocations that later launches reach only
    /// through pointers stored in memory. It replaces the earlier list.
    pub fn set_svm_pointers<T>(&mut self, pointers: &[*mut T]) -> Result<()> {
        require_svm(&self.info.limits.device, SvmKind::Coarse)?;
        self.svm_pointers = pointers.iter().map(|p| p.expose_provenance()).collect();
        Ok(())
    }
}

impl Device {
    /// A driver would take another driver's handle for its own, and crash.
    fn require_same_driver(&self, other: &Device) -> Result<()> {
        if self.platform_handle != other.platform_handle {
            return Err(Error::Invalid(format!(
                "{other} is not in the kernel's context"
            )));
        }
        Ok(())
    }
}

impl<A> fmt::Display for Kernel<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.info.signature.fmt(f)
    }
}

impl<A> fmt::Debug for Kernel<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({self})")
    }
}
