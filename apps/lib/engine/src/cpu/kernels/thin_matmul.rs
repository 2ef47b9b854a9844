//! A linear layer on a few rows. Its time is that of reading the weights, so they are read once and
//! never packed.

use std::sync::LazyLock;

use pulp::Simd;
use sysinfo::{CpuRefreshKind, System};

use crate::cpu::matrix::Matrix;
use crate::cpu::workers::tiles;
use crate::kernel::Kernel;

const MOST_INPUTS: usize = 4;

/// About this many values of the input are worked on at once, to stay in the second-level cache.
const CACHED_INPUTS: usize = 1 << 16;

/// Asking for the next row reads memory a sixth faster on a Xeon, and an eighth slower on an EPYC.
static PREFETCHING_PAYS: LazyLock<bool> = LazyLock::new(|| {
    let mut system = System::new();
    system.refresh_cpu_list(CpuRefreshKind::nothing());
    system.cpus().first().is_some_and(|cpu| cpu.vendor_id() == "GenuineIntel")
});

/// Whether the input has too few rows to pay for packing the weights. The rule looks at nothing
/// else, so that small batches of different sizes round a sample alike.
pub fn suits(kernel: &Kernel) -> bool {
    kernel.thin_factors(64).is_some_and(|[x, _]| !x.dtype.is_half())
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

    /// With four rows of input, the sums fill three quarters of the vector registers.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let has_32_registers = size_of::<S::f32s>() == 64;
        if has_32_registers { self.run::<S, 6>(simd) } else { self.run::<S, 3>(simd) }
    }
}

impl Work {
    /// Takes `ROWS` rows of weights at a time.
    #[inline(always)]
    fn run<S: Simd, const ROWS: usize>(&self, simd: S) {
        let [count, outputs] = self.y.shape();
        // Rows that lie far apart make long unbroken streams, which the processor prefetches best.
        let spacing = outputs.div_ceil(ROWS);
        for first in 0..spacing {
            let outputs = std::array::from_fn(|r| first + r * spacing);
            for inputs in tiles(0..count, MOST_INPUTS) {
                let ahead =
                    (inputs.end == count && *PREFETCHING_PAYS).then(|| self.weights.pitch());
                match inputs.len() {
                    1 => self.tile::<S, 1, ROWS>(simd, inputs.start, outputs, ahead),
                    2 => self.tile::<S, 2, ROWS>(simd, inputs.start, outputs, ahead),
                    3 => self.tile::<S, 3, ROWS>(simd, inputs.start, outputs, ahead),
                    _ => self.tile::<S, 4, ROWS>(simd, inputs.start, outputs, ahead),
                }
            }
        }
    }

    /// Some of `outputs` may lie past the last one.
    #[inline(always)]
    fn tile<S: Simd, const INPUTS: usize, const ROWS: usize>(
        &self,
        simd: S,
        first_input: usize,
        outputs: [usize; ROWS],
        ahead: Option<usize>,
    ) {
        let [count, terms] = self.weights.shape();
        // SAFETY: nothing writes the factors.
        let row = |matrix: Matrix, row: usize| unsafe { matrix.row(row).slice(0, terms) };
        let x: [_; INPUTS] = std::array::from_fn(|input| row(self.x, first_input + input));
        let weights = outputs.map(|output| row(self.weights, output.min(count - 1)));
        for (input, sums) in dots(simd, x, weights, ahead).into_iter().enumerate() {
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

/// Each of `x` times each of `weights`, all of one length. What lies `ahead` floats on from the
/// weights is prefetched.
#[inline(always)]
fn dots<S: Simd, const INPUTS: usize, const ROWS: usize>(
    simd: S,
    x: [&[f32]; INPUTS],
    weights: [&[f32]; ROWS],
    ahead: Option<usize>,
) -> [[f32; ROWS]; INPUTS] {
    let (x, weights) = (x.map(S::as_simd_f32s), weights.map(S::as_simd_f32s));
    let vectors = x[0].0.len();
    assert!(x.iter().chain(&weights).all(|(whole, _)| whole.len() == vectors));
    let mut totals = [[simd.splat_f32s(0.0); ROWS]; INPUTS];
    for at in 0..vectors {
        if let Some(ahead) = ahead {
            for (row, _) in &weights {
                prefetch(row.as_ptr().wrapping_add(at).cast::<f32>().wrapping_add(ahead));
            }
        }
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

#[inline(always)]
fn prefetch(_at: *const f32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch cannot fault, and every x86-64 has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_at.cast());
    }
}
