//! 1,797 handwritten digits, embedded so that the suites train on real images with no download.
//!
//! They are the test set of "Optical Recognition of Handwritten Digits" by E. Alpaydin and
//! C. Kaynak (UCI Machine Learning Repository, 1998), licensed CC BY 4.0, in the copy that
//! scikit-learn ships. Only the encoding is changed: 64 pixels and a label, a byte each, gzipped.

use std::io::Read;

const SIDE: usize = 8;
/// Over all pixels of the set, which run from 0 to 16.
const MEAN: f32 = 4.884;
const DEVIATION: f32 = 6.017;

/// One 8×8 picture of a digit.
#[derive(Clone, Copy, Debug)]
pub struct Digit {
    pixels: [u8; SIDE * SIDE],
    /// The digit shown, from 0 to 9.
    pub label: u8,
}

/// Every digit, in the order of the original set.
pub fn load() -> Vec<Digit> {
    let mut bytes = Vec::new();
    let mut file = flate2::read::GzDecoder::new(&include_bytes!("digits.bin.gz")[..]);
    file.read_to_end(&mut bytes).expect("the embedded file is whole");
    let (records, _) = bytes.as_chunks::<{ SIDE * SIDE + 1 }>();
    records.iter().map(|&[pixels @ .., label]| Digit { pixels, label }).collect()
}

impl Digit {
    /// The picture enlarged to `[side, side, channels]`, scaled so that the set has mean 0 and variance 1.
    pub fn image(&self, side: usize, channels: usize) -> impl Iterator<Item = f32> {
        (0..side * side).flat_map(move |pixel| {
            let (row, column) = (pixel / side * SIDE / side, pixel % side * SIDE / side);
            let value = (f32::from(self.pixels[row * SIDE + column]) - MEAN) / DEVIATION;
            std::iter::repeat_n(value, channels)
        })
    }

    /// The picture enlarged to `[side, side]` by bilinear interpolation, from 0 (paper) to 1 (ink).
    pub(crate) fn smooth(&self, side: usize) -> impl Iterator<Item = f32> {
        let neighbours = move |index: usize| {
            let at = ((index as f32 + 0.5) * SIDE as f32 / side as f32 - 0.5).max(0.0);
            [(at as usize, 1.0 - at.fract()), ((at as usize + 1).min(SIDE - 1), at.fract())]
        };
        (0..side * side).map(move |pixel| {
            let mut ink = 0.0;
            for (row, down) in neighbours(pixel / side) {
                for (column, across) in neighbours(pixel % side) {
                    ink += f32::from(self.pixels[row * SIDE + column]) * down * across;
                }
            }
            ink / 16.0
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_set_has_its_published_number_of_each_digit() {
        let digits = load();
        let count = |label| digits.iter().filter(|digit| usize::from(digit.label) == label).count();
        assert_eq!(std::array::from_fn(count), [178, 182, 177, 183, 181, 182, 181, 179, 174, 180]);
    }

    #[test]
    fn enlarged_images_have_mean_zero_and_variance_one() {
        let values: Vec<f64> =
            load().iter().flat_map(|digit| digit.image(16, 3)).map(f64::from).collect();
        assert_eq!(values.len(), 1797 * 16 * 16 * 3);
        let mean =
            |power| values.iter().map(|value| value.powi(power)).sum::<f64>() / values.len() as f64;
        assert!(mean(1).abs() < 1e-3 && (mean(2) - 1.0).abs() < 1e-3, "{} {}", mean(1), mean(2));
    }
}
