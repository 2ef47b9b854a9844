//! The server and its clients as real processes.

mod namespaces;
mod outputs;
mod processes;
mod refusals;
mod survival;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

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

impl Server {
    fn start(comm_type: &str) -> Server {
        Server::with(comm_type, &["--device", "cpu"])
    }

    /// A client that has begun to use the device, and would go on for hours.
    fn busy_client(&self) -> Running {
        let client =
            Running::start(self.client("").args(["resnet-train", "1000000", "1", "unused"]));
        client.line_with("Data: ");
        client
    }
}
