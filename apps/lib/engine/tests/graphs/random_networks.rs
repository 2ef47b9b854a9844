//! Properties that hold for any network.

use xrun_engine::device::Device;
use xrun_engine::{Axis, Engine, Graph, Init, LstmState, LstmWeights, Options, Order, Rewrites};
use xrun_engine::{cpu::Cpu, cuda::Cuda};

use crate::networks::{self, Network};
use crate::steps::{compile, run_on};

const SEEDS: u64 = 96;

/// How far three steps of SGD with momentum and weight decay move each weight.
fn train(device: impl Device + 'static, seed: u64, options: &Options) -> Vec<f32> {
    train_in(Graph::new(), device, seed, options)
}

fn train_in(graph: Graph, device: impl Device + 'static, seed: u64, options: &Options) -> Vec<f32> {
    let Network { loss, weights } = networks::build(&graph, seed, false);
    for (name, weight) in &weights {
        let velocity =
            graph.variable(&format!("{name}.velocity"), &weight.shape(), Init::Fill(0.0));
        let faster = velocity * 0.9 + loss.gradient(*weight) + *weight * 1e-3;
        velocity.assign(faster);
        weight.assign(*weight - faster * 0.05);
    }
    let (mut engine, step) = compile(device, seed, &graph, options);
    let all = |engine: &mut Engine| {
        weights.iter().flat_map(|(name, _)| engine.read(name).unwrap()).collect::<Vec<f32>>()
    };
    let before = all(&mut engine);
    (0..3).for_each(|_| engine.run(step).unwrap());
    all(&mut engine).iter().zip(before).map(|(after, before)| after - before).collect()
}

pub fn relative_error(seen: &[f32], expected: &[f32]) -> f32 {
    let error: f32 = seen.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    (error / expected.iter().map(|value| value * value).sum::<f32>()).sqrt()
}

fn reordered(seed: u64) -> [Options; 2] {
    let mut random = fastrand::Rng::with_seed(seed);
    let put_off = (0..30).filter(|_| random.bool()).map(|index| format!("w{index}")).collect();
    let orders =
        [Order::TwoStreams { put_off }, Order::Profiled { memory_cap: 1.0 + random.f64() }];
    orders.map(|order| Options { order, replay: true, ..Options::default() })
}

#[test]
fn no_combination_of_rewrites_changes_what_is_learnt() {
    for seed in 0..SEEDS {
        let with = |rewrites| train(Cpu::new(), seed, &Options { rewrites, ..Options::default() });
        let plain = with(Rewrites::NONE);
        let mut some = Rewrites::ALL;
        [some.fold, some.epilogues, some.fuse, some.in_place, some.pairs, some.batch_gradients] =
            [1, 2, 4, 8, 16, 32].map(|bit| seed & bit != 0);
        for rewrites in [Rewrites::ALL, some] {
            let error = relative_error(&with(rewrites), &plain);
            assert!(error < 1e-4, "seed {seed}, {rewrites:?}: {error}");
            let options = Options { rewrites, ..Options::default() };
            let simplified = train_in(Graph::new().simplified(), Cpu::new(), seed, &options);
            let error = relative_error(&simplified, &plain);
            assert!(error < 1e-4, "seed {seed}, simplified, {rewrites:?}: {error}");
        }
    }
}

