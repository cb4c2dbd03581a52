//! Keeping a pyramid's commands in order, whatever the queue.

use ocl::{Buffer, Event, Queue};

use crate::context::{OpenCl, QueueOptions};
use crate::error::{Error, Result};
use crate::kernel::{Args, Kernel, Range};
use crate::sys::context::Order;

/// A queue on which each launch follows all that came before, and precedes all that comes after.
pub(super) struct Lane {
    queue: Queue,
    order: Order,
    /// Reads the total while the positions are being written. In line behind them, that
    /// read would be a tenth of a GPU's whole time.
    side: Queue,
}

impl Lane {
    pub fn new(cl: &OpenCl) -> Result<Self> {
        Ok(Self {
            queue: cl.queue().clone(),
            order: Order::of(cl.queue())?,
            side: cl.new_queue(cl.device(), QueueOptions::new())?,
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
        let range = Range::from(u64::from(items).next_multiple_of(group.into())).local(group);
        self.order.keep(&self.queue)?;
        let launch = kernel.on(&self.queue);
        // SAFETY: the caller's promise is the same.
        unsafe {
            match event {
                Some(event) => *event = launch.launch_event(range, args)?,
                None => launch.launch(range, args)?,
            }
        }
        self.order.keep(&self.queue)
    }

    /// Reads the start of a buffer as soon as one of our launches has completed.
    pub fn read_after(&self, launch: &Event, from: &Buffer<u32>, to: &mut [u32]) -> Result<()> {
        self.queue.flush()?;
        let read = from.read(to).queue(&self.side).ewait(launch).enq();
        read.map_err(|error| Error::from_ocl("clEnqueueReadBuffer", error))
    }
}
