//! Recipes against PyTorch (`fixtures/recipes.py`), and what they do with gradients that overflow.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use xrun_engine::{Axis, DType, Engine, Graph, Init, Options, StepId, cpu::Cpu, cuda::Cuda};
use xrun_mpi::World;
use xrun_nn::Parameter;
use xrun_train::{Decay, Learner, Plateau, Recipe, Rule, Schedule, Share, State};

const START: [(&str, &[usize], &[f32]); 5] = [
    ("dense.weight", &[2, 3], &[0.5, -1.0, 2.0, 0.25, 1.5, -0.75]),
    ("dense.bias", &[2], &[0.5, -0.25]),
    ("norm.weight", &[2], &[1.0, 2.0]),
    ("norm.bias", &[2], &[0.125, -0.5]),
    ("zero.weight", &[1, 2], &[0.0, 0.0]),
];
const SGD: Rule = Rule::Sgd { momentum: 0.875, decay: 0.25 };
const LAMB: Rule = Rule::Lamb { decay: 0.25 };
const RULES: [Rule; 4] = [Rule::Adam, Rule::Adamax, SGD, LAMB];

/// A learner of `size * Σ (weight + shift)²`.
struct Bowl {
    engine: Engine,
    learner: Learner,
    backward: StepId,
}

fn cpu() -> Engine {
    Engine::new(Box::new(Cpu::with_threads(1)), 0)
}

fn recipe(rule: Rule, accumulation: usize, scales_loss: bool) -> Recipe {
    let accumulation = NonZeroUsize::new(accumulation).unwrap();
    Recipe { rule, schedule: Schedule::constant(0.1), accumulation, scales_loss }
}

impl Bowl {
    fn new(mut engine: Engine, recipe: Recipe) -> Bowl {
        let graph = Graph::new();
        let [size, shift] = ["size", "shift"].map(|name| graph.input(name, DType::F32, &[]));
        let parameters = START.map(|(name, shape, values)| Parameter {
            name: name.into(),
            tensor: graph.variable(name, shape, Init::Values(values.into())),
        });
        let loss = parameters.iter().fold(graph.constant(0.0), |sum, Parameter { tensor, .. }| {
            let miss = tensor.reshape(&[tensor.elements()]) + shift;
            sum + (miss * miss).sum(&[Axis(0)]) * size
        });
        let (model, world) = (("learner", loss, &parameters[..]), World::alone());
        let (learner, backward) =
            Learner::following(&recipe, model, &mut engine, &world, &Options::default()).unwrap();
        learner.set_length(&mut engine, 8).unwrap();
        Bowl { engine, learner, backward }
    }

    fn batch(&mut self, size: f32, shift: f32) {
        self.engine.write("size", &[size]).unwrap();
        self.engine.write("shift", &[shift]).unwrap();
        self.engine.run(self.backward).unwrap();
        self.learner.update(&mut self.engine, &World::alone(), Share { own: 1, all: 1 }).unwrap();
    }

    fn weights(&mut self) -> Vec<f32> {
        self.learner.weights(&mut self.engine).unwrap()
    }

    fn scale(&mut self) -> (f32, u64) {
        let state = self.learner.loss_scale(&mut self.engine).unwrap();
        (state.scale, state.skipped)
    }
}

/// With and without loss scaling, and with each gradient whole or as the mean of two unequal ones.
fn assert_matches(engine: fn() -> Engine, name: &str, rule: Rule, schedule: Schedule, gain: f32) {
    let fixtures: HashMap<String, HashMap<String, Vec<f32>>> =
        serde_json::from_str(include_str!("fixtures/recipes.json")).unwrap();
    for (parts, scales_loss) in [(&[1.0][..], false), (&[1.0], true), (&[0.5, 1.5], true)] {
        let recipe = Recipe { schedule, ..recipe(rule, parts.len(), scales_loss) };
        let mut bowl = Bowl::new(engine(), recipe);
        for step in 0..8 {
            let size = 2.0 * 0.1_f32.powi(step % 4 * 2) * gain;
            parts.iter().for_each(|part| bowl.batch(size * part, step as f32 - 1.0));
        }
        for (weight, wanted) in &fixtures[name] {
            let seen = bowl.engine.read::<f32>(weight).unwrap();
            let is_close = seen.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-5);
            assert!(is_close, "{weight} is {seen:?}, not {wanted:?}, with {recipe:?}");
        }
    }
}

fn warmed(decay: Decay) -> Schedule {
    Schedule { warm_up: 0.25, decay, ..Schedule::constant(0.1) }
}

#[test]
fn adam_matches_pytorch_down_to_gradients_as_small_as_its_epsilon() {
    assert_matches(cpu, "adam", Rule::Adam, Schedule::constant(0.1), 1.0);
    assert_matches(cpu, "adam_faint", Rule::Adam, Schedule::constant(0.1), 1e-8);
}

