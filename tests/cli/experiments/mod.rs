//! Builds, chains of cases, seeds, curves, noise, and runs that are resumed.

mod after;
mod noise;
mod points;
mod repeat_over;
mod resume;
mod setup;
mod storage;

use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::project::Project;

impl Project {
    /// The words that programs have added to the file `log` since this was last asked.
    fn drain_log(&self) -> String {
        let log = if self.has("log") { self.read("log") } else { String::new() };
        self.write("log", "");
        Vec::from_iter(log.split_whitespace()).join(" ")
    }

    /// Starts xrun, and returns once one of its programs has written a line to `file`.
    fn start_until(&self, arguments: &str, file: &str) -> Child {
        let mut command = self.command(arguments);
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let start = Instant::now();
        while !(self.has(file) && self.read(file).ends_with('\n')) {
            assert!(start.elapsed() < Duration::from_secs(60), "{file} never came");
            std::thread::sleep(Duration::from_millis(10));
        }
        child.unwrap()
    }
}
