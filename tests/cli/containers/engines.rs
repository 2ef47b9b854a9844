//! What a program finds inside a real container.

use std::os::unix::fs::MetadataExt;

use super::{FILE, IMAGES, NAME, command_in, run_in, with_engines};
use crate::project::{Project, Run, sh, stdout_of};

#[test]
#[ignore = "needs Apptainer and Podman: run .ci/containers"]
fn a_program_gets_its_words_variables_and_folders_even_if_they_hold_commas_colons_and_quotes() {
    let root = r#"a b,c:d"e"#;
    let project = Project::new();
    project.write(&format!("{root}/xrun.toml"), "");
    project.write(&format!("{root}/data/input"), "bound\n");
    project.write(
        &format!("{root}/sub/m.toml"),
        r#"launch.container = { image = 'replaced', binds = ['{{ root }}/data:/data:ro'] }
           [run]
           command = './show'
           args = ['{{ dir }}', '', '$(id) "x"']
           env = { WORD = 'a,b=$(id) "c"', HOME = '/tmp' }"#,
    );
    project.write_program(
        &format!("{root}/sub/show"),
        r#"cat /etc/image /data/input; pwd; echo "<$2><$3><$WORD><$HOME><$SECRET><$PYTHONUNBUFFERED>"
           touch /data/new 2>/dev/null || echo read-only; cat; echo made >"$1/made"; echo aside >&2"#,
    );
    for image in IMAGES {
        let arguments = format!("'{root}/sub/m.toml' --reports elsewhere --format json");
        let mut command = command_in(image, &project, &arguments);
        let case = &Run::of(command.env("SECRET", "outside")).exits(0).cases()[0];
        let (cwd, said) = (project.path(root), r#"<><$(id) "x"><a,b=$(id) "c"></tmp><><1>"#);
        let expected = format!("xrun-test\nbound\n{}/sub\n{said}\nread-only\n", cwd.display());
        assert_eq!(stdout_of(case), expected);
        let dir = case["dir"].as_str().unwrap();
        assert_eq!(project.read(&format!("{dir}/stderr")), "aside\n");
        let owner =
            |path: &str| project.path(path).metadata().map(|it| (it.uid(), it.gid())).unwrap();
        assert_eq!(owner(&format!("{dir}/made")), owner("xrun.toml"));
    }
}

#[test]
#[ignore = "needs root or sudo, Apptainer and Podman: run .ci/containers"]
fn a_file_that_is_open_only_to_one_of_the_users_other_groups_can_be_read() {
    // Podman's root could read any file. Apptainer's is root only in its own namespace.
    for (image, flags) in [(FILE, ""), (NAME, "'--cap-drop=all'")] {
        let container = format!("launch.container = {{ image = 'replaced', flags = [{flags}] }}");
        let project = Project::running("cat data", &container).and("data", "");
        let root = super::as_root();
        project.shell(&format!("chmod 040 data && {root} chown 40:60 data")).exits(0);
        let xrun = command_in(image, &project, "m.toml");
        // As words, since sudo drops the environment.
        let variables = xrun.get_envs().filter_map(|(name, value)| Some([name, value?]));
        let variables = Vec::from_iter(variables.map(|pair| pair.join("=".as_ref())));
        for (groups, outcome) in [("50,60", "1 passed"), ("50", "Permission denied")] {
            let mut command = std::process::Command::new("env");
            command.args(root.split(' ')).args(&variables).args(["setpriv", "--groups", groups]);
            command.arg(xrun.get_program()).args(xrun.get_args());
            Run::of(command.current_dir(project.path("."))).reports(outcome);
        }
        project.shell(&format!("{root} rm -rf reports")).exits(0);
    }
}

#[test]
#[ignore = "needs Apptainer and Podman: run .ci/containers"]
fn setup_services_and_earlier_cases_are_in_the_image_too() {
    let project = Project::running(
        "cat built {{ after.first }}/kept; wget -qO- http://127.0.0.1:{{ port.web }}/image",
        "after = ['first.toml']
         setup = { command = 'cp', args = ['/etc/image', 'built'] }
         [services.web]
         command = 'sh'
         args = ['-c', '''httpd -f -p 127.0.0.1:{{ port.web }} -h /etc &
           until nc 127.0.0.1 {{ port.web }} </dev/null; do sleep 0.1; done
           trap 'echo bye; exit' TERM; echo up; sleep 600 & wait''']
         ready = '^up'
         [[expect]]
         text = 'bye'
         file = '{{ dir }}/web.log'",
    );
    project.write("first.toml", sh("cp /etc/image {{ dir }}/kept", ""));
    for image in IMAGES {
        // As on a scratch disk: the earlier folder needs a bind of its own, where the link leads.
        let reports = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        std::os::unix::fs::symlink(reports.path(), project.path("reports")).unwrap();
        let cases = run_in(image, &project, "m.toml --format json").exits(0).cases();
        assert_eq!(stdout_of(&cases[1]), "xrun-test\n".repeat(3));
        for file in ["built", "reports"] {
            std::fs::remove_file(project.path(file)).unwrap();
        }
    }
}

#[test]
#[ignore = "needs Apptainer and Podman: run .ci/containers"]
fn programs_and_probes_are_looked_for_in_the_image() {
    let project = Project::running(
        "true",
        "params.tool = ['httpd', 'git']
         needs = { programs = ['{{ tool }}'], succeeds = ['test', '-e', '/etc/image'] }",
    );
    for image in IMAGES {
        run_in(image, &project, "m.toml").reports("1 passed").reports("program git not found in");
    }
}

#[test]
#[ignore = "needs Apptainer and Podman: run .ci/containers"]
fn an_exit_code_comes_through_and_nonzero_is_met_by_no_signal_or_failure_to_start() {
    let project = Project::with(
        "params.line = [{ program = 'sh', script = 'exit 7' }, { program = 'sh', script = 'kill -SEGV $$' },
                        { program = 'absent', script = '' }]
         run = { command = '{{ line.program }}', args = ['-c', '{{ line.script }}'], exit = 'nonzero' }",
    );
    project.write("bind.toml", sh("true", "launch.container = { image = 'x', binds = ['lost'] }"));
    for image in IMAGES {
        run_in(image, &project, "m.toml bind.toml")
            .reports("1 passed, 3 failed")
            .reports("killed by SIGSEGV")
            .reports("says that the program did not start")
            .reports("cannot bind lost: there is no such file");
    }
}

#[test]
#[ignore = "needs Apptainer and Podman: run .ci/containers"]
fn the_example_agrees_natively_and_under_both_engines() {
    let project = Project::new();
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/manifests/examples/container");
    let mut command = with_engines(project.command("--reports reports --strict"));
    command.args([example, "-p", &format!("file={FILE}"), "-p", &format!("name={NAME}")]);
    Run::of(&mut command)
        .exits(0)
        .reports("3 passed; 1 in test.sif (apptainer); 1 in xrun-test (podman)");
}
