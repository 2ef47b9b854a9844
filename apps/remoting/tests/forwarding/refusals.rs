use xrun_testing::fail;

use super::*;

#[test]
fn what_is_not_forwarded_stops_the_program_by_name() {
    let server = Server::start("shm");
    for (scene, name) in [
        ("transforms", "cufftPlan1d, which program called"),
        ("rotates", "cublasSrot_v2"),
        ("captures_a_copy", "cudaMemcpyAsync to or from the host while a graph is captured"),
    ] {
        let error = format!("error: xrun-remoting does not forward {name}");
        fail(&mut server.play("", scene), &[1], &[&error]);
    }
}

#[test]
fn forwarding_is_off_without_the_flag_and_the_apps_are_off_with_it() {
    let advice =
        "`xrun-remoting run` needs a server with --cuda-api, and the other apps one without";
    fail(&mut Server::with("shm", &["--device", "cpu"]).play("", "names"), &[1], &[advice]);
    let server = Server::start("shm");
    let mut app = configured(server.folder.path(), &server.config);
    fail(app.args(["resnet-train", "1", "1"]), &[1], &[advice]);
}

#[test]
fn a_program_with_no_server_stops_rather_than_find_no_gpu() {
    let mut server = Server::start("shm");
    server.process.child.kill().unwrap();
    server.process.child.wait().unwrap();
    let words = ["error: no server listens on", "start `xrun-remoting server --cuda-api`"];
    fail(&mut server.play("", "names"), &[1], &words);
}

#[test]
fn run_names_a_bad_config_a_missing_program_and_a_cache_that_will_not_do() {
    let server = Server::start("shm");
    fail(server.run("rtt = -1").arg("true"), &[1], &["network1.toml:4: `rtt` must be"]);
    fail(server.run("").arg("no-such-program"), &[127], &["cannot run no-such-program"]);
    for cache in ["a b", "network1.toml"] {
        fail(
            server.run("").arg("true").env("XRUN_CACHE_DIR", cache),
            &[1],
            &["set XRUN_CACHE_DIR"],
        );
    }
}

#[test]
fn a_server_names_the_library_that_it_lacks() {
    let folder = xrun_testing::Folder::empty();
    // The loader gives up at an empty file, so these hide any that this machine has.
    folder.write("libcuda.so.1", "").write("libcudnn.so.9", "");
    let (empty, double) = (folder.root().to_str().unwrap(), BUILT.join("double"));
    let flags =
        ["--cuda-api", "--cuda-libraries", empty, "--cuda-libraries", double.to_str().unwrap()];
    let mut command = program();
    command.args(["server", "--listen", "127.0.0.1:0"]).args(flags);
    let error = Running::start(&mut command).error();
    assert!(
        error.contains("libcuda.so.1") && error.ends_with("needs a GPU and its driver"),
        "{error}"
    );

    folder.remove("libcuda.so.1");
    let (_, stdout, stderr) = finish(&mut Server::with("shm", &flags).play("", "blas dnn"));
    assert_eq!(stdout, "blas passed\n");
    assert!(
        stderr.contains("the server cannot load") && stderr.contains("libcudnn.so.9"),
        "{stderr}"
    );
}
