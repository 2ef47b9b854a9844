use std::io::Write;

use super::*;

/// The process that serves a client whose kernel never ends.
fn spinning_worker(server: &Server) -> String {
    server.process.line_with("spinning in ").rsplit(' ').next().unwrap().into()
}

#[test]
fn a_client_finishes_while_others_fault_crash_and_are_killed() {
    for transport in TRANSPORTS {
        let server = Server::start(transport);
        let mut bystander = Running::start(&mut server.play("", "pauses"));
        bystander.line_with("paused");

        let output = succeed(&mut server.play("", "faults"));
        assert!(output.starts_with("status 700: an illegal memory access\n"), "{output}");
        let output = succeed(&mut server.play("", "crashes"));
        assert!(output.starts_with("status 46: lost the server on "), "{output}");
        server.process.line_with("client 3 was dropped: its process ended with signal: 9");

        for (scene, number) in [("idles", 4), ("spins", 5)] {
            let mut victim = Running::start(&mut server.play("", scene));
            server.process.line_with(&format!("client {number} connected"));
            let worker = Path::new("/proc").join(eventually("a worker", || {
                let lines = server.process.lines_with("spinning in ");
                Some(lines.get(number - 4)?.rsplit(' ').next()?.to_owned())
            }));
            assert!(worker.exists());
            victim.child.kill().unwrap();
            server.process.line_with(&format!("client {number} left"));
            assert!(!worker.exists());
        }

        bystander.child.stdin.take().unwrap().write_all(b"\n").unwrap();
        bystander.line_with("pauses passed");
    }
}

#[test]
fn a_call_that_fails_unwaited_fails_every_later_one() {
    let output = succeed(&mut Server::start("shm").play("", "overreaches"));
    assert!(
        output.starts_with("status 1: other (on the server, Launch gave status 1)\n"),
        "{output}"
    );
}

#[test]
fn a_download_that_fails_late_fails_the_next_call_that_waits() {
    let output = succeed(&mut Server::start("shm").play("", "loses_a_download"));
    assert!(output.starts_with("status 700: an illegal memory access (on the server, Download"));
}

#[test]
fn a_killed_server_is_an_error_for_a_client_that_waits() {
    for transport in TRANSPORTS {
        let mut server = Server::start(transport);
        let client = Running::start(&mut server.play("", "spins"));
        spinning_worker(&server);
        server.process.child.kill().unwrap();
        assert!(
            client.line_with("status 46: lost the server").ends_with("it closed the connection")
        );
    }
}

#[test]
fn a_suspended_server_is_an_error_and_a_busy_one_is_not() {
    let start = |transport| {
        let server = Server::start(transport);
        let client = Running::start(&mut server.play("", "spins"));
        (spinning_worker(&server), client, server)
    };
    // These begin to wait before the others do, so they have waited longer when those give up.
    let mut busy = TRANSPORTS.map(start);
    let suspended = TRANSPORTS.map(start);
    suspended.iter().for_each(|(worker, ..)| signal("STOP", worker));
    for (_, client, _) in &suspended {
        assert!(
            client.line_with("status 46: lost the server").ends_with("it has stopped answering")
        );
    }
    assert!(busy.iter_mut().all(|(_, client, _)| client.child.try_wait().unwrap().is_none()));
}
