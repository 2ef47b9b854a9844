//! 1-bit SGD with error feedback (Seide et al., 2014).
//!
//! A packet holds, for each output unit in turn, the mean of its negative values and of the others
//! as two f32s, then a bit for each value, lowest bit first, filled up to a whole byte.

const MEANS: usize = size_of::<[f32; 2]>();

/// One rank's side of the exchange.
pub struct Quantiser {
    /// How many weights each output unit has.
    units: Vec<usize>,
    /// What the packets so far have failed to say.
    pub residual: Vec<f32>,
}

impl Quantiser {
    /// For tensors of `[outputs, …]`. A vector is one unit, or its means would outweigh it.
    pub fn new<'a>(shapes: impl Iterator<Item = &'a [usize]>) -> Quantiser {
        let units = shapes.flat_map(|shape| match shape {
            [outputs, inputs @ ..] if !inputs.is_empty() => vec![inputs.iter().product(); *outputs],
            _ => vec![shape.iter().product()],
        });
        let units: Vec<usize> = units.collect();
        Quantiser { residual: vec![0.0; units.iter().sum()], units }
    }

    /// Packs the gradient plus the residual, and keeps what that loses as the new residual.
    pub fn pack(&mut self, gradient: &[f32]) -> Vec<u8> {
        self.residual.iter_mut().zip(gradient).for_each(|(owed, value)| *owed += value);
        let (mut packet, mut rest) = (Vec::new(), &mut self.residual[..]);
        for &length in &self.units {
            let unit;
            (unit, rest) = rest.split_at_mut(length);
            let means = means_by_sign(unit);
            packet.extend(bytemuck::bytes_of(&means));
            packet.extend(unit.chunks_mut(8).map(|values| {
                values.iter_mut().enumerate().fold(0, |byte, (bit, value)| {
                    let side = u8::from(*value >= 0.0);
                    *value -= means[usize::from(side)];
                    byte | side << bit
                })
            }));
        }
        packet
    }

    /// Adds the gradient that a packet stands for to `sum`.
    pub fn unpack(&self, mut packet: &[u8], mut sum: &mut [f32]) {
        for &length in &self.units {
            let (unit, record);
            (unit, sum) = sum.split_at_mut(length);
            (record, packet) = packet.split_at(MEANS + length.div_ceil(8));
            let means: [f32; 2] = bytemuck::pod_read_unaligned(&record[..MEANS]);
            for (values, byte) in unit.chunks_mut(8).zip(&record[MEANS..]) {
                for (bit, value) in values.iter_mut().enumerate() {
                    *value += means[usize::from(byte >> bit & 1)];
                }
            }
        }
    }
}

/// The mean of the negative values, and of the others; zero for a side that has none.
fn means_by_sign(values: &[f32]) -> [f32; 2] {
    let (mut below, mut above, mut negatives) = (0.0, 0.0, 0);
    for &value in values {
        below += value.min(0.0);
        above += value.max(0.0);
        negatives += usize::from(value < 0.0);
    }
    [below / negatives.max(1) as f32, above / (values.len() - negatives).max(1) as f32]
}

#[cfg(test)]
mod tests {
    use xrun_engine::Random;

    use super::*;

    fn received(quantiser: &Quantiser, packets: &[Vec<u8>]) -> Vec<f32> {
        let mut sum = vec![0.0; quantiser.residual.len()];
        packets.iter().for_each(|packet| quantiser.unpack(packet, &mut sum));
        sum
    }

    #[test]
    fn one_bit_sgd_matches_a_worked_example() {
        let mut ranks = [(); 2].map(|()| Quantiser::new([&[2, 4][..]].into_iter()));
        let first = [
            ranks[0].pack(&[1.0, 3.0, -2.0, -6.0, 1.0, 2.0, 3.0, 6.0]),
            ranks[1].pack(&[-1.0, 0.0, 2.0, 4.0, -8.0, 5.0, -4.0, -3.0]),
        ];
        let record = |below: f32, above: f32, bits: u8| {
            [&below.to_ne_bytes()[..], &above.to_ne_bytes(), &[bits]].concat()
        };
        assert_eq!(first[0], [record(-4.0, 2.0, 0b0011), record(0.0, 3.0, 0b1111)].concat());
        assert_eq!(first[1], [record(-1.0, 2.0, 0b1110), record(-5.0, 5.0, 0b0010)].concat());
        assert_eq!(received(&ranks[0], &first), [1.0, 4.0, -2.0, -2.0, -2.0, 8.0, -2.0, -2.0]);
        assert_eq!(ranks[0].residual, [-1.0, 1.0, 2.0, -2.0, -2.0, -1.0, 0.0, 3.0]);
        assert_eq!(ranks[1].residual, [0.0, -2.0, 0.0, 2.0, -3.0, 0.0, 1.0, 2.0]);

        // With the residual this is [1, 3, 2, -2] and [-2, -1, 0, 4].
        let second = [ranks[0].pack(&[2.0, 2.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0])];
        assert_eq!(received(&ranks[0], &second), [2.0, 2.0, 2.0, -2.0, -1.5, -1.5, 2.0, 2.0]);
        assert_eq!(ranks[0].residual, [-1.0, 1.0, 0.0, 0.0, -0.5, 0.5, -2.0, 2.0]);
    }

    #[test]
    fn what_was_sent_and_what_is_owed_add_up_to_the_gradients_for_any_shapes() {
        for seed in 0..50 {
            let mut random = Random::new(seed, "shapes");
            let shapes: Vec<Vec<usize>> =
                (0..4).map(|axes| (0..axes).map(|_| 1 + random.below(19)).collect()).collect();
            let mut quantiser = Quantiser::new(shapes.iter().map(Vec::as_slice));
            let mut total =
                vec![0.0; shapes.iter().map(|shape| shape.iter().product::<usize>()).sum()];
            let mut packets = Vec::new();
            for _ in 0..3 {
                let gradient: Vec<f32> = total.iter().map(|_| random.uniform() - 0.5).collect();
                total.iter_mut().zip(&gradient).for_each(|(sum, value)| *sum += value);
                packets.push(quantiser.pack(&gradient));
            }
            let sent = received(&quantiser, &packets);
            assert_eq!(sent.len(), total.len());
            for ((sent, owed), total) in sent.iter().zip(&quantiser.residual).zip(total) {
                assert!((sent + owed - total).abs() < 1e-5, "{shapes:?}");
            }
        }
    }
}
