//! `xrun-remoting run` and `server --cuda-api`: an unmodified program's CUDA calls, made elsewhere.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Result, bail};
use xrun_cli::say;
use xrun_cuda_forward::{Server, TRAFFIC_VARIABLE};
use xrun_link::Config;

/// The subcommand by which the server starts a process for a client.
pub const WORKER: &str = "cuda-api-worker";

#[derive(clap::Args)]
pub struct Arguments {
    /// Print the calls, round trips and bytes to stderr as the program exits
    #[arg(long)]
    traffic: bool,
    /// Forward nothing, which gives the run to compare with
    #[arg(long, conflicts_with = "traffic")]
    local: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

/// Becomes the program. If that fails, the status is the one that a shell would give.
pub fn run(arguments: &Arguments) -> ExitCode {
    let mut command = match prepare(arguments) {
        Ok(command) => command,
        Err(error) => return xrun_cli::exit(Err(error)),
    };
    let error = command.exec();
    eprintln!("error: cannot run {}: {error}", command.get_program().display());
    ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 })
}

fn prepare(arguments: &Arguments) -> Result<Command> {
    let mut command = Command::new(&arguments.command[0]);
    command.args(&arguments.command[1..]);
    if !arguments.local {
        // The program reads this only at its first call, which may be minutes away.
        Config::for_server(None)?;
        xrun_cuda_forward::prepare(
            command.envs(arguments.traffic.then_some((TRAFFIC_VARIABLE, "1"))),
        )?;
    }
    Ok(command)
}

pub fn serve(config: &Config, libraries: &[PathBuf]) -> Result<()> {
    if let Some(folder) = libraries.iter().find(|folder| !folder.is_dir()) {
        bail!("--cuda-libraries names {}, which is no folder", folder.display());
    }
    let server = Server::bind(config, WORKER, libraries)?;
    say(format_args!("{}: listening on {}", server.devices()?, server.place()))?;
    server.run(crate::server::log)
}

pub fn work() -> Result<()> {
    // SAFETY: this is all that the process does.
    Ok(unsafe { xrun_cuda_forward::work() }?)
}
