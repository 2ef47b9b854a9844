//! Convolutions and pools with windows of any shape.

use fastrand::Rng;
use xrun_engine::{DType, Graph, Sliding, Tensor, Window, cpu::Cpu};

use crate::oracle::{Array, Open, check, exactly, indices};
use crate::steps::kinds;

on_each_device!(
    grouped_and_transposed_convolutions_match_the_reference,
    pools_match_the_reference,
    the_first_maximum_takes_the_gradient_and_padding_never_does,
);

/// A window, the size of an image that it fits, and its positions there. Half are plain squares
/// but for their padding at the end.
fn any_window(rng: &mut Rng) -> (Sliding, [usize; 2], [usize; 2]) {
    loop {
        let mut pair = |least: usize, most: usize| [(); 2].map(|()| rng.usize(least..=most));
        let (size, stride, dilation) = (pair(1, 4), pair(1, 3), pair(1, 2));
        let (padding, image) = ([pair(0, 3), pair(0, 3)], pair(1, 9));
        let sliding = if rng.bool() {
            let before = padding[0][0] % size[0];
            Sliding::new(
                [size[0]; 2],
                [stride[0]; 2],
                [1; 2],
                [[before, before + rng.usize(..2)]; 2],
            )
        } else {
            Sliding::new(size, stride, dilation, padding)
        };
        if let Some(positions) = sliding.positions(image) {
            return (sliding, image, positions);
        }
    }
}

/// Each tap of the window at a position that is not padding, with the pixel under it.
fn taps(sliding: Sliding, image: [usize; 2], at: &[usize]) -> Vec<([usize; 2], [usize; 2])> {
    let under = |tap: Vec<usize>| {
        let pixel = [0, 1].map(|side| {
            let padded = at[side] * sliding.stride[side] + tap[side] * sliding.dilation[side];
            padded.wrapping_sub(sliding.padding[side][0])
        });
        (pixel[0] < image[0] && pixel[1] < image[1]).then_some(([tap[0], tap[1]], pixel))
    };
    indices(&sliding.size).filter_map(under).collect()
}

fn grouped_and_transposed_convolutions_match_the_reference(open: Open) {
    let mut rng = Rng::with_seed(6);
    let mut cases = Vec::from_iter((0..48).map(|_| any_window(&mut rng)));
    // Enough pixels for several tasks and tiles.
    cases.push((Sliding::new([3, 2], [1; 2], [2, 1], [[2; 2], [0; 2]]), [24, 25], [24, 24]));
    for (number, (sliding, image, positions)) in cases.into_iter().enumerate() {
        let kinds = [[1, 3, 2], [3, 1, 1], [2, 2, 3], [3, 1, 2], [2, 8, 5]];
        let [groups, inputs, outputs] = kinds[if number < 48 { number % 4 } else { 4 }];
        let shapes = [
            [2, image[0], image[1], groups * inputs],
            [groups * outputs, sliding.size[0], sliding.size[1], inputs],
            [2, positions[0], positions[1], groups * outputs],
        ];
        let [x, w, y] = shapes.map(|shape| Array::random(&mut rng, &shape));
        let mut links = Vec::new();
        for at in indices(&y.shape) {
            for (tap, pixel) in taps(sliding, image, &at[1..]) {
                links.extend((0..inputs).map(|input| {
                    let source = [at[0], pixel[0], pixel[1], at[3] / outputs * inputs + input];
                    [x.place(&source), w.place(&[at[3], tap[0], tap[1], input]), y.place(&at)]
                }));
            }
        }
        let convolve = |operands: &[Array], from: usize, to: usize| {
            let mut sums = Array::new(&shapes[to], |_| 0.0);
            for link in &links {
                sums.values[link[to]] +=
                    operands[0].values[link[from]] * operands[1].values[link[1]];
            }
            sums
        };
        let case = format!("{sliding:?}, {shapes:?}");
        let (forward, back) = ([x, w.clone()], [y, w]);
        check(
            open,
            &case,
            &forward,
            |x| x[0].grouped_conv(x[1], sliding, groups),
            |x| convolve(x, 0, 2),
        );
        check(
            open,
            &case,
            &back,
            |x| x[0].transposed_conv(x[1], sliding, groups, image),
            |x| convolve(x, 2, 0),
        );
    }
}

