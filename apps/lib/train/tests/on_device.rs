//! Optimisers against PyTorch (`fixtures/optimisers.py`), and what they do with gradients that overflow.

use std::collections::HashMap;

use xrun_engine::{Axis, DType, Engine, Graph, Init, Options, StepId, cpu::Cpu, cuda::Cuda};
use xrun_mpi::World;
use xrun_nn::{Exempt, MomentForm, Optimiser, Parameter, Plateau, RateDecay, RateSchedule};
use xrun_train::{BatchSize, Checkpoint, Learner, State, UpdateConfig};

const START: [(&str, &[usize], &[f32]); 5] = [
    ("dense.weight", &[2, 3], &[0.5, -1.0, 2.0, 0.25, 1.5, -0.75]),
    ("dense.bias", &[2], &[0.5, -0.25]),
    ("norm.weight", &[2], &[1.0, 2.0]),
    ("norm.bias", &[2], &[0.125, -0.5]),
    ("zero.weight", &[1, 2], &[0.0, 0.0]),
];
const SGD: Optimiser = Optimiser::momentum(0.875).weight_decay(0.25, Exempt::Norms);
const LAMB: Optimiser = Optimiser::LAMB.weight_decay(0.25, Exempt::NormsAndBiases);
const FORMS: [MomentForm; 2] = [MomentForm::Sum, MomentForm::Increment];

type Open = fn() -> Engine;

/// A learner of `size * Σ (weight + shift)²`.
struct Bowl {
    engine: Engine,
    learner: Learner,
    backward: StepId,
}

fn cpu() -> Engine {
    Engine::new(Box::new(Cpu::with_threads(1)), 0)
}

fn config(optimiser: Optimiser, accumulation: usize, scales_loss: bool) -> UpdateConfig {
    let mut config = UpdateConfig::new(optimiser, RateSchedule::constant(0.1));
    (config.accumulation, config.scales_loss) = (accumulation.try_into().unwrap(), scales_loss);
    config
}

impl Bowl {
    fn new(mut engine: Engine, config: UpdateConfig) -> Bowl {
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
            Learner::on_device(&config, model, &mut engine, &world, &Options::default()).unwrap();
        learner.set_length(&mut engine, 8).unwrap();
        Bowl { engine, learner, backward }
    }

    fn batch(&mut self, size: f32, shift: f32) {
        self.engine.write("size", &[size]).unwrap();
        self.engine.write("shift", &[shift]).unwrap();
        self.engine.run(self.backward).unwrap();
        let one = BatchSize { own: 1, all: 1 };
        self.learner.update(&mut self.engine, &World::alone(), one).unwrap();
    }

    fn weights(&mut self) -> Vec<f32> {
        self.learner.weights(&mut self.engine).unwrap()
    }

    fn scale(&mut self) -> (f32, u64) {
        let state = self.learner.loss_scale(&mut self.engine).unwrap();
        (state.scale, state.skipped)
    }
}

/// In each form, with and without loss scaling, and with each gradient whole or as the mean of two
/// unequal ones.
fn assert_matches(open: Open, name: &str, optimiser: Optimiser, schedule: RateSchedule, gain: f32) {
    let fixtures: HashMap<String, HashMap<String, Vec<f32>>> =
        serde_json::from_str(include_str!("fixtures/optimisers.json")).unwrap();
    let ways = [(&[1.0][..], false), (&[1.0], true), (&[0.5, 1.5], true)];
    for (form, (parts, scales_loss)) in FORMS.iter().flat_map(|&form| ways.map(|way| (form, way))) {
        let mut config = config(optimiser.form(form), parts.len(), scales_loss);
        config.schedule = schedule;
        let mut bowl = Bowl::new(open(), config);
        for step in 0..8 {
            let size = 2.0 * 0.1_f32.powi(step % 4 * 2) * gain;
            parts.iter().for_each(|part| bowl.batch(size * part, step as f32 - 1.0));
        }
        for (weight, wanted) in &fixtures[name] {
            let seen = bowl.engine.read::<f32>(weight).unwrap();
            let is_close = seen.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-5);
            assert!(is_close, "{weight} is {seen:?}, not {wanted:?}, with {config:?}");
        }
    }
}

fn warmed(decay: RateDecay) -> RateSchedule {
    RateSchedule { warm_up: 0.25, decay, ..RateSchedule::constant(0.1) }
}

#[test]
fn adam_matches_pytorch_down_to_gradients_as_small_as_its_epsilon() {
    assert_matches(cpu, "adam", Optimiser::ADAM, RateSchedule::constant(0.1), 1.0);
    assert_matches(cpu, "adam_faint", Optimiser::ADAM, RateSchedule::constant(0.1), 1e-8);
}

#[test]
fn adamax_matches_pytorch_with_a_rate_that_comes_down() {
    let falling = RateSchedule { start: 0.5, shortest_warm_up: 4, ..warmed(RateDecay::None) };
    assert_matches(cpu, "adamax", Optimiser::ADAMAX, falling, 1.0);
    assert_matches(cpu, "adamax_faint", Optimiser::ADAMAX, RateSchedule::constant(0.1), 1e-8);
}

#[test]
fn sgd_matches_pytorch_with_a_cosine_rate_and_decay_that_spares_norms() {
    assert_matches(cpu, "sgd", SGD, warmed(RateDecay::Cosine), 1.0);
}

#[test]
fn lamb_matches_a_plain_statement_of_it_in_pytorch() {
    assert_matches(cpu, "lamb", LAMB, warmed(RateDecay::Linear), 1.0);
    assert_matches(cpu, "lamb_faint", LAMB, RateSchedule::constant(0.1), 1e-6);
}

