//! Layers that 16-bit kernels would find awkward, against the same graphs without their padding.

use fastrand::Rng;
use xrun_engine::{Axis, DType, Graph, Init, Rewrites, Tensor, Window};

use crate::oracle::{Array, Open, assert_near, evaluate};
use crate::steps::kernels;

on_each_device!(
    spare_columns_reach_no_loss_and_no_gradient,
    a_stem_of_any_window_gives_what_it_did,
    a_small_table_gets_the_gradient_of_a_large_one,
);

type Model<'a> = &'a dyn for<'g> Fn(&[Tensor<'g>]) -> Tensor<'g>;

/// The result and every gradient must agree but for bf16's rounding.
fn check(open: Open, case: &str, operands: &[Array], model: Model) {
    let mut plain = Rewrites::ALL;
    (plain.padding, plain.small_tables) = (false, false);
    let mixed = || Graph::mixed(DType::Bf16);
    let shape = &evaluate(open, (mixed(), plain), (operands, None), model)[0].shape;
    let given = (operands, Some(&Array::random(&mut Rng::with_seed(0), shape)));
    let expected = evaluate(open, (mixed(), plain), given, model);
    for graph in [mixed(), mixed().simplified()] {
        let found = evaluate(open, (graph, Rewrites::ALL), given, model);
        assert_near(&found, &expected, 1.0 / 128.0, case);
    }
}

/// A cross-entropy for each row, whose label is its number.
fn losses<'g>(operands: &[Tensor<'g>]) -> Tensor<'g> {
    let (graph, logits) = (operands[0].graph(), operands[0].linear(operands[1]) + operands[2]);
    let classes = logits.length(Axis::CHANNEL);
    let rows = logits.elements() / classes;
    let logits = logits.reshape(&[rows, classes]);
    let shifted = logits - logits.detached_max(&[Axis::CHANNEL]);
    let is_label = graph.count_to(rows).reshape(&[rows, 1]).equals(graph.count_to(classes));
    shifted.exp().sum(&[Axis::CHANNEL]).log() - shifted.when(is_label).sum(&[Axis::CHANNEL])
}

fn spare_columns_reach_no_loss_and_no_gradient(open: Open) {
    let rng = &mut Rng::with_seed(1);
    // Beside logits near -100, a spare column's zero would be the maximum, and its power infinite.
    for (classes, level) in [(1025, 0.0), (1031, -100.0)] {
        let [x, weight] = [&[3, 171, 5][..], &[classes, 5]].map(|shape| Array::random(rng, shape));
        let operands = [x, weight, Array::new(&[classes], |_| level + f64::from(rng.i8(-2..2)))];
        check(open, "a loss", &operands, &losses);
        check(open, "a slice", &operands, &|x| {
            (x[0].linear(x[1]) * x[2]).narrow(Axis(1), 1..9).tanh()
        });
    }
}

fn a_stem_of_any_window_gives_what_it_did(open: Open) {
    let rng = &mut Rng::with_seed(2);
    let tiling = |size| Window::square(size).stride(size).unpadded();
    let windows = [Window::square(3), Window::square(7).stride(2), tiling(4), tiling(3), tiling(8)];
    for (window, channels) in windows.into_iter().flat_map(|it| [(it, 1), (it, 3), (it, 6)]) {
        let shapes = [[3, 12, 8, channels], [16, window.size, window.size, channels]];
        let operands = shapes.map(|shape| Array::random(rng, &shape));
        check(open, &format!("{window:?}, {channels}"), &operands, &|x| x[0].conv(x[1], window));
    }
}

fn a_small_table_gets_the_gradient_of_a_large_one(open: Open) {
    for rows in [1, 2, 7] {
        let table = Array::random(&mut Rng::with_seed(3), &[rows, 11]);
        // Some numbers are past either end.
        check(open, &format!("{rows} rows"), &[table], &|x| {
            x[0].gather((x[0].graph().count_to(301).sin() * 6.0 + 3.0).floor())
        });
    }
}

#[test]
fn every_matmul_and_convolution_of_a_padded_step_has_whole_packs() {
    let graph = Graph::mixed(DType::Bf16);
    let shapes = [&[8, 3, 3, 3][..], &[1027, 8], &[1027]];
    let [filter, weight, bias] =
        shapes.map(|shape| graph.variable(&format!("{shape:?}"), shape, Init::Uniform(0.1)));
    let x = graph.input("x", DType::F32, &[2, 16, 16, 3]).conv(filter, Window::square(3));
    let loss = losses(&[x, weight, bias]).mean(&[Axis::BATCH]);
    [filter, weight, bias].into_iter().for_each(|it| it.assign(it - loss.gradient(it)));
    let heavy = Vec::from_iter(kernels(&graph).into_iter().filter(|it| it.operations() > 0));
    assert_eq!(heavy.len(), 5);
    for view in heavy.iter().flat_map(|kernel| &kernel.inputs[..2]) {
        assert!(view.strides.iter().all(|&stride| stride == 1 || stride % 8 == 0), "{view:?}");
    }
}
