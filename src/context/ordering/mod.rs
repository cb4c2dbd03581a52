//! Keeps commands that use the same memory in the program's order, whatever their queues.
//!
//! OpenCL orders only the commands of one in-order queue. So each launch and transfer records
//! the memory that it uses in a table, and waits for the earlier commands that conflict with it.
//! Commands that share no memory, or only read it, never wait for each other.
//!
//! An event makes a launch up to half as slow again, so a launch asks for none while its memory
//! stays on one in-order queue. If another queue then needs that memory, a marker behind the
//! launch supplies the event.
//!
//! The driver is asked for an event's status only while the table is unlocked, because on
//! rusticl 22.3 the answer waits for a running kernel.

mod access;
mod table;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use ocl::Event;
use ocl::core::{CommandQueue, Mem};
use smallvec::SmallVec;

use crate::error::{Error, Result};
use crate::sys::context::{self as sys, Events};
pub(crate) use access::{Access, Footprint, Region};
use table::{End, Table, Use, table};

/// A command's event, copied out of the table.
struct Earlier {
    access: Access,
    queue: usize,
    event: Event,
}

type EarlierList = SmallVec<[Earlier; 64]>;

static FAILURES: AtomicU64 = AtomicU64::new(0);

/// How many failed commands have been reported.
#[inline]
pub(crate) fn failures() -> u64 {
    FAILURES.load(Relaxed)
}

/// Enqueues a command behind the earlier ones that it conflicts with. Unless it is `watched`,
/// it gets an event only if that order needs one.
#[inline(always)]
pub(crate) fn enqueue(
    queue: &CommandQueue,
    footprint: &mut Footprint,
    events: Events,
    watched: bool,
    mut command: impl FnMut(Events) -> Result<()>,
) -> Result<()> {
    let now = Some((queue.as_ptr().addr(), table::generation()));
    let needs_event = watched
        || !events.after.is_empty()
        || footprint.recorded != now && !can_go_unmarked(queue, footprint)?;
    if needs_event {
        return enqueue_watched(queue, &footprint.accesses, events, &mut command);
    }
    command(events)?;
    if footprint.recorded != Some((queue.as_ptr().addr(), table::generation())) {
        record_unmarked(queue, &footprint.accesses)?;
    }
    Ok(())
}

/// Whether the queue's own order is enough for a command with this footprint.
fn can_go_unmarked(queue: &CommandQueue, footprint: &mut Footprint) -> Result<bool> {
    let (accesses, mut locked) = (&footprint.accesses, table());
    let (address, generation) = (queue.as_ptr().addr(), table::generation());
    if accesses
        .iter()
        .all(|it| locked.renew(address, it, generation))
    {
        footprint.recorded = Some((address, generation));
        return Ok(true);
    }
    let context = sys::queue_context(queue)?;
    let earlier = accesses
        .iter()
        .flat_map(|&it| conflicts(&locked, context, it));
    let mut earlier = earlier.map(|index| &locked.uses[index]);
    Ok(!sys::is_out_of_order(queue)? && earlier.all(|it| it.queue == address || it.superseded))
}

#[cold]
fn record_unmarked(queue: &CommandQueue, accesses: &[Access]) -> Result<()> {
    let (context, mut table) = (sys::queue_context(queue)?, table());
    for &access in accesses {
        table.add_unmarked(queue, context, access);
    }
    let released = table.is_crowded().then(|| table.release_queues(None));
    drop(table);
    if released.is_some() {
        sweep(|_| true);
    }
    Ok(())
}