#[test]
fn a_transposed_convolution_may_grow_by_less_than_its_dilation() {
    let sliding = Sliding::new([1, 2], [1; 2], [1, 2], [[0; 2]; 2]);
    let grown =
        exactly(&|| Box::new(Cpu::new()), &[1, 1, 2, 1], &[&[1.0, 2.0], &[3.0, 5.0]], |x| {
            x[0].transposed_conv(x[1], sliding, 1, [1, 5])
        });
    assert_eq!(grown, "3 6 5 10 0; 8 8; 3 3");
}

fn pools_match_the_reference(open: Open) {
    let mut rng = Rng::with_seed(7);
    let mut cases = Vec::from_iter((0..40).map(|_| any_window(&mut rng)));
    cases.push((Sliding::new([2, 3], [2, 3], [1; 2], [[0; 2]; 2]), [6, 6], [3, 2]));
    cases.push((Window::square(17).stride(5).into(), [18, 6], [4, 2]));
    for (sliding, image, positions) in cases {
        let channels = [3, 8][rng.usize(..2)];
        let x = [Array::random(&mut rng, &[2, image[0], image[1], channels])];
        let pool = |x: &Array, first: f64, combine: fn(f64, f64) -> f64| {
            Array::new(&[2, positions[0], positions[1], channels], |at| {
                let pixels = taps(sliding, image, &at[1..]).into_iter().map(|tap| tap.1);
                pixels.map(|[row, column]| x.at(&[at[0], row, column, at[3]])).fold(first, combine)
            })
        };
        let case = format!("{sliding:?} on {image:?}");
        check(open, &case, &x, |x| x[0].sliding_sum(sliding), |x| pool(&x[0], 0.0, |a, b| a + b));
        if indices(&positions).all(|at| !taps(sliding, image, &at).is_empty()) {
            check(open, &case, &x, |x| x[0].sliding_max(sliding), |x| pool(&x[0], -1.0, f64::max));
        }
    }
}

fn the_first_maximum_takes_the_gradient_and_padding_never_does(open: Open) {
    let pool = |values: &[f64], size, padding| {
        let sliding = Sliding::new(size, size, [1; 2], padding);
        exactly(open, &[1, 2, 3, 1], &[values], |x| x[0].sliding_max(sliding))
    };
    assert_eq!(pool(&[0.0, 1.0, 5.0, 5.0, 5.0, 2.0], [2, 3], [[0; 2]; 2]), "5; 0 0 1 0 0 0");
    let lowest = [f64::NEG_INFINITY; 6];
    assert_eq!(pool(&lowest, [2, 2], [[0; 2], [0, 1]]), "-inf -inf; 1 0 1 0 0 0");
    assert_eq!(pool(&lowest, [2, 2], [[0; 2], [1, 0]]), "-inf -inf; 1 1 0 0 0 0");
}

#[test]
fn a_plain_window_takes_the_kernels_of_a_plain_convolution() {
    let kinds = |size: usize, groups: usize| {
        let graph = Graph::new();
        let input = |name, shape: [usize; 4]| -> Tensor { graph.input(name, DType::F32, &shape) };
        let (x, w) = (input("x", [1, 7, 7, 4]), input("w", [4, size, size, 4 / groups]));
        graph.output("y", x.grouped_conv(w, Window::square(size).into(), groups));
        kinds(&graph)
    };
    assert_eq!(kinds(1, 1), ["matmul, second operand transposed"]);
    assert_eq!(kinds(3, 1), ["convolution"]);
    assert_eq!(kinds(3, 4), ["depthwise convolution"]);
    assert_eq!(kinds(3, 2), ["grouped convolution"]);
}
