//! The process's record of the memory that unfinished commands use.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use ocl::Event;
use ocl::core::CommandQueue;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::access::{Access, Region};
use super::history::{History, Lane, Order, Use};
use super::memory::Memory;
use super::repeat::end_epoch;
use crate::error::Result;
use crate::sync::lock;
use crate::sys::{self, context::Events};

/// When this many regions wait for a marker on one queue, or this many queues are kept alive, all
/// queues get a marker. Only then can the finished launches be found and forgotten.
const MAX_UNMARKED_REGIONS: usize = 1024;
const MAX_QUEUES: usize = 32;
/// How many records are kept ready for memory that has none, so that launches need not allocate.
const SPARE_RECORDS: usize = 32;

static TABLE: Mutex<Table> = Mutex::new(Table {
    memory: FxHashMap::with_hasher(FxBuildHasher),
    spare: Vec::new(),
    queues: Vec::new(),
    claims: Vec::new(),
    waiting_threads: 0,
    clock: 0,
    registrations: BTreeMap::new(),
    blocking_contexts: BTreeSet::new(),
    events_added: 0,
    sweep_cost: 0,
});
static CLAIM_ENDED: Condvar = Condvar::new();

/// There is one table for all contexts, because a transfer is given only an `ocl::Buffer`, from
/// which we cannot reach our own state for its context.
#[inline]
pub(super) fn table() -> MutexGuard<'static, Table> {
    lock(&TABLE)
}

pub(super) struct Table {
    /// By the owner of the regions.
    memory: FxHashMap<usize, Memory>,
    spare: Vec<Memory>,
    queues: Vec<UnmarkedQueue>,
    /// The memory of the commands that threads are enqueuing right now.
    claims: Vec<Claimed>,
    waiting_threads: usize,
    /// Advances with each claim, and with each launch that is recorded without an event.
    clock: u64,
    /// How many `Registration`s each context has.
    registrations: BTreeMap<usize, usize>,
    /// The registered contexts in which a transfer that we wait for blocks in the call.
    pub blocking_contexts: BTreeSet<usize>,
    /// How many uses have got an event since the last sweep.
    events_added: usize,
    /// The events and records that survived the last sweep, which the next must look at again.
    sweep_cost: usize,
}

/// An in-order queue that has had launches without an event.
pub(super) struct UnmarkedQueue {
    queue: CommandQueue,
    context: usize,
    /// The regions whose histories may hold such a launch.
    regions: SmallVec<[Region; 16]>,
    /// The table's clock at the last such launch.
    last_launch: u64,
}

struct Claimed {
    since: u64,
    queue: usize,
    access: Access,
}

/// Keeps other threads from enqueuing a conflicting command, from when a command's predecessors
/// are looked up until it is recorded. The table itself is unlocked while the driver is called.
pub(super) struct Claim {
    /// The table's clock when the claim began.
    pub since: u64,
}

impl Claim {
    /// Waits until no other thread is enqueuing a command that conflicts with these accesses.
    #[inline]
    pub fn take(queue: usize, accesses: &[Access]) -> (Self, MutexGuard<'static, Table>) {
        // Two readers on one queue must be recorded in the order in which they were enqueued.
        let conflicts = |other: &Claimed| {
            let is_exclusive = |own: &Access| own.writes || other.access.writes;
            accesses.iter().any(|own| {
                own.region.overlaps(&other.access.region)
                    && (is_exclusive(own) || queue == other.queue)
            })
        };
        let mut table = table();
        while table.claims.iter().any(conflicts) {
            table.waiting_threads += 1;
            table = (CLAIM_ENDED.wait(table)).unwrap_or_else(PoisonError::into_inner);
            table.waiting_threads -= 1;
        }
        table.clock += 1;
        let since = table.clock;
        (table.claims).extend(accesses.iter().map(|&access| Claimed {
            since,
            queue,
            access,
        }));
        (Self { since }, table)
    }

    /// Ends the claim, and returns the table so that the command can be recorded at once.
    #[inline]
    pub fn finish(self) -> MutexGuard<'static, Table> {
        std::mem::ManuallyDrop::new(self).release()
    }

    #[inline]
    fn release(&self) -> MutexGuard<'static, Table> {
        let mut table = table();
        table.claims.retain(|it| it.since != self.since);
        if table.waiting_threads > 0 {
            CLAIM_ENDED.notify_all();
        }
        table
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        drop(self.release());
    }
}

impl Table {
    pub fn register(&mut self, context: usize) {
        *self.registrations.entry(context).or_default() += 1;
        self.spare.resize_with(SPARE_RECORDS, Memory::new);
        self.memory.reserve(SPARE_RECORDS);
        self.claims.reserve(SPARE_RECORDS);
        self.queues.reserve(MAX_QUEUES);
    }

    /// Returns whether that was the context's last registration.
    pub fn unregister(&mut self, context: usize) -> bool {
        self.registrations
            .entry(context)
            .and_modify(|count| *count -= 1);
        self.registrations.retain(|_, count| *count > 0);
        (self.blocking_contexts).retain(|context| self.registrations.contains_key(context));
        !self.registrations.contains_key(&context)
    }

    /// The history of exactly this region, if there is one.
    pub fn history(&mut self, region: Region) -> Option<&mut History> {
        self.memory.get_mut(&region.owner)?.history(region)
    }

    /// Calls `visit` with each history whose region overlaps this one.
    #[inline]
    pub fn for_overlapping(
        &mut self,
        context: usize,
        region: Region,
        visit: impl FnMut(Region, &mut History),
    ) {
        let memory = self.memory.get_mut(&region.owner);
        if let Some(memory) = memory.filter(|it| it.context == context) {
            memory.for_overlapping(region, visit);
        }
    }