#[test]
fn reordering_changes_no_bit() {
    for seed in 0..SEEDS {
        let usual = train(Cpu::new(), seed, &Options::default());
        for options in reordered(seed) {
            assert_eq!(train(Cpu::new(), seed, &options), usual, "seed {seed}, {options:?}");
        }
    }
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_learns_what_the_cpu_does_and_reordering_changes_no_bit_there() {
    // Holding the context keeps it from being made again for each engine.
    let _context = Cuda::open(0).unwrap();
    for seed in 0..SEEDS / 4 {
        let on_gpu = train(Cuda::open(0).unwrap(), seed, &Options::default());
        let error = relative_error(&on_gpu, &train(Cpu::new(), seed, &Options::default()));
        assert!(error < 1e-4, "seed {seed}: {error}");
        for options in reordered(seed) {
            let learnt = train(Cuda::open(0).unwrap(), seed, &options);
            assert_eq!(learnt, on_gpu, "seed {seed}, {options:?}");
        }
    }
}

#[test]
fn gradients_match_finite_differences() {
    const NUDGE: f32 = 1e-2;
    for seed in 0..SEEDS {
        let graph = Graph::new();
        let Network { loss, weights } = networks::build(&graph, seed, true);
        graph.output("loss", loss);
        weights.iter().for_each(|(name, weight)| {
            graph.output(&format!("{name}.gradient"), loss.gradient(*weight))
        });
        let (mut engine, step) = compile(Cpu::new(), seed, &graph, &Options::default());
        let mut random = fastrand::Rng::with_seed(seed);
        for (name, _) in &weights {
            engine.run(step).unwrap();
            let (weight, gradient): (Vec<f32>, Vec<f32>) =
                (engine.read(name).unwrap(), engine.read(&format!("{name}.gradient")).unwrap());
            let direction: Vec<f32> = weight.iter().map(|_| random.f32() - 0.5).collect();
            let mut loss_at = |distance: f32| {
                let moved = weight.iter().zip(&direction).map(|(w, d)| w + distance * d);
                engine.write(name, &Vec::from_iter(moved)).unwrap();
                engine.run(step).unwrap();
                engine.read::<f32>("loss").unwrap()[0]
            };
            let mut slope = |nudge: f32| (loss_at(nudge) - loss_at(-nudge)) / (2.0 * nudge);
            // Two slopes cancel the cubic term, which stacked LSTMs make large.
            let measured = (4.0 * slope(NUDGE) - slope(2.0 * NUDGE)) / 3.0;
            engine.write(name, &weight).unwrap();
            let predicted: f32 = gradient.iter().zip(&direction).map(|(g, d)| g * d).sum();
            let is_close = (measured - predicted).abs() < 1e-4 + 1e-2 * predicted.abs();
            assert!(is_close, "seed {seed}, {name}: {measured} against {predicted}");
        }
    }
}

#[test]
fn a_time_step_of_an_lstm_trains_with_two_matmuls_and_two_maps() {
    let kernels = |time: usize| {
        let graph = Graph::new();
        let weight = |name: &str, shape: &[usize]| graph.variable(name, shape, Init::Uniform(0.1));
        let (gates, recurrent) = (weight("x", &[time, 2, 64]), weight("w", &[64, 16]));
        let state = LstmState { hidden: weight("h", &[2, 16]), cell: weight("c", &[2, 16]) };
        let keep = Some(weight("keep", &[time, 2, 1]));
        let (y, _) = gates.lstm(LstmWeights { recurrent, projection: None }, state, keep);
        let loss = (y * y).sum(&[0, 1, 2].map(Axis));
        [gates, recurrent].into_iter().for_each(|x| x.assign(x - loss.gradient(x)));
        let (engine, step) = run_on(Cpu::new(), &graph, &Options::default(), 0);
        engine.summary(step).kernels
    };
    assert_eq!(kernels(20) - kernels(10), 4 * 10);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_goes_on_capturing_while_another_thread_opens_and_closes_the_gpu() {
    let graph = Graph::new();
    let networks::Network { loss, weights } = networks::build(&graph, 1, true);
    weights.iter().for_each(|(_, weight)| weight.assign(loss.gradient(*weight) * 0.0 + *weight));
    let (mut engine, step) = run_on(Cuda::open(0).unwrap(), &graph, &Options::default(), 0);
    std::thread::scope(|scope| {
        let visitor = scope.spawn(|| (0..40).for_each(|_| drop(Cuda::open(0).unwrap())));
        while !visitor.is_finished() {
            assert_eq!(engine.timeline(step).unwrap().len(), engine.summary(step).kernels);
        }
    });
}
