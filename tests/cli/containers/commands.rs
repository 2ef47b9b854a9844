//! What each engine is asked to do. A script stands in for it, so none has to be installed.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use crate::project::{Project, Run, stdout_of};

/// Knows the image `known`, and prints the words and the variables that it is given.
const STAND_IN: &str = r#"PATH=/usr/bin:/bin
case "$1 $4" in
  'image known') echo "id-$IMAGE_ID" ;;
  image*) echo "Error: No such image: $4" >&2; exit 1 ;;
  ps*) ;;
  --version*) echo "engine version 1.2.3, build abc" ;;
  *) printf '%s\n' "$@"; env | grep ENV_; echo 'speed 5' ;;
esac"#;

fn with_stand_ins(engines: &[&str], manifest: &str) -> Project {
    let project = Project::with(manifest);
    project.write("x.sif", "");
    engines.iter().for_each(|engine| project.write_program(&format!("bin/{engine}"), STAND_IN));
    project
}

fn run(project: &Project, command: &mut Command) -> Run {
    Run::of(command.env("PATH", project.path("bin")))
}

fn xrun(project: &Project, arguments: &str) -> Run {
    project.xrun_on_path(arguments, "bin")
}

#[test]
fn prepare_runs_in_the_cases_container_but_not_under_its_launcher() {
    let project = with_stand_ins(
        &["apptainer"],
        "launch = { container = 'x.sif', ranks = 2 }
         run = { command = 'train', prepare.command = 'sync' }",
    );
    let listed = xrun(&project, "list m.toml").exits(0).reports("  prepare: apptainer ");
    listed.reports("x.sif sync\n");
}

#[test]
fn list_shows_the_command_of_each_engine() {
    let project = with_stand_ins(
        &["apptainer", "singularity", "podman", "docker"],
        "launch.container = { image = 'x.sif', binds = ['/a:/b:ro'], flags = ['--mine'] }
         run = { app = 'train', args = ['{{ dir }}'], env.A = '1', cwd = '/work' }",
    );
    let listed = |options: &str| {
        let text = xrun(&project, &format!("list m.toml {options}")).exits(0).stdout;
        let mut words = shlex::split(text.lines().nth(1).unwrap()).unwrap();
        // These depend on who runs the test, and have one of their own.
        words.retain(|word| !word.starts_with("--group-add") && !word.ends_with("_groups=1"));
        words.join(" ").replace(project.path("m.toml").parent().unwrap().to_str().unwrap(), "/root")
    };
    let mounts = "--mount=type=bind,source=/a,destination=/b,readonly \
        --mount=type=bind,source=/root,destination=/root \
        --mount=type=bind,source=<dir>,destination=<dir> \
        --mount=type=bind,source=<train>,destination=<train>,readonly --mine";
    let exec = format!(
        "--silent exec --cleanenv --no-eval --no-home --pwd=/work {mounts} /root/x.sif <train> <dir>"
    );
    assert_eq!(listed(""), format!("APPTAINERENV_A=1 apptainer {exec}"));
    assert_eq!(listed("--engine singularity"), format!("SINGULARITYENV_A=1 singularity {exec}"));

    let file = project.path("m.toml").metadata().unwrap();
    let run = |more: &str| {
        format!(
            "run --rm --pull=never --log-driver=none --stop-timeout=0 --entrypoint= --network=host \
             --ipc=host --pid=host --label=xrun=<id> --user={}:{}{more} \
             --env=NVIDIA_VISIBLE_DEVICES=void --env=USER --env=A=1 --workdir=/work {mounts} known \
             <train> <dir>",
            file.uid(),
            file.gid()
        )
    };
    let rootless = if file.uid() == 0 { "" } else { " --userns=keep-id" };
    assert_eq!(listed("--container known"), format!("podman {}", run(rootless)));
    assert_eq!(listed("--container docker://known --engine docker"), format!("docker {}", run("")));
}