/// Like [`enqueue`], and the command gets an event. If it fails, the next command that needs
/// what it should have written reports that.
pub(crate) fn enqueue_watched(
    queue: &CommandQueue,
    accesses: &[Access],
    events: Events,
    command: &mut dyn FnMut(Events) -> Result<()>,
) -> Result<()> {
    let (address, context) = (queue.as_ptr().addr(), sys::queue_context(queue)?);
    let mut after = unfinished(events.after, context)?;
    let earlier = settle(earlier(context, Some(queue), accesses)?, sys::is_complete)?;
    if !after.is_empty() || earlier.iter().any(|it| it.queue != address) {
        // This command may wait for as long as a user event does. The launches before it get
        // their marker now, so that whoever needs them does not wait that long too.
        table().mark(address)?;
    }
    for it in &earlier {
        if !after.contains(&it.event) {
            after.push(it.event.clone());
        }
    }

    let mut event = Event::empty();
    command(Events::new(&after, &mut event))?;

    let mut table = table();
    for it in &earlier {
        let covers = |new: &Access| new.writes && new.region.contains(&it.access.region);
        if let Some(index) = table.find(&it.access, &it.event) {
            table.uses[index].superseded |= accesses.iter().any(covers);
        }
    }
    for &access in accesses {
        table.add(Use {
            access,
            queue: address,
            context,
            end: End::Event(event.clone()),
            superseded: false,
        });
    }
    let needs_sweep = table.needs_sweep();
    drop(table);
    // Another queue may wait only for a command that has been flushed. The command is enqueued
    // and may be using the caller's memory, so from here on nothing may fail.
    if let Err(error) = sys::flush(queue) {
        log::error!("{error}");
    }
    if needs_sweep {
        sweep(|it| !matches!(&it.end, End::Event(own) if *own == event));
    }
    if let Some(done) = events.done {
        *done = event;
    }
    Ok(())
}

/// Those of the caller's events that a command has yet to wait for.
///
/// A failed one is an error here: given one, PoCL 3.1 waits for ever and 7.1 runs the command.
fn unfinished(events: &[Event], context: usize) -> Result<SmallVec<[Event; 32]>> {
    let mut unfinished = SmallVec::new();
    for event in events {
        if sys::event_context(event)? != context {
            return Err(Error::Invalid(
                "an event to wait for belongs to another context".into(),
            ));
        }
        if !sys::is_complete(event)? {
            unfinished.push(event.clone());
        }
    }
    Ok(unfinished)
}

/// Runs a transfer to its end, after the earlier commands that it conflicts with.
///
/// It is the host that waits for those, so that the queue stays free for other threads.
pub(crate) fn blocking<T>(
    queue: &CommandQueue,
    access: Access,
    command: impl FnOnce(Events) -> Result<T>,
) -> Result<T> {
    let context = sys::queue_context(queue)?;
    wait(earlier(context, Some(queue), &[access])?)?;
    let blocks = table().blocking_contexts.contains(&context);
    let (address, ended) = (queue.as_ptr().addr(), table::next_generation());
    let result = sys::blocking(|events| command(Events { blocks, ..events }))?;
    // The launches that were on the queue before the transfer have ended too.
    table().uses.retain(|it| {
        it.queue != address
            || !matches!(it.end, End::Unmarked { generation } if generation <= ended)
    });
    Ok(result)
}

/// Waits for the commands that use SVM at these addresses.
pub(crate) fn wait_for_svm(context: usize, addresses: Range<usize>) -> Result<()> {
    let table = table();
    let uses = &table.uses[table.indices(addresses)];
    let writes: Vec<_> = uses
        .iter()
        .map(|it| Access::write(it.access.region))
        .collect();
    drop(table);
    wait(earlier(context, None, &writes)?)
}

/// Waits for all of a context's recorded commands.
pub(super) fn wait_for_all(context: usize) -> Result<()> {
    let _queues = table().release_queues(Some(context));
    wait(with_events(|it| it.context == context))
}

/// Waits for a transfer that was enqueued with this access.
pub(crate) fn wait_for_transfer(access: Access, event: &Event) -> Result<()> {
    let result = sys::wait(event);
    table().remove(&access, event);
    result.and(report_failures(access.region))
}

/// An error if a command that should have written the region has failed. It does not wait.
pub(crate) fn report_failures(region: Region) -> Result<()> {
    let read = Access::read(region);
    settle(
        with_events(|it| it.access.conflicts_with(&read)),
        sys::is_complete,
    )
    .map(drop)
}

/// Forgets the commands on an object that had this new one's handle before it.
pub(crate) fn note_new(memory: &Mem) {
    let (owner, mut table) = (memory.as_ptr().addr(), table());
    let stale = table.indices(owner..owner + 1);
    if table.uses.drain(stale).len() > 0 {
        table::next_generation();
    }
}

