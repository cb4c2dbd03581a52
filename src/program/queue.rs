//! The order in which a batch's programs are compiled.
//!
//! What the caller has asked for comes first. The rest goes longest first, so that no long
//! build is left for the end, but never so as to keep the caller's next request waiting long.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// For how long after a request the caller is expected to make another.
const NEXT_REQUEST: Duration = Duration::from_millis(500);
/// For how long after the start the caller is expected to make its first.
const FIRST_REQUEST: Duration = Duration::from_millis(50);
/// A compiler takes about this long to start, so each needs at least as much work.
const WORK_PER_SLOT: Duration = Duration::from_millis(250);
/// PoCL 7.1 takes this long over its first program, however short, as it loads its library.
const FIRST_COMPILE: Duration = Duration::from_secs(1);

/// Programs are known by their places in the batch.
pub(super) struct Queue {
    requested: VecDeque<usize>,
    /// The others, longest first.
    background: VecDeque<usize>,
    running: Vec<usize>,
    /// Those that the caller is waiting for.
    awaited: Vec<usize>,
    /// Until when a slot is kept free for the caller's next request.
    reserved_until: Instant,
    started: Instant,
    estimated_work: Duration,
    max_slots: usize,
}

impl Queue {
    /// `programs` holds each one's place and estimated time.
    pub fn new(mut programs: Vec<(usize, Duration)>, max_slots: usize, now: Instant) -> Self {
        programs.sort_by_key(|&(_, time)| std::cmp::Reverse(time));
        let total: Duration = programs.iter().map(|&(_, time)| time).sum();
        // More slots cannot end the batch before its longest program, and starting them slows that.
        let longest = programs.first().map_or(total, |&(_, time)| time);
        let useful_slots = total.div_duration_f32(longest).max(1.0) + 1.0;
        Self {
            requested: VecDeque::new(),
            background: programs.iter().map(|&(index, _)| index).collect(),
            running: Vec::new(),
            awaited: Vec::new(),
            reserved_until: now + FIRST_REQUEST,
            started: now,
            estimated_work: total.min(WORK_PER_SLOT.mul_f32(useful_slots)),
            max_slots,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.requested.is_empty() && self.background.is_empty()
    }

    pub fn request(&mut self, index: usize) {
        if self.background.contains(&index) {
            self.remove(index);
            self.requested.push_back(index);
        }
    }

    pub fn request_all(&mut self) {
        self.requested.append(&mut self.background);
    }

    pub fn remove(&mut self, index: usize) {
        self.requested.retain(|&other| other != index);
        self.background.retain(|&other| other != index);
    }

    pub fn wait_for(&mut self, index: usize) {
        self.request(index);
        self.awaited.push(index);
    }

    /// The program to start now, if there is one and a slot for it.
    pub fn start_next(&mut self, now: Instant) -> Option<usize> {
        // A short source can take long, so time that passes counts as a sign of more work.
        let elapsed = (now - self.started).saturating_sub(FIRST_COMPILE);
        let work = self.estimated_work.max(elapsed);
        let slots = (work.div_duration_f32(WORK_PER_SLOT) as usize).clamp(1, self.max_slots);
        let next = match slots.saturating_sub(self.running.len()) {
            0 => None,
            _ if !self.requested.is_empty() => self.requested.pop_front(),
            2.. => self.background.pop_front(),
            // The last slot is the one that the caller's next request will need.
            1 if self.awaited.is_empty() && now < self.reserved_until => None,
            1 => self.background.pop_back(),
        }?;
        self.running.push(next);
        Some(next)
    }

    pub fn finish(&mut self, index: usize, now: Instant) {
        self.running.retain(|&other| other != index);
        if self.awaited.contains(&index) {
            self.awaited.retain(|&other| other != index);
            self.reserved_until = now + NEXT_REQUEST;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queue(milliseconds: &[u64], max_slots: usize, now: Instant) -> Queue {
        let times = milliseconds.iter().copied().map(Duration::from_millis);
        Queue::new(times.enumerate().collect(), max_slots, now)
    }

    fn start_all(queue: &mut Queue, now: Instant) -> Vec<usize> {
        std::iter::from_fn(|| queue.start_next(now)).collect()
    }

    #[test]
    fn requests_come_first_and_a_slot_is_kept_for_the_next() {
        let now = Instant::now();
        let mut queue = queue(&[300, 900, 100, 200, 800], 2, now);
        assert_eq!(start_all(&mut queue, now), [1]);
        queue.wait_for(3);
        assert_eq!(start_all(&mut queue, now), [3]);
        queue.finish(3, now);
        assert!(start_all(&mut queue, now + NEXT_REQUEST / 2).is_empty());
        assert_eq!(start_all(&mut queue, now + NEXT_REQUEST), [2]);
    }

    #[test]
    fn little_work_gets_one_slot_until_it_proves_long() {
        let now = Instant::now();
        let mut queue = queue(&[40, 60, 50], 16, now);
        queue.request_all();
        assert_eq!(start_all(&mut queue, now), [1]);
        let later = now + FIRST_COMPILE;
        assert!(start_all(&mut queue, later).is_empty());
        assert_eq!(start_all(&mut queue, later + 3 * WORK_PER_SLOT), [2, 0]);
    }
}
