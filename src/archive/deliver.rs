//! Sending a run's report to stdout or to a file.

use std::path::Path;

use crate::report::{self, Format};
use crate::session::{print, say};
use crate::store::{self, RunRecord};

/// With an `output`, the table goes to stderr as well. `reports` holds the earlier runs.
pub fn deliver(
    run: &RunRecord,
    _reports: &Path,
    format: Format,
    output: Option<&Path>,
) -> store::Result<()> {
    let report = report::render(run, format);
    let Some(path) = output else {
        return print(&report).map_err(|error| store::Error::Write("stdout".into(), error));
    };
    say(report::render(run, Format::Table).trim_end());
    // A pipe, a device or a link must be written to, not replaced.
    if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        std::fs::write(path, report).map_err(|error| store::Error::Write(path.to_owned(), error))
    } else {
        store::write(&Path::new(".").join(path), report.as_bytes())
    }
}
