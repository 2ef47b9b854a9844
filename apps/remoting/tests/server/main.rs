//! The server and its clients as real processes.

mod namespaces;
mod outputs;
mod processes;
mod refusals;
mod survival;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;
use xrun_testing::{fail, succeed};

use processes::*;

/// A folder with a checkpoint that was trained locally, and what the training printed.
static TRAINED: LazyLock<(PathBuf, String)> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("server-resnet");
    let output =
        succeed(program().args(["resnet-train", "1", "2", "--device", "cpu"]).arg(&folder));
    (folder, output)
});

fn last_line(output: &str) -> &str {
    output.lines().last().unwrap()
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
