//! Finding out which recorded commands have ended, and reporting those that failed.
//!
//! The driver is asked for an event's status only while the table is unlocked, because on
//! rusticl 22.3 the answer waits for a running kernel.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ocl::Event;
use smallvec::SmallVec;

use super::access::{Access, Region};
use super::history::History;
use super::table::table;
use crate::error::Result;
use crate::sys::context as sys;

/// A recorded command's event, copied out of the table.
struct Earlier {
    /// The region in whose history it is.
    region: Region,
    event: Event,
    /// Whether a new command needs it in its wait list. Otherwise only its failure matters.
    must_be_listed: bool,
}

#[derive(Default)]
pub(super) struct EarlierList(SmallVec<[Earlier; 32]>);

/// Says whether an event's command has ended, or fails if the command did.
pub(super) type Status = fn(&Event) -> Result<bool>;

/// A [`Status`] that does not wait.
pub(super) const POLL: Status = sys::is_complete;
/// A [`Status`] that waits for the end.
pub(super) const WAIT: Status = |event| sys::wait(event).map(|()| true);

impl EarlierList {
    pub fn add(&mut self, region: Region, event: Option<&Event>, must_be_listed: bool) {
        self.0.extend(event.map(|event| Earlier {
            region,
            event: event.clone(),
            must_be_listed,
        }));
    }

    /// Adds the commands of a history: its writers, and its readers too if asked.
    pub fn add_history(&mut self, region: Region, history: &History, with_readers: bool) {
        self.add(region, history.oldest_replaced(), false);
        for it in history.uses().filter(|it| it.writes || with_readers) {
            self.add(region, it.event.as_ref(), false);
        }
    }

    pub fn into_wait_list(self) -> impl Iterator<Item = Event> {
        (self.0.into_iter()).filter_map(|it| it.must_be_listed.then_some(it.event))
    }

    /// Removes the commands that have ended, here and from the table.
    pub fn settle(&mut self, has_ended: Status) {
        self.0.retain_mut(|it| {
            loop {
                let result = match has_ended(&it.event) {
                    Ok(false) => return true,
                    result => result.map(drop),
                };
                let next = (table().history(it.region)).and_then(|own| own.end(&it.event, result));
                let Some(next) = next else {
                    return false;
                };
                (it.event, it.must_be_listed) = (next, false);
            }
        });
    }
}

static FAILURES: AtomicU64 = AtomicU64::new(0);

/// How many times [`take_failures`] has returned an error.
#[inline]
pub(crate) fn failures() -> u64 {
    FAILURES.load(Relaxed)
}

/// Returns an error if a command that should have written this memory is known to have failed.
/// It clears all known failures on that memory, so the next call succeeds.
pub(super) fn take_failures(context: usize, accesses: &[Access]) -> Result<()> {
    let (mut table, mut failure) = (table(), None);
    for access in accesses {
        table.for_overlapping(context, access.region, |_, history| {
            failure = history.take_failure().or(failure.take());
        });
    }
    let Some(error) = failure else {
        return Ok(());
    };
    FAILURES.fetch_add(1, Relaxed);
    Err(error)
}

/// Polls or waits for the commands that conflict with these accesses, forgets those that have
/// ended, and reports a failure. It skips unmarked launches, which have no event to ask about.
pub(super) fn settle(context: usize, accesses: &[Access], has_ended: Status) -> Result<()> {
    let (mut table, mut earlier) = (table(), EarlierList::default());
    for access in accesses {
        table.for_overlapping(context, access.region, |region, history| {
            earlier.add_history(region, history, access.writes);
        });
    }
    drop(table);
    earlier.settle(has_ended);
    take_failures(context, accesses)
}

/// Forgets the commands that have ended, whose events may keep memory alive. Returns whether any
/// still runs. With `None` it covers every context. It skips `newest`, which was just enqueued.
pub(super) fn sweep(context: Option<usize>, newest: Option<&Event>) -> bool {
    let (mut locked, mut earlier) = (table(), EarlierList::default());
    let chosen = (locked.all_memory()).filter(|&(own, _)| context.is_none_or(|it| it == own));
    for (context, region) in chosen.collect::<SmallVec<[_; 64]>>() {
        locked.for_overlapping(context, region, |region, history| {
            earlier.add_history(region, history, true);
        });
    }
    drop(locked);
    earlier.0.retain(|it| Some(&it.event) != newest);
    earlier.settle(POLL);
    table().end_sweep(earlier.0.len());
    !earlier.0.is_empty()
}
