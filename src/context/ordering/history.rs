//! The unfinished commands on one region of memory, and which of them a new command waits for.

use std::collections::VecDeque;
use std::mem;

use ocl::Event;

use crate::error::{Error, Result};

/// With this many commands of one out-of-order queue in a list, one marker replaces them.
const MAX_SIDE_BY_SIDE: usize = 32;

/// A command's queue, and how the command is ordered with others on that queue.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Lane {
    /// The queue's address.
    pub queue: usize,
    pub order: Order,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    /// The queue is in order.
    Implicit,
    /// A transfer on an out-of-order queue. It waits as if it were on a queue of its own.
    ByTable,
    /// A launch on an out-of-order queue. Only the caller's events order it with other such launches.
    LeftToCaller,
}

impl Lane {
    /// Whether a command in this lane follows an earlier one without being given its event.
    #[inline]
    pub fn follows(self, earlier: Self) -> bool {
        self == earlier && self.order == Order::Implicit
    }

    /// Whether a command in this lane must not be made to wait for an earlier one.
    #[inline]
    fn may_overtake(self, earlier: Self) -> bool {
        self == earlier && self.order == Order::LeftToCaller
    }
}

/// One command's use of the region.
#[derive(Clone)]
pub(super) struct Use {
    pub lane: Lane,
    pub writes: bool,
    /// The command's own event, or that of a marker behind it. A launch on an in-order queue has
    /// none until another queue needs one.
    pub event: Option<Event>,
}

impl Use {
    fn has(&self, event: &Event) -> bool {
        self.event.as_ref() == Some(event)
    }
}

#[derive(Default)]
pub(super) struct History {
    /// The last command that writes. There are several only if they are launches on one
    /// out-of-order queue, and then the launches that read between them are here too. After a
    /// failure, the `replaced` writers are also put back here.
    writers: Vec<Use>,
    /// What such launches have waited for. The next launch on their queue waits for this too.
    before_writers: Vec<Use>,
    /// The commands that read and came after the `writers`. Of an in-order queue, only the last.
    readers: Vec<Use>,
    /// Earlier writers, in the order in which they were replaced. Nothing needs to wait for them,
    /// but they may still fail, and not every driver passes a failure on to the commands that waited.
    replaced: VecDeque<Use>,
    /// An in-order queue that has already waited for the `writers`, in a read of the whole buffer.
    awaited_by: Option<Lane>,
    /// Why a writer failed, until that is reported.
    failure: Option<Error>,
}

