use tempfile::TempDir;
#[cfg(target_os = "linux")]
use xrun_testing::{CUDA_13, Nvidia};

use super::{Running, Server, configured, fail, program};

const TRAIN: [&str; 4] = ["resnet-train", "1", "1", "trained"];

#[test]
fn a_bad_config_stops_the_server_and_the_apps_alike() {
    for arguments in [&["server"][..], &TRAIN] {
        let folder = TempDir::new().unwrap();
        let mut command = configured(folder.path(), "buf_size = 4096\ncomm_type = 'rdma'");
        let error = fail(command.args(arguments), &[1], &[]);
        assert!(error.starts_with("error: network0.toml:2: RDMA is not supported"), "{error}");

        fail(
            command.env("NETWORK_CONFIG", "nowhere.toml"),
            &[1],
            &["cannot read nowhere.toml, which NETWORK_CONFIG names"],
        );
    }
}

#[test]
fn a_client_with_no_server_says_how_to_start_one() {
    let folder = TempDir::new().unwrap();
    let config = format!("ctos_channel_name = '/nobody-{}'", std::process::id());
    let words = ["no server listens on shared memory /nobody-", "start `xrun-remoting server`"];
    fail(configured(folder.path(), &config).args(TRAIN), &[1], &words);
}

#[test]
fn an_address_beyond_loopback_needs_a_token_of_some_length() {
    let mut command = program();
    let message = "other machines can reach TCP 0.0.0.0:0, so a token is needed";
    fail(command.args(["server", "--listen", "0.0.0.0:0"]), &[1], &[message]);
    fail(
        command.env("NETWORK_TOKEN", "secret"),
        &[1],
        &["NETWORK_TOKEN must be text of 16 to 256 bytes"],
    );
}

#[test]
fn a_client_with_the_wrong_token_is_told_so() {
    let mut command = program();
    command.args(["server", "--device", "cpu", "--listen", "127.0.0.1:0"]);
    let process = Running::start(command.env("NETWORK_TOKEN", "the right token, long enough"));
    let ready = process.line_with("listening on TCP ");
    let config =
        format!("comm_type = 'tcp'\nreceiver_socket = '{}'", ready.rsplit(' ').next().unwrap());
    let server = Server { process, config, folder: TempDir::new().unwrap() };

    let wrong = "a wrong token, long enough";
    let error = fail(server.client("").args(TRAIN).env("NETWORK_TOKEN", wrong), &[1], &[]);
    assert!(error.ends_with(": NETWORK_TOKEN is missing or wrong\n"), "{error}");
    server.process.line_with("client 1 was dropped: NETWORK_TOKEN is missing or wrong");
}

#[cfg(target_os = "linux")]
#[test]
fn a_card_without_tf32_refuses_it_here_and_through_a_server() {
    let (folder, nvidia) = (TempDir::new().unwrap(), Nvidia::with(CUDA_13));
    let config = format!("ctos_channel_name = '/old-card-{}'", std::process::id());
    let mut server = configured(folder.path(), &config);
    let server = Running::start(nvidia.serve(75, server.args(["server", "--device", "gpu"])));
    server.line_with("listening on");
    let mut local = program();
    nvidia.serve(75, local.current_dir(folder.path()));
    for mut app in [local, configured(folder.path(), &config)] {
        // In f32 it gets as far as the stand-in does.
        fail(app.args(TRAIN), &[1], &["NVRTC"]);
        fail(app.arg("--tf32"), &[1], &["Test Card is older than Ampere, and has neither TF32"]);
    }
}