#[test]
#[cfg(target_os = "linux")]
fn each_engine_is_given_the_cases_own_gpus_and_no_others() {
    let project = with_stand_ins(
        &["apptainer", "singularity", "podman", "docker"],
        "params.n = 2\nneeds.gpus = '{{ n }}'\nrun.command = 'train'",
    );
    let given = |options: &str, visible: &str| {
        let mut command =
            crate::gpus::with_two_gpus(&project, &format!("m.toml --format json {options}"));
        let case = &run(&project, command.env("CUDA_VISIBLE_DEVICES", visible)).exits(0).cases()[0];
        let words = stdout_of(case);
        let words = words.lines().filter(|word| word.contains("GPU-") || *word == "--nv");
        Vec::from_iter(words).join(" ")
    };
    for (options, visible, expected) in [
        ("x.sif -p n=1", "1", "--nv APPTAINERENV_CUDA_VISIBLE_DEVICES=GPU-1"),
        (
            "x.sif --engine singularity",
            "0,1",
            "--nv SINGULARITYENV_CUDA_VISIBLE_DEVICES=GPU-0,GPU-1",
        ),
        ("known -p n=1", "1", "--device=nvidia.com/gpu=GPU-1 --env=CUDA_VISIBLE_DEVICES=GPU-1"),
        (
            "known --engine docker",
            "0,1",
            r#"--gpus="device=GPU-0,GPU-1" --env=CUDA_VISIBLE_DEVICES=GPU-0,GPU-1"#,
        ),
        ("x.sif -p n=0", "0,1", ""),
        ("known -p n=0", "0,1", ""),
    ] {
        assert_eq!(given(&format!("--container {options}"), visible), expected, "{options}");
    }
}

#[test]
#[ignore = "needs root or sudo, and util-linux's setpriv"]
fn each_engine_is_asked_to_keep_the_users_other_groups() {
    let project = with_stand_ins(&["podman", "docker"], "run.command = 'train'");
    project.copy(env!("CARGO_BIN_EXE_xrun").into(), "xrun");
    project.shell("chmod -R a+rX .").exits(0);
    let given = |user: u32, engine: &str| {
        let ids = format!("--reuid={user} --regid=50 --groups=50,70,60");
        let list = format!("./xrun list m.toml --container known --engine {engine}");
        let list = format!("{} setpriv {ids} env PATH=bin {list}", super::as_root());
        let listed = project.shell(&list).exits(0).stdout;
        let words = shlex::split(listed.lines().nth(1).unwrap()).unwrap();
        let is_about_ids = |word: &String| word.starts_with("--user") || word.contains("group");
        Vec::from_iter(words.into_iter().filter(is_about_ids)).join(" ")
    };
    assert_eq!(given(40, "docker"), "--user=40:50 --group-add=60 --group-add=70");
    assert_eq!(given(0, "podman"), "--user=0:50 --group-add=60 --group-add=70");
    let keep = "--annotation=run.oci.keep_original_groups=1";
    assert_eq!(given(40, "podman"), format!("--user=40:50 --userns=keep-id {keep}"));

    let info = "[ $1 != info ] || { echo '[name=seccomp name=rootless]'; exit; }";
    project.write_program("bin/docker", &format!("{info}\n{STAND_IN}"));
    assert_eq!(given(40, "docker"), "--user=0:0");
}

#[test]
fn the_engine_is_the_first_installed_one_that_suits_the_image() {
    let project = with_stand_ins(&["singularity", "docker"], "run.command = 'train'");
    xrun(&project, "m.toml --container x.sif").exits(0).reports("1 in x.sif (singularity)");
    xrun(&project, "m.toml --container known").exits(0).reports("1 in known (docker)");
    project.write_program("bin/podman", "echo 'Error: known: image not known' >&2; exit 125");
    xrun(&project, "m.toml --container known").exits(0).reports("1 in known (docker)");
    xrun(&project, "doctor").reports("containers   singularity 1.2.3, docker 1.2.3");
}

#[test]
fn a_missing_engine_or_image_is_an_unmet_need() {
    let project = with_stand_ins(&[], "launch.container = 'x.sif'\nrun.command = 'train'");
    let skips = |options: &str, reason: &str| {
        xrun(&project, &format!("m.toml {options}")).exits(3).reports(reason);
    };
    skips("", "no apptainer or singularity found to run x.sif");
    xrun(&project, "doctor").fails_with("unmet: no apptainer or singularity found");
    skips("--container torch:2", "`apptainer pull image.sif docker://torch:2`");
    project.write_program("bin/apptainer", STAND_IN);
    project.write_program("bin/podman", STAND_IN);
    project.write_program("bin/docker", "echo 'Is the docker daemon running?' >&2; exit 1");
    skips("--container y.sif", "image y.sif not found");
    skips("--container torch --engine podman", "image torch not found; try `podman pull torch`");
    skips("--container torch --engine docker", "Is the docker daemon running?");
    skips("--container torch --engine apptainer", "apptainer takes an image by its path");
    skips("--engine podman", "podman takes an image by its name, but x.sif is a path");
}

