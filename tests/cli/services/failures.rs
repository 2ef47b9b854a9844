use super::{IDLE, service};
use crate::project::Project;

#[test]
fn a_service_that_is_not_ready_in_time_fails_the_case_with_its_log() {
    let keys = "ready = 'listening'\nready_timeout = '2s'";
    let project =
        Project::running("touch ran", &service("db", &format!("echo slow; {IDLE}"), keys));
    project
        .run()
        .fails_with("FAILED m\n  service db did not print 'listening' (m.toml:5) within 2s")
        .reports("/1-m/1/db.log, last lines:\n    slow\n");
    assert!(!project.has("ran"));
}

#[test]
fn a_service_that_exits_before_it_is_ready_fails_the_case_at_once() {
    for (script, keys, report) in [
        ("echo no model >&2; exit 3", "", "exited with code 3 before it was ready"),
        ("echo no model", "exit = 0", "exited with code 0 before it was ready"),
        ("echo no model; kill -KILL $$", "", "was killed by SIGKILL before it was ready"),
    ] {
        let db = service("db", script, &format!("ready = 'up'\nready_timeout = '1h'\n{keys}"));
        let project = Project::running("touch ran", &(db + &service("next", "touch ran", "")));
        project.run().fails_with(report).reports("db.log, last lines:\n    no model\n");
        assert!(!project.has("ran"));
    }
}

#[test]
fn a_service_that_dies_stops_the_program_or_the_wait_for_the_next_service() {
    let script = "echo up; until test -e go; do sleep 0.05; done; echo crash; exit 9";
    let (db, waiting) = (service("db", script, "ready = 'up'"), "touch go; sleep 600");
    let next = service("next", waiting, "ready = 'up'\nready_timeout = '1h'");
    for project in [Project::running(waiting, &db), Project::running("true", &(db + &next))] {
        project
            .run()
            .fails_with("FAILED m\n  service db exited with code 9 before the program had ended\n")
            .reports("db.log, last lines:\n    up\n    crash\n");
    }
}

#[test]
fn a_service_may_end_by_itself_only_as_its_exit_allows() {
    let run = |script, keys| Project::running("sleep 2", &service("db", script, keys)).run();
    run("echo up", "ready = 'up'").fails_with("or allow this with exit = 0");
    run("echo up", "ready = 'up'\nexit = 0").exits(0);
    run("echo up; exit 1", "ready = 'up'\nexit = 0").fails_with("exited with code 1");
}

#[test]
fn ready_sees_clean_text_in_pieces_and_without_a_line_end() {
    let script = r"seq 300000; printf '9%%\r\033[1mre'; sleep 0.2; printf 'ady\033[0m'; sleep 600";
    Project::running("true", &service("db", script, "ready = '^ready$'")).run().exits(0);
}

#[test]
fn a_service_that_cannot_start_is_named_with_the_cause() {
    for (keys, cause) in [
        ("command = 'no-such-db'", "cannot run no-such-db: it is not on PATH"),
        ("command = 'db --fast'", "its arguments go in services.db.args"),
        ("command = 'true'\ncwd = 'nowhere'", "services.db.cwd, nowhere, is not a folder"),
        ("app = 'no-such-db'", "the app no-such-db was not built"),
    ] {
        let project = Project::running("true", &format!("[services.db]\n{keys}"));
        project.run().fails_with("FAILED m\n  service db: ").reports(cause);
    }
    Project::running("true", "services.db.command = 'no-such-db'")
        .xrun("doctor m.toml")
        .fails_with("would fail\n    unmet: program no-such-db not found");
}

#[test]
fn a_service_is_held_to_max_output_from_its_start_to_its_end() {
    let flood = "while :; do echo 0123456789; done";
    let at_its_end = format!("trap 'seq 9000; exit' TERM; echo up; {IDLE}");
    for (program, script, keys, limit) in [
        ("true", flood, "ready = 'never'", "10.0 KiB"),
        ("sleep 600", flood, "max_output = '20KiB'", "20.0 KiB"),
        ("true", &at_its_end, "ready = 'up'", "10.0 KiB"),
    ] {
        let project =
            Project::running(program, &service("db", script, keys)).and_run("max_output = '10KiB'");
        project.run().fails_with(&format!("service db printed more than {limit}"));
    }
}

#[test]
fn a_mistake_in_a_service_is_refused_with_its_place() {
    for (line, problem) in [
        ("services.db.args = []", "[services.db] names no program"),
        ("services.command = 'x'", "such as [services.server]"),
        ("services.'../db'.command = 'x'", "cannot name a service's log"),
        ("services.db = { command = 'x', redy = 'up' }", "did you mean `ready`?"),
        ("services.db = { command = 'x', ready = '(' }", "not a valid regular expression"),
        (r"services.db = { command = 'x', ready = 'a\nb' }", "within one line"),
        ("services.db = { command = 'x', ready_timeout = '1s' }", "add `ready`"),
        ("services.db = { command = 'x', ready = 'a', ready_timeout = 5 }", "a duration"),
        ("services.db = { command = 'x', when = 'nope' }", "unknown name `nope`"),
    ] {
        Project::running("true", line).xrun("list m.toml").refuses(problem).says("m.toml:1");
    }
}
