//! Work that only xrun does: large inputs to its checks and to its plan.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use crate::timing::Contender;
use crate::work::xrun_on;

const JSON_BYTES: usize = 50_000_000;
const GOLDEN_LINES: usize = 100_000;

/// A metric over a training log in JSON Lines, whose last line has the value.
pub fn json_lines(folder: &Path) -> Contender {
    let mut log = BufWriter::new(File::create(folder.join("log")).unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    let (mut step, mut written) = (0, 0);
    while written < JSON_BYTES {
        let (loss, time) = (random.f64(), 40.0 + random.f64());
        let line = format!(r#"{{"step": {step}, "loss": {loss:.6}, "time": {{"ms": {time:.2}}}}}"#);
        writeln!(log, "{line}").unwrap();
        (step, written) = (step + 1, written + line.len() + 1);
    }
    writeln!(log, r#"{{"step": {step}, "loss": 812.5}}"#).unwrap();
    log.into_inner().unwrap().sync_all().unwrap();
    let manifest = "run = { command = 'cat', args = ['log'] }\nmetrics.loss.json = '$.loss'";
    xrun_on(folder, manifest, "812.5")
}

/// Shuffled lines that all differ from the golden file's: by less than the tolerance, or by more.
pub fn golden(folder: &Path, is_within: bool) -> Contender {
    let mut random = fastrand::Rng::with_seed(1);
    let mut values = Vec::from_iter((0..GOLDEN_LINES).map(|_| 1.0 + random.f64()));
    let text = |values: &[f64], factor: f64| {
        String::from_iter(values.iter().map(|value| format!("loss {:.9}\n", value * factor)))
    };
    fs::write(folder.join("golden"), text(&values, 1.0)).unwrap();
    random.shuffle(&mut values);
    fs::write(folder.join("log"), text(&values, if is_within { 1.001 } else { 3.0 })).unwrap();
    let manifest = "run = { command = 'cat', args = ['log'] }
        golden = { path = 'golden', unordered = true, tolerance = '1%' }";
    let (proof, code) = if is_within { ("1 passed", 0) } else { ("+ loss ", 1) };
    Contender { code, ..xrun_on(folder, manifest, proof) }
}

/// Two manifests of this many cases. Each of the second runs after all of the first.
pub fn all_to_all(folder: &Path, cases: usize) -> Contender {
    let sweep = format!("params.n = {:?}\n", Vec::from_iter(1..=cases));
    let sweep = sweep + "run = { command = 'true', args = ['{{ n }}'] }\n";
    fs::write(folder.join("first.toml"), &sweep).unwrap();
    let manifest = sweep + "after = 'first.toml'\nafter_match = []";
    xrun_on(folder, &manifest, &format!("{} passed", 2 * cases))
}