fn assert_overflows_leave_no_trace(open: Open, optimiser: Optimiser, accumulation: usize) {
    let [mut steady, mut upset] =
        [(); 2].map(|()| Bowl::new(open(), config(optimiser, accumulation, true)));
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
    assert_eq!(upset.weights(), steady.weights(), "{optimiser:?}");
    assert_eq!([steady.scale(), upset.scale()], [(65536.0, 0), (8192.0, 3)]);
}

#[test]
fn an_overflow_halves_the_scale_and_changes_neither_weights_nor_optimiser() {
    for optimiser in [Optimiser::ADAM, Optimiser::ADAMAX, SGD, LAMB] {
        assert_overflows_leave_no_trace(cpu, optimiser, 1);
        assert_overflows_leave_no_trace(cpu, optimiser, 2);
    }
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_optimisers_match_pytorch_and_pass_over_overflows() {
    let gpu = || Engine::new(Box::new(Cuda::open(0).unwrap()), 0);
    assert_matches(gpu, "adam", Optimiser::ADAM, RateSchedule::constant(0.1), 1.0);
    assert_matches(gpu, "adamax_faint", Optimiser::ADAMAX, RateSchedule::constant(0.1), 1e-8);
    assert_matches(gpu, "sgd", SGD, warmed(RateDecay::Cosine), 1.0);
    assert_matches(gpu, "lamb", LAMB, warmed(RateDecay::Linear), 1.0);
    assert_overflows_leave_no_trace(gpu, LAMB, 1);
}

#[test]
fn the_scale_doubles_after_2000_good_updates_in_a_row() {
    let mut bowl = Bowl::new(cpu(), config(Optimiser::ADAM, 1, true));
    bowl.batch(1.0, 0.0);
    bowl.batch(f32::NAN, 0.0);
    (0..1999).for_each(|_| bowl.batch(1.0, 0.0));
    assert_eq!(bowl.scale(), (32768.0, 1));
    bowl.batch(1.0, 0.0);
    assert_eq!(bowl.scale(), (65536.0, 1));
}

#[test]
fn a_state_saved_between_two_batches_of_an_update_carries_on_alike() {
    let mut config = config(LAMB, 2, true);
    config.schedule = warmed(RateDecay::Linear);
    let [mut first, mut second] = [(); 2].map(|()| Bowl::new(cpu(), config));
    (0..3).for_each(|shift| first.batch(1.0, shift as f32));
    let mut state = State::default();
    first.learner.save(&mut first.engine, &mut state).unwrap();
    second.learner.restore(&mut second.engine, &state).unwrap();
    for bowl in [&mut first, &mut second] {
        (0..3).for_each(|shift| bowl.batch(1.0, shift as f32));
    }
    assert_eq!(first.weights(), second.weights());
}

/// The first release wrote the files, after the third and the sixth batch of the test above.
#[test]
fn a_checkpoint_of_format_1_resumes_to_the_weights_that_it_led_to_then() {
    let (mut config, world) = (config(LAMB, 2, true), World::alone());
    config.schedule = warmed(RateDecay::Linear);
    let [mut resumed, mut ended] = ["lamb", "lamb_resumed"].map(|name| {
        let (mut bowl, mut state) = (Bowl::new(cpu(), config), State::default());
        bowl.learner.save(&mut bowl.engine, &mut state).unwrap();
        let path = format!("tests/format_1/{name}.safetensors");
        assert!(Checkpoint::new(&world, path.as_ref(), &[]).load(&mut state).unwrap());
        bowl.learner.restore(&mut bowl.engine, &state).unwrap();
        bowl
    });
    (0..3).for_each(|shift| resumed.batch(1.0, shift as f32));
    let (seen, wanted) = (resumed.weights(), ended.weights());
    assert!(seen.iter().zip(&wanted).all(|(a, b)| (a - b).abs() < 1e-6), "{seen:?}, {wanted:?}");
}

#[test]
#[allow(deprecated)]
fn a_deprecated_recipe_is_the_same_optimiser() {
    use xrun_train::{Recipe, Rule};
    for (rule, optimiser) in [
        (Rule::Adam, Optimiser::ADAM),
        (Rule::Adamax, Optimiser::ADAMAX),
        (Rule::Sgd { momentum: 0.875, decay: 0.25 }, SGD.form(MomentForm::Increment)),
        (Rule::Lamb { decay: 0.25 }, LAMB),
    ] {
        let wanted @ UpdateConfig { schedule, accumulation, .. } = config(optimiser, 2, true);
        assert_eq!(wanted, Recipe { rule, schedule, accumulation, scales_loss: true }.into());
    }
}

#[test]
fn a_plateau_halves_the_rate_down_to_its_floor() {
    let mut plateau = Plateau::new(2, 0.2);
    let factors = [3.0, 3.0, 2.0, 2.5, 2.0, 4.0, 4.0, 4.0, 4.0].map(|loss| plateau.after(loss));
    assert_eq!(factors, [1.0, 1.0, 1.0, 1.0, 0.5, 0.5, 0.25, 0.25, 0.2]);

    let [mut halved, mut slow] = [0.1, 0.05]
        .map(|rate| Bowl::new(cpu(), UpdateConfig::new(SGD, RateSchedule::constant(rate))));
    halved.learner.set_rate_factor(&mut halved.engine, 0.5).unwrap();
    halved.batch(1.0, 1.0);
    slow.batch(1.0, 1.0);
    assert_eq!(halved.weights(), slow.weights());
}
