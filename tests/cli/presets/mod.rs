//! Presets: on stored output of each tool, and on the tools themselves.

mod extending;
mod failures;
mod real_tools;
mod values;

use std::fs;

use indexmap::IndexMap;
use serde_json::Value;

use crate::project::Project;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/presets");

fn fixture(path: &str) -> String {
    fs::read_to_string(format!("{FIXTURES}/{path}")).unwrap()
}

/// The line that extends the preset whose folder holds this fixture.
fn extends(path: &str) -> String {
    format!("extends = 'xrun:{}'\n", path.split('/').next().unwrap())
}

/// Prints a fixture to its preset.
fn printing(path: &str, rest: &str) -> Project {
    Project::printing(fixture(path), &(extends(path) + rest))
}

/// A line for each judged metric, such as `time ns lower: Copy/64 = 187.42; Fill = 175540`.
fn summary(case: &Value) -> String {
    let mut metrics = IndexMap::<String, Vec<String>>::new();
    for (name, metric) in case["metrics"].as_object().unwrap() {
        let Some(better) = metric["better"].as_str() else { continue };
        let name = name.split('[').next().unwrap();
        let title = words([name, metric["unit"].as_str().unwrap_or_default(), better]);
        let groups = metric["point"]["by"].as_object().into_iter().flat_map(|by| by.values());
        let point = words(groups.map(|it| it.as_str().map_or(it.to_string(), str::to_owned)));
        let value: f64 = format!("{:.8e}", metric["value"].as_f64().unwrap()).parse().unwrap();
        let entry = if point.is_empty() { value.to_string() } else { format!("{point} = {value}") };
        metrics.entry(title).or_default().push(entry);
    }
    metrics.iter().map(|(title, points)| format!("{title}: {}\n", points.join("; "))).collect()
}

fn words<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> String {
    let words = Vec::from_iter(words);
    Vec::from_iter(words.iter().map(S::as_ref).filter(|word| !word.is_empty())).join(" ")
}
