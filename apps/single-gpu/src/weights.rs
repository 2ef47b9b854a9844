//! Fingerprints of the weights, which show what training did to them.

use xrun_engine::{Engine, Error};

pub struct Snapshot {
    pub parameters: usize,
    /// One for each tensor; any changed bit changes it.
    checksums: Vec<u64>,
}

impl Snapshot {
    pub fn take(engine: &mut Engine, names: &[String]) -> Result<Snapshot, Error> {
        let mut snapshot = Snapshot { parameters: 0, checksums: Vec::new() };
        for name in names {
            let values = engine.read::<f32>(name)?;
            snapshot.parameters += values.len();
            snapshot.checksums.push(checksum(values.iter().map(|value| value.to_bits().into())));
        }
        Ok(snapshot)
    }

    /// How many tensors differ from those of an earlier snapshot.
    pub fn moved_since(&self, earlier: &Snapshot) -> usize {
        self.checksums.iter().zip(&earlier.checksums).filter(|(now, before)| now != before).count()
    }

    pub fn checksum(&self) -> u64 {
        checksum(self.checksums.iter().copied())
    }
}

/// FNV-1a, a word at a time.
fn checksum(words: impl Iterator<Item = u64>) -> u64 {
    words.fold(0xcbf2_9ce4_8422_2325, |sum, word| (sum ^ word).wrapping_mul(0x100_0000_01b3))
}
