//! Our tensor-core tiles. Each variant is asked for in turn, as a tuner would hide the slow ones.

use fastrand::Rng;
use xrun_engine::cuda::Cuda;
use xrun_engine::device::{DType, View};
use xrun_engine::kernel::{Convolution, Math, Matmul, Operation, Window};

use crate::case::{Case, check, generate, pick};
use crate::reference;
use crate::windows::{PASSES, operands, positions};

const HALVES: [DType; 2] = [DType::Bf16, DType::F16];
const MOST_VARIANTS: usize = 8;

fn check_each_variant(cases: &[Case]) {
    for variant in 0..MOST_VARIANTS {
        check(&mut Cuda::open(0).unwrap().with_variant(variant), cases);
    }
}

/// A slice of wider rows, each of which starts at a multiple of `alignment` elements.
fn rows(dtype: DType, shape: &[usize], alignment: usize) -> View {
    let (mut wider, last) = (shape.to_vec(), shape.len() - 1);
    wider[last] = (shape[last] + alignment).next_multiple_of(alignment);
    View::dense(dtype, &wider).slice(last, alignment..alignment + shape[last])
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_gets_16_bit_matmuls_right_with_each_tile() {
    check_matmuls(&HALVES);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_gets_tf32_matmuls_right_with_each_tile() {
    check_matmuls(&[DType::F32]);
}

fn check_matmuls(dtypes: &[DType]) {
    // Rows, terms, columns and alignment. The first three are tall enough for persistent blocks.
    let sizes = [
        [34_001, 72, 8, 8],
        [17_003, 8, 72, 8],
        [68_100, 6, 2, 2],
        [8_500, 136, 8, 8],
        [9, 520, 256, 8],
        [131, 197, 93, 8],
        [150, 1300, 37, 1],
        [24, 3000, 72, 4],
        [20_008, 93, 203, 8],
        [200, 20, 52, 4],
    ];
    let case = |rng: &mut Rng, number: usize| {
        let ([m, k, n, alignment], dtype) = (sizes[number / 3], pick(rng, dtypes));
        // A layer's forward pass, its input gradient, and its weight gradient.
        let [flip_a, flip_b] = [number % 3 == 2, number.is_multiple_of(3)];
        let factor = |shape: [usize; 2], flip| match flip {
            true => rows(dtype, &[shape[1], shape[0]], alignment).permute(&[1, 0]),
            false => rows(dtype, &shape, alignment),
        };
        let (bias, addend) = (flip_b && rng.bool(), !flip_a && rng.bool());
        let mut inputs = vec![factor([m, k], flip_a), factor([k, n], flip_b)];
        let result = rows(dtype, &[m, n], alignment);
        inputs.extend(bias.then(|| View::dense(dtype, &[n])));
        inputs.extend(addend.then(|| result.clone()));
        let output = if flip_a { View::dense(DType::F32, &[m, n]) } else { result };
        let math = Math { tf32: true, tuned: false };
        let matmul = Matmul { bias, addend, relu: bias, math };
        Case::coarse(rng, (Operation::Product(matmul), reference::matmul), [inputs, vec![output]])
    };
    check_each_variant(&generate(41, 3 * sizes.len(), case));
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_gets_convolutions_right_with_each_tile() {
    let square = Window::square;
    let layers = [
        (square(3), [10, 41, 43, 24], 8),
        (square(3), [2, 7, 9, 72], 136),
        (square(3), [3, 6, 1, 80], 20),
        (square(1).stride(2), [3, 9, 8, 80], 64),
        (square(7).stride(2), [2, 21, 24, 3], 24),
        (square(5), [2, 6, 11, 10], 12),
        // These have enough squares of pixels for Hopper to take them so in 16 bits too.
        (square(3).unpadded(), [90, 11, 19, 40], 16),
        (Window { padding: 2, ..square(3) }, [140, 9, 10, 8], 72),
    ];
    let case = |rng: &mut Rng, number: usize| {
        let (window, x, outputs) = layers[number / 6];
        let dtype = if number % 6 < 3 { pick(rng, &HALVES) } else { DType::F32 };
        let w = [outputs, window.size, window.size, x[3]];
        let (pass, y) = (PASSES[number % 3], positions(window, x, outputs));
        let [first, second, output] = operands(pass, [x, w, y]).map(|it| View::dense(dtype, &it));
        let views = [vec![first, second], vec![output]];
        let math = Math { tf32: true, tuned: false };
        let convolution = Convolution { pass, window, depthwise: false, math };
        Case::coarse(rng, (Operation::Convolution(convolution), reference::convolution), views)
    };
    check_each_variant(&generate(42, 6 * layers.len(), case));
}
