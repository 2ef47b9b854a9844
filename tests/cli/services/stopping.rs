use super::{IDLE, service};
use crate::processes::{STUBBORN, is_alive};
use crate::project::{Project, end, kill, sh, signal};

/// Notes its start and its end in `order`. It is slow at both, so that a neighbour could overtake it.
fn noting(name: &str, pause: &str) -> String {
    let note = |what| format!("sleep {pause}; echo {what}-{name} >> order");
    let script = format!("trap '{}; exit' TERM; {}; echo up; {IDLE}", note("stop"), note("start"));
    service(name, &script, "ready = 'up'")
}

#[test]
fn services_start_in_the_order_written_and_stop_in_reverse() {
    let services = noting("z", "0.2") + &noting("a", "0") + &noting("m", "0.2");
    let project = Project::running("echo run >> order", &services);
    project.run().exits(0);
    assert_eq!(project.read("order"), "start-z\nstart-a\nstart-m\nrun\nstop-m\nstop-a\nstop-z\n");
}

#[test]
fn a_stubborn_service_is_gone_with_its_children_before_the_next_case_however_its_own_ended() {
    let db = format!("{STUBBORN}; trap '' TERM; echo $$ > db; echo up; {IDLE}");
    let db = service("db", &db, "ready = 'up'");
    let gone = "for it in db child orphan; do test -s $it && ! kill -0 $(cat $it) || exit 1; done";
    std::thread::scope(|threads| {
        for (manifest, status) in [
            (sh("true", &db), "passed"),
            (sh("false", &db), "failed"),
            (sh("sleep 600", &db) + "timeout = '100ms'", "timed-out"),
            (sh("kill -KILL $(cat db); sleep 600", &db), "failed"),
            (sh("true", &format!("{db}[services.next]\ncommand = 'no-such'")), "failed"),
        ] {
            threads.spawn(move || {
                let project = Project::with(&manifest);
                project.write("next.toml", sh(gone, ""));
                assert_eq!(project.each("m.toml next.toml -j1", "status"), [status, "passed"]);
            });
        }
    });
}

#[test]
fn what_a_service_left_outlives_the_program_and_is_gone_before_an_earlier_service_stops() {
    let first = format!("trap 'kill -0 $(cat left) || echo last; exit' TERM; echo up; {IDLE}");
    let second = "(timeout 600 sh -c 'echo $$ > left; echo up; exec sleep 600' &); sleep 600";
    let checks = "expect = { regex = '^last$', file = '{{ dir }}/first.log' }\n".to_owned();
    let services =
        service("first", &first, "ready = 'up'") + &service("second", second, "ready = 'up'");
    let program = "(timeout 600 sleep 600 &); kill -0 $(cat left)";
    Project::running(program, &(checks + &services)).run().exits(0);
}

#[test]
fn an_interrupt_stops_the_services_whether_or_not_they_are_ready() {
    for (script, program) in [("echo up", "touch running; sleep 600"), ("touch running", "true")] {
        let script = format!("{STUBBORN}; trap 'touch asked; exit' TERM; {script}; {IDLE}");
        let project = Project::running(program, &service("db", &script, "ready = 'up'"));
        let xrun = project.start_until("m.toml --format json", "running");
        signal(&xrun, "INT");
        let cases = end(xrun).exits(130).cases();
        assert_eq!(cases[0]["status"], "interrupted");
        assert!(project.has("asked"));
        assert!(!is_alive(&project, "child") && !is_alive(&project, "orphan"));
    }
}

#[test]
fn resume_ends_the_service_of_an_xrun_that_was_killed() {
    let script = format!("trap 'echo $$ >> stopped; exit' TERM; echo up; {IDLE}");
    let program = "test -e running || { touch running; sleep 600; }";
    let project = Project::running(program, &service("db", &script, "ready = 'up'"));
    kill(project.start_until("m.toml --format json", "running"));
    assert!(!project.has("stopped"));
    project.xrun("m.toml --resume").exits(0);
    assert_eq!(project.read("stopped").lines().count(), 2);
}
