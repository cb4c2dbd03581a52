//! Transfers that run while the host goes on.

use std::ffi::c_void;
use std::{fmt, mem};

use ocl::{Event, Queue};

use crate::context::ordering::{self, Access, Command};
use crate::error::Result;
use crate::sys::context::Events;

/// A read or a write that has been started. It owns the vector until the driver is done with it.
///
/// Dropping it waits for the transfer. Forgetting it leaks the vector, which is safe.
#[must_use = "dropping a transfer waits for it"]
pub struct Transfer<T> {
    items: Vec<T>,
    event: Event,
    /// None once it has been waited for.
    access: Option<Access>,
}

impl<T> Transfer<T> {
    /// Has `command` enqueue a transfer from or to the vector's address.
    pub(super) fn start(
        queue: &Queue,
        access: Access,
        mut items: Vec<T>,
        after: &[Event],
        command: impl Fn(*mut c_void, Events) -> Result<()>,
    ) -> Result<Self> {
        let (host, mut event) = (items.as_mut_ptr().cast(), Event::empty());
        let events = Events::new(after, &mut event);
        Command::transfer(queue, &[access])
            .enqueue_with_event(events, &mut |events| command(host, events))?;
        Ok(Self {
            items,
            event,
            access: Some(access),
        })
    }

    /// The transfer's event, for other commands to wait for, or for [`Timing::of`](crate::Timing::of).
    pub fn event(&self) -> &Event {
        &self.event
    }

    /// Waits for the transfer, and gives the vector back. After a read it holds the data.
    pub fn wait(mut self) -> Result<Vec<T>> {
        self.finish()?;
        Ok(mem::take(&mut self.items))
    }

    fn finish(&mut self) -> Result<()> {
        let access = self.access.take();
        access.map_or(Ok(()), |access| {
            ordering::wait_for_transfer(access.region, &self.event)
        })
    }
}

impl<T> Drop for Transfer<T> {
    fn drop(&mut self) {
        if let Err(error) = self.finish() {
            log::error!("a transfer that was dropped: {error}");
        }
    }
}

impl<T> fmt::Debug for Transfer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Transfer({} items)", self.items.len())
    }
}
