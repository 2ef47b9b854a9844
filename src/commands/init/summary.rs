//! What `xrun init` says about the manifest that it wrote.

use std::path::Path;

use regex::Regex;

use super::findings::Findings;
use super::rehearsal::{Reading, Value};
use crate::manifest::Better;
use crate::paths::{quoted, shown};

const POINTS_SHOWN: usize = 4;

/// A line of a tool's text, and how to get the JSON that its preset reads.
const JSON_FLAGS: [(&str, &str, &str); 5] = [
    (r"^Benchmark +Time +CPU +Iterations", "google-benchmark", "--benchmark_format=json"),
    (r"^Name \(time in \w+\) ", "pytest-benchmark", "--benchmark-json=results.json"),
    (r"^ +Time \((?:mean ± σ|abs ≡)\):", "hyperfine", "--export-json results.json"),
    (r"^Benchmark .* Mode +Cnt +Score", "jmh", "-rf json -rff results.json"),
    (r"^Run status group \d+ \(all jobs\):", "fio", "--output-format=json"),
];

pub fn of_preset(path: &Path, preset: &str, reading: &Reading) -> String {
    let mut text = format!("\nwrote {}, which extends the preset {preset}\n", shown(path));
    text += &values(reading);
    if !reading.failures.is_empty() {
        text += "\nthe preset takes this run for a failure, and so will xrun:\n";
        text.extend(reading.failures.iter().map(|reason| format!("  {reason}\n")));
    }
    text + &next(path)
}

pub fn of_findings(path: &Path, findings: &Findings, reading: &Reading, output: &str) -> String {
    let mut text = format!("\nwrote {}\n", shown(path));
    text.extend((!findings.metrics.is_empty()).then(|| values(reading)));
    for (name, why) in &findings.left_out {
        text += &format!("  left out {name}: {why}\n");
    }
    if findings.more > 0 {
        text += &format!("  left out {} more, to keep the table narrow\n", findings.more);
    }
    if findings.metrics.is_empty() {
        text += "  found no named number in the output, so it measures wall_time alone\n  \
                 to add a metric, print a line such as `loss: 0.3` and see the end of the file\n";
    } else if reading.values.iter().all(|value| value.better.is_none()) {
        text += "  nothing is judged yet: set `better` on the metrics that matter\n";
    }
    for (line, preset, flag) in JSON_FLAGS {
        if Regex::new(&format!("(?m){line}")).is_ok_and(|line| line.is_match(output)) {
            text += &format!("  with {flag} in the command, init would use the preset {preset}\n");
        }
    }
    text + &next(path)
}

fn values(reading: &Reading) -> String {
    let metrics = Vec::from_iter(reading.values.chunk_by(|a, b| a.metric == b.metric));
    let shown = metrics.iter().flat_map(|points| points.iter().take(POINTS_SHOWN));
    let width = shown.map(|value| value.name.chars().count()).max().unwrap_or(0);
    let mut text = String::new();
    for points in metrics {
        for Value { name, number, unit, better, .. } in points.iter().take(POINTS_SHOWN) {
            text += &format!("  {name:width$}  {number}");
            text.extend(unit.iter().map(|unit| format!(" {unit}")));
            text += match better {
                Some(Better::Higher) => " (higher is better)\n",
                Some(Better::Lower) => " (lower is better)\n",
                None => "\n",
            };
        }
        if points.len() > POINTS_SHOWN {
            text += &format!("    … {} points in all\n", points.len());
        }
    }
    text
}

fn next(path: &Path) -> String {
    let path = shown(path);
    let path = quoted(&path);
    format!(
        "\nnext:\n  xrun {path}          runs it\n  xrun {path} --bless  keeps the results as the baseline\n"
    )
}
