//! Random numbers made on the device, and dropout.

use xrun_engine::device::Device;
use xrun_engine::{Axis, Graph, Init, Options, Tensor, cpu::Cpu, cuda::Cuda};

use crate::steps::{run, run_on};

const SIDE: usize = 300;

/// Two calls in a step, the first in the next step, and the first under another seed.
fn draws(device: impl Device + 'static) -> [Vec<f32>; 4] {
    let graph = Graph::new();
    ["a", "b"].into_iter().for_each(|name| graph.output(name, graph.uniform(&[3, SIDE / 3, SIDE])));
    let (mut engine, step) = run_on(device, &graph, &Options::default(), 0);
    let draws = [("a", None), ("a", None), ("b", Some([0.0, 0.0])), ("a", Some([0.0, 1.0]))];
    draws.map(|(name, state)| {
        state.inspect(|state: &[f32; 2]| engine.write(Graph::NOISE, state).unwrap());
        engine.run(step).unwrap();
        engine.read(name).unwrap()
    })
}

#[test]
fn noise_is_even_and_unrelated_between_neighbours_calls_steps_and_seeds() {
    let [first, others @ ..] = draws(Cpu::new());
    let mut counts = [0; 10];
    first.iter().for_each(|&value| counts[(value * 10.0) as usize] += 1);
    assert!(counts.iter().all(|count| (8600..9400).contains(count)), "{counts:?}");
    let neighbours = [&first[1..], &first[2..], &first[SIDE..]];
    for other in neighbours.into_iter().chain(others.iter().map(Vec::as_slice)) {
        let products = first.iter().zip(other).map(|(a, b)| 12.0 * (a - 0.5) * (b - 0.5));
        let correlation = products.sum::<f32>() / other.len() as f32;
        assert!(correlation.abs() < 4.0 / SIDE as f32, "{correlation}");
    }
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_draws_the_noise_of_the_cpu() {
    assert!(draws(Cuda::open(0).unwrap()) == draws(Cpu::new()));
}

#[test]
fn dropout_keeps_the_mean_and_its_gradient_has_the_same_mask() {
    let graph = Graph::new();
    let x = graph.variable("x", &[SIDE, SIDE], Init::Fill(1.0));
    let y = x.dropout(0.2);
    graph.output("y", y);
    graph.output("dx", y.sum(&[Axis(0), Axis(1)]).gradient(x));
    let normal = graph.normal(&[SIDE, SIDE]);
    let moments = [normal, normal * normal].map(|x| x.mean(&[Axis(0), Axis(1)]));
    graph.output("moments", Tensor::concat(&moments, Axis(0)));
    let mut engine = run(&graph);

    let [y, dx, moments] = ["y", "dx", "moments"].map(|name| engine.read::<f32>(name).unwrap());
    assert!(y == dx && y.iter().all(|value| [0.0, 1.25].contains(value)));
    assert!((y.iter().sum::<f32>() / y.len() as f32 - 1.0).abs() < 0.01);
    assert!(moments[0].abs() < 0.02 && (moments[1] - 1.0).abs() < 0.02, "{moments:?}");
}
