//! Ctrl-Z, and programs that the terminal stops.

use std::process::Child;
use std::time::Duration;

use serde_json::json;

use crate::project::{Project, end, sh, signal, stdout_of};
use crate::services::service;

/// Stops xrun for a second, in which `go` is made.
fn suspend(xrun: &Child, project: &Project) {
    signal(xrun, "STOP");
    project.write("go", "");
    std::thread::sleep(Duration::from_secs(1));
    signal(xrun, "CONT");
}

const AWAIT_GO: &str = "echo start >> log; touch ready; until test -e go; do sleep 0.01; done";

#[test]
fn an_attempt_during_which_xrun_was_suspended_is_made_again() {
    // The first attempt ends meanwhile, or is still running.
    for rest in ["true", "sleep 600"] {
        let script = format!("test -e go && echo again && exit; echo first; {AWAIT_GO}; {rest}");
        let project = Project::running(&script, "").and_run("repeat = 2");
        let xrun = project.start_until("m.toml --format json", "ready");
        suspend(&xrun, &project);
        let case = &end(xrun).exits(0).says("m was suspended").cases()[0];
        assert_eq!(case["notes"], json!(["an attempt was suspended, and was made again"]));
        assert_eq!(case["metrics"]["wall_time"]["samples"].as_array().unwrap().len(), 2);
        let logs = project.shell("cd reports/runs/*/1-m; cat 1-suspended-1/stdout 1/stdout");
        assert_eq!(logs.stdout, "first\nagain\n");
    }
}

#[test]
fn so_is_one_whose_program_was_suspended_but_not_for_ever() {
    let pause = "(until grep -q '^State:.T' /proc/$$/status; do :; done; kill -CONT $$) & kill -STOP $$; sleep 600";
    let once = Project::running(&format!("mkdir once && {{ {pause}; }}; echo timed"), "");
    let case = &once.xrun("m.toml --format json").exits(0).cases()[0];
    assert_eq!(case["notes"], json!(["an attempt was suspended, and was made again"]));
    assert_eq!(stdout_of(case), "timed\n");
    Project::running(pause, "").run().fails_with("was suspended every time");
}

#[test]
fn what_is_not_timed_goes_on_after_a_suspension() {
    let helper = format!("{{ command = 'sh', args = ['-c', '{AWAIT_GO}'] }}");
    for manifest in [
        sh("true", &format!("setup = {helper}")),
        sh("true", "") + &format!("prepare = {helper}"),
        sh("true", &service("db", &format!("{AWAIT_GO}; echo up; sleep 600"), "ready = 'up'")),
    ] {
        let project = Project::with(&manifest);
        let xrun = project.start_until("m.toml --format json", "ready");
        suspend(&xrun, &project);
        assert_eq!(end(xrun).exits(0).each("notes"), [json!([])]);
        assert_eq!(project.take_log(), "start");
    }
}

#[test]
fn a_program_or_a_service_that_the_terminal_stops_fails_without_waiting_for_its_timeout() {
    let stop = "kill -TTIN $$";
    Project::running(stop, "").run().fails_with("was stopped by SIGTTIN for using the terminal");
    let project = Project::running("sleep 600", &service("db", stop, ""));
    project.run().fails_with("service db was stopped by SIGTTIN");
}

#[test]
#[ignore = "needs script, from util-linux"]
fn a_real_terminal_stops_a_program_even_under_a_wrapper() {
    for (script, signal) in [
        ("stty sane < /dev/tty", "SIGTTOU"),
        ("read answer < /dev/tty", "SIGTTIN"),
        ("timeout 600 stty sane < /dev/tty; true", "SIGTTOU"),
    ] {
        let run = Project::running(script, "").shell("script -qec \"'$0' m.toml\" /dev/null");
        run.fails_with(&format!("was stopped by {signal}"));
    }
}
