//! `model`, through its command line, on the tiny exports that fixtures/make.py writes.

mod arrays;
mod inference;
mod pretrained;
mod remote;
mod timing;
mod training;

use std::path::Path;
use std::process::Command;

use xrun_data::npy::{Kind, Reader, Writer};
use xrun_testing::{Folder, fail, succeed};

/// A copy of a fixture: model.pt2, its arrays, and what PyTorch makes of them.
fn fixture(name: &str) -> Folder {
    Folder::copy_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/model/fixtures").join(name))
}

fn app(folder: &Folder, flags: &str) -> Command {
    app_on("cpu", folder, flags)
}

fn app_on(device: &str, folder: &Folder, flags: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xrun-single-gpu"));
    command.current_dir(folder.root()).env_remove("NETWORK_CONFIG");
    command.args(["model", "model.pt2", "--device", device]).args(flags.split_whitespace());
    command
}

#[track_caller]
fn run(folder: &Folder, flags: &str) -> String {
    succeed(&mut app(folder, flags))
}

#[track_caller]
fn refuses(folder: &Folder, flags: &str, words: &[&str]) {
    fail(&mut app(folder, flags), &[1, 2], words);
}

fn losses(output: &str) -> Vec<f32> {
    let steps = output.lines().filter(|line| line.starts_with("step "));
    steps.map(|line| line.split_once(": loss ").unwrap().1.parse().unwrap()).collect()
}

fn read_array(folder: &Folder, name: &str) -> (Vec<usize>, Vec<f32>) {
    let reader = Reader::open(&folder.path(name)).unwrap();
    (reader.shape().into(), reader.floats(&Vec::from_iter(0..reader.shape()[0])).unwrap())
}

/// `element` gives each from its place.
fn write_array(
    folder: &Folder,
    name: &str,
    kind: Kind,
    shape: &[usize],
    element: impl Fn(usize) -> f32,
) {
    let mut writer = Writer::create(&folder.path(name), kind, shape).unwrap();
    writer.append(&Vec::from_iter((0..shape.iter().product()).map(element))).unwrap();
    writer.finish().unwrap();
}
