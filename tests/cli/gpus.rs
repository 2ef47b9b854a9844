//! These run against a stand-in for the driver's library, built from `fixtures/nvml.rs`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::project::{Project, Run, compile};

pub static DRIVER: LazyLock<PathBuf> = LazyLock::new(|| {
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
        .refuses("driver is installed but does not work");
    Run::of(with_two_gpus(&project, "m.toml --profile cpu").env("DRIVER_IS_BROKEN", "1")).exits(0);
}

#[test]
fn the_driver_s_files_without_a_card_are_no_gpus_and_with_one_are_an_error() {
    let project = Project::running(
        "true",
        "needs = { gpus = 1, otherwise = 'cpu' }\nprofile.cpu.needs.gpus = 0
         metrics.wall_time.better = 'lower'",
    );
    let with_device = |name: &str, vendor: &str, class: &str| {
        project.write(&format!("pci/{name}/vendor"), vendor);
        project.write(&format!("pci/{name}/class"), class);
        let mut xrun = with_two_gpus(&project, "m.toml --format json");
        // NVML_ERROR_DRIVER_NOT_LOADED
        Run::of(xrun.env("INIT_STATUS", "9").env("XRUN_PCI_DIR", project.path("pci")))
    };
    assert_eq!(
        with_device("console", "0x1a03\n", "0x030000\n").exits(0).cases()[0]["profile"],
        "cpu"
    );
    with_device("bridge", "0x10de\n", "0x060400\n").exits(0);
    with_device("gpu", "0x10de\n", "0x030200\n").refuses("installed but does not work");
}

const TIMED: &str = "needs.gpus = 1\nmetrics.t = { regex = 't=(\\d+)', better = 'lower' }";

/// The first card has a large slice and two small ones.
fn on_slices(project: &Project, visible: Option<&str>, arguments: &str) -> Run {
    let mut xrun = with_two_gpus(project, arguments);
    xrun.env("SLICES", "3g.20gb,,1g.5gb,1g.5gb");
    Run::of(xrun.envs(visible.map(|visible| ("CUDA_VISIBLE_DEVICES", visible))))
}

#[test]
fn each_size_of_mig_slice_has_baselines_of_its_own() {
    let script = "if [ $CUDA_VISIBLE_DEVICES = MIG-0 ]; then echo t=10; else echo t=30; fi";
    let project = Project::running(script, TIMED);
    on_slices(&project, Some("MIG-0"), "m.toml --bless").exits(0);
    on_slices(&project, Some("MIG-2"), "m.toml")
        .exits(0)
        .reports("there is one for machine test-card-mig-3g-20gb_")
        .reports("(this is test-card-mig-1g-5gb_");
    on_slices(&project, Some("MIG-2"), "m.toml --bless").exits(0);
    for visible in [Some("MIG-3"), Some("MIG-0"), Some("0"), None] {
        on_slices(&project, visible, "m.toml --strict").exits(0);
    }
}

#[test]
fn baselines_under_a_name_that_all_slices_shared_are_pointed_out_and_still_usable() {
    let project = Project::running("echo t=10", TIMED);
    let report = on_slices(&project, Some("MIG-2"), "m.toml --format json").exits(0).stdout;
    let report: serde_json::Value = report.parse().unwrap();
    let name = report["machine"]["name"].as_str().unwrap();
    let old = name.replace("-1g-5gb", "");
    on_slices(&project, Some("MIG-2"), &format!("m.toml --bless --machine {old}")).exits(0);

    let note = format!("no baseline, but there is one for machine {old} (this is {name})");
    on_slices(&project, Some("MIG-2"), "m.toml").exits(0).reports(&note);
    on_slices(&project, Some("MIG-2"), "m.toml --strict").fails_with(&note);
    let folder = |name| project.path(&format!("reports/baselines/{name}"));
    std::fs::rename(folder(old.as_str()), folder(name)).unwrap();
    on_slices(&project, Some("MIG-2"), "m.toml --strict").exits(0);
}

#[test]
fn timed_cases_get_the_model_that_the_machine_is_named_after() {
    let project = Project::running(
        "echo $CUDA_VISIBLE_DEVICES; sleep 0.1",
        "params = { n = [1, 2], gpus = 1 }\nneeds = { gpus = '{{ gpus }}', exclusive = true }",
    );
    let seeing = |gpus, more: &str| {
        let mut xrun = with_two_gpus(&project, &format!("m.toml -j2 --format json{more}"));
        Run::of(xrun.env("SECOND_CARD", "Old Card").env("CUDA_VISIBLE_DEVICES", gpus))
    };
    assert_eq!(seeing("1,0", "").reports(r#""name": "old-card_"#).outputs(), ["GPU-1\n"; 2]);
    assert_eq!(seeing("0,1", "").reports(r#""name": "test-card_"#).outputs(), ["GPU-0\n"; 2]);
    assert_eq!(seeing("0,1", " -p gpus=2").outputs(), ["GPU-0,GPU-1\n"; 2]);
    assert_eq!(on_slices(&project, None, "m.toml -j2 --format json").outputs(), ["MIG-0\n"; 2]);
}

#[test]
fn a_gpu_that_is_too_old_skips_a_case_and_no_gpu_still_falls_back() {
    let rest = "params.least = [7, 8.6, 8.9]\nprofile.cpu.needs.gpus = 0\n\
        needs = { gpus = 1, compute_capability = '{{ least }}', otherwise = 'cpu' }";
    let project = Project::running("true", rest);
    let run = |arguments, gpus| {
        let mut command = with_two_gpus(&project, arguments);
        Run::of(command.env("CAPABILITY", "86").env("CUDA_VISIBLE_DEVICES", gpus)).exits(0)
    };
    assert_eq!(run("m.toml --format json", "0").each("status"), ["passed", "passed", "skipped"]);
    run("m.toml", "0").reports("compute capability 8.9 needed, 8.6 found");
    assert_eq!(run("m.toml --format json", "").each("status"), ["passed"; 3]);
    project.edit("m.toml", "{{ least }}", "sm_{{ least }}");
    project.run().refuses("but this gives");
}

#[test]
fn the_shipped_cases_in_tf32_or_bf16_and_no_others_are_skipped_before_ampere() {
    let project = Project::new();
    project.shell(&format!("cp -r '{}/manifests' .", env!("CARGO_MANIFEST_DIR"))).exits(0);
    let skipped = |arguments: &str, card| {
        let mut list = with_two_gpus(&project, &format!("list manifests/{arguments}"));
        let listed = Run::of(list.env("CAPABILITY", card)).exits(0).stdout;
        listed.matches("compute capability 8.0 needed").count()
    };
    for (arguments, count) in [
        ("single_gpu/densenet_correctness.toml", 2),
        ("single_gpu/densenet_correctness.toml -p precision=f32", 0),
        ("single_gpu/densenet_k12_b32_ooo.toml", 0),
        ("accelerators/microkernels/relu.toml", 1),
        ("accelerators/microkernels/gemm.toml -p precisions=f32,f16", 0),
        ("accelerators/sciml/uno_train.toml", 0),
        ("accelerators/sciml/uno_train.toml -p precision=bf16", 1),
        ("remoting/gpt2.toml -p precision=tf32 -p link=local", 2),
        ("peers/kernels_xrun.toml", 4),
        ("peers/models_xrun.toml", 6),
        ("peers/remoting_xrun.toml", 3),
    ] {
        assert_eq!([skipped(arguments, "75"), skipped(arguments, "80")], [count, 0], "{arguments}");
    }
}
