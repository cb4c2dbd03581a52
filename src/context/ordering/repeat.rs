//! Lets a launch that repeats an earlier one go without the table.
//!
//! While an unmarked launch is in the table, it stands for any later launch on its queue with the
//! same access: whoever needs its event gets a marker that is behind both. Each queue has an
//! *epoch*, which ends before any of its unmarked launches leaves the table.

use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use rustc_hash::FxHashSet;

use super::access::Access;

/// A repeated launch holds its queue's lock for reading while it is enqueued.
#[repr(align(64))]
struct Epoch(RwLock<u64>);

/// Queues may share an epoch, which only sends a launch to the table more often.
fn epoch_of(queue: usize) -> &'static RwLock<u64> {
    static EPOCHS: [Epoch; 61] = [const { Epoch(RwLock::new(0)) }; 61];
    &EPOCHS[queue % EPOCHS.len()].0
}

#[inline]
fn read_epoch(queue: usize) -> RwLockReadGuard<'static, u64> {
    (epoch_of(queue).read()).unwrap_or_else(PoisonError::into_inner)
}

/// Waits for the repeated launches that are being enqueued on the queue, and sends later ones to
/// the table. The table must be locked.
pub(super) fn end_epoch(queue: usize) {
    *(epoch_of(queue).write()).unwrap_or_else(PoisonError::into_inner) += 1;
}

/// The accesses that one kernel has recorded on one queue, in one epoch.
#[derive(Default)]
pub(crate) struct Recorded {
    queue_and_epoch: (usize, u64),
    accesses: FxHashSet<Access>,
    /// Those of the launch that was recorded last. Comparing them is quicker than a search.
    last: Vec<Access>,
}

impl Recorded {
    pub fn with_capacity(capacity: usize) -> Self {
        Self {
            accesses: FxHashSet::with_capacity_and_hasher(capacity, Default::default()),
            last: Vec::with_capacity(capacity),
            ..Self::default()
        }
    }

    /// If the table has all these accesses already, a guard to hold while the launch is enqueued.
    #[inline(always)]
    pub(super) fn repeat(&self, queue: usize, accesses: &[Access]) -> Option<impl Sized + use<>> {
        let epoch = read_epoch(queue);
        let is_repeat = self.queue_and_epoch == (queue, *epoch)
            && (self.last == accesses || accesses.iter().all(|it| self.accesses.contains(it)));
        is_repeat.then_some(epoch)
    }

    /// Notes an unmarked launch that has just been recorded. The table must still be locked.
    pub(super) fn add(&mut self, queue: usize, accesses: &[Access]) {
        let now = (queue, *read_epoch(queue));
        if std::mem::replace(&mut self.queue_and_epoch, now) != now {
            self.accesses.clear();
        }
        for &access in accesses {
            self.accesses.insert(access);
        }
        accesses.clone_into(&mut self.last);
    }
}
