//! Tests of the `xrun` binary, each with real programs in a folder of its own.

mod agreement;
mod apps;
mod bad_manifests;
mod baseline_gate;
mod baselines;
mod bisect;
mod cluster;
mod containers;
mod expect;
mod experiments;
mod getting_started;
mod golden;
#[cfg(target_os = "linux")]
mod gpus;
mod layers;
mod lints;
mod merging;
mod metrics;
mod needs;
#[cfg(target_os = "linux")]
mod power;
mod presets;
mod processes;
mod project;
mod reports;
mod rough;
mod search;
mod selection;
mod services;
mod stored_runs;
mod suite;
mod sweeps;
mod tables;
mod templates;
mod turns;
