//! Weights' 16-bit copies, and updates that share a kernel.

use xrun_engine::{Axis, DType, Engine, Graph, Init, Options, Order, Rewrites, Tensor};

use crate::oracle::Open;
use crate::steps::kernels;

on_each_device!(kept_copies_and_merged_updates_change_no_bit_whatever_writes_a_weight);

const LAYERS: usize = 9;
const WIDTH: usize = 7;

fn weight(graph: &Graph, layer: usize) -> Tensor<'_> {
    graph.variable(&format!("w{layer}"), &[WIDTH, WIDTH], Init::Uniform(0.7))
}

fn network(is_trained: bool) -> Graph {
    let graph = Graph::mixed(DType::Bf16);
    let (mut x, mut parameters) = (graph.variable("x", &[5, WIDTH], Init::Uniform(1.0)), vec![]);
    for layer in 0..LAYERS {
        let bias = graph.variable(&format!("b{layer}"), &[WIDTH], Init::Uniform(0.1));
        parameters.extend([weight(&graph, layer), bias]);
        x = (x.linear(parameters[2 * layer]) + bias).tanh();
    }
    let loss = (x * x).sum(&[Axis(0), Axis(1)]);
    graph.output("loss", loss);
    for parameter in parameters.into_iter().filter(|_| is_trained) {
        parameter.assign(parameter - loss.gradient(parameter) * 0.125);
    }
    graph
}

/// The losses, as training, evaluation, another step and the host take turns.
fn losses(open: Open, rewrites: Rewrites, order: Order) -> Vec<f32> {
    let (mut engine, halving) = (Engine::new(open(), 0), Graph::new());
    let last = weight(&halving, LAYERS - 1);
    last.assign(last * 0.5);
    let options = Options { rewrites, order, replay: true, ..Options::default() };
    let [train, evaluate, halve] =
        [network(true), network(false), halving].map(|it| engine.compile(&it, &options).unwrap());
    let steps = [train, train, evaluate, halve, evaluate, halve, train, train, train, evaluate];
    let loss = |(turn, step)| {
        if turn % 4 == 0 {
            engine.write(&format!("w{turn}"), &[0.1 + turn as f32 / 77.0; WIDTH * WIDTH]).unwrap();
        }
        engine.run(step).unwrap();
        engine.read::<f32>("loss").unwrap()[0]
    };
    steps.into_iter().enumerate().map(loss).collect()
}

fn kept_copies_and_merged_updates_change_no_bit_whatever_writes_a_weight(open: Open) {
    let mut plain = Rewrites::ALL;
    (plain.rounded_weights, plain.merge_updates) = (false, false);
    let expected = losses(open, plain, Order::Usual);
    let put_off = Vec::from_iter((5..LAYERS).map(|layer| format!("w{layer}")));
    for order in [Order::Usual, Order::TwoStreams { put_off }, Order::Profiled { memory_cap: 9.0 }]
    {
        assert_eq!(losses(open, Rewrites::ALL, order.clone()), expected, "{order:?}");
    }
}

#[test]
fn a_step_casts_no_weight_and_updates_many_in_a_kernel() {
    let maps = |is_trained| {
        let kernels = kernels(&network(is_trained));
        kernels.iter().filter(|kernel| kernel.kind() == "element-wise").count()
    };
    // That one stores the loss.
    assert_eq!(maps(false), 1);
    assert!(maps(true) <= LAYERS / 2, "{} maps", maps(true));
}