#[test]
fn an_image_of_none_runs_natively_and_so_can_be_a_fallback() {
    let project = Project::running(
        "echo native",
        "launch.container = 'absent.sif'\nneeds.otherwise = 'bare'
         profile.bare.launch.container = '{{ none }}'",
    );
    assert_eq!(project.outputs("m.toml"), ["native\n"]);
    assert!(project.each("m.toml", "container")[0].is_null());
}

#[test]
fn a_bad_container_is_refused_with_its_place() {
    for (container, problem) in [
        ("''", "the image is empty"),
        ("'--privileged'", "cannot start with a dash"),
        ("{ engine = 'podman' }", "`image` is missing"),
        ("{ image = 'a', engine = 'lxc' }", r#""podman" or "docker""#),
        ("{ image = 'a', binds = ['a:b'] }", "`a:b` is not a bind"),
        ("{ image = 'a', binds = ['/a:/b:z'] }", "`/a:/b:z` is not a bind"),
        ("'image{{ seed }}'", "the same image and engine"),
    ] {
        let rest = "params.seed = [1, 2]\nrun = { command = 'true', repeat_over = 'seed' }";
        let project = Project::with(&format!("launch.container = {container}\n{rest}"));
        xrun(&project, "m.toml").refuses(problem).says("m.toml:1");
    }
    Project::running("true", "").xrun("m.toml --engine podman").refuses("add --container");
}

#[test]
fn a_run_in_a_container_has_baselines_of_its_own_unless_the_machine_is_named() {
    let project = with_stand_ins(
        &["podman"],
        r"metrics.speed = { regex = 'speed (\d+)', better = 'higher' }
          run = { command = '/bin/sh', args = ['-c', 'echo speed 9'] }",
    );
    xrun(&project, "m.toml --bless").exits(0);
    let report = xrun(&project, "m.toml --container known --format json").exits(0).json();
    let (native, image) = report["machine"]["name"].as_str().unwrap().split_once('+').unwrap();
    assert_eq!((image, &report["cases"][0]["gaps"][0]), ("known", &"no-baseline".into()));
    xrun(&project, &format!("m.toml --container known --machine {native}"))
        .fails_with("rerun: xrun m.toml --container known");
}

#[test]
fn resuming_keeps_a_result_only_while_its_image_is_the_same() {
    let project = with_stand_ins(&["apptainer", "podman"], "run = { command = '/bin/sh' }");
    let resume = |options: &str, id: &str| {
        let mut command = project.command(&format!("m.toml --resume {options}"));
        run(&project, command.env("IMAGE_ID", id)).exits(0).stderr.contains("1 kept")
    };
    let kept = [("", ""), ("--container known", "1"), ("--container known", "1")];
    assert_eq!(kept.map(|(options, id)| resume(options, id)), [false, false, true]);
    assert!(!resume("--container known", "2"));
    assert!(!resume("--container x.sif", "") && resume("--container x.sif", ""));
    project.write("x.sif", "rebuilt");
    assert!(!resume("--container x.sif", ""));
}

#[test]
fn the_figures_of_podmans_client_are_not_passed_off_as_the_programs() {
    let project = with_stand_ins(&["podman"], "launch.container = 'known'\nrun.command = 'train'");
    let case = &xrun(&project, "m.toml --format json").exits(0).cases()[0];
    assert_eq!(Vec::from_iter(case["metrics"].as_object().unwrap().keys()), ["wall_time"]);
    assert!(case["program"].is_null() && case["container"]["id"] == "id-");
    for metric in ["peak_memory.max = 100", "double.formula = '2 * cpu_time'"] {
        project.write("n.toml", format!("extends = 'm.toml'\nmetrics.{metric}"));
        xrun(&project, "n.toml").fails_with("cannot be measured under Podman or Docker");
    }
}