impl History {
    /// An empty history, with room for a few launches to be recorded without allocating.
    pub fn with_room() -> Self {
        Self {
            writers: Vec::with_capacity(2),
            readers: Vec::with_capacity(2),
            replaced: VecDeque::with_capacity(MAX_SIDE_BY_SIDE),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.uses().next().is_none() && self.replaced.is_empty() && self.failure.is_none()
    }

    /// The last writers and the readers since.
    pub fn uses(&self) -> impl Iterator<Item = &Use> {
        self.writers.iter().chain(&self.readers)
    }

    pub fn oldest_replaced(&self) -> Option<&Event> {
        self.replaced.front()?.event.as_ref()
    }

    /// The commands that must end before a new one starts.
    #[inline]
    pub fn predecessors(&self, lane: Lane, writes: bool) -> impl Iterator<Item = &Use> {
        let writers = match self.joins_writers(lane) {
            true => &self.before_writers[..],
            false if self.awaited_by == Some(lane) => &[],
            false => &self.writers,
        };
        let readers = if writes { &self.readers[..] } else { &[] };
        let readers = readers.iter().filter(move |it| !lane.may_overtake(it.lane));
        writers.iter().chain(readers)
    }

    #[inline]
    fn joins_writers(&self, lane: Lane) -> bool {
        (self.writers.first()).is_some_and(|first| lane.may_overtake(first.lane))
    }

    /// Whether a launch on this queue is recorded without an event.
    #[inline]
    pub fn lacks_event_on(&self, queue: usize) -> bool {
        (self.uses()).any(|it| it.lane.queue == queue && it.event.is_none())
    }

    /// Adds a command that waits for its [`predecessors`](Self::predecessors).
    #[inline]
    pub fn record(&mut self, new: Use) {
        if !new.writes {
            self.readers.retain(|it| !new.lane.follows(it.lane));
            return self.readers.push(new);
        }
        self.awaited_by = None;
        match new.lane.order {
            Order::LeftToCaller => self.keep_what_overtakers_need(new.lane),
            Order::Implicit | Order::ByTable => self.replace_all(),
        }
        self.writers.push(new);
    }

    /// Prepares for a launch that writes on an out-of-order queue. Later launches there will not
    /// wait for it, so they must wait for whatever it has waited for.
    fn keep_what_overtakers_need(&mut self, lane: Lane) {
        let joins = self.joins_writers(lane);
        let is_waited_for = |reader: &Use| !lane.may_overtake(reader.lane);
        if !joins || self.readers.iter().any(is_waited_for) {
            // If it joins the writers, those readers have waited for all of them.
            self.before_writers.clear();
            if !joins {
                self.before_writers.extend_from_slice(&self.writers);
            }
            (self.before_writers).extend(self.readers.extract_if(.., |it| is_waited_for(it)));
            self.replace_writers();
        }
        self.writers.append(&mut self.readers);
    }

    #[inline]
    fn replace_all(&mut self) {
        self.replace_writers();
        self.before_writers.clear();
        self.readers.clear();
    }

    #[inline]
    fn replace_writers(&mut self) {
        while let Some(writer) = self.writers.pop() {
            if writer.writes && writer.event.is_some() {
                self.replaced.push_back(writer);
            }
        }
    }

    /// Notes that a command on this in-order queue has waited for the writers. Later commands there
    /// follow it, so their wait lists can leave those out.
    pub fn note_awaited_by(&mut self, lane: Lane) {
        self.awaited_by = Some(lane);
    }

    /// Takes over from a part of this region, once a writer here has waited for all its commands.
    pub fn absorb(&mut self, mut part: Self) {
        part.replace_writers();
        self.replaced.append(&mut part.replaced);
        self.failure = self.failure.take().or(part.failure);
    }

    /// Gives the marker's event to the queue's unmarked launches. With `None`, it removes them.
    pub fn mark(&mut self, queue: usize, marker: Option<&Event>) {
        for uses in [&mut self.writers, &mut self.readers] {
            uses.retain_mut(|it| {
                if it.lane.queue == queue && it.event.is_none() {
                    it.event = marker.cloned();
                    return marker.is_some();
                }
                true
            });
        }
    }

    /// The events of a lane's writers or readers, if there are too many to wait for one by one.
    pub fn crowd(&self, lane: Lane, writes: bool) -> impl Iterator<Item = &Event> {
        let uses = if writes { &self.writers } else { &self.readers };
        let own = uses.iter().filter(move |it| it.lane == lane);
        let is_crowd = own.clone().count() >= MAX_SIDE_BY_SIDE;
        own.filter(move |_| is_crowd).flat_map(|it| &it.event)
    }

    /// Replaces the commands that have these events with a marker that waits for them.
    pub fn fold(&mut self, events: &[Event], marker: &Event) {
        for uses in [&mut self.writers, &mut self.readers] {
            let is_folded = |it: &mut Use| events.iter().any(|event| it.has(event));
            let folded: Vec<_> = uses.extract_if(.., is_folded).collect();
            uses.extend(folded.first().map(|first| Use {
                lane: first.lane,
                writes: folded.iter().any(|it| it.writes),
                event: Some(marker.clone()),
            }));
            (self.replaced).extend(folded.into_iter().filter(|it| it.writes));
        }
    }

    /// Forgets a command that has ended. If it was the oldest of the replaced writers, this
    /// returns the next one's event.
    pub fn end(&mut self, event: &Event, result: Result<()>) -> Option<Event> {
        let was_oldest = self.oldest_replaced() == Some(event);
        if was_oldest {
            self.replaced.pop_front();
        }
        let wrote = was_oldest || self.writers.iter().any(|it| it.writes && it.has(event));
        if let (true, Err(error)) = (wrote, result) {
            self.failure.get_or_insert(error);
        }
        for uses in [&mut self.writers, &mut self.readers] {
            uses.retain(|it| !it.has(event));
        }
        let is_needed = !self.writers.is_empty();
        (self.before_writers).retain(|it| is_needed && !it.has(event));
        self.oldest_replaced().filter(|_| was_oldest).cloned()
    }

    /// Returns a writer's failure, once.
    pub fn take_failure(&mut self) -> Option<Error> {
        let failure = self.failure.take()?;
        // A command can fail before those that it waited for have ended, so later commands must
        // wait for those again.
        let unfinished = mem::take(&mut self.replaced).into_iter().map(|mut it| {
            it.lane.order = Order::ByTable;
            it
        });
        self.writers.splice(..0, unfinished);
        self.awaited_by = None;
        Some(failure)
    }
}