#[test]
fn adamax_matches_pytorch_with_a_rate_that_comes_down() {
    let falling = Schedule { start: 0.5, shortest_warm_up: 4, ..warmed(Decay::None) };
    assert_matches(cpu, "adamax", Rule::Adamax, falling, 1.0);
    assert_matches(cpu, "adamax_faint", Rule::Adamax, Schedule::constant(0.1), 1e-8);
}

#[test]
fn sgd_matches_pytorch_with_a_cosine_rate_and_decay_that_spares_norms() {
    assert_matches(cpu, "sgd", SGD, warmed(Decay::Cosine), 1.0);
}

#[test]
fn lamb_matches_a_plain_statement_of_it_in_pytorch() {
    assert_matches(cpu, "lamb", LAMB, warmed(Decay::Linear), 1.0);
    assert_matches(cpu, "lamb_faint", LAMB, Schedule::constant(0.1), 1e-6);
}

fn assert_overflows_leave_no_trace(engine: fn() -> Engine, rule: Rule, accumulation: usize) {
    let [mut steady, mut upset] =
        [(); 2].map(|()| Bowl::new(engine(), recipe(rule, accumulation, true)));
    for bad in [f32::INFINITY, f32::NAN, 1e35] {
        let before = upset.weights();
        upset.batch(bad, 1.0);
        (1..accumulation).for_each(|_| upset.batch(1.0, 1.0));
        assert_eq!(upset.weights(), before);
        for bowl in [&mut steady, &mut upset] {
            (0..accumulation).for_each(|_| bowl.batch(1.0, 1.0));
        }
        assert_ne!(upset.weights(), before);
    }
    assert_eq!(upset.weights(), steady.weights(), "{rule:?}");
    assert_eq!([steady.scale(), upset.scale()], [(65536.0, 0), (8192.0, 3)]);
}

#[test]
fn an_overflow_halves_the_scale_and_changes_neither_weights_nor_optimiser() {
    for rule in RULES {
        assert_overflows_leave_no_trace(cpu, rule, 1);
        assert_overflows_leave_no_trace(cpu, rule, 2);
    }
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_recipes_match_pytorch_and_pass_over_overflows() {
    let gpu = || Engine::new(Box::new(Cuda::open(0).unwrap()), 0);
    assert_matches(gpu, "adam", Rule::Adam, Schedule::constant(0.1), 1.0);
    assert_matches(gpu, "adamax_faint", Rule::Adamax, Schedule::constant(0.1), 1e-8);
    assert_matches(gpu, "sgd", SGD, warmed(Decay::Cosine), 1.0);
    assert_matches(gpu, "lamb", LAMB, warmed(Decay::Linear), 1.0);
    assert_overflows_leave_no_trace(gpu, LAMB, 1);
}

#[test]
fn the_scale_doubles_after_2000_good_updates_in_a_row() {
    let mut bowl = Bowl::new(cpu(), recipe(Rule::Adam, 1, true));
    bowl.batch(1.0, 0.0);
    bowl.batch(f32::NAN, 0.0);
    (0..1999).for_each(|_| bowl.batch(1.0, 0.0));
    assert_eq!(bowl.scale(), (32768.0, 1));
    bowl.batch(1.0, 0.0);
    assert_eq!(bowl.scale(), (65536.0, 1));
}

#[test]
fn a_state_saved_between_two_batches_of_an_update_carries_on_alike() {
    let recipe = Recipe { schedule: warmed(Decay::Linear), ..recipe(LAMB, 2, true) };
    let [mut first, mut second] = [(); 2].map(|()| Bowl::new(cpu(), recipe));
    (0..3).for_each(|shift| first.batch(1.0, shift as f32));
    let mut state = State::default();
    first.learner.save(&mut first.engine, &mut state).unwrap();
    second.learner.restore(&mut second.engine, &state).unwrap();
    for bowl in [&mut first, &mut second] {
        (0..3).for_each(|shift| bowl.batch(1.0, shift as f32));
    }
    assert_eq!(first.weights(), second.weights());
}

#[test]
fn a_plateau_halves_the_rate_down_to_its_floor() {
    let mut plateau = Plateau::new(2, 0.2);
    let factors = [3.0, 3.0, 2.0, 2.5, 2.0, 4.0, 4.0, 4.0, 4.0].map(|loss| plateau.after(loss));
    assert_eq!(factors, [1.0, 1.0, 1.0, 1.0, 0.5, 0.5, 0.25, 0.25, 0.2]);

    let [mut halved, mut slow] = [0.1, 0.05].map(|rate| {
        Bowl::new(cpu(), Recipe { schedule: Schedule::constant(rate), ..recipe(SGD, 1, false) })
    });
    halved.learner.set_rate_factor(&mut halved.engine, 0.5).unwrap();
    halved.batch(1.0, 1.0);
    slow.batch(1.0, 1.0);
    assert_eq!(halved.weights(), slow.weights());
}
