use super::{Server, TRAINED, last_line, program, succeed};

/// The numbers on the line that starts with a label.
fn numbers(output: &str, label: &str) -> Vec<f64> {
    let line = output.lines().find(|line| line.starts_with(label)).unwrap();
    line.split(' ').filter_map(|word| word.parse().ok()).collect()
}

#[test]
fn training_through_a_server_gives_the_same_losses_and_checkpoint() {
    let (folder, local) = &*TRAINED;
    assert!(!local.contains("Traffic:") && !local.contains("Start-up:"), "{local}");
    for (comm_type, route) in [("shm", " over shared memory, f32"), ("tcp", " over TCP, f32")] {
        let server = Server::start(comm_type);
        let remote = succeed(server.client("").args(["resnet-train", "1", "2", "trained"]));
        assert_eq!(last_line(&remote), last_line(local));
        let [ours, theirs] = [folder.clone(), server.folder.path().join("trained")]
            .map(|folder| std::fs::read(folder.join("model.safetensors")).unwrap());
        assert!(ours == theirs);

        let lines: Vec<_> = remote.lines().collect();
        assert!(lines[0].starts_with("Device: CPU") && lines[0].ends_with(route), "{remote}");
        assert!(lines[2].starts_with("Time: "), "{remote}");
        // Images and labels go up, the step is replayed, and the loss comes down.
        let traffic =
            "Traffic: 4 calls, 1 round trips, 6163 bytes sent, 6 bytes received per iteration";
        assert_eq!(lines[3], traffic);
        assert!(numbers(&remote, "Start-up: ")[3] > 4.0 * 11e6, "{remote}");
    }
}

#[test]
fn with_the_switches_off_each_launch_is_a_round_trip_on_the_emulated_link() {
    let arguments = ["resnet-infer", "1", "2", TRAINED.0.to_str().unwrap(), "--no-replay"];
    let local = succeed(program().args(arguments).args(["--device", "cpu"]));
    let config = "emulator = true\nrtt = 4\nbandwidth = 100e9\n\
                  opt_async_api = false\nopt_shadow_desc = false\nopt_local = false";
    let remote = succeed(Server::start("shm").client(config).args(arguments));
    assert_eq!(last_line(&remote), last_line(&local));
    assert!(remote.contains("with an emulated 4000 µs round trip and 100 Gbit/s, f32"), "{remote}");

    let (traffic, start_up) = (numbers(&remote, "Traffic: "), numbers(&remote, "Start-up: "));
    assert!(traffic[0] > 20.0 && traffic[1] == traffic[0], "{remote}");
    assert!(start_up[2] == start_up[1] && start_up[0] >= 4.0 * start_up[2], "{remote}");
}
