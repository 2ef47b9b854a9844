//! A linear layer on a few rows. Its time is that of reading the weights, so they are read once and
//! never packed.

use pulp::Simd;

use super::matrix::Matrix;
use super::workers::tiles;
use crate::device::Kernel;

/// The rows of weights that are multiplied at once. With four rows of input, the sums fill twelve
/// of AVX2's sixteen registers.
const ROWS: usize = 3;
const MOST_INPUTS: usize = 4;

/// About this many values of the input are worked on at once, to stay in the second-level cache.
const CACHED_INPUTS: usize = 1 << 16;

/// Whether packing the weights would cost more than it saves. A longer input pays for it, and short
/// rows spend too much on adding up each vector's lanes.
pub fn suits(kernel: &Kernel) -> bool {
    kernel.thin_factors(64).is_some_and(|[x, _]| x.shape[0] <= 8 || x.shape[1] >= 512)
}

/// Sets `y` to `x · weightsᵀ`, or adds that to it. All three have dense rows.
///
/// # Safety
/// As for [`Matrix::multiply`].
pub unsafe fn multiply(y: Matrix, x: Matrix, weights: Matrix, accumulate: bool) {
    let [inputs, terms] = x.shape();
    for terms in tiles(0..terms, CACHED_INPUTS / inputs.next_power_of_two()) {
        let accumulate = accumulate || terms.start > 0;
        let [x, weights] = [x, weights].map(|factor| factor.columns(terms.clone()));
        pulp::Arch::new().dispatch(Work { y, x, weights, accumulate });
    }
}

/// Made only by [`multiply`], whose caller vouches for the memory.
struct Work {
    y: Matrix,
    x: Matrix,
    weights: Matrix,
    accumulate: bool,
}

impl pulp::WithSimd for Work {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let [inputs, outputs] = self.y.shape();
        // Rows that lie far apart make long unbroken streams, which the processor prefetches best.
        let spacing = outputs.div_ceil(ROWS);
        for first in 0..spacing {
            let outputs = std::array::from_fn(|r| first + r * spacing);
            for inputs in tiles(0..inputs, MOST_INPUTS) {
                match inputs.len() {
                    1 => self.tile::<S, 1>(simd, inputs.start, outputs),
                    2 => self.tile::<S, 2>(simd, inputs.start, outputs),
                    3 => self.tile::<S, 3>(simd, inputs.start, outputs),
                    _ => self.tile::<S, 4>(simd, inputs.start, outputs),
                }
            }
        }
    }
}

impl Work {
    /// Some of `outputs` may lie past the last one.
    #[inline(always)]
    fn tile<S: Simd, const INPUTS: usize>(
        &self,
        simd: S,
        first_input: usize,
        outputs: [usize; ROWS],
    ) {
        let [count, terms] = self.weights.shape();
        // SAFETY: nothing writes the factors.
        let row = |matrix: Matrix, row: usize| unsafe { matrix.row(row).slice(0, terms) };
        let x = std::array::from_fn(|input| row(self.x, first_input + input));
        let weights = outputs.map(|output| row(self.weights, output.min(count - 1)));
        for (input, sums) in dots::<S, INPUTS>(simd, x, weights).into_iter().enumerate() {
            // SAFETY: nothing else touches `y`.
            let targets = unsafe { self.y.row(first_input + input).slice_mut(0, count) };
            for (output, sum) in outputs.into_iter().zip(sums) {
                if let Some(target) = targets.get_mut(output) {
                    *target = if self.accumulate { *target + sum } else { sum };
                }
            }
        }
    }
}

/// Each of `x` times each of `weights`, all of one length.
#[inline(always)]
fn dots<S: Simd, const INPUTS: usize>(
    simd: S,
    x: [&[f32]; INPUTS],
    weights: [&[f32]; ROWS],
) -> [[f32; ROWS]; INPUTS] {
    let (x, weights) = (x.map(S::as_simd_f32s), weights.map(S::as_simd_f32s));
    let vectors = x[0].0.len();
    assert!(x.iter().chain(&weights).all(|(whole, _)| whole.len() == vectors));
    let mut totals = [[simd.splat_f32s(0.0); ROWS]; INPUTS];
    for at in 0..vectors {
        for (totals, (x, _)) in totals.iter_mut().zip(&x) {
            for (total, (weights, _)) in totals.iter_mut().zip(&weights) {
                // SAFETY: the lengths were checked, where the compiler would check them in the loop.
                let (a, b) = unsafe { (*x.get_unchecked(at), *weights.get_unchecked(at)) };
                *total = simd.mul_add_e_f32s(a, b, *total);
            }
        }
    }
    let mut sums = [[0.0; ROWS]; INPUTS];
    for input in 0..INPUTS {
        for r in 0..ROWS {
            let rest = x[input].1.iter().zip(weights[r].1).map(|(a, b)| a * b);
            sums[input][r] = simd.reduce_sum_f32s(totals[input][r]) + rest.sum::<f32>();
        }
    }
    sums
}
