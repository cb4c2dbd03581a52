//! The histories of one buffer and of its sub-buffers.

use std::collections::BTreeMap;

use super::access::Region;
use super::history::{History, Order, Use};

/// A memory object that owns its bytes, or one SVM pointer.
pub(super) struct Memory {
    /// The address of its context.
    pub context: usize,
    whole: History,
    /// One for each range of bytes that a sub-buffer or an image covers.
    parts: BTreeMap<(usize, usize), History>,
    /// No part is longer, which limits the search for those that overlap a range.
    longest_part: usize,
}

impl Memory {
    pub fn new() -> Self {
        Self {
            context: 0,
            whole: History::with_room(),
            parts: BTreeMap::new(),
            longest_part: 0,
        }
    }

    /// The history of exactly this region, if there is one.
    #[inline]
    pub fn history(&mut self, region: Region) -> Option<&mut History> {
        match region.is_whole() {
            true => Some(&mut self.whole),
            false => self.parts.get_mut(&(region.start, region.end)),
        }
    }

    /// Calls `visit` with each history whose region overlaps this one.
    #[inline]
    pub fn for_overlapping(&mut self, region: Region, mut visit: impl FnMut(Region, &mut History)) {
        visit(Region::whole(region.owner), &mut self.whole);
        if self.parts.is_empty() {
            return;
        }
        let first = region.start.saturating_sub(self.longest_part);
        for (&(start, end), history) in self.parts.range_mut((first, 0)..(region.end, 0)) {
            let part = Region {
                start,
                end,
                ..region
            };
            if part.overlaps(&region) {
                visit(part, history);
            }
        }
    }

    /// Adds a command to this region's history. The caller has already ordered it after its
    /// predecessors in every history that overlaps.
    #[inline]
    pub fn record(&mut self, region: Region, new: Use) {
        if !region.is_whole() {
            self.longest_part = self.longest_part.max(region.end - region.start);
            let part = self.parts.entry((region.start, region.end));
            return part.or_default().record(new);
        }
        if new.writes && new.lane.order != Order::LeftToCaller {
            while let Some((_, part)) = self.parts.pop_first() {
                self.whole.absorb(part);
            }
        } else if new.lane.order == Order::Implicit {
            (self.parts.values_mut()).for_each(|part| part.note_awaited_by(new.lane));
        }
        self.whole.record(new);
    }

    /// Drops the parts that have nothing to remember, and returns whether all is forgotten then.
    pub fn tidy(&mut self) -> bool {
        self.parts.retain(|_, history| !history.is_empty());
        if self.parts.is_empty() {
            self.longest_part = 0;
        }
        self.parts.is_empty() && self.whole.is_empty()
    }
}
