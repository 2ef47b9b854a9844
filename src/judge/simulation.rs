//! How often verdicts are wrong on a noisy machine. `--nocapture` shows the rates.

use super::metric::summarise_against;
use super::{Rounds, Samples};
use crate::manifest::{Manifest, Scope};

const TRIALS: u32 = 20_000;

const MANIFEST: &str = "
run = { command = 'true', repeat = 5 }
metrics.time = { formula = '1', better = 'lower' }
metrics.speed = { formula = '1', better = 'higher' }
";

/// Normal noise of 3%, and one time in twenty 1.5 times as long.
fn noisy_time(random: &mut fastrand::Rng, true_time: f64) -> f64 {
    let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
    let normal = radius * (std::f64::consts::TAU * random.f64()).cos();
    true_time * (1.0 + 0.03 * normal) * if random.u32(..20) == 0 { 1.5 } else { 1.0 }
}

/// The percentage of trials that end as regressed, each with a baseline as noisy as its run.
fn blamed(name: &str, from_time: fn(f64) -> f64, true_time: f64) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("m.toml");
    std::fs::write(&path, MANIFEST).unwrap();
    let spec = Manifest::load(&path, None).unwrap().plain;
    let metric = spec.metrics.iter().find(|metric| metric.name == name).unwrap();
    let rounds = Rounds {
        size: spec.run.repeat.get(&Scope::default()).unwrap().get(),
        further: spec.run.remeasure.get(&Scope::default()).unwrap(),
    };
    let mut random = fastrand::Rng::with_seed(1);
    let mut sample = |true_time| from_time(noisy_time(&mut random, true_time));
    let (mut regressed, mut attempts) = (0, 0);
    for _ in 0..TRIALS {
        let blessed = (0..rounds.size).map(|_| sample(1.0)).collect();
        let baseline = Samples { unit: None, samples: blessed };
        let verdict =
            |samples: &[f64]| summarise_against(metric, None, samples.to_vec(), Some(&baseline));
        let mut samples = Vec::new();
        while rounds.go_on(samples.len(), || verdict(&samples).is_suspect()) {
            samples.push(sample(true_time));
        }
        regressed += u32::from(verdict(&samples).regressed);
        attempts += samples.len();
    }
    let percent = 100.0 * f64::from(regressed) / f64::from(TRIALS);
    let attempts = attempts as f64 / f64::from(TRIALS);
    println!(
        "{name} at {true_time} times the time: {percent:.2}% regressed, {attempts:.1} attempts"
    );
    percent
}

#[test]
fn under_one_percent_of_unchanged_programs_are_blamed() {
    assert!(blamed("time", |time| time, 1.0) < 1.0);
    assert!(blamed("speed", f64::recip, 1.0) < 1.0);
}

#[test]
fn over_ninety_five_percent_of_programs_that_take_a_tenth_longer_are_caught() {
    assert!(blamed("time", |time| time, 1.1) > 95.0);
    assert!(blamed("speed", f64::recip, 1.1) > 95.0);
}
