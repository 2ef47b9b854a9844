//! `xrun init`: from one run of a command to a manifest for it.

mod csv;
mod draft;
mod findings;
mod found;
mod grid;
mod invocation;
mod json;
mod lines;
mod phrases;
mod points;
mod preset;
mod records;
mod rehearsal;
mod row_form;
mod summary;
mod surroundings;
mod table;
mod text;
mod units;
mod vocabulary;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use self::draft::Draft;
use self::findings::Findings;
use self::invocation::{TrialRun, TypedCommand};
use crate::error::{Error, Exit};
use crate::execute::{Ending, signals};
use crate::output::{print, say_error};
use crate::paths::{resolved, shown};
use crate::store;

#[derive(clap::Args)]
pub struct Options {
    /// The manifest to write [default: NAME.toml, after the script or program]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The exit code that the command is meant to end with
    #[arg(long, value_name = "CODE", default_value_t = 0)]
    exit: u8,
    /// The program and its arguments, after any NAME=VALUE for its environment
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub fn run(options: &Options) -> Result<Exit, Error> {
    let invocation = TypedCommand::parse(&options.command)?;
    let path = options.output.clone().unwrap_or_else(|| invocation.manifest_name().into());
    let folder = prepare(&path)?;

    signals::catch()?;
    let trial = invocation.run()?;
    let (problem, help) = match trial.attempt.ending {
        Ending::Exited(code) if code == i32::from(options.exit) => {
            let draft = Draft {
                invocation: &invocation,
                back: &relative(&folder, &std::env::current_dir()?),
                exit: options.exit,
                took: trial.attempt.usage.wall_time,
            };
            let (manifest, summary) = describe(&path, &draft, &trial)?;
            create(&path, &manifest)?;
            print(&summary)?;
            return Ok(Exit::Passed);
        }
        Ending::Interrupted => return Ok(Exit::Interrupted),
        Ending::Exited(code) => (
            format!("ended with exit code {code}"),
            format!("get it to work by itself first; if that code is meant, add --exit {code}"),
        ),
        Ending::Signalled(signal) => (
            format!("was killed by {}", signals::name(signal)),
            "get it to work by itself first".to_owned(),
        ),
        Ending::OutputLost(ref reason) => ("lost some of its output".to_owned(), reason.clone()),
        _ => ("did not end by itself".to_owned(), "try it on a smaller input".to_owned()),
    };
    say_error(format_args!("the command {problem}, so no manifest was written\n  help: {help}"));
    Ok(Exit::Failed)
}

/// The text of the manifest, and what to say about it.
fn describe(path: &Path, draft: &Draft, trial: &TrialRun) -> Result<(String, String), Error> {
    if let Some(choice) = preset::choose(draft, trial) {
        return Ok((choice.manifest, summary::of_preset(path, choice.name, &choice.reading)));
    }
    let findings = Findings::of(&trial.output, |name, found| {
        let reading = trial.read_with(&draft.with_metrics([(name, found)].into_iter()));
        reading.is_ok_and(|reading| reading.is_just(found))
    });
    let manifest = draft.with_metrics(findings.metrics.iter().map(|(name, it)| (&**name, it)));
    let summary =
        summary::of_findings(path, &findings, &trial.read_with(&manifest)?, &trial.output);
    Ok((manifest, summary))
}

/// Finds out before a long run that the manifest has nowhere to go. Gives its folder, resolved.
fn prepare(path: &Path) -> Result<PathBuf, Error> {
    let help = "name another file with --output FILE.toml";
    let refuse = |why: &str| Err(Error::usage(format!("{} {why}", shown(path)), help));
    if path.symlink_metadata().is_ok() {
        return refuse("exists already, and init replaces nothing");
    }
    if path.ends_with("xrun.toml") {
        return refuse("marks the root of a project, and cannot be a manifest");
    }
    if path.as_os_str().as_encoded_bytes().ends_with(b"/") {
        return refuse("names a folder");
    }
    let mut folder = resolved(&std::path::absolute(path)?);
    folder.pop();
    let existing = folder.ancestors().find(|folder| folder.exists()).unwrap_or(&folder);
    tempfile::tempfile_in(existing).map_err(|error| store::Error::Write(path.to_owned(), error))?;
    Ok(folder)
}

/// The command may have made the file in the meantime.
fn create(path: &Path, text: &str) -> store::Result<()> {
    let create = || -> io::Result<()> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = File::create_new(path)?;
        file.write_all(text.as_bytes()).inspect_err(|_| drop(fs::remove_file(path)))
    };
    create().map_err(|error| store::Error::Write(path.to_owned(), error))
}

/// The way from one resolved folder to another, which is empty if they are the same.
fn relative(from: &Path, to: &Path) -> PathBuf {
    let shared = from.iter().zip(to).take_while(|(a, b)| a == b).count();
    from.iter().skip(shared).map(|_| "..".as_ref()).chain(to.iter().skip(shared)).collect()
}
