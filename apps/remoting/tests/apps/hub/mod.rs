//! Models from the hub, and the cache that they are kept in.

mod access;
mod cache;
mod downloads;
mod mock;

use std::fs;
use std::process::Command;
use std::sync::Arc;

use xrun_testing::{Folder, succeed};

use crate::{app, fixture};
use mock::{COMMIT, Hub, Reply, Request};

const WEIGHTS: &str = "model.safetensors";
const CACHED: &str = "hub/models--tiny--model";

fn gpt2_hub(tamper: impl Fn(&Request, &mut Reply) + Send + Sync + 'static) -> Arc<Hub> {
    Hub::start(&fixture("gpt2"), tamper)
}

/// An app on `tiny/model`, with only this hub and this home to know of.
fn from_hub(name: &str, hub: &Hub, home: &Folder) -> Command {
    let mut command = app(name, 1, "tiny/model");
    command.env_clear().env("HF_ENDPOINT", &hub.address).env("HF_HOME", home.root());
    command.env("HOME", home.root()).args(["--prompt", "the [MASK]", "--device", "cpu"]);
    command
}

fn gpt2(hub: &Hub, home: &Folder) -> Command {
    from_hub("gpt2", hub, home)
}

fn snapshot(file: &str) -> String {
    format!("{CACHED}/snapshots/{COMMIT}/{file}")
}

fn weights() -> Vec<u8> {
    fs::read(fixture("gpt2").join(WEIGHTS)).unwrap()
}

fn blobs(home: &Folder) -> Vec<String> {
    let entries = fs::read_dir(home.path(CACHED).join("blobs")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// GPT-2's three files, and nothing left over.
#[track_caller]
fn assert_whole(home: &Folder) {
    assert!(home.read(&snapshot(WEIGHTS)) == weights());
    assert_eq!(blobs(home).len(), 3, "{:?}", blobs(home));
}

/// Changes whenever anything in the folder is written or replaced.
fn listing(folder: &Folder) -> String {
    succeed(Command::new("ls").arg("-lARi").arg("--full-time").arg(folder.root()))
}
