use std::process::Command;

use super::{Running, Server, eventually, succeed};

/// ResNet-18's weights and velocities take more than this.
const MODEL_BYTES: usize = 80 << 20;

fn about(process: &Running, file: &str) -> String {
    std::fs::read_to_string(format!("/proc/{}/{file}", process.child.id())).unwrap()
}

fn resident_bytes(process: &Running) -> usize {
    let status = about(process, "status");
    let line = status.lines().find(|line| line.starts_with("VmRSS:")).unwrap();
    1024 * line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap()
}

#[test]
fn a_killed_clients_memory_is_freed_and_a_killed_server_fails_its_client() {
    for comm_type in ["shm", "tcp"] {
        let mut server = Server::start(comm_type);
        let loaded = resident_bytes(&server.process) + MODEL_BYTES;
        let client = server.busy_client();
        eventually("the model", || (resident_bytes(&server.process) > loaded).then_some(()));
        let maps_rings = || about(&server.process, "maps").contains("/memfd:xrun-remote");
        assert_eq!(maps_rings(), comm_type == "shm");
        drop(client);
        server.process.line_with("client 1 left");
        assert!(resident_bytes(&server.process) < loaded - MODEL_BYTES / 2);
        assert!(!maps_rings());

        let mut client = server.busy_client();
        server.process.child.kill().unwrap();
        let error = client.error();
        assert!(error.contains("lost the server on "), "{error}");
        assert!(error.ends_with("it closed the connection"), "{error}");
    }
}

#[test]
fn a_server_that_falls_silent_over_tcp_fails_its_client() {
    let server = Server::start("tcp");
    let mut client = server.busy_client();
    succeed(Command::new("sh").arg("-c").arg(format!("kill -STOP {}", server.process.child.id())));
    let error = client.error();
    assert!(error.ends_with("it has stopped answering"), "{error}");
}
