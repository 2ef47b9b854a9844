//! Convolutions and pooling.

use fastrand::Rng;
use xrun_engine::device::{DType, Device, View};
use xrun_engine::kernel::{ConvPass, Convolution, Operation, Window};

use crate::case::{Case, Image, any_math, check, generate};
use crate::case::{coarse, dense, length, pick, pitched, real};
use crate::reference::{self, maxima};

on_each_device!(
    small_dense_convolutions_match_the_reference,
    small_depthwise_convolutions_match_the_reference,
    convolutions_like_a_network_s_match_the_reference,
    small_pools_match_the_reference_even_with_ties,
    pools_like_a_network_s_match_the_reference,
);

pub const PASSES: [ConvPass; 3] =
    [ConvPass::Forward, ConvPass::InputGradient, ConvPass::WeightGradient];

fn small_dense_convolutions_match_the_reference(device: &mut dyn Device) {
    let cases = generate(21, 120, |rng, number| {
        let ((window, x), outputs) = (small_image(rng, 12), length(rng, 12));
        convolution(rng, PASSES[number % 3], window, x, Some(outputs))
    });
    check(device, &cases);
}

fn small_depthwise_convolutions_match_the_reference(device: &mut dyn Device) {
    let cases = generate(22, 120, |rng, number| {
        let (window, x) = small_image(rng, 70);
        convolution(rng, PASSES[number % 3], window, x, None)
    });
    check(device, &cases);
}

fn convolutions_like_a_network_s_match_the_reference(device: &mut dyn Device) {
    check(device, &large_convolutions());
}

pub fn large_convolutions() -> Vec<Case> {
    let square = Window::square;
    let layers = [
        (square(3), [5, 16, 16, 48], Some(12)),
        (square(3), [1, 41, 37, 10], Some(21)),
        (square(3), [32, 2, 2, 96], Some(24)),
        (square(3), [32, 1, 1, 128], Some(32)),
        (square(7).stride(2), [3, 45, 48, 3], Some(24)),
        (square(3).stride(2), [7, 32, 32, 3], Some(16)),
        (square(3), [9, 32, 32, 8], None),
        (square(3).stride(2), [6, 31, 33, 72], None),
        (square(5), [5, 14, 14, 61], None),
        (square(5).stride(2), [8, 4, 4, 960], None),
    ];
    generate(23, 3 * layers.len(), |rng, number| {
        let (window, x, outputs) = layers[number / 3];
        convolution(rng, PASSES[number % 3], window, x, outputs)
    })
}

fn small_pools_match_the_reference_even_with_ties(device: &mut dyn Device) {
    let cases = generate(24, 100, |rng, number| {
        let (window, x) = small_image(rng, 70);
        pool(rng, number % 2 == 1, window, x)
    });
    check(device, &cases);
}

fn pools_like_a_network_s_match_the_reference(device: &mut dyn Device) {
    check(device, &large_pools());
}

pub fn large_pools() -> Vec<Case> {
    let layers = [
        (Window::square(3).stride(2), [5, 32, 32, 24]),
        (Window::square(2).stride(2).unpadded(), [7, 15, 16, 54]),
        (Window::square(3).stride(2).unpadded(), [4, 7, 7, 384]),
        (Window::square(16).stride(5), [2, 20, 23, 4]),
    ];
    generate(25, 2 * layers.len(), |rng, number| {
        let (window, x) = layers[number / 2];
        pool(rng, number % 2 == 1, window, x)
    })
}

/// A window, and the shape of an image that it fits.
fn small_image(rng: &mut Rng, most_channels: usize) -> (Window, [usize; 4]) {
    let size = pick(rng, &[1, 2, 3, 3, 3, 4, 5, 5, 7]);
    let padding = if rng.bool() { size / 2 } else { rng.usize(..size) };
    let window = Window { size, stride: pick(rng, &[1, 1, 2, 2, 3]), padding };
    let least = size.saturating_sub(2 * padding).max(1);
    let [height, width] = [(); 2].map(|()| rng.usize(least..least + 9));
    (window, [rng.usize(1..=3), height, width, length(rng, most_channels)])
}

pub fn positions(
    window: Window,
    [batch, height, width, _]: [usize; 4],
    channels: usize,
) -> [usize; 4] {
    let along = |length| window.positions(length).unwrap();
    [batch, along(height), along(width), channels]
}

/// A pass's two inputs and its output.
pub fn operands<T>(pass: ConvPass, [x, w, y]: [T; 3]) -> [T; 3] {
    match pass {
        ConvPass::Forward => [x, w, y],
        ConvPass::InputGradient => [y, w, x],
        ConvPass::WeightGradient => [x, y, w],
    }
}

/// With no number of outputs, the convolution is depthwise.
fn convolution(
    rng: &mut Rng,
    pass: ConvPass,
    window: Window,
    x: [usize; 4],
    outputs: Option<usize>,
) -> Case {
    let y = positions(window, x, outputs.unwrap_or(x[3]));
    let w = [y[3], window.size, window.size, outputs.map_or(1, |_| x[3])];
    let [first, second, output] =
        operands(pass, [x, w, y]).map(|shape| dense(rng, DType::F32, &shape));
    let mut image = Image::default();
    let inputs = [first, second].map(|view| image.input(view, || real(rng)));
    let output = image.output(output);
    let convolution =
        Convolution { pass, window, depthwise: outputs.is_none(), math: any_math(rng) };
    let operation = Operation::Convolution(convolution);
    Case::new(operation, reference::convolution, image, inputs.into(), vec![output])
}

fn pool(rng: &mut Rng, gradient: bool, window: Window, x: [usize; 4]) -> Case {
    let y = positions(window, x, x[3]);
    let [x, y, winners]: [View; 3] = [(DType::F32, x), (DType::F32, y), (DType::U8, y)]
        .map(|(dtype, shape)| pitched(rng, dtype, &shape));
    // Padding must lose even to minus infinity.
    let value =
        |rng: &mut Rng| if rng.u8(..8) == 0 { f32::NEG_INFINITY } else { coarse(rng) - 1.0 };
    let mut image = Image::default();
    if !gradient {
        let x = image.input(x, || value(rng));
        let outputs = vec![image.output(y), image.output(winners)];
        return Case::new(Operation::MaxPool(window), reference::max_pool, image, vec![x], outputs);
    }
    let values: Vec<_> = (0..x.elements()).map(|_| value(rng).into()).collect();
    let mut places = maxima(window, &values, &x, &y).into_iter();
    let winners = image.input(winners, || places.next().unwrap().1 as f32);
    let (dy, dx) = (image.input(y, || real(rng)), image.output(x));
    let operation = Operation::MaxPoolGradient(window);
    Case::new(operation, reference::max_pool_gradient, image, vec![dy, winners], vec![dx])
}
