//! Sending a report to stdout or to a file, shaped for where it goes.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use clap::ValueEnum;

use super::{past_runs, plot_files};
use crate::options::Destination;
use crate::output::{print, say, warn};
use crate::record::RunRecord;
use crate::report::{self, Format, History, Screen, Table, TextFormat};
use crate::store::{self, run_id};

/// How far back the page's history reaches.
const EARLIER_RUNS: usize = 50;
/// With more points than this, a CSV with a column for each is hard to use.
const MOST_CSV_POINTS: usize = 200;

impl Destination {
    pub fn format(&self) -> Format {
        self.format.unwrap_or_default()
    }

    /// Finds out before a run, not after it, that the report has nowhere to go or is not as meant.
    pub fn prepare(&self) -> store::Result<()> {
        let Some(path) = &self.output else { return Ok(()) };
        let meant = path.extension().and_then(|end| Format::of_extension(end.to_str()?));
        let meant = meant.and_then(|format| format.to_possible_value());
        if let (None, Some(meant)) = (self.format, meant) {
            let (path, meant) = (path.display(), meant.get_name());
            warn(format_args!("{path} gets a plain table; add --format {meant}"));
        }
        let prepared = match path.parent() {
            _ if self.format() == Format::Svg => std::fs::create_dir_all(path),
            _ if path.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            folder => folder.map_or(Ok(()), std::fs::create_dir_all),
        };
        prepared.map_err(|error| store::Error::Write(path.to_owned(), error))
    }
}

/// With an `output`, the table goes to stderr as well. `reports` holds the earlier runs.
pub fn deliver(run: &RunRecord, reports: &Path, destination: &Destination) -> store::Result<()> {
    deliver_all(&[run], reports, destination)
}

/// The same for one report of all these runs.
pub fn deliver_all(
    runs: &[&RunRecord],
    reports: &Path,
    destination: &Destination,
) -> store::Result<()> {
    let format = destination.format();
    let history = match (format, runs) {
        (Format::Html, [run]) => history(run, reports),
        _ => History::default(),
    };
    let cases = runs.iter().flat_map(|run| &run.cases).filter(|_| format == Format::Csv);
    let points =
        cases.map(|case| case.verdict.metrics.values().filter(|it| it.point.is_some()).count());
    if let Some(points) = points.max().filter(|points| *points > MOST_CSV_POINTS) {
        say(format_args!(
            "note: {points} points have columns of their own; --format tidy gives them rows"
        ));
    }
    let Some(path) = &destination.output else {
        return to_stdout(&report::render(runs, format, stdout_screen(), &history));
    };
    say(report::render(runs, Format::Table, screen(&io::stderr()), &history).trim_end());
    if format == Format::Svg {
        return plot_files::write(runs, path);
    }
    let report = report::render(runs, format, Screen::default(), &history);
    // A pipe, a device or a link must be written to, not replaced.
    if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        match std::fs::write(path, report) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.map_err(|error| store::Error::Write(path.to_owned(), error)),
        }
    } else {
        store::write(&Path::new(".").join(path), report.as_bytes())?;
        say(format_args!("wrote {}", path.display()));
        Ok(())
    }
}

pub fn print_tables(tables: &[Table], format: TextFormat) -> store::Result<()> {
    to_stdout(&report::render_tables(tables, format, stdout_screen()))
}

pub fn to_stdout(text: &str) -> store::Result<()> {
    print(text).map_err(|error| store::Error::Write("stdout".into(), error))
}

pub fn stdout_screen() -> Screen {
    screen(&io::stdout())
}

fn screen(stream: &(impl RawStream + AsFd)) -> Screen {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let measured = || terminal_size::terminal_size_of(stream).map(|(width, _)| width.0.into());
    Screen {
        width: asked.filter(|width| *width > 0).or_else(measured),
        has_colour: AutoStream::choice(stream) != ColorChoice::Never,
    }
}

/// Up to and including `run`, so that its page does not change as later runs are made.
fn history(run: &RunRecord, reports: &Path) -> History {
    let mut folders = store::run_folders(reports).unwrap_or_else(|error| {
        warn(format_args!("the page has no history: {error}"));
        Vec::new()
    });
    folders.retain(|folder| *run_id(folder) < *run.header.run);
    let recent = &folders[folders.len().saturating_sub(EARLIER_RUNS)..];
    History::up_to(run, |metrics, is_wanted| past_runs::history(recent, metrics, is_wanted))
}
