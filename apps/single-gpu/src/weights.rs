//! Fingerprints of the weights, which show what training did to them.

use xrun_engine::{Engine, Error};

/// A checksum for each tensor; any changed bit changes it.
pub struct Snapshot(Vec<u64>);

impl Snapshot {
    pub fn take(engine: &mut Engine, names: &[String]) -> Result<Snapshot, Error> {
        let of = |values: Vec<f32>| checksum(values.iter().map(|value| value.to_bits().into()));
        names.iter().map(|name| engine.read(name).map(of)).collect::<Result<_, _>>().map(Snapshot)
    }

    /// How many tensors differ from those of an earlier snapshot.
    pub fn moved_since(&self, earlier: &Snapshot) -> usize {
        self.0.iter().zip(&earlier.0).filter(|(now, before)| now != before).count()
    }

    pub fn checksum(&self) -> u64 {
        checksum(self.0.iter().copied())
    }
}

/// FNV-1a, a word at a time.
fn checksum(words: impl Iterator<Item = u64>) -> u64 {
    words.fold(0xcbf2_9ce4_8422_2325, |sum, word| (sum ^ word).wrapping_mul(0x100_0000_01b3))
}
