//! Launches that are recorded once and replayed often.

use std::fmt;
use std::mem::MaybeUninit;
use std::sync::Arc;

use ocl::Queue;
use ocl::core::DeviceId;

use super::arg::Raw;
use super::launch::Binder;
use super::{Args, Facts, Kernel, Range};
use crate::error::Result;
use crate::sys::command_buffer::CommandBuffer;
use crate::sys::context::Order;
use crate::sys::kernel::Sizes;
use crate::sys::{self, context};

/// Launches that run one after the other, each time that they are replayed.
///
/// Arguments are fixed when a launch is pushed. A driver with a revision of
/// `cl_khr_command_buffer` that we know replays them itself.
pub struct Sequence {
    // First, so that it is released before what it refers to.
    recorded: Option<CommandBuffer>,
    queue: Queue,
    steps: Vec<Step>,
    /// Whether the steps' arguments are set, and the driver has been offered them.
    ready: bool,
    order: Order,
}

struct Step {
    /// A kernel of its own, whose arguments are set once.
    kernel: ocl::core::Kernel,
    facts: Arc<Facts>,
    svm_pointers: Vec<usize>,
    sizes: Sizes,
    args: Vec<Owned>,
}

/// A [`Raw`] that keeps its object alive.
enum Owned {
    Bytes(Vec<MaybeUninit<u8>>),
    Memory(ocl::core::Mem),
    Sampler(ocl::core::Sampler),
    Null,
    Local(usize),
    Svm(usize),
}

impl Owned {
    fn new(raw: &Raw) -> Self {
        match *raw {
            Raw::Bytes(bytes) => Self::Bytes(bytes.into()),
            Raw::Memory(memory) => Self::Memory(memory.clone()),
            Raw::Sampler(sampler) => Self::Sampler(sampler.clone()),
            Raw::Null => Self::Null,
            Raw::Local(size) => Self::Local(size),
            Raw::Svm(pointer) => Self::Svm(pointer.expose_provenance()),
        }
    }

    fn raw(&self) -> Raw<'_> {
        match self {
            Self::Bytes(bytes) => Raw::Bytes(bytes),
            Self::Memory(memory) => Raw::Memory(memory),
            Self::Sampler(sampler) => Raw::Sampler(sampler),
            Self::Null => Raw::Null,
            Self::Local(size) => Raw::Local(*size),
            Self::Svm(address) => Raw::Svm(std::ptr::with_exposed_provenance(*address)),
        }
    }
}

impl Sequence {
    /// An empty sequence for this queue.
    pub fn new(queue: &Queue) -> Self {
        Self {
            recorded: None,
            queue: queue.clone(),
            steps: Vec::new(),
            ready: false,
            order: Order::default(),
        }
    }

    /// Adds a launch. The sequence keeps its buffers, images and samplers alive.
    pub fn push<A: Args>(
        &mut self,
        kernel: &Kernel<A>,
        range: impl Into<Range>,
        args: A::At<'_>,
    ) -> Result<()> {
        let Some(&sizes) = range.into().sizes()? else {
            return Ok(());
        };
        let owned = A::raw(&args).as_ref().iter().map(Owned::new).collect();
        let own = kernel.try_clone()?;
        self.steps.push(Step {
            kernel: own.core,
            facts: own.facts,
            svm_pointers: own.svm_pointers,
            args: owned,
            sizes,
        });
        self.ready = false;
        Ok(())
    }

    /// Enqueues the launches, and returns without waiting for them.
    ///
    /// # Safety
    /// As for [`Kernel::launch`], for each launch. Slices and SVM that were pushed
    /// must still be alive, and the host must not touch them until this completes.
    pub unsafe fn replay(&mut self) -> Result<()> {
        // SAFETY: the caller vouches for the arguments and for what the kernels do.
        unsafe {
            if !self.ready {
                self.prepare()?;
            }
            if let Some(recorded) = &self.recorded {
                return recorded.enqueue();
            }
            for step in &self.steps {
                sys::kernel::enqueue(&self.queue, &step.kernel, &step.sizes, &[], None)?;
                self.order.keep(&self.queue)?;
            }
        }
        Ok(())
    }

    /// Whether the last replay went through `cl_khr_command_buffer`.
    pub fn uses_command_buffer(&self) -> bool {
        self.recorded.is_some()
    }

    /// # Safety
    /// The steps' arguments must be live, and of the right types.
    unsafe fn prepare(&mut self) -> Result<()> {
        self.release_recorded();
        for step in &self.steps {
            // SAFETY: the caller vouches for the arguments.
            unsafe {
                let mut binder = Binder::new(&step.kernel, &step.facts, &step.svm_pointers)?;
                for arg in &step.args {
                    binder.bind(arg.raw())?;
                }
            }
        }
        self.order = Order::of(&self.queue)?;
        let device = *self.queue.device();
        if !self.order.out_of_order
            && !self.steps.is_empty()
            && let Some(flags) = command_buffer_flags(device)
        {
            let platform = sys::device::platform_of(device)?;
            let steps = self.steps.iter().map(|step| (&step.kernel, &step.sizes));
            // SAFETY: we know this revision, and the caller vouches for the arguments.
            match unsafe { CommandBuffer::record(platform, &self.queue, flags, steps) } {
                Ok(recorded) => self.recorded = Some(recorded),
                Err(error) => log::debug!("no command buffer: {error}"),
            }
        }
        self.ready = true;
        Ok(())
    }

    /// Not every driver keeps a command buffer alive while it runs.
    fn release_recorded(&mut self) {
        if let Some(_recorded) = self.recorded.take() {
            let _ = context::finish(&self.queue);
        }
    }
}

/// The flags for a command buffer that can be enqueued while it runs, on a revision that we know.
fn command_buffer_flags(device: DeviceId) -> Option<u64> {
    const CAPABILITIES: u32 = 0x12A9;
    const CAN_BE_SIMULTANEOUS: u64 = 1 << 2;
    const SIMULTANEOUS_USE: u64 = 1;
    match sys::device::extension_version(device, "cl_khr_command_buffer")? {
        [0, 9, 0..=7] => {
            let capabilities = sys::device::device_info(device, CAPABILITIES).ok()?;
            (capabilities.number() & CAN_BE_SIMULTANEOUS != 0).then_some(SIMULTANEOUS_USE)
        }
        // From here on an in-order queue is enough.
        [0, 9, 8] | [1, 0, _] => Some(0),
        _ => None,
    }
}

impl Drop for Sequence {
    fn drop(&mut self) {
        self.release_recorded();
    }
}

impl fmt::Debug for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut tuple = f.debug_tuple("Sequence");
        for step in &self.steps {
            tuple.field(&step.facts.signature.name);
        }
        tuple.finish()
    }
}
