use xrun_engine::cpu::Cpu;
use xrun_link::Config;
use xrun_remote::Server;
use xrun_testing::{fail, succeed, tensors};

use crate::{app, fixture, losses, run};

#[test]
fn a_server_s_device_trains_the_same_weights() {
    let config = "comm_type = 'tcp'\nreceiver_socket = '127.0.0.1:0'";
    let server = Server::bind(&Config::parse(config, "".as_ref()).unwrap()).unwrap();
    let (folder, place) = (&fixture("images"), server.place());
    folder.write("network.toml", config.replace("127.0.0.1:0", place.trim_start_matches("TCP ")));
    std::thread::spawn(move || server.run(|| Ok(Box::new(Cpu::new())), |_| ()));

    for precision in ["f32", "bf16"] {
        let flags = format!("--data . --precision {precision} --optimiser adamw --epochs 2 --save");
        let local = run(folder, &format!("{flags} local"));
        let remote =
            succeed(app(folder, &format!("{flags} remote")).env("NETWORK_CONFIG", "network.toml"));
        assert!(remote.contains(&format!(" over TCP, {precision}\n")), "{remote}");
        assert_eq!(losses(&remote), losses(&local));
        assert_eq!(tensors(&folder.read("remote")), tensors(&folder.read("local")));
    }
    let mut tf32 = app(folder, "--precision tf32");
    fail(tf32.env("NETWORK_CONFIG", "network.toml"), &[1], &["a CPU has no TF32"]);
}
