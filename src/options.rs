//! The options that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};

use crate::execute::Machine;
use crate::paths::shown;
use crate::plan::Selection;
use crate::record::Hardware;
use crate::report::Format;

#[derive(Args, Default)]
pub struct RunOptions {
    #[command(flatten)]
    pub selection: Selection,
    /// Cores to fill with cases [default: all]; with --on, jobs to keep in the queue
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Measured attempts of each case, in place of run.repeat
    #[arg(long, value_name = "N")]
    pub repeat: Option<NonZeroUsize>,
    /// Start no more cases after one has failed
    #[arg(long)]
    pub fail_fast: bool,
    /// Keep the finished attempts of the last run, judge them again, and run only what is missing
    #[arg(long)]
    pub resume: bool,
    /// Show the output of the cases as they run
    #[arg(short, long)]
    pub verbose: bool,
    /// Take apps from beside xrun or from PATH, without building them
    #[arg(long)]
    pub no_build: bool,
    /// Fail on a skip, a fallback profile, "no baseline", "not compared", or a blessed case that is no longer run
    #[arg(long)]
    pub strict: bool,
    /// Write golden files and baselines from the cases whose other checks pass
    #[arg(long)]
    pub bless: bool,
    /// Compare with this git revision, run now in turns, in place of stored baselines
    #[arg(long, value_name = "REV")]
    pub against: Option<String>,
    /// A name for this run, by which report, compare and prune find it
    #[arg(long, value_name = "TEXT", value_parser = run_name)]
    pub name: Option<String>,
    /// The name that baselines are kept under [default: the GPU and CPU model]
    #[arg(long, value_name = "NAME", value_parser = machine_name)]
    pub machine: Option<String>,
    #[command(flatten)]
    pub destination: Destination,
}

impl RunOptions {
    /// To baselines and to history, `--container` makes another machine of it.
    pub fn hardware(&self, machine: &Machine) -> Hardware {
        let mut hardware = machine.hardware(self.machine.as_deref());
        if let (None, Some(image)) = (&self.machine, &self.selection.container) {
            hardware.name += &format!("+{}", image.short_name().replace(['/', ':'], "-"));
        }
        hardware
    }

    /// The words that a command needs to run any one case in the same way.
    pub fn for_rerun(&self) -> Vec<String> {
        let values = [
            ("--on", self.selection.site.clone()),
            ("--container", self.selection.container.as_ref().map(ToString::to_string)),
            ("--engine", self.selection.engine.map(|engine| engine.to_string())),
            ("--against", self.against.clone()),
            ("--repeat", self.repeat.map(|repeat| repeat.to_string())),
            ("--machine", self.machine.clone()),
            ("--reports", self.selection.reports.as_deref().map(shown)),
        ];
        let values = values.into_iter().filter_map(|(name, value)| Some([name.into(), value?]));
        let flags = [self.no_build.then_some("--no-build"), self.strict.then_some("--strict")];
        values.flatten().chain(flags.into_iter().flatten().map(str::to_owned)).collect()
    }
}

fn run_name(name: &str) -> Result<String, &'static str> {
    match name.trim() {
        "" => Err("the name is empty"),
        "latest" | "previous" => Err("that word already picks a run; choose another name"),
        name if name.contains(char::is_control) => Err("a name is one line of plain text"),
        name => Ok(name.to_owned()),
    }
}

fn machine_name(name: &str) -> Result<String, &'static str> {
    match name {
        "" => Err("a machine needs a name"),
        crate::store::PORTABLE => Err("that name is kept for the baselines of portable metrics"),
        _ => Ok(name.to_owned()),
    }
}

#[derive(Args, Default)]
pub struct Destination {
    /// The format of the report [default: table]
    #[arg(long, value_enum)]
    pub format: Option<Format>,
    /// Write the report to this file instead of stdout; with svg, into this folder
    #[arg(required_if_eq("format", "svg"))]
    #[arg(long, value_name = "FILE", value_parser = PathBufValueParser::new().try_map(report_file))]
    pub output: Option<PathBuf>,
}

/// `xrun --output *.toml` would otherwise replace the first manifest.
fn report_file(path: PathBuf) -> Result<PathBuf, &'static str> {
    match path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
        true => Err("a report could replace a manifest there; name a file such as report.txt"),
        false => Ok(path),
    }
}
