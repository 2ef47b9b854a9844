//! Packs the temporaries into one block, where those that are never live together share bytes.

use std::ops::Range;

use super::schedule::Schedule;
use crate::device::ALIGNMENT;
use crate::lower::{Access, Program, Storage};

#[derive(Clone)]
pub struct Arena {
    /// Where each temporary starts.
    pub offsets: Vec<usize>,
    pub bytes: usize,
}

impl Arena {
    /// Places the largest temporaries first, each in the lowest gap that it fits.
    pub(super) fn plan(program: &Program, schedule: &Schedule) -> Arena {
        let lifetimes = lifetimes(program, schedule);
        let period = schedule.len();
        let overlap = |a: &Range<usize>, b: &Range<usize>, shift: usize| {
            a.start < b.end + shift && b.start + shift < a.end
        };
        let live_together =
            |a, b| overlap(a, b, 0) || overlap(a, b, period) || overlap(b, a, period);

        let size = |index: usize| program.temporaries[index].next_multiple_of(ALIGNMENT);
        let mut by_size: Vec<usize> = (0..lifetimes.len()).collect();
        by_size.sort_by_key(|&index| std::cmp::Reverse(size(index)));
        let mut arena = Arena { offsets: vec![0; lifetimes.len()], bytes: 0 };
        let mut by_offset: Vec<usize> = Vec::new();
        for index in by_size {
            let mut offset = 0;
            let is_live = |&&other: &&usize| live_together(&lifetimes[index], &lifetimes[other]);
            for &other in by_offset.iter().filter(is_live) {
                if offset + size(index) <= arena.offsets[other] {
                    break;
                }
                offset = offset.max(arena.offsets[other] + size(other));
            }
            let place = by_offset.partition_point(|&other| arena.offsets[other] < offset);
            by_offset.insert(place, index);
            arena.offsets[index] = offset;
            arena.bytes = arena.bytes.max(offset + size(index));
        }
        arena
    }

    /// An access as the hardware sees it, with all temporaries in one block.
    pub(super) fn physical(&self, access: &Access) -> Access {
        let Storage::Temporary(index) = access.storage else { return access.clone() };
        let offset = self.offsets[index];
        let bytes = access.bytes.start + offset..access.bytes.end + offset;
        Access { storage: Storage::Temporary(0), bytes, writes: access.writes }
    }
}

/// The slots during which each temporary is live. Slots of the next body count on from the last.
fn lifetimes(program: &Program, schedule: &Schedule) -> Vec<Range<usize>> {
    let mut lifetimes: Vec<Option<Range<usize>>> = vec![None; program.temporaries.len()];
    for (position, slot) in schedule.iter().enumerate() {
        let shift = if slot.is_deferred { schedule.len() } else { 0 };
        let held = shift + position..shift + slot.until;
        for &storage in &program.tasks[slot.task].arguments {
            let Storage::Temporary(index) = storage else { continue };
            let lifetime = lifetimes[index].get_or_insert(held.clone());
            *lifetime = lifetime.start.min(held.start)..lifetime.end.max(held.end);
        }
    }
    lifetimes.into_iter().map(Option::unwrap_or_default).collect()
}
