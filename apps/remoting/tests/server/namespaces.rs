use std::process::Command;

use tempfile::TempDir;

use super::{PROGRAM, Running, TRAINED, last_line, succeed};

/// Starts a process that holds a new network namespace open.
fn namespace(unshare: &mut Command) -> Running {
    let holder = Running::start(unshare.args(["--net", "sh", "-c", "echo made; exec sleep 600"]));
    holder.line_with("made");
    holder
}

fn inside(holder: &Running, program: &str) -> Command {
    let mut command = Command::new("nsenter");
    command.args(["--user", "--net", "--preserve-credentials", "--target"]);
    command.arg(holder.child.id().to_string()).arg(program);
    command.env("NETWORK_CONFIG", "").env("NETWORK_TOKEN", "known on both sides of the wire");
    command
}

fn ip(holder: &Running, commands: &[&str]) {
    let script: String = commands.iter().map(|command| format!("ip {command}\n")).collect();
    succeed(inside(holder, "sh").arg("-ec").arg(format!("PATH=$PATH:/usr/sbin\n{script}")));
}

#[test]
#[ignore = "needs iproute2, util-linux and user namespaces"]
fn tcp_works_between_two_network_namespaces_until_the_wire_is_cut() {
    let gpu_box = namespace(Command::new("unshare").args(["--user", "--map-root-user"]));
    let laptop = namespace(&mut inside(&gpu_box, "unshare"));
    let wire = format!("link add name near type veth peer name far netns {}", laptop.child.id());
    ip(&gpu_box, &[&wire, "address add 192.0.2.1/24 dev near", "link set near up"]);
    ip(&laptop, &["address add 192.0.2.2/24 dev far", "link set far up"]);

    let listen = ["server", "--device", "cpu", "--listen", "192.0.2.1:8002"];
    let server = Running::start(inside(&gpu_box, PROGRAM).args(listen));
    server.line_with("listening on TCP 192.0.2.1:8002");
    let folder = TempDir::new().unwrap();
    let config = folder.path().join("network.toml");
    std::fs::write(&config, "comm_type = 'tcp'\nreceiver_socket = '192.0.2.1:8002'").unwrap();
    let train = |iterations: &str| {
        let mut client = inside(&laptop, PROGRAM);
        client.env("NETWORK_CONFIG", &config).args(["resnet-train", iterations, "2"]);
        client.arg(folder.path().join("trained"));
        client
    };
    assert_eq!(last_line(&succeed(&mut train("1"))), last_line(&TRAINED.1));
    server.line_with("client 1 connected from 192.0.2.2:");

    let mut client = Running::start(&mut train("1000000"));
    client.line_with("Data: ");
    ip(&gpu_box, &["link set near down"]);
    let error = client.error();
    assert!(error.contains("lost the server on TCP 192.0.2.1:8002: "), "{error}");
    server.line_with("client 2 was dropped: ");
}
