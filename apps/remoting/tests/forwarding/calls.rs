use super::*;

const SWITCHES: [&str; 3] = ["opt_async_api", "opt_shadow_desc", "opt_local"];

fn assert_passes(server: &Server, settings: &str, scenes: &str) {
    let passed = String::from_iter(scenes.split(' ').map(|scene| format!("{scene} passed\n")));
    assert_eq!(succeed(server.play(settings, scenes).env("STEPS", "3")), passed);
}

#[test]
fn each_class_of_call_works_on_every_link_with_every_switch() {
    let scenes = "devices kernels graphs blas dnn steps";
    for transport in TRANSPORTS {
        let server = Server::start(transport);
        for choice in 0..8 {
            let lines = (0..3).map(|it| format!("{} = {}\n", SWITCHES[it], choice >> it & 1 == 1));
            assert_passes(&server, &String::from_iter(lines), scenes);
        }
        for settings in ["", "opt_async_api = false", "emulator = true\nrtt = 0.02"] {
            assert_passes(&server, settings, "copies steps");
        }
    }
}

#[test]
fn a_step_costs_one_round_trip_and_each_switch_saves_some() {
    let server = Server::start("shm");
    let in_ten_steps = |settings: &str| {
        let total = |steps| round_trips(server.play(settings, "steps").env("STEPS", steps));
        total("12") - total("2")
    };
    assert_eq!(in_ten_steps(""), 10);
    for switch in SWITCHES {
        assert!(in_ten_steps(&format!("{switch} = false")) > 30, "{switch}");
    }
}

#[test]
fn a_download_into_pinned_memory_does_not_hold_up_later_launches() {
    let server = Server::start("shm");
    let _client = Running::start(&mut server.play("", "runs_ahead"));
    eventually("a launch behind a copy that never ends", || {
        (server.process.lines_with("spinning in ").len() == 2).then_some(())
    });
}

#[test]
fn a_program_may_use_more_shapes_than_the_server_keeps() {
    assert_passes(&Server::start("shm"), "", "shapes");
}

#[test]
fn a_forked_child_may_use_the_gpu_only_if_its_parent_has_not() {
    for transport in TRANSPORTS {
        assert_passes(&Server::start(transport), "", "forks");
    }
}

#[test]
fn the_clients_visible_devices_choose_among_the_servers() {
    let server = Server::start("shm");
    for (list, seen) in [
        ("1,0", "status 0: Double 1 Double 0"),
        ("GPU-a1a1,7,0", "status 0: Double 1"),
        ("0,0", "status 100:"),
        ("2", "status 100:"),
        ("", "status 100:"),
    ] {
        let (_, output, errors) =
            finish(server.play("", "names").env("CUDA_VISIBLE_DEVICES", list));
        assert_eq!(errors.contains("leaves this program no GPU"), ["2", "0,0"].contains(&list));
        assert_eq!(output.lines().next(), Some(seen), "{list}");
    }
}

#[test]
fn the_exit_status_and_the_arguments_are_the_programs() {
    let mut command = program();
    command.env("XRUN_CACHE_DIR", &*BUILT).args([
        "run",
        "sh",
        "-c",
        "echo $0; exit 7",
        "--traffic",
    ]);
    assert_eq!(finish(&mut command), (Some(7), "--traffic\n".into(), "".into()));
}

#[test]
fn a_local_run_preloads_nothing() {
    let mut command = program();
    command.env_remove("LD_PRELOAD").args(["run", "--local", "printenv", "LD_PRELOAD"]);
    assert_eq!(finish(&mut command), (Some(1), "".into(), "".into()));
}

#[test]
fn upstreams_script_runs_python_under_run() {
    let folder = xrun_testing::Folder::empty();
    std::os::unix::fs::symlink(PROGRAM, folder.path("xrun-remoting")).unwrap();
    std::os::unix::fs::symlink("/bin/sh", folder.path("python3")).unwrap();
    folder.write("script", "echo $1 $LD_PRELOAD");
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/run.sh"));
    command.env("PATH", format!("{}:/usr/bin:/bin", folder.root().display()));
    command.env("XRUN_CACHE_DIR", &*BUILT).env("NETWORK_CONFIG", "").env_remove("LD_PRELOAD");
    let output = succeed(command.arg(folder.path("script")).arg("4"));
    assert!(output.starts_with("4 /") && output.ends_with("/libcuda.so.1\n"), "{output}");
}
