//! The optimisers and the metrics, against PyTorch and against arithmetic by hand.

// The deprecated constructor is held to the same steps.
#![allow(deprecated)]

use xrun_engine::{Axis, DType, Engine, Graph, Init, Options, cpu::Cpu};
use xrun_mpi::World;
use xrun_nn::{Optimiser, Parameter, sample_metrics};
use xrun_train::{BatchSize, Gradients, Learner, Method, Optimiser as Earlier};

/// Three steps at a rate of 0.25 on the sum of squares of `[1, -3]`, as the loss of two samples.
fn assert_descends_to(optimiser: Optimiser, earlier: Earlier, expected: [f32; 2]) {
    for is_earlier in [false, true] {
        let graph = Graph::new();
        let tensor = graph.variable("w", &[2], Init::Values(vec![1.0, -3.0]));
        let loss = (tensor * tensor).sum(&[Axis(0)]);
        let gradients = Gradients::of("learner", loss, &[Parameter { name: "w".into(), tensor }]);
        let (mut engine, options) = (Engine::new(Box::new(Cpu::new()), 0), Options::default());
        let (backward, method) = (engine.compile(&graph, &options).unwrap(), Method::AllReduce);
        let learner = match is_earlier {
            false => Learner::on_host(&mut engine, gradients, (optimiser, 0.25), method, &options),
            true => Learner::new(&mut engine, gradients, earlier, method, &options),
        };
        let mut learner = learner.unwrap();
        for _ in 0..3 {
            engine.run(backward).unwrap();
            learner.update(&mut engine, &World::alone(), BatchSize { own: 2, all: 2 }).unwrap();
        }
        let seen = learner.weights(&mut engine).unwrap();
        assert!(seen.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-6), "{seen:?}");
    }
}

#[test]
fn momentum_takes_the_steps_of_pytorch_s_sgd() {
    // torch.optim.SGD([w], lr=0.25, momentum=0.5) on (w * w).sum() / 2
    let earlier = Earlier::Momentum { rate: 0.25, momentum: 0.5 };
    assert_descends_to(Optimiser::momentum(0.5), earlier, [0.171875, -0.515625]);
}

#[test]
fn adam_takes_the_steps_of_pytorch_s() {
    // torch.optim.Adam([w], lr=0.25, betas=(0.5, 0.9), eps=1e-6) on (w * w).sum() / 2
    let (adam, earlier) = (Optimiser::ADAM, Earlier::Adam { rate: 0.25, betas: [0.5, 0.9] });
    assert_descends_to(adam.betas([0.5, 0.9]).epsilon(1e-6), earlier, [0.299645, -2.262085]);
}

#[test]
fn a_tie_for_the_largest_logit_counts_as_a_guess() {
    let graph = Graph::new();
    let logits = [[1.0, 5.0, 2.0, 0.0], [1.0, 5.0, 2.0, 0.0], [0.0; 4]].concat();
    let logits = graph.variable("logits", &[3, 4], Init::Values(logits));
    graph.output("errors", sample_metrics(logits, graph.input("labels", DType::I32, &[3])).error);
    let mut engine = Engine::new(Box::new(Cpu::new()), 0);
    let step = engine.compile(&graph, &Options::default()).unwrap();
    engine.write("labels", &[1, 2, 3]).unwrap();
    engine.run(step).unwrap();
    assert_eq!(engine.read::<f32>("errors").unwrap(), [0.0, 1.0, 0.75]);
}
