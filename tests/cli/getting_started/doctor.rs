//! `xrun doctor`.

use crate::project::{Project, Run};

#[test]
fn doctor_gives_the_version_of_a_tool_or_says_how_to_get_it() {
    let project = Project::new();
    project.write_program("bin/git", "echo git version 2.99.1");
    let cores = std::thread::available_parallelism().unwrap();
    project
        .xrun_on_path("doctor", "bin")
        .exits(0)
        .reports(&format!("cores        {cores} of "))
        .reports("GPUs         none, with CUDA_VISIBLE_DEVICES=\"\"")
        .reports("git          2.99.1")
        .reports("cargo        not found")
        .reports("https://rustup.rs")
        .reports("none found; `xrun init");
}

#[test]
fn doctor_finds_the_projects_manifests_and_says_which_profile_would_run() {
    let project = Project::new();
    project.write("a/plain.toml", "run = { command = 'touch', args = ['ran'] }");
    project.write(
        "b/gpu.toml",
        "run.command = 'true'\nneeds = { gpus = 1, otherwise = 'cpu' }\nprofile.cpu.needs.gpus = 0",
    );
    project.write("ruff.toml", "line-length = 100");
    let run = Run::of(project.command("doctor").current_dir(project.path("b"))).exits(0);
    let expected = format!(
        "Manifests\n  would run\n    - {}\n  would run with profile cpu\n    unmet: no GPU found\n    - gpu.toml\n",
        project.path("a/plain.toml").display()
    );
    assert!(run.stdout.ends_with(&expected), "{}", run.stdout);
    assert!(!project.has("a/ran") && !project.has("reports"));
}

#[test]
fn doctor_lists_every_unmet_need_and_not_just_the_first() {
    let project = Project::with(
        "run.command = 'true'
         needs = { programs = ['sh', 'no-cc', 'no-mpi'], files = ['weights'], succeeds = ['false'] }",
    );
    project.xrun("doctor m.toml").fails_with(
        "  would be skipped\n    unmet: program no-cc not found\n    unmet: program no-mpi not found\n    \
         unmet: file weights not found\n    unmet: `false` did not succeed\n    - m.toml\n",
    );
}

#[test]
fn doctor_goes_on_past_a_bad_manifest_and_names_a_missing_program() {
    let project = Project::with("params.tool = ['true', 'no-tool']\nrun.command = '{{ tool }}'");
    project.write("bad.toml", "[run]\ncomand = 'true'");
    project.xrun("doctor").fails_with("bad.toml:2").reports(
        "1 of 2 cases would run, 1 of 2 cases would fail\n    unmet: program no-tool not found",
    );
    project.xrun("doctor absent.toml").is_refused("cannot read absent.toml");
}

/// Stand-ins for NVIDIA's libraries: two cards, a driver for CUDA 12.8, and an old cuDNN.
#[cfg(target_os = "linux")]
#[test]
fn doctor_names_the_gpus_and_the_package_that_replaces_an_old_library() {
    use crate::project::compile;
    let project = Project::with("run.app = 'xrun-single-gpu'\nneeds.gpus = 1");
    let versions = r#"
        #[unsafe(no_mangle)] extern "C" fn cuDriverGetVersion(v: &mut i32) -> i32 { *v = 12080; 0 }
        #[unsafe(no_mangle)] extern "C" fn cublasLtGetVersion() -> usize { 120901 }
        #[unsafe(no_mangle)] extern "C" fn nvrtcVersion(a: &mut i32, b: &mut i32) -> i32 { (*a, *b) = (13, 0); 0 }
        #[unsafe(no_mangle)] extern "C" fn cudnnGetVersion() -> usize { 8907 }"#;
    project.write("nvidia.rs", [include_str!("../../fixtures/nvml.rs"), versions].concat());
    compile(project.path("nvidia.rs"), "cdylib", &project.path("libnvidia-ml.so.1"));
    for library in ["libcuda.so", "libcublasLt.so", "libnvrtc.so", "libcudnn.so"] {
        std::os::unix::fs::symlink("libnvidia-ml.so.1", project.path(library)).unwrap();
    }
    let mut doctor = project.command("doctor");
    doctor.env_remove("CUDA_VISIBLE_DEVICES").env("LD_LIBRARY_PATH", project.path(""));
    Run::of(&mut doctor)
        .fails_with("GPUs         Test Card\n               Test Card\n  driver       1.2.3\n")
        .reports("libcuda      12.8\n  libcublasLt  12.9\n  libnvrtc     13.0\n")
        .reports("libcudnn     8.9 is too old; 9.0 or later is needed")
        .reports("pip install --target ~/cuda nvidia-cudnn-cu12\n")
        .reports("would fail\n    unmet: the CUDA libraries above");
    Run::of(doctor.env("DRIVER_IS_BROKEN", "1")).fails_with("installed but does not work");
}
