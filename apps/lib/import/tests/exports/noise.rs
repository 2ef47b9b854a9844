//! Random ops, which can be held against PyTorch only in their statistics.

use serde_json::Value;
use xrun_import::Mode::{self, Infer, Train};

use super::writer::{Writer, flag, float, int};
use super::{assert_refused, run};

const SHAPE: [usize; 3] = [100, 50, 4];

fn model<const N: usize>(op: &str, settings: [(&str, Value); N]) -> Writer {
    let mut model = Writer::default();
    let x = model.input("x", &SHAPE);
    model.call(op, [("self", x)], &SHAPE);
    let more = settings.map(|(name, arg)| serde_json::json!({ "name": name, "arg": arg }));
    model.nodes[0]["inputs"].as_array_mut().unwrap().extend(more);
    model
}

#[track_caller]
fn assert_moments(model: &Writer, mode: Mode, [mean, variance]: [f32; 2]) -> Vec<f32> {
    let numbers = run(&model.bytes(), mode).unwrap().output;
    let average = |of: &dyn Fn(f32) -> f32| {
        numbers.iter().map(|&it| of(it)).sum::<f32>() / numbers.len() as f32
    };
    let found = [average(&|it| it), average(&|it| (it - mean).powi(2))];
    assert!(
        (found[0] - mean).abs() <= 0.05 * variance.sqrt()
            && (found[1] - variance).abs() <= 0.06 * variance,
        "{found:?}"
    );
    numbers
}

#[test]
fn dropout_keeps_the_mean_in_training_and_everything_in_inference() {
    for op in ["dropout.default", "dropout_.default", "feature_dropout.default"] {
        let model = model(op, [("p", float(0.25)), ("train", flag(true))]);
        let kept = assert_moments(&model, Train, [1.0, 1.0 / 3.0]);
        let is_by_channel = kept.chunks(SHAPE[2]).all(|channel| channel == [channel[0]; 4]);
        assert_eq!(is_by_channel, op.starts_with("feature"), "{op}");
        assert_moments(&model, Infer, [1.0, 0.0]);
    }
}

#[test]
fn stochastic_depth_draws_in_training_and_is_its_mean_in_inference() {
    let model = model("bernoulli_.float", [("p", float(0.75))]);
    assert_moments(&model, Train, [0.75, 0.75 * 0.25]);
    assert_moments(&model, Infer, [0.75, 0.0]);
}

#[test]
fn random_numbers_have_the_mean_and_variance_asked_for() {
    assert_moments(&model("rand_like.default", []), Train, [0.5, 1.0 / 12.0]);
    assert_moments(
        &model("uniform_.default", [("from", float(-1.0)), ("to", float(5.0))]),
        Train,
        [2.0, 3.0],
    );
    assert_moments(&model("randn_like.default", []), Train, [0.0, 1.0]);
    assert_moments(
        &model("normal_.default", [("mean", float(3.0)), ("std", float(2.0))]),
        Train,
        [3.0, 4.0],
    );
    assert_moments(&model("randint_like.default", [("high", int(3))]), Train, [1.0, 2.0 / 3.0]);
}

#[test]
fn inference_refuses_noise_that_may_be_meant_for_training_alone() {
    let with_dropout = |is_training| {
        let mut model = model("rand_like.default", []);
        let noise = model.nodes[0]["outputs"][0].clone();
        model.call(
            "dropout.default",
            [("input", noise), ("p", float(0.1)), ("train", flag(is_training))],
            &SHAPE,
        );
        model
    };
    assert_refused(&with_dropout(true).bytes(), Infer, &["aten.rand_like.default", "model.eval()"]);
    assert_moments(&with_dropout(false), Infer, [0.5, 1.0 / 12.0]);
}
