//! The process's list of the commands that may still be using memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard};

use ocl::Event;
use ocl::core::CommandQueue;

use super::access::Access;
use crate::error::Result;
use crate::sync::lock;
use crate::sys::{self, context::Events};

/// After this many uses without an event, all get one, so that the finished ones can be found.
const MAX_UNMARKED: usize = 1024;
/// The same for their queues, which the table keeps alive.
const MAX_QUEUES: usize = 32;

static TABLE: Mutex<Table> = Mutex::new(Table {
    uses: Vec::new(),
    queues: Vec::new(),
    registrations: BTreeMap::new(),
    blocking_contexts: BTreeSet::new(),
    unmarked_added: 0,
    events_added: 0,
    events_left: 0,
});

/// It is one for all contexts, because an `ocl::Buffer` leads to no state of ours.
#[inline]
pub(super) fn table() -> MutexGuard<'static, Table> {
    lock(&TABLE)
}

/// Advances whenever a use is added, or uses without an event are about to leave the table.
///
/// While it stands still, a launch that repeats an earlier one need not look at the table. If it
/// advances during a launch, the earlier record may be gone, and the launch records itself again.
static GENERATION: AtomicU64 = AtomicU64::new(0);

#[inline]
pub(super) fn generation() -> u64 {
    GENERATION.load(SeqCst)
}

/// Returns the generation that ends.
pub(super) fn next_generation() -> u64 {
    GENERATION.fetch_add(1, SeqCst)
}

/// An access by a command that may not have ended. Queues and contexts go by their addresses.
pub(super) struct Use {
    pub access: Access,
    pub queue: usize,
    pub context: usize,
    pub end: End,
    /// A later command has waited for this one and writes all its region, so launches need wait
    /// only for that one. This one stays to report its failure, which PoCL 7.1 passes on only to
    /// commands that were enqueued before it failed.
    pub superseded: bool,
}

/// How to tell that a use has ended.
pub(super) enum End {
    /// The command's own event, or that of a marker behind it.
    Event(Event),
    /// There is no event yet. The queue is in order, so a marker on it will do.
    Unmarked { generation: u64 },
}

pub(super) struct Table {
    /// Sorted by the owner of their region.
    pub uses: Vec<Use>,
    /// The queues of the unmarked uses, with their contexts.
    queues: Vec<(CommandQueue, usize)>,
    /// How many `Registration`s each context has.
    registrations: BTreeMap<usize, usize>,
    /// The registered contexts in which a transfer that we wait for blocks in the call.
    pub blocking_contexts: BTreeSet<usize>,
    unmarked_added: usize,
    /// Uses that got an event since the last sweep, and those that the sweep left.
    events_added: usize,
    events_left: usize,
}

impl Table {
    pub fn register(&mut self, context: usize) {
        *self.registrations.entry(context).or_default() += 1;
        // With this room, launches need not allocate.
        self.uses.reserve(2 * MAX_UNMARKED);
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

    /// The indices of the uses whose owner is in this range.
    pub fn indices(&self, owners: Range<usize>) -> Range<usize> {
        self.first_of(owners.start)..self.first_of(owners.end)
    }

    #[inline]
    fn first_of(&self, owner: usize) -> usize {
        self.uses
            .partition_point(|it| it.access.region.owner < owner)
    }

    /// Whether an earlier launch on the queue has left a record that stands for this access
    /// too, while no other queue is in the way. The record is then kept fresh.
    #[inline]
    pub fn renew(&mut self, queue: usize, access: &Access, now: u64) -> bool {
        let (owner, mut found) = (access.region.owner, false);
        let first = self.first_of(owner);
        let same_owner = |it: &&mut Use| it.access.region.owner == owner;
        for it in self.uses[first..].iter_mut().take_while(same_owner) {
            match &mut it.end {
                _ if it.queue != queue && !it.superseded && it.access.conflicts_with(access) => {
                    return false;
                }
                End::Unmarked { generation } if it.queue == queue && it.access == *access => {
                    (*generation, found) = (now, true);
                }
                _ => {}
            }
        }
        found
    }

    /// Records a launch without an event, on an in-order queue.
    pub fn add_unmarked(&mut self, queue: &CommandQueue, context: usize, access: Access) {
        let (address, generation) = (queue.as_ptr().addr(), generation());
        if self.renew(address, &access, generation) {
            return;
        }
        if !self
            .queues
            .iter()
            .any(|(known, _)| known.as_ptr() == queue.as_ptr())
        {
            self.queues.push((queue.clone(), context));
        }
        self.unmarked_added += 1;
        self.add(Use {
            access,
            queue: address,
            context,
            end: End::Unmarked { generation },
            superseded: false,
        });
    }

    pub fn add(&mut self, new: Use) {
        next_generation();
        self.events_added += usize::from(matches!(new.end, End::Event(_)));
        self.uses
            .insert(self.first_of(new.access.region.owner), new);
    }

    /// Gives the queue's unmarked uses an event, by enqueuing one marker behind them.
    pub fn mark(&mut self, queue: usize) -> Result<()> {
        let unmarked = |it: &&mut Use| it.queue == queue && matches!(it.end, End::Unmarked { .. });
        let mut uses = self.uses.iter_mut().filter(unmarked).peekable();
        let known = self
            .queues
            .iter()
            .find(|(it, _)| it.as_ptr().addr() == queue);
        let (Some(_), Some((queue, _))) = (uses.peek(), known) else {
            return Ok(());
        };
        next_generation();
        let mut marker = Event::empty();
        sys::context::marker(queue, Events::new(&[], &mut marker))?;
        for it in uses {
            it.end = End::Event(marker.clone());
            self.events_added += 1;
        }
        sys::context::flush(queue)
    }

    /// Marks the queues of a context, or all, and gives them up. Drop them once the table is
    /// unlocked: releasing a queue may wait for its commands.
    pub fn release_queues(&mut self, context: Option<usize>) -> Vec<(CommandQueue, usize)> {
        let chosen = |it: &(CommandQueue, usize)| context.is_none_or(|context| context == it.1);
        let queues = self.queues.iter().filter(|it| chosen(it));
        for queue in queues.map(|it| it.0.as_ptr().addr()).collect::<Vec<_>>() {
            if let Err(error) = self.mark(queue) {
                log::error!("other queues cannot wait for this one's launches: {error}");
                self.uses.retain(|it| it.queue != queue);
            }
        }
        self.queues.extract_if(.., |it| chosen(it)).collect()
    }

    /// Whether unmarked uses have piled up. Asking starts the count again.
    pub fn is_crowded(&mut self) -> bool {
        let crowded = self.unmarked_added >= MAX_UNMARKED || self.queues.len() >= MAX_QUEUES;
        if crowded {
            self.unmarked_added = 0;
        }
        crowded
    }

    /// Whether enough events were added for a sweep to cost each of them little.
    pub fn needs_sweep(&self) -> bool {
        self.events_added > self.events_left.max(16)
    }

    pub fn swept(&mut self, events_left: usize) {
        (self.events_added, self.events_left) = (0, events_left);
    }

    /// The index of the use with this access and this event.
    pub fn find(&self, access: &Access, event: &Event) -> Option<usize> {
        let owner = access.region.owner;
        self.indices(owner..owner + 1).find(|&index| {
            let it = &self.uses[index];
            it.access == *access && matches!(&it.end, End::Event(own) if own == event)
        })
    }

    pub fn remove(&mut self, access: &Access, event: &Event) {
        if let Some(index) = self.find(access, event) {
            self.uses.remove(index);
        }
    }
}
