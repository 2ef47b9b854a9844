//! What one rank must remember to go on training.

use std::collections::BTreeMap;

/// Whether the ranks hold one value of a tensor, or one each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Replication {
    /// It is the same on all ranks, and is stored once.
    AllRanks,
    /// Each rank has its own, of the same shape.
    EachRank,
}

pub(super) struct Entry {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
    pub replication: Replication,
}

/// Named tensors, and named counts that all ranks agree on.
#[derive(Default)]
pub struct State {
    pub(super) tensors: BTreeMap<String, Entry>,
    pub(super) counts: BTreeMap<String, u64>,
}

impl State {
    /// Adds a tensor.
    pub fn put(&mut self, name: &str, shape: &[usize], values: Vec<f32>, replication: Replication) {
        self.tensors.insert(name.into(), Entry { shape: shape.into(), values, replication });
    }

    /// Adds a count.
    pub fn put_count(&mut self, name: &str, count: u64) {
        self.counts.insert(name.into(), count);
    }

    /// A tensor's elements.
    ///
    /// # Panics
    /// If it was never added.
    pub fn values(&self, name: &str) -> &[f32] {
        &self.tensors[name].values
    }

    /// A count.
    ///
    /// # Panics
    /// If it was never added.
    pub fn count(&self, name: &str) -> u64 {
        self.counts[name]
    }
}
