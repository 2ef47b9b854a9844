//! Signals that are sent to xrun, and readers of its output that stall.

use std::process::Child;

use crate::processes::is_alive;
use crate::project::{Project, end, kill, sh, signal, wait_until};
use crate::services::service;

const SLEEPER: &str = "echo $$ > pid; touch ready; exec sleep 600";

/// Of the sleeper, which nobody may be left to collect.
fn is_dead(project: &Project) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{}/status", project.read("pid").trim()));
    status.map_or(true, |status| status.contains("zombie"))
}

fn exit_code(mut xrun: Child) -> Option<i32> {
    wait_until(|| xrun.try_wait().unwrap().is_some());
    xrun.wait().unwrap().code()
}

#[test]
fn every_fatal_signal_ends_the_program_and_its_services() {
    let db = service("db", "echo $$ > db; echo up; exec sleep 600", "ready = 'up'");
    let realtime = libc::SIGRTMIN().to_string();
    let names = ["QUIT", "ABRT", "USR1", "USR2", "ALRM", "VTALRM", "PROF", "XCPU", "IO", &realtime];
    // The tests may have been handed an ignored one, and would hand it down.
    let is_fatal =
        |name: &&str| Project::new().shell(&format!("ulimit -c 0; kill -{name} $$")).code.is_none();
    for name in names.into_iter().filter(is_fatal) {
        let project = Project::running(SLEEPER, &db);
        let xrun = project.start_until("m.toml --format json", "ready");
        signal(&xrun, name);
        assert_eq!(end(xrun).exits(130).each("status"), ["interrupted"]);
        assert!(!is_alive(&project, "pid") && !is_alive(&project, "db"), "{name}");
    }
}

#[test]
fn a_signal_that_was_ignored_at_the_start_stays_so() {
    let project = Project::running("kill -HUP $PPID; kill -USR1 $PPID; sleep 0.2", "");
    project.shell("trap '' HUP USR1; exec \"$0\" m.toml").exits(0);
}

#[test]
fn a_second_interrupt_exits_whatever_xrun_is_doing() {
    // A golden file that is a FIFO keeps it waiting for good, while another case runs.
    let project = Project::running("true", "golden.path = 'fifo'");
    project.write("other.toml", sh(&format!("trap '' TERM; {SLEEPER}"), ""));
    project.shell("mkfifo fifo").exits(0);
    let mut xrun = project.start_until("other.toml m.toml -j2", "ready");
    wait_until(|| {
        signal(&xrun, "INT");
        xrun.try_wait().unwrap().is_some()
    });
    assert_eq!(exit_code(xrun), Some(130));
    wait_until(|| is_dead(&project));
}

#[test]
fn a_stalled_reader_holds_up_neither_the_program_nor_its_timeout() {
    let project = Project::running(&format!("seq 500000; {SLEEPER}"), "").and_run("timeout = '3s'");
    let xrun = project.start_until("m.toml -v --format json", "ready");
    wait_until(|| !is_alive(&project, "pid"));
    let run = end(xrun).exits(1).says("m | 1\nm | 2\n");
    assert_eq!(run.each("status"), ["timed-out"]);
}

#[test]
fn a_reader_that_stalled_for_a_while_gets_every_line() {
    let project = Project::running("seq 200000; touch ready", "");
    let run = end(project.start_until("m.toml -v", "ready")).exits(0);
    let shown =
        run.stderr.lines().filter_map(|line| line.strip_prefix("m | ")?.parse::<u32>().ok());
    assert!(shown.eq(1..=200_000));
}

#[test]
fn sigterm_ends_a_run_whose_reader_has_stalled() {
    let project = Project::running(&format!("seq 500000; {SLEEPER}"), "");
    let (_stalled, pipe) = std::io::pipe().unwrap();
    let mut command = project.command("m.toml -v");
    let xrun = command.stdout(pipe.try_clone().unwrap()).stderr(pipe).spawn().unwrap();
    wait_until(|| project.has("ready"));
    signal(&xrun, "TERM");
    assert_eq!(exit_code(xrun), Some(130));
    assert!(!is_alive(&project, "pid"));
    project.xrun("report").reports("1 interrupted");
}

#[test]
fn the_next_run_ends_what_a_killed_one_left_but_nothing_of_a_live_one() {
    let project = Project::running(SLEEPER, "").and("next.toml", sh("true", ""));
    let xrun = project.start_until("m.toml", "ready");
    assert!(!project.xrun("next.toml").exits(0).stderr.contains("was killed"));
    project.shell("cp -r reports copy && \"$0\" next.toml --reports copy").exits(0);
    assert!(is_alive(&project, "pid"));
    kill(xrun);
    project.xrun("next.toml").exits(0).says("was killed and left processes behind");
    assert!(!project.xrun("next.toml").stderr.contains("was killed"));
    assert!(is_dead(&project));
}
