//! Builds, chains of cases, seeds, curves, noise, and runs that are resumed.

mod after;
mod noise;
mod points;
mod repeat_over;
mod resume;
mod setup;
mod storage;

use crate::project::Project;

impl Project {
    /// The words that programs have added to the file `log` since this was last asked.
    fn drain_log(&self) -> String {
        let log = if self.has("log") { self.read("log") } else { String::new() };
        self.write("log", "");
        Vec::from_iter(log.split_whitespace()).join(" ")
    }
}
