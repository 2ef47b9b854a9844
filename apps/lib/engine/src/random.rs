//! Seeded random numbers. The generator is spelled out because golden output depends on every
//! value, and libraries may change their sequences between versions.

use crate::device::DType;

/// A SplitMix64 sequence.
#[derive(Clone, Debug)]
pub struct Random(u64);

impl Random {
    /// The sequence that a seed gives for one named purpose.
    pub fn new(seed: u64, purpose: &str) -> Random {
        let mix = |mut random: Random, byte| Random(random.bits() ^ u64::from(byte));
        purpose.bytes().fold(Random(seed), mix)
    }

    /// A number from 0 up to, but not including, 1.
    pub fn uniform(&mut self) -> f32 {
        (self.bits() >> 40) as f32 / (1 << 24) as f32
    }

    /// A whole number from 0 up to, but not including, `bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.bits()) * bound as u128) >> 64) as usize
    }

    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }
}

/// Words full of floats to time kernels on. Equal values draw less power than real data, and run faster.
pub(crate) fn noise(dtype: DType, words: usize) -> Vec<u32> {
    let mut random = Random::new(0, "noise");
    let mut draw = || random.uniform() - 0.5;
    let word = |_| match dtype {
        DType::F16 => bytemuck::cast([draw(), draw()].map(half::f16::from_f32)),
        DType::Bf16 => bytemuck::cast([draw(), draw()].map(half::bf16::from_f32)),
        DType::F32 | DType::I32 | DType::U8 => draw().to_bits(),
    };
    (0..words).map(word).collect()
}
