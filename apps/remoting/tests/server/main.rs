//! The server and its clients as real processes.

mod namespaces;
mod outputs;
mod refusals;
mod survival;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tempfile::TempDir;
use xrun_testing::{fail, succeed};

const PROGRAM: &str = env!("CARGO_BIN_EXE_xrun-remoting");

/// A folder with a checkpoint that was trained locally, and what the training printed.
static TRAINED: LazyLock<(PathBuf, String)> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("server-resnet");
    let output =
        succeed(program().args(["resnet-train", "1", "2", "--device", "cpu"]).arg(&folder));
    (folder, output)
});

fn program() -> Command {
    let mut command = Command::new(PROGRAM);
    command.env("NETWORK_CONFIG", "").env_remove("NETWORK_TOKEN");
    command
}

fn last_line(output: &str) -> &str {
    output.lines().last().unwrap()
}

fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < Duration::from_secs(90), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A process that is killed when the test is done with it.
struct Running {
    child: Child,
    folder: TempDir,
}

impl Running {
    fn start(command: &mut Command) -> Running {
        let folder = TempDir::new().unwrap();
        let log = File::create(folder.path().join("log")).unwrap();
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        Running { child: command.spawn().unwrap(), folder }
    }

    fn line_with(&self, text: &str) -> String {
        eventually(text, || {
            let log = std::fs::read_to_string(self.folder.path().join("log")).unwrap();
            let line = log.split_inclusive('\n').find(|line| line.contains(text))?;
            line.strip_suffix('\n').map(String::from)
        })
    }

    /// Waits for it to fail, and gives its error.
    fn error(&mut self) -> String {
        assert_eq!(eventually("an exit", || self.child.try_wait().unwrap()).code(), Some(1));
        self.line_with("error: ")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A server of the CPU, in a place that no other test's has.
struct Server {
    process: Running,
    config: String,
    folder: TempDir,
}

impl Server {
    fn start(comm_type: &str) -> Server {
        let folder = TempDir::new().unwrap();
        let name = folder.path().file_name().unwrap().display();
        let config = format!("comm_type = '{comm_type}'\nctos_channel_name = '/{name}'\n");
        let mut command = configured(folder.path(), &config);
        let process =
            Running::start(command.args(["server", "--device", "cpu", "--listen", "127.0.0.1:0"]));
        let ready = process.line_with("listening on");
        let port = ready.rsplit(':').next().unwrap();
        let config = format!("{config}receiver_socket = '127.0.0.1:{port}'\n");
        Server { process, config, folder }
    }

    /// The program as a client, with more lines in its config.
    fn client(&self, more: &str) -> Command {
        configured(self.folder.path(), &format!("{}{more}", self.config))
    }

    /// A client that has begun to use the device, and would go on for hours.
    fn busy_client(&self) -> Running {
        let client =
            Running::start(self.client("").args(["resnet-train", "1000000", "1", "unused"]));
        client.line_with("Data: ");
        client
    }
}

/// The program, with a config file of its own in a folder that is also its working directory.
fn configured(folder: &Path, config: &str) -> Command {
    let name = format!("network{}.toml", std::fs::read_dir(folder).unwrap().count());
    std::fs::write(folder.join(&name), config).unwrap();
    let mut command = program();
    command.current_dir(folder).env("NETWORK_CONFIG", name);
    command
}
