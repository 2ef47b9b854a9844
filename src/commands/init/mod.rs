//! `xrun init`: from one run of a command to a manifest for it.

mod draft;
mod findings;
mod invocation;
mod json;
mod text;
mod vocabulary;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use self::findings::Findings;
use self::invocation::TypedCommand;
use crate::error::{Error, Exit};
use crate::execute::{Ending, signals};
use crate::output::{print, say_error};
use crate::paths::{quoted, resolved, shown};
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
    let (problem, help) = match trial.ending {
        Ending::Exited(code) if code == i32::from(options.exit) => {
            let findings = Findings::of(&trial.output);
            let manifest = draft::Draft {
                invocation: &invocation,
                back: &relative(&folder, &std::env::current_dir()?),
                exit: options.exit,
                took: trial.took,
                findings: &findings,
            };
            create(&path, &manifest.to_string())?;
            print(&summary(&path, &findings))?;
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
        _ => ("did not end by itself".to_owned(), "try it on a smaller input".to_owned()),
    };
    say_error(format_args!("the command {problem}, so no manifest was written\n  help: {help}"));
    Ok(Exit::Failed)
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

fn summary(path: &Path, findings: &Findings) -> String {
    let path = shown(path);
    let mut text = format!("\nwrote {path}\n");
    let width = findings.metrics.keys().map(|name| name.chars().count()).max().unwrap_or(0);
    for (name, metric) in &findings.metrics {
        text += &format!("  {name:width$}  {}", metric.value);
        text.extend(metric.unit.iter().map(|unit| format!(" {unit}")));
        text.extend(metric.kind.better().map(|better| format!(" ({better} is better)")));
        text.push('\n');
    }
    for name in &findings.not_finite {
        text += &format!("  left out {name}: it was NaN or infinite, which fails a case\n");
    }
    if findings.more > 0 {
        text += &format!("  left out {} more, to keep the table narrow\n", findings.more);
    }
    if findings.metrics.is_empty() {
        text += "  found no named number in the output, so it measures wall_time alone\n  \
                 to add a metric, print a line such as `loss: 0.3` and see the end of the file\n";
    }
    let path = quoted(&path);
    text + &format!(
        "\nnext:\n  xrun {path}          runs it\n  xrun {path} --bless  keeps the results as the baseline\n"
    )
}
