//! Keeps commands that use the same memory in the program's order, whatever their queues.
//!
//! OpenCL orders only the commands of one in-order queue. So a [`table`] keeps a [`history`] for
//! each buffer and sub-buffer: its last writer, and its readers since. A new command waits for the
//! writer, and if it writes, for the readers too. Its cost does not grow with the number of
//! commands that are pending, only with that of the sub-buffers which it overlaps.
//!
//! An event makes a launch up to 50% slower, so a launch asks for none while its memory
//! stays on one in-order queue. We call such a launch *unmarked*. If another queue then needs that
//! memory, a marker behind the launch supplies the event.

mod access;
mod command;
mod history;
mod memory;
mod repeat;
mod settle;
mod table;

use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use ocl::Event;
use ocl::core::Mem;

use crate::error::Result;
use crate::sys;
pub(crate) use access::{Access, Region};
pub(crate) use command::Command;
pub(crate) use repeat::Recorded;
pub(crate) use settle::failures;
use settle::{POLL, Status, WAIT, settle, sweep};
use table::table;

/// Waits for the commands that use SVM at these addresses.
pub(crate) fn wait_for_svm(context: usize, addresses: Range<usize>) -> Result<()> {
    let writes = writes_of_all(context, |region| addresses.contains(&region.owner));
    command::mark_predecessors(&mut table(), context, None, &writes)?;
    settle(context, &writes, WAIT)
}

/// Waits for all of a context's recorded commands.
pub(super) fn wait_for_all(context: usize) -> Result<()> {
    let _queues = table().release_queues(Some(context));
    settle_all(context, WAIT)
}

fn settle_all(context: usize, has_ended: Status) -> Result<()> {
    settle(context, &writes_of_all(context, |_| true), has_ended)
}

/// A write to each of the context's chosen regions, which conflicts with every command there.
fn writes_of_all(context: usize, is_chosen: impl Fn(Region) -> bool) -> Vec<Access> {
    let table = table();
    let chosen = (table.all_memory()).filter(|&(own, region)| own == context && is_chosen(region));
    chosen.map(|(_, region)| Access::write(region)).collect()
}

/// Waits for a transfer that was enqueued on this region. It is an error if the transfer failed,
/// or a command that should have written the region.
pub(crate) fn wait_for_transfer(region: Region, event: &Event) -> Result<()> {
    let result = sys::context::wait(event);
    // Its own failure is reported here, and not again.
    table().history(region).map(|it| it.end(event, Ok(())));
    let earlier = settle(
        sys::context::event_context(event)?,
        &[Access::read(region)],
        POLL,
    );
    result.and(earlier)
}

/// An error if a command that should have written the memory has failed. It does not wait.
#[cfg(feature = "pyramid")]
pub(crate) fn report_failures(memory: &Mem) -> Result<()> {
    let read = Access::read(Region::of(memory));
    settle(sys::memory::context(memory)?, &[read], POLL)
}

/// Drivers reuse handles, so this drops any history that a freed object left under a new one's.
pub(crate) fn note_new(memory: &Mem) {
    table().forget(memory.as_ptr().addr());
}

/// Held by whatever can launch in a context. When the last is dropped, the table lets go of the
/// context's queues and events, which would keep the context alive.
pub(crate) struct Registration(usize);

impl Registration {
    pub fn new(context: usize) -> Self {
        table().register(context);
        Self(context)
    }

    /// The context's address.
    #[inline]
    pub fn context(&self) -> usize {
        self.0
    }

    /// Has the context's transfers block in the call, for a driver on which that is faster.
    pub fn use_blocking_calls(&self) {
        table().blocking_contexts.insert(self.0);
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        // A buffer may outlive this, so a command that still runs stays in the table, until a
        // later sweep. Waiting for it without a limit could be waiting for a user event.
        const TIMEOUT: Duration = Duration::from_millis(100);
        let (context, start) = (self.0, Instant::now());
        if !table().unregister(context) {
            return;
        }
        let _queues = table().release_queues(Some(context));
        while sweep(Some(context), None) && start.elapsed() < TIMEOUT {
            thread::sleep(Duration::from_micros(100));
        }
        if let Err(error) = settle_all(context, POLL) {
            log::error!("{error}");
        }
        // This finds what earlier contexts have left.
        sweep(None, None);
    }
}
