//! GPT-2, BERT and ResNet-18 through the command line.

mod bad_input;
mod hub;
mod resnet;
mod texts;

use std::fs;
use std::path::{Path, PathBuf};

use assert_cmd::Command;
use serde_json::Value;

fn fixture(name: &str) -> PathBuf {
    Path::new("tests/apps/fixtures").join(name)
}

fn expected(name: &str) -> Value {
    serde_json::from_slice(&fs::read(fixture(name)).unwrap()).unwrap()
}

/// A copy of a tiny model, to be spoilt.
fn copy_of(model: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for entry in fs::read_dir(fixture(model)).unwrap().map(Result::unwrap) {
        fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
    }
    folder
}

/// One timed iteration of an app, on this machine's device.
fn app(name: &str, batch: usize, model: impl AsRef<Path>) -> Command {
    let mut command = assert_cmd::cargo_bin_cmd!("xrun-remoting");
    command.env_remove("NETWORK_CONFIG").args([name, "1", &batch.to_string()]).arg(model.as_ref());
    command
}

fn output(command: &mut Command) -> String {
    String::from_utf8(command.assert().success().get_output().stdout.clone()).unwrap()
}

/// The list on the last line.
fn result(output: &str) -> Vec<Value> {
    serde_json::from_str(output.lines().last().unwrap()).unwrap()
}

#[track_caller]
fn refuses(command: &mut Command, words: &[&str]) {
    let assertion = command.assert().code(1);
    let message = String::from_utf8_lossy(&assertion.get_output().stderr);
    assert!(words.iter().all(|word| message.contains(word)), "{message} lacks one of {words:?}");
}
