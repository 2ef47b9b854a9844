//! These run against a stand-in for the driver's library, built from `fixtures/nvml.rs`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::project::{Project, Run, compile};

static DRIVER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("nvml");
    std::fs::create_dir_all(&folder).unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/nvml.rs");
    compile(source, "cdylib", &folder.join("libnvidia-ml.so.1"));
    folder
});

pub fn with_two_gpus(project: &Project, arguments: &str) -> Command {
    let mut command = project.command(arguments);
    command.env_remove("CUDA_VISIBLE_DEVICES").env("LD_LIBRARY_PATH", &*DRIVER);
    command.env("XRUN_LOCK_DIR", project.path("locks"));
    command
}

pub fn on_two_gpus(project: &Project, arguments: &str) -> Run {
    Run::of(&mut with_two_gpus(project, arguments))
}

#[test]
fn gpus_are_handed_out_by_uuid_from_those_that_xrun_may_use() {
    let project =
        Project::running("echo $CUDA_VISIBLE_DEVICES", "params.n = 2\nneeds.gpus = '{{ n }}'");
    let seeing = |gpus, arguments| {
        Run::of(with_two_gpus(&project, arguments).env("CUDA_VISIBLE_DEVICES", gpus))
    };
    assert_eq!(on_two_gpus(&project, "m.toml --format json").outputs(), ["GPU-0,GPU-1\n"]);
    assert_eq!(seeing("1", "m.toml --format json -p n=1").outputs(), ["GPU-1\n"]);
    seeing("1", "m.toml").exits(3).reports("2 GPUs needed, 1 found");
    seeing("", "m.toml").exits(3).reports("no GPU found");
}

#[test]
fn judged_cases_never_share_a_gpu() {
    let script = "mkdir $CUDA_VISIBLE_DEVICES && sleep 0.1 && rmdir $CUDA_VISIBLE_DEVICES";
    let project = Project::running(
        script,
        "params.n = [1, 2, 3, 4]\nneeds.gpus = 1\nmetrics.wall_time.better = 'lower'",
    );
    on_two_gpus(&project, "m.toml -j4").exits(0);
}

#[test]
fn reports_name_the_gpus_and_the_driver() {
    let project = Project::running("true", "");
    on_two_gpus(&project, "m.toml --format markdown")
        .reports("- GPU: 2 × Test Card\n- Driver: 1.2.3\n- CPU: ");
    on_two_gpus(&project, "m.toml --format json").reports(r#""name": "test-card_"#);
}

#[test]
fn a_broken_driver_is_an_error_and_no_reason_to_fall_back() {
    let project = Project::running(
        "true",
        "needs = { gpus = 1, otherwise = 'cpu' }\nprofile.cpu.needs.gpus = 0",
    );
    Run::of(with_two_gpus(&project, "m.toml").env("DRIVER_IS_BROKEN", "1"))
        .is_refused("driver is installed but does not work");
    Run::of(with_two_gpus(&project, "m.toml --profile cpu").env("DRIVER_IS_BROKEN", "1")).exits(0);
}
