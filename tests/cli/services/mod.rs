//! `[services]`, `[files]` and `port.NAME`.

mod failures;
mod files;
mod neighbours;
mod ports;
#[cfg(target_os = "linux")]
mod stopping;

use std::path::PathBuf;
use std::sync::LazyLock;

use crate::project::{Project, compile};

/// Keeps a script alive, and lets it act on a signal soon.
const IDLE: &str = "while :; do sleep 0.05; done";

static TCP: LazyLock<PathBuf> = LazyLock::new(|| {
    let program = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("tcp");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tcp.rs");
    compile(source, "bin", &program);
    program
});

/// With `./tcp`, the server and client of `fixtures/tcp.rs`.
fn with_tcp(manifest: &str) -> Project {
    let project = Project::with(manifest);
    std::os::unix::fs::symlink(&*TCP, project.path("tcp")).unwrap();
    project
}

/// The table of a service that runs `script` in sh, and has `keys`.
pub fn service(name: &str, script: &str, keys: &str) -> String {
    format!("[services.{name}]\ncommand = 'sh'\nargs = ['-c', '''{script}\n''']\n{keys}\n")
}
