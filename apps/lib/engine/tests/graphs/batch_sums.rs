//! Batch norms of channels that are concatenated again and again, as in a DenseNet.

use fastrand::Rng;
use xrun_engine::{Axis, Graph, Init, Rewrites, Tensor};

use crate::oracle::{Array, Open, evaluate};
use crate::steps::kinds;

on_each_device!(shared_sums_and_nested_concatenations_change_only_rounding);

/// After a stem, each layer reads all before it, joined anew from their list as torchvision does it.
fn block<'g>(operands: &[Tensor<'g>]) -> Tensor<'g> {
    let (graph, mut layers) = (operands[0].graph(), vec![operands[0].linear(operands[1]).tanh()]);
    let joined = |layers: &[Tensor<'g>]| match layers {
        [only] => *only,
        _ => graph.join(layers, Axis::CHANNEL),
    };
    for &weight in &operands[2..] {
        let x = joined(&layers);
        let share = x.length(Axis::CHANNEL) as f32 / x.elements() as f32;
        let [mean, square] = [x, x * x].map(|terms| terms.channel_sums() * share);
        let gain = (square - mean * mean + 0.1).rsqrt();
        layers.push((x * gain + -(mean * gain)).linear(weight).tanh());
    }
    joined(&layers)
}

fn shared_sums_and_nested_concatenations_change_only_rounding(open: Open) {
    for seed in 0..8 {
        let rng = &mut Rng::with_seed(seed);
        let mut shape = [rng.usize(2..5), rng.usize(3..8), rng.usize(1..10)];
        let mut operands = vec![Array::random(rng, &shape), Array::random(rng, &[shape[2]; 2])];
        for _ in 0..rng.usize(2..5) {
            let growth = rng.usize(1..10);
            operands.push(Array::random(rng, &[growth, shape[2]]));
            shape[2] += growth;
        }
        let given = (&operands[..], Some(&Array::random(rng, &shape)));
        let plain = evaluate(open, (Graph::new(), Rewrites::NONE), given, block);
        let shared = evaluate(open, (Graph::new().simplified(), Rewrites::ALL), given, block);
        for (plain, shared) in plain.iter().zip(&shared) {
            let pairs = || plain.values.iter().zip(&shared.values);
            let miss: f64 = pairs().map(|(a, b)| (a - b).powi(2)).sum();
            assert!(miss <= 1e-9 * pairs().map(|(a, _)| a * a).sum::<f64>(), "seed {seed}");
        }
    }
}

#[test]
fn a_further_layer_adds_no_pass_for_its_norm_and_no_copy() {
    let kernels = |layers: usize| {
        let graph = Graph::new().simplified();
        let shapes = [[99, 4], [4, 4]].into_iter().chain((1..=layers).map(|at| [4, 4 * at]));
        let operands = shapes
            .enumerate()
            .map(|(at, it)| graph.variable(&at.to_string(), &it, Init::Fill(0.1)));
        graph.output("sums", block(&Vec::from_iter(operands)).sum(&[Axis(1)]));
        kinds(&graph)
    };
    // One scales the weights, one multiplies, and one applies tanh and takes the sums.
    assert_eq!(kernels(5).len(), kernels(4).len() + 3, "{:?}", kernels(5));
}
