//! `launch.container` and `--container`.

mod commands;
mod engines;
mod ranks;
mod release;
mod stopping;

use std::path::Path;
use std::process::Command;

use crate::project::{Project, Run};

const PREPARED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/containers");
const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/containers/test.sif");
const NAME: &str = "xrun-test";
/// The same files, for Apptainer and for Podman.
const IMAGES: [&str; 2] = [FILE, NAME];

/// Lets the command find the engines that `.ci/containers` has prepared.
fn with_engines(mut command: Command) -> Command {
    assert!(Path::new(FILE).exists(), "run `.ci/containers` first");
    command.env("PATH", format!("{}:{PREPARED}/apptainer/bin", std::env::var("PATH").unwrap()));
    command.env("CONTAINERS_CONF", format!("{PREPARED}/containers.conf"));
    command.env("APPTAINER_USERNS", "1");
    command
}

/// The words that run a command as root.
fn as_root() -> &'static str {
    if rustix::process::geteuid().is_root() { "env" } else { "sudo env" }
}

/// Never Docker, should the machine have it.
fn command_in(image: &str, project: &Project, arguments: &str) -> Command {
    let mut command = with_engines(project.command(arguments));
    let engine = if image == FILE { "apptainer" } else { "podman" };
    command.args(["--container", image, "--engine", engine]);
    command
}

fn run_in(image: &str, project: &Project, arguments: &str) -> Run {
    Run::of(&mut command_in(image, project, arguments))
}
