//! Keeping a pyramid's commands in order, whatever the queue.

use ocl::{Buffer, Event, Queue};

use crate::context::{OpenCl, QueueOptions};
use crate::error::Result;
use crate::kernel::{Args, Kernel, Range};
use crate::sys::{self, context::Events};

/// A queue on which each launch follows all that came before, and precedes all that comes after.
pub(super) struct OrderedQueue {
    queue: Queue,
    out_of_order: bool,
    /// A second queue, which reads the total while the positions are being written. On the first,
    /// the read would wait for them, which adds a tenth to a GPU's time.
    side: Queue,
    /// Whether that read blocks in the call.
    blocks: bool,
}

impl OrderedQueue {
    pub fn new(cl: &OpenCl) -> Result<Self> {
        Ok(Self {
            queue: cl.queue().clone(),
            out_of_order: sys::context::is_out_of_order(cl.queue())?,
            side: cl.new_queue(cl.device(), QueueOptions::new())?,
            blocks: cl.device().workarounds.transfers_are_slow_unless_blocking,
        })
    }

    /// Launches at least `items` work-items, in groups of `group`, and fills in any `event`.
    ///
    /// # Safety
    /// As for [`Kernel::launch`].
    pub unsafe fn run<A: Args>(
        &self,
        kernel: &mut Kernel<A>,
        (items, group): (u32, u32),
        args: A::At<'_>,
        event: Option<&mut Event>,
    ) -> Result<()> {
        let range = Range::from(items).local(group).round_up();
        self.barrier()?;
        let launch = kernel.on(&self.queue);
        // SAFETY: the caller's promise is the same.
        unsafe {
            match event {
                Some(event) => *event = launch.launch_event(range, args)?,
                None => launch.launch(range, args)?,
            }
        }
        self.barrier()
    }

    /// Reads the start of a buffer as soon as one of our launches has completed.
    pub fn read_after(&self, launch: &Event, from: &Buffer<u32>, to: &mut [u32]) -> Result<()> {
        // Some drivers mishandle a wait list whose event has failed already.
        sys::context::is_complete(launch)?;
        sys::context::flush(&self.queue)?;
        let (bytes, to, after) = (
            0..size_of_val(to),
            to.as_mut_ptr().cast(),
            std::slice::from_ref(launch),
        );
        sys::context::blocking(|events| {
            let events = Events {
                after,
                blocks: self.blocks,
                ..events
            };
            // SAFETY: the slice has room, and is borrowed until the read has ended.
            unsafe { sys::memory::read(&self.side, from, bytes, to, events) }
        })?;
        sys::context::wait(launch)
    }

    fn barrier(&self) -> Result<()> {
        if self.out_of_order {
            sys::context::barrier(&self.queue)?;
        }
        Ok(())
    }
}
