use crate::project::{Project, Run, sh};

/// Starts a child that ignores SIGTERM, and an orphan that ignores it in a process group of its
/// own, which is where `timeout` puts itself. Each notes its pid.
#[cfg(target_os = "linux")]
pub const STUBBORN: &str = r#"
    sh -c 'trap "" TERM; echo $$ > child; exec sleep 600' &
    (timeout 600 sh -c 'trap "" TERM; echo $$ > orphan; exec sleep 600' &)
    until test -s child && test -s orphan; do sleep 0.01; done"#;

pub fn is_alive(project: &Project, pid_file: &str) -> bool {
    project.shell(&format!("kill -0 {}", project.read(pid_file))).code == Some(0)
}

fn exiting(script: &str, exit: &str) -> Run {
    Project::running(script, "").and_run(exit).run()
}

#[test]
fn the_exit_code_must_be_one_that_the_manifest_allows() {
    exiting("exit 3", "").fails_with("expected exit code 0, got 3");
    exiting("exit 3", "exit = 3").exits(0);
    exiting("exit 3", "exit = [0, 3]").exits(0);
    exiting("exit 3", "exit = 'nonzero'").exits(0);
    exiting("exit 0", "exit = 'nonzero'").exits(1);
    exiting("kill -KILL $$", "exit = 'nonzero'").fails_with("killed by SIGKILL");
    exiting("test -e warm || { touch warm; exit 1; }", "warmup = 1").fails_with("warmup-1/");
}

#[test]
fn the_timeout_is_for_each_attempt() {
    exiting("sleep 600", "timeout = '100ms'")
        .fails_with("TIMED OUT m\n  still running after 100ms");
    let project = Project::running("test -e once && sleep 600; touch once", "")
        .and_run("timeout = '2s'\nrepeat = 3");
    let case = &project.cases("m.toml")[0];
    assert_eq!(case["status"], "timed-out");
    assert_eq!(case["metrics"]["wall_time"]["samples"].as_array().unwrap().len(), 1);
}

#[test]
fn a_case_that_prints_past_the_limit_is_stopped() {
    exiting("while :; do echo 0123456789; done", "max_output = '10kB'")
        .fails_with("run.max_output");
    exiting("echo 0123456789 >&2", "max_output = 10").fails_with("run.max_output");
}

#[test]
#[cfg(target_os = "linux")]
fn a_timeout_ends_the_whole_tree_before_the_next_case_starts() {
    let project = Project::running(&format!("{STUBBORN}; wait"), "").and_run("timeout = '3s'");
    project.write(
        "next.toml",
        sh("test -s orphan && ! kill -0 $(cat child) && ! kill -0 $(cat orphan)", ""),
    );
    assert_eq!(project.each("m.toml next.toml -j1", "status"), ["timed-out", "passed"]);
}

#[test]
#[cfg(target_os = "linux")]
fn nothing_outlives_the_run_even_with_its_environment_cleared() {
    let hidden = "(env -i PATH=\"$PATH\" timeout 600 sh -c 'echo $$ > hidden; exec sleep 600' &); until test -s hidden; do sleep 0.01; done";
    let project = Project::running(&format!("{STUBBORN}; {hidden}"), "");
    project.run().exits(0);
    assert!(!["child", "orphan", "hidden"].iter().any(|file| is_alive(&project, file)));
}

#[test]
#[cfg(target_os = "linux")]
fn an_interrupt_ends_the_whole_tree_and_reports_the_finished_cases() {
    use crate::project::{end, signal};
    let interrupt = |name| {
        let project = Project::running(
            &format!("test {{{{ n }}}} = 1 && exit; {STUBBORN}; touch ready; wait"),
            "params.n = [1, 2, 3]",
        );
        let xrun = project.start_until("m.toml -j1 --format json", "ready");
        signal(&xrun, name);
        assert_eq!(end(xrun).exits(130).each("status"), ["passed", "interrupted", "interrupted"]);
        assert!(!is_alive(&project, "child") && !is_alive(&project, "orphan"));
    };
    // Under nohup, the tests hand an ignored SIGHUP down to xrun.
    let takes_hangups = Project::new().shell("kill -HUP $$").code.is_none();
    std::thread::scope(|threads| {
        for name in ["INT", "TERM"].into_iter().chain(takes_hangups.then_some("HUP")) {
            threads.spawn(move || interrupt(name));
        }
    });
}

#[test]
fn verbose_shows_the_output_under_the_name_of_the_case() {
    let project = Project::running("echo out; printf err >&2", "");
    project.xrun("m.toml -v").says("m | out\n").says("m | err\n");
    assert!(!project.run().stderr.contains("out"));
}