/// The indices of the uses that conflict with an access.
fn conflicts(table: &Table, context: usize, access: Access) -> impl Iterator<Item = usize> {
    let owner = access.region.owner;
    table.indices(owner..owner + 1).filter(move |&index| {
        let it = &table.uses[index];
        it.context == context && it.access.conflicts_with(&access)
    })
}

/// The events of the commands that must end before one with these accesses starts on `queue`.
fn earlier(
    context: usize,
    queue: Option<&CommandQueue>,
    accesses: &[Access],
) -> Result<EarlierList> {
    let own = queue.map(|queue| queue.as_ptr().addr());
    let out_of_order = queue.map_or(Ok(false), sys::is_out_of_order)?;
    let (mut table, mut earlier) = (table(), EarlierList::new());
    for &access in accesses {
        // Launches on one out-of-order queue are meant to overtake each other.
        let may_overtake = |it: &Use| out_of_order && Some(it.queue) == own && it.access.by_kernel;
        let is_skipped = |it: &Use| access.by_kernel && (it.superseded || may_overtake(it));
        let indices: SmallVec<[usize; 64]> = conflicts(&table, context, access)
            .filter(|&index| !is_skipped(&table.uses[index]))
            .collect();
        for index in indices {
            let Use { queue, ref end, .. } = table.uses[index];
            if Some(queue) != own && matches!(end, End::Unmarked { .. }) {
                table.mark(queue)?;
            }
            earlier.extend(copy(&table.uses[index]));
        }
    }
    Ok(earlier)
}

fn copy(it: &Use) -> Option<Earlier> {
    let End::Event(event) = &it.end else {
        return None;
    };
    Some(Earlier {
        access: it.access,
        queue: it.queue,
        event: event.clone(),
    })
}

fn with_events(chosen: impl Fn(&Use) -> bool) -> EarlierList {
    table()
        .uses
        .iter()
        .filter(|it| chosen(it))
        .filter_map(copy)
        .collect()
}

fn wait(earlier: EarlierList) -> Result<()> {
    settle(earlier, |event| sys::wait(event).map(|()| true)).map(drop)
}

/// Forgets the commands that have ended, and returns the others. It is an error if one that
/// should have written failed.
fn settle(
    mut earlier: EarlierList,
    is_complete: impl Fn(&Event) -> Result<bool>,
) -> Result<EarlierList> {
    let mut failure = None;
    earlier.retain(|it| {
        match is_complete(&it.event) {
            Ok(false) => return true,
            Err(error) if it.access.writes => failure = Some(error),
            _ => {}
        }
        table().remove(&it.access, &it.event);
        false
    });
    let Some(error) = failure else {
        return Ok(earlier);
    };
    FAILURES.fetch_add(1, Relaxed);
    Err(error)
}

/// Forgets those of the chosen commands that have completed, and returns whether any still runs.
/// A failed one stays, for the next user of its memory to report.
fn sweep(chosen: impl Fn(&Use) -> bool) -> bool {
    let (mut left, mut running) = (0, false);
    for it in with_events(chosen) {
        match sys::is_complete(&it.event) {
            Ok(false) => (left, running) = (left + 1, true),
            Err(_) if it.access.writes => left += 1,
            _ => table().remove(&it.access, &it.event),
        }
    }
    table().swept(left);
    running
}

/// Held by whatever can launch in a context. When the last is dropped, the table lets go of the
/// context's queues and events, which would keep the context alive.
pub(crate) struct Registration(usize);

impl Registration {
    pub fn new(context: usize) -> Self {
        table().register(context);
        Self(context)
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
        while sweep(|it| it.context == context) && start.elapsed() < TIMEOUT {
            thread::sleep(Duration::from_micros(100));
        }
        let failure = settle(with_events(|it| it.context == context), sys::is_complete);
        if let Err(error) = failure {
            log::error!("{error}");
        }
        // This finds what earlier contexts have left.
        sweep(|_| true);
    }
}
