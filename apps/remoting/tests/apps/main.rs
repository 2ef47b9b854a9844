//! GPT-2, BERT and ResNet-18 through the command line.

mod bad_input;
mod hub;
mod resnet;
mod texts;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use xrun_testing::{Folder, fail};

fn fixture(name: &str) -> PathBuf {
    Path::new("tests/apps/fixtures").join(name)
}

fn expected(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(fixture(name)).unwrap()).unwrap()
}

/// A copy of a tiny model, to be spoilt.
fn copy_of(model: &str) -> Folder {
    Folder::copy_of(&fixture(model))
}

/// One timed iteration of an app, on this machine's device.
fn app(name: &str, batch: usize, model: impl AsRef<Path>) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xrun-remoting"));
    command.env_remove("NETWORK_CONFIG").args([name, "1", &batch.to_string()]).arg(model.as_ref());
    command
}

/// The list on the last line.
fn result(output: &str) -> Vec<Value> {
    serde_json::from_str(output.lines().last().unwrap()).unwrap()
}

#[track_caller]
fn refuses(command: &mut Command, words: &[&str]) {
    fail(command, &[1], words);
}
