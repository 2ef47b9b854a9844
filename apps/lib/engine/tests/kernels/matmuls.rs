//! Matmuls with every option and layout.

use fastrand::Rng;
use xrun_engine::cuda::Cuda;
use xrun_engine::device::{DType, Device};
use xrun_engine::kernel::{Matmul, Operation};

use crate::case::{Case, Image, any_math, check, dense, generate, length, pitched, real};
use crate::reference;

on_each_device!(
    small_matmuls_match_the_reference,
    matmuls_of_many_blocks_match_the_reference,
    thin_matmuls_match_the_reference
);

fn small_matmuls_match_the_reference(device: &mut dyn Device) {
    let cases = generate(11, 256, |rng, options| {
        let sizes = [(); 3].map(|()| if rng.u8(..8) == 0 { 1 } else { length(rng, 40) });
        any_matmul(rng, sizes, options)
    });
    check(device, &cases);
}

fn matmuls_of_many_blocks_match_the_reference(device: &mut dyn Device) {
    check(device, &large_matmuls());
}

fn thin_matmuls_match_the_reference(device: &mut dyn Device) {
    check(device, &thin_matmuls());
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_gets_thin_matmuls_right_with_each_of_its_own_kernels() {
    let cases = thin_matmuls();
    (0..5).for_each(|variant| check(&mut Cuda::open(0).unwrap().with_variant(variant), &cases));
}

/// Linear layers on up to eight rows.
fn thin_matmuls() -> Vec<Case> {
    generate(13, 32, |rng, number| {
        let terms = [4 * length(rng, 3000), length(rng, 1500)][number % 2];
        let sizes = [rng.usize(1..=8), terms, length(rng, 150)];
        any_matmul(rng, sizes, number / 2 * 4 + 2)
    })
}

pub fn large_matmuls() -> Vec<Case> {
    let sizes = [
        [2048, 24, 48],
        [1001, 37, 19],
        [48, 4096, 20],
        [13, 5003, 21],
        [32, 96, 1000],
        [210, 200, 204],
        [1, 700, 900],
    ];
    generate(12, 4 * sizes.len(), |rng, number| {
        let options = rng.usize(..);
        any_matmul(rng, sizes[number / 4], options)
    })
}

/// The low six bits of `options` choose the transposes and the epilogue.
fn any_matmul(rng: &mut Rng, [m, k, n]: [usize; 3], options: usize) -> Case {
    let [flip_a, flip_b, bias, addend, relu, in_place] =
        [0, 1, 2, 3, 4, 5].map(|bit| options >> bit & 1 == 1);
    let mut matrix = |rows, columns, flip| match flip {
        true => pitched(rng, DType::F32, &[columns, rows]).permute(&[1, 0]),
        false => pitched(rng, DType::F32, &[rows, columns]),
    };
    let mut views = vec![matrix(m, k, flip_a), matrix(k, n, flip_b)];
    let [term, c] = [(); 2].map(|()| matrix(m, n, false));
    views.extend(bias.then(|| dense(rng, DType::F32, &[n])));
    views.extend(addend.then_some(term));

    let mut image = Image::default();
    let inputs: Vec<_> = views.into_iter().map(|view| image.input(view, || real(rng))).collect();
    let output =
        if addend && in_place { inputs[inputs.len() - 1].clone() } else { image.output(c) };
    let matmul = Matmul { bias, addend, relu, math: any_math(rng) };
    Case::new(Operation::Product(matmul), reference::matmul, image, inputs, vec![output])
}