    /// The context and the whole region of each memory that has a record.
    pub fn all_memory(&self) -> impl Iterator<Item = (usize, Region)> {
        (self.memory.iter()).map(|(&owner, memory)| (memory.context, Region::whole(owner)))
    }

    /// Forgets the commands on an object that has been freed.
    pub fn forget(&mut self, owner: usize) {
        if self.memory.remove(&owner).is_some() {
            (self.queues.iter()).for_each(|it| end_epoch(it.queue.as_ptr().addr()));
        }
    }

    #[inline]
    fn memory(&mut self, context: usize, owner: usize) -> &mut Memory {
        // The address may have been that of an object in another context, which has been freed.
        if (self.memory.get(&owner)).is_some_and(|it| it.context != context) {
            self.forget(owner);
        }
        self.memory.entry(owner).or_insert_with(|| {
            let mut spare = self.spare.pop().unwrap_or_else(Memory::new);
            spare.context = context;
            spare
        })
    }

    /// Records a command that has an event.
    pub fn record(&mut self, context: usize, lane: Lane, accesses: &[Access], event: &Event) {
        for &Access { region, writes } in accesses {
            let event = Some(event.clone());
            let new = Use {
                lane,
                writes,
                event,
            };
            self.memory(context, region.owner).record(region, new);
        }
        self.events_added += accesses.len();
    }

    /// The context of a queue, if the table knows that the queue is in order.
    #[inline]
    pub fn context_of_in_order(&self, queue: usize) -> Option<usize> {
        Some(self.queues[self.queue_index(queue)?].context)
    }

    #[inline]
    fn queue_index(&self, queue: usize) -> Option<usize> {
        (self.queues.iter()).position(|it| it.queue.as_ptr().addr() == queue)
    }

    /// Records a launch that has no event, on an in-order queue. Returns whether such launches
    /// have piled up, so that it is time to [release the queues](Self::release_queues).
    #[inline]
    pub fn record_unmarked(
        &mut self,
        context: usize,
        queue: &CommandQueue,
        accesses: &[Access],
    ) -> bool {
        let lane = Lane {
            queue: queue.as_ptr().addr(),
            order: Order::Implicit,
        };
        let index = self.queue_index(lane.queue).unwrap_or_else(|| {
            self.queues.push(UnmarkedQueue {
                queue: queue.clone(),
                context,
                regions: SmallVec::new(),
                last_launch: 0,
            });
            self.queues.len() - 1
        });
        for &Access { region, writes } in accesses {
            let memory = self.memory(context, region.owner);
            let is_listed =
                (memory.history(region)).is_some_and(|it| it.lacks_event_on(lane.queue));
            let new = Use {
                lane,
                writes,
                event: None,
            };
            memory.record(region, new);
            if !is_listed {
                self.queues[index].regions.push(region);
            }
        }
        self.clock += 1;
        self.queues[index].last_launch = self.clock;
        self.queues[index].regions.len() >= MAX_UNMARKED_REGIONS || self.queues.len() >= MAX_QUEUES
    }

    /// Enqueues a marker, and gives its event to the queue's unmarked launches.
    pub fn mark(&mut self, queue: usize) -> Result<()> {
        let index = self.queue_index(queue);
        let Some(index) = index.filter(|&index| !self.queues[index].regions.is_empty()) else {
            return Ok(());
        };
        end_epoch(queue);
        let mut marker = Event::empty();
        sys::context::marker(&self.queues[index].queue, Events::new(&[], &mut marker))?;
        self.events_added += self.queues[index].regions.len();
        self.set_marker(index, Some(&marker));
        sys::context::flush(&self.queues[index].queue)
    }

    /// Forgets the queue's launches that have no event, if all were recorded before this time.
    /// The caller has seen a later command on that queue complete.
    pub fn forget_unmarked(&mut self, queue: usize, before: u64) {
        let index = self.queue_index(queue);
        if let Some(index) = index.filter(|&index| self.queues[index].last_launch < before) {
            self.set_marker(index, None);
        }
    }

    fn set_marker(&mut self, index: usize, marker: Option<&Event>) {
        let queue = self.queues[index].queue.as_ptr().addr();
        end_epoch(queue);
        while let Some(region) = self.queues[index].regions.pop() {
            if let Some(history) = self.history(region) {
                history.mark(queue, marker);
            }
        }
    }

    /// Marks the queues of a context, or all, and gives them up. Drop them once the table is
    /// unlocked: releasing a queue may wait for its commands.
    pub fn release_queues(&mut self, context: Option<usize>) -> Vec<UnmarkedQueue> {
        let is_chosen = |it: &UnmarkedQueue| context.is_none_or(|context| context == it.context);
        for index in 0..self.queues.len() {
            if is_chosen(&self.queues[index])
                && let Err(error) = self.mark(self.queues[index].queue.as_ptr().addr())
            {
                log::error!("other queues cannot wait for this one's launches: {error}");
                self.set_marker(index, None);
            }
        }
        self.queues.extract_if(.., |it| is_chosen(it)).collect()
    }

    /// Whether enough events were added for a sweep to cost each of them little.
    pub fn needs_sweep(&self) -> bool {
        self.events_added > self.sweep_cost.max(16)
    }

    /// Ends a sweep that has left this many events, and drops the records that are empty now.
    pub fn end_sweep(&mut self, events_left: usize) {
        let empty = self.memory.extract_if(|_, memory| memory.tidy());
        self.spare.extend(empty.map(|(_, memory)| memory));
        self.spare.truncate(SPARE_RECORDS);
        // A sweep's time grows with the map's capacity.
        (self.memory).shrink_to(4 * self.memory.len().max(SPARE_RECORDS));
        (self.events_added, self.sweep_cost) = (0, events_left + self.memory.len());
    }
}
