use crate::processes::is_alive;
use crate::project::{Project, kill, sh};

/// Runs `script`, which leaves a process whose pid it writes to `pid`, and then a case that
/// passes only if that process is gone.
fn leaves_nothing(script: &str) {
    let script = format!("{script}\nuntil test -s pid; do sleep 0.01; done");
    let project = Project::running(&script, "");
    project.write("next.toml", sh("test -s pid && ! kill -0 $(cat pid)", ""));
    assert_eq!(project.each("m.toml next.toml -j1", "status"), ["passed", "passed"]);
}

#[test]
fn a_child_that_ignores_sigterm_is_killed() {
    let script = "trap '' TERM; echo $$ > pid; while :; do sleep 1; done";
    let project = Project::running(script, "").and_run("timeout = '2s'");
    project.run().fails_with("still running after 2s");
    assert!(!is_alive(&project, "pid"));
}

#[test]
fn a_child_that_has_stopped_itself_still_gets_to_clean_up() {
    let script = "trap 'touch cleaned; exit' TERM; kill -STOP $$";
    let project = Project::running(script, "").and_run("timeout = '2s'");
    project.run().fails_with("still running after 2s");
    assert!(project.has("cleaned"));
}

#[test]
fn a_grandchild_that_outlives_the_case_is_ended_with_it() {
    leaves_nothing("(sh -c 'echo $$ > pid; exec sleep 600' > /dev/null 2>&1 &)");
}

/// `timeout` starts a process group of its own.
#[test]
fn a_grandchild_that_leaves_the_process_group_is_ended_with_the_case() {
    leaves_nothing("(timeout 600 sh -c 'echo $$ > pid; exec sleep 600' > /dev/null 2>&1 &)");
}

#[test]
fn a_grandchild_that_also_clears_its_environment_is_known_by_the_pipes_that_it_holds() {
    leaves_nothing("(env -i PATH=\"$PATH\" timeout 600 sh -c 'echo $$ > pid; exec sleep 600' &)");
}

#[test]
fn a_grandchild_that_holds_the_output_open_is_not_waited_for() {
    let script = "(sleep 60; echo late) & echo early";
    assert_eq!(Project::running(script, "").outputs("m.toml"), ["early\n"]);
}

#[test]
fn a_leaked_process_is_reported_and_stored() {
    let project = Project::running("sleep 600 & sleep 600 & echo ok", "");
    let note = "the program left 2 processes behind, which xrun ended: sleep";
    project.run().exits(0).reports(note);
    assert_eq!(project.each("report", "notes"), [serde_json::json!([note])]);
    let leaky = "{ command = 'sh', args = ['-c', 'sleep 600 &'] }";
    Project::running("true", &format!("setup = {leaky}"))
        .and_run(&format!("prepare = {leaky}"))
        .run()
        .says("[setup]: the program left a process behind")
        .reports("run.prepare left a process behind");
}

#[test]
fn one_that_hid_its_case_is_reported_at_the_end_and_its_hold_on_the_output_is_not_waited_for() {
    let hidden = "timeout 600 sh -c 'touch up; exec sleep 600' 3>&1 > /dev/null 2>&1";
    let script = format!("(env -i PATH=\"$PATH\" {hidden} &); until test -e up; do :; done; seq 3");
    let project = Project::running(&script, "");
    let run = project.xrun("m.toml --format json").exits(0).says("left processes behind");
    assert_eq!(run.outputs(), ["1\n2\n3\n"]);
}

#[test]
fn a_program_that_signals_its_whole_group_does_not_reach_xrun_or_other_cases() {
    let project = Project::running("test {{ n }} = 1 && kill 0; sleep 0.2", "params.n = [1, 2]");
    assert_eq!(project.each("m.toml -j2", "status"), ["failed", "passed"]);
}

#[test]
fn death_by_a_signal_is_named() {
    for signal in ["SEGV", "ABRT", "KILL", "PIPE"] {
        Project::running(&format!("ulimit -c 0; kill -{signal} $$"), "")
            .run()
            .fails_with(&format!("killed by SIG{signal}"));
    }
}

#[test]
fn resuming_ends_what_the_killed_run_left_and_nothing_of_another_run() {
    let script = "test -e pid && exit
        exec env -i PATH=\"$PATH\" sh -c 'trap \"touch ended; exit\" TERM; echo $$ > pid
            while test -e m.toml; do sleep 0.01; done'";
    let [resumed, other] = [(); 2].map(|()| {
        let project = Project::running(script, "");
        kill(project.start_until("m.toml", "pid"));
        project
    });
    resumed.xrun("m.toml --resume").exits(0);
    assert!(resumed.has("ended"));
    assert!(!other.has("ended") && is_alive(&other, "pid"));
}
