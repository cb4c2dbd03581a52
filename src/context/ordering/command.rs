//! Enqueuing one command behind the earlier ones that it conflicts with.

use ocl::Event;
use ocl::core::CommandQueue;
use smallvec::SmallVec;

use super::access::Access;
use super::history::{Lane, Order};
use super::repeat::{Recorded, end_epoch};
use super::settle::{EarlierList, POLL, WAIT, settle, sweep, take_failures};
use super::table::{Claim, Table, table};
use crate::error::{Error, Result};
use crate::sys::context::{self as sys, Events};

/// A launch or a transfer that is about to be enqueued.
///
/// Its methods take a function that makes the `clEnqueue*` call with the events that it is given.
#[derive(Clone, Copy)]
pub(crate) struct Command<'a> {
    queue: &'a CommandQueue,
    accesses: &'a [Access],
    is_launch: bool,
}

impl<'a> Command<'a> {
    #[inline]
    pub fn launch(queue: &'a CommandQueue, accesses: &'a [Access]) -> Self {
        Self {
            queue,
            accesses,
            is_launch: true,
        }
    }

    #[inline]
    pub fn transfer(queue: &'a CommandQueue, accesses: &'a [Access]) -> Self {
        Self {
            is_launch: false,
            ..Self::launch(queue, accesses)
        }
    }

    /// Enqueues it. Without `needs_event`, it gets an event only if the order needs one.
    /// `recorded` is what earlier launches of the same kernel have left in the table.
    #[inline(always)]
    pub fn enqueue(
        self,
        recorded: &mut Recorded,
        events: Events,
        needs_event: bool,
        mut call: impl FnMut(Events) -> Result<()>,
    ) -> Result<()> {
        if !needs_event && events.after.is_empty() {
            if let Some(_epoch) = recorded.repeat(self.queue.as_ptr().addr(), self.accesses) {
                return call(events);
            } else if let Some((claim, context)) = self.claim_if_queue_orders_it()? {
                call(events)?;
                self.record_unmarked(claim, context, recorded);
                return Ok(());
            }
        }
        self.enqueue_with_event(events, &mut call)
    }

    /// Claims the memory and returns the context too, if the command need only follow its own queue.
    fn claim_if_queue_orders_it(self) -> Result<Option<(Claim, usize)>> {
        let queue = self.queue.as_ptr().addr();
        let (claim, mut table) = Claim::take(queue, self.accesses);
        let context = match table.context_of_in_order(queue) {
            Some(context) => context,
            None if sys::is_out_of_order(self.queue)? => return Ok(None),
            None => sys::queue_context(self.queue)?,
        };
        let order = Order::Implicit;
        let (lane, mut is_ordered) = (Lane { queue, order }, true);
        for access in self.accesses {
            table.for_overlapping(context, access.region, |_, history| {
                let mut earlier = history.predecessors(lane, access.writes);
                is_ordered &= earlier.all(|it| lane.follows(it.lane));
            });
        }
        drop(table);
        Ok(is_ordered.then_some((claim, context)))
    }

    fn record_unmarked(self, claim: Claim, context: usize, recorded: &mut Recorded) {
        let mut table = claim.finish();
        let is_crowded = table.record_unmarked(context, self.queue, self.accesses);
        recorded.add(self.queue.as_ptr().addr(), self.accesses);
        if is_crowded {
            let _queues = table.release_queues(None);
            drop(table);
            sweep(None, None);
        }
    }

    /// Enqueues it with an event. If it fails, the next command that needs what it should have
    /// written reports that.
    pub fn enqueue_with_event(
        self,
        events: Events,
        call: &mut dyn FnMut(Events) -> Result<()>,
    ) -> Result<()> {
        let (context, lane) = (sys::queue_context(self.queue)?, self.lane()?);
        let (event, _) = self.enqueue_and_record(context, lane, events.after, call)?;
        // The command is enqueued and may be using the caller's memory, so from here on nothing
        // may fail. Another queue may wait only for a command that has been flushed.
        if let Err(error) = self.fold(lane).and(sys::flush(self.queue)) {
            log::error!("{error}");
        }
        if table().needs_sweep() {
            sweep(None, Some(&event));
        }
        if let Some(done) = events.done {
            *done = event;
        }
        Ok(())
    }

