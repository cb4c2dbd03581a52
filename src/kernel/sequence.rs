//! Launches that are recorded once and replayed often.

use std::fmt;
use std::sync::Arc;

use ocl::Queue;

use super::arg::{Args, OwnedArg};
use super::check::check;
use super::footprint::Footprint;
use super::info::KernelInfo;
use super::limits::Limits;
use super::range::Range;
use super::seen::SeenSizes;
use super::typed::Kernel;
use crate::context::ordering::{Access, Command, Recorded};
use crate::device::Device;
use crate::error::Result;
use crate::sys::command_buffer::CommandBuffer;
use crate::sys::context::Events;
use crate::sys::{self, kernel::Sizes};

/// Launches that run one after the other, each time that they are replayed.
///
/// Arguments are fixed when a launch is pushed. Where `cl_khr_command_buffer` is the faster way,
/// the driver replays them itself.
pub struct Sequence {
    // First, so that it is released before what it refers to.
    recorded: Option<CommandBuffer>,
    queue: Queue,
    steps: Vec<Step>,
    /// The memory of all the steps, for the command buffer.
    accesses: Vec<Access>,
    in_table: Recorded,
    /// Whether the steps' arguments are set, and any command buffer is recorded.
    ready: bool,
    out_of_order: bool,
}

struct Step {
    /// A kernel of its own, whose arguments are set once.
    kernel: ocl::core::Kernel,
    info: Arc<KernelInfo>,
    limits: Limits,
    svm_pointers: Vec<usize>,
    sizes: Sizes,
    args: Vec<OwnedArg>,
    footprint: Footprint,
    seen: SeenSizes,
}

impl Sequence {
    /// An empty sequence for this queue.
    pub fn new(queue: &Queue) -> Self {
        Self {
            recorded: None,
            queue: queue.clone(),
            steps: Vec::new(),
            accesses: Vec::new(),
            in_table: Recorded::default(),
            ready: false,
            out_of_order: false,
        }
    }

    /// Adds a launch. The sequence keeps its buffers, images and samplers alive.
    pub fn push<A: Args>(
        &mut self,
        kernel: &Kernel<A>,
        range: impl Into<Range>,
        mut args: A::At<'_>,
    ) -> Result<()> {
        let Kernel {
            core,
            info,
            svm_pointers,
            mut footprint,
            ..
        } = kernel.try_clone()?;
        if A::TYPES.is_none() {
            check(&core, &info, A::types(&args))?;
        }
        let limits = info.limits_on(&core, &self.queue, &mut Vec::new())?.clone();
        let args = A::raw(&mut args);
        let args = args.as_ref();
        let Some(sizes) = limits.admit(&range.into(), args)? else {
            return Ok(());
        };
        footprint.set(&info, args, &svm_pointers)?;
        for access in &footprint.accesses {
            if !self.accesses.contains(access) {
                self.accesses.push(*access);
            }
        }
        self.steps.push(Step {
            kernel: core,
            info,
            limits,
            svm_pointers,
            sizes,
            args: args.iter().copied().map(OwnedArg::new).collect(),
            footprint,
            seen: SeenSizes::new(),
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
        if !self.ready {
            // SAFETY: the caller vouches for the arguments.
            unsafe { self.prepare() }?;
        }
        let queue = &self.queue;
        if let Some(recorded) = &self.recorded {
            let first = &mut self.steps[0];
            let needs_event = first.seen.insert(&first.limits.device, &first.sizes);
            let command = Command::launch(queue, &self.accesses);
            return command.enqueue(
                &mut self.in_table,
                Events::default(),
                needs_event,
                |events| {
                    // SAFETY: the caller vouches for what the kernels do.
                    unsafe { recorded.enqueue(events) }
                },
            );
        }
        for Step {
            kernel,
            limits,
            sizes,
            footprint,
            seen,
            ..
        } in &mut self.steps
        {
            let (command, needs_event) = (
                Command::launch(queue, &footprint.accesses),
                seen.insert(&limits.device, sizes),
            );
            let launched = command.enqueue(
                &mut footprint.recorded,
                Events::default(),
                needs_event,
                |events| {
                    // SAFETY: the caller vouches for what the kernel does.
                    unsafe { sys::kernel::enqueue(queue, kernel, sizes, events) }
                },
            );
            launched.map_err(|error| limits.explain(error, sizes))?;
            if self.out_of_order {
                sys::context::barrier(queue)?;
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
            let args: Vec<_> = step.args.iter().map(OwnedArg::raw).collect();
            // SAFETY: the caller vouches for the arguments.
            unsafe { step.info.set_args(&step.kernel, &args, &step.svm_pointers) }?;
        }
        self.out_of_order = sys::context::is_out_of_order(&self.queue)?;
        // Intel records a launch that it will refuse, and then does not say why.
        let is_doubtful = |step: &Step| step.limits.broken_rule(&step.sizes).is_some();
        if !self.out_of_order
            && !self.steps.iter().any(is_doubtful)
            && let Some(first) = self.steps.first()
            && let Some(flags) = command_buffer_flags(&first.limits.device)
        {
            let platform = first.limits.device.platform_handle;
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
            let _ = sys::context::finish(&self.queue);
        }
    }
}

/// The flags for a command buffer that can be enqueued while it runs, on a revision that we know.
fn command_buffer_flags(device: &Device) -> Option<u64> {
    const CAPABILITIES: u32 = 0x12A9;
    const CAN_BE_SIMULTANEOUS: u64 = 1 << 2;
    const SIMULTANEOUS_USE: u64 = 1;
    if device.workarounds.command_buffers_are_slow {
        return None;
    }
    match sys::device::extension_version(device.handle, "cl_khr_command_buffer")? {
        [0, 9, 0..=7] => {
            (device.number(CAPABILITIES) & CAN_BE_SIMULTANEOUS != 0).then_some(SIMULTANEOUS_USE)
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
            tuple.field(&step.info.signature.name);
        }
        tuple.finish()
    }
}
