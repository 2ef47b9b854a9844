//! Programs under `run`, against a server that has a double of NVIDIA's libraries.

#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod calls;
mod gpu;
#[path = "../server/processes.rs"]
mod processes;
mod pytorch;
mod refusals;
mod survival;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use xrun_testing::{finish, number_after, succeed};

use processes::*;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/forwarding");
const TRANSPORTS: [&str; 2] = ["shm", "tcp"];
const COMPILERS_CACHES: [&str; 3] =
    ["TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "PYTORCH_KERNEL_CACHE_PATH"];

/// Holds `double/`, with the double under each library's name, and `program`. The C compiler is the
/// one that Rust links with.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("forwarding");
    let _ = std::fs::remove_dir_all(&folder);
    std::fs::create_dir_all(folder.join("double")).unwrap();
    let compile = |source: &str, flags: &[&str]| {
        let mut cc = Command::new("cc");
        cc.args(["-std=gnu11", "-Wno-implicit-function-declaration", "-fPIC"]);
        succeed(cc.arg(Path::new(SOURCES).join(source)).args(flags).current_dir(&folder));
    };
    compile("double.c", &["-shared", "-o", "double/libcuda.so.1"]);
    let names = "libnvidia-ml.so.1 libcudnn.so.9 libcudart.so.13 libcublas.so.13 libcublasLt.so.13 \
                 libcudart.so.12 libcublas.so.12 libcublasLt.so.12";
    for name in names.split_whitespace() {
        std::os::unix::fs::symlink("libcuda.so.1", folder.join("double").join(name)).unwrap();
    }
    let mut ask = program();
    ask.env("XRUN_CACHE_DIR", &folder).env_remove("LD_PRELOAD");
    let client = succeed(ask.args(["run", "printenv", "LD_PRELOAD"]));
    compile("program.c", &[client.trim(), "-pthread", "-o", "program"]);
    folder
});

impl Server {
    /// A server with `--cuda-api`, on the double.
    fn start(comm_type: &str) -> Server {
        let double = BUILT.join("double");
        Server::with(comm_type, &["--cuda-api", "--cuda-libraries", double.to_str().unwrap()])
    }

    /// `run --traffic --`, with more lines in its config.
    fn run(&self, more: &str) -> Command {
        let mut command = self.client(more);
        command.env("XRUN_CACHE_DIR", &*BUILT).env_remove("CUDA_VISIBLE_DEVICES");
        command.args(["run", "--traffic", "--"]);
        command
    }

    /// The C program, which plays these scenes.
    fn play(&self, more: &str, scenes: &str) -> Command {
        let mut command = self.run(more);
        command.arg(BUILT.join("program")).args(scenes.split(' '));
        command
    }
}

/// The round trips of a program that must succeed.
fn round_trips(command: &mut Command) -> usize {
    let (status, stdout, stderr) = finish(command);
    assert_eq!(status, Some(0), "{stdout}{stderr}");
    number_after(&stderr, " calls, ") as usize
}

fn signal(name: &str, process: &str) {
    succeed(Command::new("sh").args(["-c", &format!("kill -{name} {process}")]));
}
