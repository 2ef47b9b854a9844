//! The single-GPU suite's own checks, which must be able to fail.

use crate::project::Project;

#[test]
#[ignore = "needs the apps built: cargo test --workspace -- --ignored"]
fn a_timing_run_that_drops_its_update_or_has_only_zeros_fails_its_golden_file() {
    let project = Project::new();
    let copy = "mkdir reports; cp -r \"$0/manifests\" .; cp -r \"$0/reports/golden\" reports";
    project.shell(&format!("sh -c '{copy}' '{}'", env!("CARGO_MANIFEST_DIR"))).exits(0);
    let run = |manifest| {
        project.xrun(&format!("--no-build --profile cpu manifests/single_gpu/{manifest}.toml"))
    };
    let (mobilenet, densenet) = ("mobilenet_v3_a0.25_b32_ooo", "densenet_k12_b32_ooo");
    let training = "manifests/single_gpu/common/training.toml";
    run(mobilenet).exits(0);

    project.edit(training, "--rate={{ rate }}", "--rate=0");
    for manifest in [mobilenet, densenet] {
        let report = run(manifest).exits(1).reports("+ step 2: loss").stdout;
        assert!(!report.contains("+ step 1: loss"), "{report}");
    }
    project.edit(training, "'MobileNet' in model", "false");
    run(mobilenet).exits(1).reports("+ step 1: loss 6.907755");
}
