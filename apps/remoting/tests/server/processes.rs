//! The program, as processes that a test watches. The tests of forwarding use it too.

use std::fs::File;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_xrun-remoting");

pub fn program() -> Command {
    let mut command = Command::new(PROGRAM);
    command.env("NETWORK_CONFIG", "").env_remove("NETWORK_TOKEN");
    command
}

pub fn eventually<T>(what: &str, attempt: impl FnMut() -> Option<T>) -> T {
    within(Duration::from_secs(90), what, attempt)
}

pub fn within<T>(limit: Duration, what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < limit, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A process that is killed when the test is done with it.
pub struct Running {
    pub child: Child,
    folder: TempDir,
}

impl Running {
    pub fn start(command: &mut Command) -> Running {
        let folder = TempDir::new().unwrap();
        let log = File::create(folder.path().join("log")).unwrap();
        command.stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log);
        Running { child: command.spawn().unwrap(), folder }
    }

    /// The whole lines so far that hold the text.
    pub fn lines_with(&self, text: &str) -> Vec<String> {
        let log = std::fs::read_to_string(self.folder.path().join("log")).unwrap();
        let lines = log.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        lines.filter(|line| line.contains(text)).map(String::from).collect()
    }

    pub fn line_with(&self, text: &str) -> String {
        eventually(text, || self.lines_with(text).into_iter().next())
    }

    /// Waits for it to fail, and gives its error.
    pub fn error(&mut self) -> String {
        assert_eq!(eventually("an exit", || self.child.try_wait().unwrap()).code(), Some(1));
        self.line_with("error: ")
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        if std::thread::panicking() {
            let log = std::fs::read(self.folder.path().join("log")).unwrap_or_default();
            eprintln!("process {} printed:\n{}", self.child.id(), String::from_utf8_lossy(&log));
        }
    }
}

/// The program, with a config file of its own in a folder that is also its working directory.
pub fn configured(folder: &Path, config: &str) -> Command {
    let name = format!("network{}.toml", std::fs::read_dir(folder).unwrap().count());
    std::fs::write(folder.join(&name), config).unwrap();
    let mut command = program();
    command.current_dir(folder).env("NETWORK_CONFIG", name);
    command
}

/// A server, in a place that no other test's has.
pub struct Server {
    pub process: Running,
    pub config: String,
    pub folder: TempDir,
}

impl Server {
    pub fn with(comm_type: &str, flags: &[&str]) -> Server {
        let folder = TempDir::new().unwrap();
        let name = folder.path().file_name().unwrap().display();
        let config = format!("comm_type = '{comm_type}'\nctos_channel_name = '/{name}'\n");
        let mut command = configured(folder.path(), &config);
        let process =
            Running::start(command.args(["server", "--listen", "127.0.0.1:0"]).args(flags));
        let ready = process.line_with("listening on");
        let port = ready.rsplit(':').next().unwrap();
        let config = format!("{config}receiver_socket = '127.0.0.1:{port}'\n");
        Server { process, config, folder }
    }

    /// The program as a client, with more lines in its config.
    pub fn client(&self, more: &str) -> Command {
        configured(self.folder.path(), &format!("{}{more}", self.config))
    }
}
