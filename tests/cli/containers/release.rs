//! `scripts/release`, on the binaries that the workspace's tests have had built.

use std::path::Path;
use std::process::Command;

use super::{FILE, NAME, with_engines};
use crate::project::{Project, Run, stdout_of};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/release");
const MANIFEST: &str = "manifests/single_gpu/mobilenet_v3_a0.25_b32_ooo.toml";

#[test]
#[ignore = "needs the apps built, strip, tar, Apptainer and Podman: run .ci/containers"]
fn the_archive_runs_without_rust_and_gives_the_same_output_natively_and_under_both_engines() {
    let project = Project::new();
    let built = Path::new(env!("CARGO_BIN_EXE_xrun")).parent().unwrap();
    let archive = Run::of(Command::new(SCRIPT).arg("--from").arg(built).arg(project.path("")));
    let mut tar = Command::new("tar");
    tar.args(["--strip-components=1", "-xf", archive.exits(0).stdout.trim_end()]);
    Run::of(tar.current_dir(project.path(""))).exits(0);
    assert!(project.has("LICENSE-MIT") && project.has("docs") && project.has("reports/baselines"));

    let xrun = |arguments: &[&str]| {
        let mut command = with_engines(Command::new(project.path("bin/xrun")));
        let path = command.get_envs().find(|(name, _)| *name == "PATH").unwrap().1.unwrap();
        let folders = std::env::split_paths(path).filter(|folder| !folder.join("cargo").exists());
        command.env("PATH", std::env::join_paths(folders).unwrap()).env("CUDA_VISIBLE_DEVICES", "");
        Run::of(command.args(arguments).current_dir(project.path(""))).exits(0)
    };
    xrun(&["list", "manifests"]);
    let losses = |options: &[&str]| {
        let run = xrun(&[&[MANIFEST, "--format=json", "--repeat=1"], options].concat());
        let case = &run.cases()[0];
        assert_eq!(case["program"]["path"], project.path("bin/xrun-single-gpu").to_str().unwrap());
        let output = stdout_of(case);
        Vec::from_iter(output.lines().filter(|line| line.contains("loss")).map(str::to_owned))
    };
    let native = losses(&[]);
    assert!(native.len() > 1, "{native:?}");
    assert_eq!(losses(&["--container", FILE]), native);
    assert_eq!(losses(&["--container", NAME, "--engine=podman"]), native);
}

#[test]
fn no_archive_is_made_while_a_binary_is_missing() {
    let project = Project::new();
    let mut script = Command::new(SCRIPT);
    Run::of(script.args(["--from", ".", "out"]).current_dir(project.path("")))
        .refuses("has no xrun");
    assert_eq!(project.path("out").read_dir().unwrap().count(), 0);
}
