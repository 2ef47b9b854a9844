//! Ranges of memory, by their addresses.

use std::collections::BTreeMap;

/// Each range's size, and what is noted about it.
pub struct Allocations<T>(BTreeMap<u64, (u64, T)>);

impl<T> Default for Allocations<T> {
    fn default() -> Self {
        Allocations(BTreeMap::new())
    }
}

impl<T: Copy> Allocations<T> {
    pub fn insert(&mut self, start: u64, size: usize, note: T) {
        if start != 0 {
            self.0.insert(start, (size as u64, note));
        }
    }

    pub fn remove(&mut self, start: u64) -> Option<T> {
        self.0.remove(&start).map(|(_, note)| note)
    }

    /// The note of the range that starts exactly there.
    pub fn at(&self, start: u64) -> Option<T> {
        self.0.get(&start).map(|&(_, note)| note)
    }

    /// The note of the range that holds all of these bytes.
    pub fn holding(&self, address: u64, size: usize) -> Option<T> {
        let (start, &(room, note)) = self.0.range(..=address).next_back()?;
        ((address - start).checked_add(size as u64)? <= room).then_some(note)
    }
}
