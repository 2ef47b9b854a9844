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
fn doctor_leaves_out_other_projects_and_parts_that_name_no_program() {
    let project = Project::with("run.command = 'true'");
    project.write("part.toml", "[run.env]\nFORMAT = 'json'");
    project.write("fixture/xrun.toml", "");
    project.write("fixture/old.toml", "run.command = 'no-tool'");
    let report = project.xrun("doctor").exits(0).stdout;
    assert!(report.ends_with("Manifests\n  would run\n    - m.toml\n"), "{report}");
    project.xrun("doctor fixture").fails_with("no-tool not found");
}

#[test]
#[ignore = "needs two cores"]
fn doctor_runs_each_probe_once_and_side_by_side_and_then_those_of_the_fallback() {
    let project = Project::with(
        "params = { own = ['a', 'b'], seed = [1, 2] }
         run.command = 'true'
         needs = { succeeds = ['sh', 'meet', '{{ own }}'], otherwise = 'cpu' }
         profile.cpu.needs.succeeds = ['sh', '-c', 'echo fallback >> log']",
    );
    let wait = "for _ in $(seq 300); do [ -e a -a -e b ] && break; sleep 0.1; done";
    project.write("meet", format!("touch $1; {wait}; [ -e a -a -e b ] && echo met >> log; false"));
    project.xrun("doctor").exits(0).reports("would run with profile cpu");
    assert_eq!(project.take_log(), "met met fallback");
}

#[test]
fn doctor_goes_on_past_a_bad_manifest_and_names_a_missing_program() {
    let project = Project::with("params.tool = ['true', 'no-tool']\nrun.command = '{{ tool }}'");
    project.write("bad.toml", "[run]\ncomand = 'true'");
    project.xrun("doctor").fails_with("bad.toml:2").reports(
        "1 of 2 cases would run, 1 of 2 cases would fail\n    unmet: program no-tool not found",
    );
    project.xrun("doctor absent.toml").refuses("cannot read absent.toml");
}

#[cfg(target_os = "linux")]
mod nvidia {
    use xrun_testing::{CUDA_13, Nvidia};

    use crate::gpus::{DRIVER, with_two_gpus};
    use crate::project::{Project, Run};

    /// With the stand-ins' folder left out of the paths.
    fn doctor(files: &str, card: usize, variables: &[(&str, &str)]) -> Run {
        let project = Project::with("run.app = 'xrun-inference'\nneeds.gpus = 1");
        let (nvidia, mut doctor) =
            (Nvidia::with(files).and(&*DRIVER), with_two_gpus(&project, "doctor"));
        let mut run = Run::of(nvidia.serve(card, &mut doctor).envs(variables.iter().copied()));
        run.stdout = run.stdout.replace(&format!("{}/", nvidia.folder.root().display()), "");
        run
    }

    #[test]
    fn doctor_names_the_gpus_and_the_packages_that_replace_an_old_library() {
        let files = "driver/libcuda.so.12.8 toolkit/libcublasLt.so.12.9 toolkit/libnvrtc.so.12.9 \
            toolkit/libcudnn.so.9.19.13";
        doctor(files, 90, &[])
            .fails_with("GPUs         Test Card\n               Test Card\n  driver       1.2.3\n")
            .reports("libcuda      12.8 (driver/libcuda.so.1)\n")
            .reports("libcublasLt  12.9 (toolkit/libcublasLt.so.12)\n")
            .reports("9.19 (toolkit/libcudnn.so.9) is for CUDA 13, and the driver for CUDA 12.8")
            .reports("~/cuda nvidia-cublas-cu12 nvidia-cuda-nvrtc-cu12 nvidia-cudnn-cu12\n")
            .reports("would fail\n    unmet: the CUDA libraries above");
        doctor(files, 90, &[("DRIVER_IS_BROKEN", "1")]).fails_with("installed but does not work");
    }

    #[test]
    fn doctor_names_the_file_that_is_chosen_and_the_one_that_it_wins_over() {
        doctor(&format!("toolkit/libnvrtc.so.12.0 {CUDA_13}"), 90, &[]).exits(0).reports(
            "libnvrtc     13.0 (wheels/libnvrtc.so.13)\n               \
             passed over: 12.0 (toolkit/libnvrtc.so.12) is too old; 12.8 or later is needed\n",
        );
        let files = CUDA_13.replace("wheels/libnvrtc.so.13.0", "toolkit/libnvrtc.so.12.0");
        let report = doctor(&files, 90, &[]).stdout;
        assert_eq!(report.matches("toolkit/libnvrtc").count(), 1, "{report}");
    }

    #[test]
    fn doctor_fits_its_advice_to_the_card() {
        doctor(CUDA_13, 70, &[("SECOND_CARD", "Old Card")])
            .fails_with("CUDA libraries, for the suites on Old Card")
            .reports("13.0 (wheels/libnvrtc.so.13) does not support compute capability 7.0")
            .reports("nvidia-cuda-nvrtc-cu12 'nvidia-cudnn-cu12<9.11'\n");
    }
}
