//! `[power]`, against the stand-in for the driver's library. Its two cards idle at 50 W and 70 W.

mod cpu;
mod gpu;
mod region;
mod reports;

use std::process::Command;

use serde_json::Value;

use crate::gpus::with_two_gpus;
use crate::project::{Project, Run, SLURM_CONF, value};

const MARKERS: &str = "power.between = ['^start', '^end']";

/// A manifest whose script can say `load WATTS MIB`, which puts that load on each of its GPUs.
fn loading(script: &str, rest: &str) -> Project {
    let load = r#"load() { for card in $(echo $CUDA_VISIBLE_DEVICES | tr , ' '); do
        echo "$(date +%s.%N) $1 $2" >> $card; done; }"#;
    Project::running(&format!("{load}\n{script}"), rest)
}

/// As `loading`, for a case that has one GPU.
fn loading_a_gpu(script: &str, rest: &str) -> Project {
    loading(script, &format!("needs.gpus = 1\n{rest}"))
}

/// On a machine with two GPUs, and with RAPL only if the project has the folder `powercap`.
fn xrun(project: &Project, arguments: &str) -> Command {
    let mut command = with_two_gpus(project, arguments);
    command.env("LOADS", project.path("")).env("XRUN_POWERCAP_DIR", project.path("powercap"));
    command
}

/// The first case, which must pass.
#[track_caller]
fn measure(project: &Project, variables: &[(&str, &str)]) -> Value {
    let mut command = xrun(project, "m.toml --format json");
    Run::of(command.envs(variables.iter().copied())).exits(0).cases().remove(0)
}

#[track_caller]
fn assert_near(case: &Value, metric: &str, wanted: f64, percent: f64) {
    let found = value(case, metric).unwrap_or_else(|| panic!("no {metric}: {}", case["notes"]));
    assert!((found / wanted - 1.0).abs() * 100.0 <= percent, "{metric}: {found}, not {wanted}");
}

fn seconds_measured(case: &Value) -> f64 {
    let region = &case["power"]["region"];
    region[1].as_f64().unwrap() - region[0].as_f64().unwrap()
}

#[track_caller]
fn assert_noted(case: &Value, text: &str) {
    assert!(case["notes"].to_string().contains(text), "no {text:?} in {}", case["notes"]);
}