    /// Runs it to its end.
    ///
    /// It is the host that waits for the earlier commands, so that the queue stays free for
    /// other threads.
    pub fn run<T>(self, call: impl FnOnce(Events) -> Result<T>) -> Result<T> {
        let (context, lane) = (sys::queue_context(self.queue)?, self.lane()?);
        let mut locked = table();
        let blocks = locked.blocking_contexts.contains(&context);
        mark_predecessors(&mut locked, context, Some(lane), self.accesses)?;
        drop(locked);
        settle(context, self.accesses, WAIT)?;

        let mut value = None;
        let (event, began) = self.enqueue_and_record(context, lane, &[], |events| {
            call(Events { blocks, ..events }).map(|it| value = Some(it))
        })?;
        let result = sys::wait(&event);
        let mut locked = table();
        for access in self.accesses {
            // Its own failure is reported here, and not again.
            (locked.history(access.region)).map(|it| it.end(&event, Ok(())));
        }
        if result.is_ok() {
            locked.forget_unmarked(lane.queue, began);
        }
        let needs_sweep = locked.needs_sweep();
        drop(locked);
        if needs_sweep {
            sweep(None, None);
        }
        result.map(|()| value.expect("the call has succeeded"))
    }

    fn lane(self) -> Result<Lane> {
        let order = match (sys::is_out_of_order(self.queue)?, self.is_launch) {
            (false, _) => Order::Implicit,
            (true, false) => Order::ByTable,
            (true, true) => Order::LeftToCaller,
        };
        let queue = self.queue.as_ptr().addr();
        Ok(Lane { queue, order })
    }

    /// Returns the command's event, and the table's clock before it was enqueued.
    fn enqueue_and_record(
        self,
        context: usize,
        lane: Lane,
        after: &[Event],
        call: impl FnOnce(Events) -> Result<()>,
    ) -> Result<(Event, u64)> {
        let mut wait_list = unfinished(after, context)?;
        let (claim, mut locked) = Claim::take(lane.queue, self.accesses);
        end_epoch(lane.queue);
        let mut earlier = self.predecessors(&mut locked, context, lane)?;
        drop(locked);
        earlier.settle(POLL);
        take_failures(context, self.accesses)?;
        wait_list.extend(earlier.into_wait_list());
        wait_list.sort_unstable_by_key(sys::address);
        wait_list.dedup();
        if !wait_list.is_empty() {
            // This command may wait for as long as a user event does. The launches before it get
            // their marker now, so that whoever needs them does not wait that long too.
            table().mark(lane.queue)?;
        }

        let (mut event, began) = (Event::empty(), claim.since);
        call(Events::new(&wait_list, &mut event))?;
        (claim.finish()).record(context, lane, self.accesses, &event);
        Ok((event, began))
    }

    /// The events that it must wait for. A transfer also gets those whose failure it must report.
    fn predecessors(self, table: &mut Table, context: usize, lane: Lane) -> Result<EarlierList> {
        mark_predecessors(table, context, Some(lane), self.accesses)?;
        let mut earlier = EarlierList::default();
        for access in self.accesses {
            table.for_overlapping(context, access.region, |region, history| {
                if !self.is_launch {
                    earlier.add(region, history.oldest_replaced(), false);
                }
                for it in history.predecessors(lane, access.writes) {
                    let must_be_listed = !lane.follows(it.lane);
                    if must_be_listed || !self.is_launch {
                        earlier.add(region, it.event.as_ref(), must_be_listed);
                    }
                }
            });
        }
        Ok(earlier)
    }

    /// Replaces a long list of commands on an out-of-order queue with one marker, so that the
    /// wait lists of later commands stay short.
    fn fold(self, lane: Lane) -> Result<()> {
        if lane.order == Order::Implicit {
            return Ok(());
        }
        for &Access { region, writes } in self.accesses {
            let mut crowd = EarlierList::default();
            if let Some(history) = table().history(region) {
                (history.crowd(lane, writes)).for_each(|it| crowd.add(region, Some(it), true));
            }
            crowd.settle(POLL);
            let running: Vec<_> = crowd.into_wait_list().collect();
            if !running.is_empty() {
                let mut marker = Event::empty();
                sys::marker(self.queue, Events::new(&running, &mut marker))?;
                if let Some(history) = table().history(region) {
                    history.fold(&running, &marker);
                }
            }
        }
        Ok(())
    }
}

/// Gives an event to each unmarked launch that conflicts with these accesses, unless a command in
/// this lane would follow it anyway.
pub(super) fn mark_predecessors(
    table: &mut Table,
    context: usize,
    lane: Option<Lane>,
    accesses: &[Access],
) -> Result<()> {
    let mut queues = SmallVec::<[usize; 8]>::new();
    for access in accesses {
        table.for_overlapping(context, access.region, |_, history| {
            let unmarked = (history.uses()).filter(|it| it.event.is_none());
            let conflicting = unmarked.filter(|it| it.writes || access.writes);
            let others = conflicting.filter(|it| Some(it.lane) != lane);
            queues.extend(others.map(|it| it.lane.queue));
        });
    }
    queues.into_iter().try_for_each(|queue| table.mark(queue))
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
