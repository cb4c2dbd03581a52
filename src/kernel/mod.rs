//! Kernels as typed functions.

mod arg;
mod check;
mod launch;
mod range;
mod sequence;
mod types;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use ocl::Queue;

use crate::device::Device;
use crate::error::{Error, Result};
use crate::memory::{SvmKind, require_svm};
use crate::program::Program;
use crate::signature::Signature;
use crate::sys;

pub use crate::sys::kernel::WorkGroup;
pub use arg::{Arg, Args, Local, Value};
#[cfg(feature = "pyramid")]
pub(crate) use arg::{Expect, Raw};
pub use launch::Launch;
pub use range::{Dims, Range};
pub use sequence::Sequence;

/// A kernel that takes the tuple `A`, which was checked against it when it was made.
///
/// It is `Send`. Give each thread its own with [`try_clone`](Self::try_clone).
pub struct Kernel<A> {
    core: ocl::core::Kernel,
    facts: Arc<Facts>,
    /// SVM that it reaches through pointers inside other memory.
    svm_pointers: Vec<usize>,
    takes: PhantomData<fn() -> A>,
}

/// What all clones of a kernel share.
struct Facts {
    signature: Signature,
    device: Device,
    queue: Queue,
    /// Bytes of local memory that are left for arguments.
    local_room: usize,
}

impl Program {
    /// The kernel of this name, if it takes the tuple `A`.
    ///
    /// It launches on the queue of the program's first device, unless told otherwise.
    pub fn kernel<A: Args>(&self, name: &str) -> Result<Kernel<A>> {
        let signature = self.signature(name)?;
        let (device, queue) = self.home()?;
        let core = self.create_kernel(name)?;
        Kernel::new(core, signature, device.clone(), queue)
    }
}

impl<A: Args> Kernel<A> {
    fn new(
        core: ocl::core::Kernel,
        signature: Signature,
        device: Device,
        queue: &Queue,
    ) -> Result<Self> {
        let local_room = check::check(&core, &signature, &device, A::EXPECTED)?;
        let facts = Facts {
            signature,
            device,
            queue: queue.clone(),
            local_room,
        };
        Ok(Self {
            core,
            facts: Arc::new(facts),
            svm_pointers: Vec::new(),
            takes: PhantomData,
        })
    }

    /// Types a kernel that was made elsewhere, to launch on `queue`.
    ///
    /// Types are checked if its program was built with `-cl-kernel-arg-info`, and
    /// otherwise only the count. Other handles to it share its arguments.
    pub fn from_core(kernel: ocl::core::Kernel, queue: &Queue) -> Result<Self> {
        if sys::kernel::context(&kernel)? != queue.as_core().context_ptr()? {
            return Err(Error::Invalid(
                "the kernel and the queue are of different contexts".into(),
            ));
        }
        let device = Device::of(queue.as_core().device()?)?;
        let signature = sys::kernel::signature(&kernel)?;
        Self::new(kernel, signature, device, queue)
    }

    /// The driver's kernel.
    pub fn as_core(&self) -> &ocl::core::Kernel {
        &self.core
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.facts.signature.name
    }

    /// The same function with arguments of its own, as each thread needs.
    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            core: sys::kernel::sibling(&self.core, self.name())?,
            facts: self.facts.clone(),
            svm_pointers: self.svm_pointers.clone(),
            takes: PhantomData,
        })
    }

    /// Its limits and its use of memory on one of the program's devices.
    pub fn work_group(&self, device: &Device) -> Result<WorkGroup> {
        // A driver would take another driver's handle for its own.
        if device.platform_handle != self.facts.device.platform_handle {
            return Err(Error::Invalid(format!(
                "{device} is not in the kernel's context"
            )));
        }
        sys::kernel::work_group(&self.core, device.handle)
    }

    /// Names the [`Svm`](crate::Svm) allocations that later launches reach only
    /// through pointers stored in memory. It replaces the earlier list.
    pub fn set_svm_pointers<T>(&mut self, pointers: &[*mut T]) -> Result<()> {
        require_svm(&self.facts.device, SvmKind::Coarse)?;
        self.svm_pointers = pointers.iter().map(|p| p.expose_provenance()).collect();
        Ok(())
    }
}

impl<A> fmt::Display for Kernel<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.facts.signature.fmt(f)
    }
}

impl<A> fmt::Debug for Kernel<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({self})")
    }
}
