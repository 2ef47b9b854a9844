//! Making a job into a process, and saying why that could not be done.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use super::locks;
use super::pool::Lease;
use crate::paths::shown;
use crate::plan::Job;

/// Runs the file `started` with these words, for the attempt whose folder is `dir`.
pub(super) fn of(
    job: &Job,
    started: &Path,
    words: &[OsString],
    [stdout, stderr]: [&File; 2],
    lease: &Lease,
    dir: &Path,
) -> io::Result<Command> {
    let mut command = Command::new(started);
    // Called by its whole path, Open MPI would put its own folder first on the ranks' PATH.
    command
        .arg0(&words[0])
        .args(&words[1..])
        .current_dir(&job.cwd)
        .stdin(Stdio::null())
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?);
    command.env("PYTHONUNBUFFERED", "1").envs(job.env.iter().cloned());
    if let Some(devices) = lease.visible_devices() {
        // An xrun inside the case shares out these GPUs anew, and must not wait for our locks.
        command.env("CUDA_VISIBLE_DEVICES", devices).env(locks::FOLDER_VARIABLE, dir);
    }
    Ok(command)
}

fn has_crlf(script: &Path) -> bool {
    let first_line = File::open(script).map(|file| BufReader::new(file).split(b'\n').next());
    matches!(first_line, Ok(Some(Ok(line))) if line.starts_with(b"#!") && line.ends_with(b"\r"))
}

fn search_path(job: &Job) -> String {
    let own = job.env.iter().find(|(name, _)| *name == "PATH").map(|(_, path)| path.clone());
    own.or_else(|| std::env::var("PATH").ok()).unwrap_or_default()
}

/// Fails as starting the program directly would.
pub(super) fn could_start(job: &Job, program: &Path) -> io::Result<()> {
    let search = search_path(job);
    let mut places =
        std::env::split_paths(&search).map(|folder| job.cwd.join(folder).join(program));
    match places.find(|path| which::which(path).is_ok()) {
        Some(path) if job.cwd.is_dir() && !has_crlf(&path) => Ok(()),
        None if program.is_absolute() && program.exists() => {
            Err(io::ErrorKind::PermissionDenied.into())
        }
        _ => Err(io::ErrorKind::NotFound.into()),
    }
}

/// `table` is where the manifest describes the job.
pub(super) fn why_not_started(job: &Job, table: &str, program: &Path, error: &io::Error) -> String {
    let name = shown(program);
    if !job.cwd.is_dir() {
        return format!("cannot run {name}: {table}.cwd, {}, is not a folder", shown(&job.cwd));
    }
    let cause = match error.kind() {
        io::ErrorKind::NotFound if program.is_absolute() && has_crlf(program) => {
            "its #! line ends in CRLF; save it with LF line ends".to_owned()
        }
        io::ErrorKind::PermissionDenied if program.is_absolute() && program.is_file() => {
            "it is not executable; try chmod +x".to_owned()
        }
        io::ErrorKind::NotFound if program.is_absolute() && program.exists() => {
            "the interpreter on its #! line is missing".to_owned()
        }
        io::ErrorKind::NotFound if program.is_absolute() => "there is no such file".to_owned(),
        io::ErrorKind::NotFound if name.contains(' ') => {
            format!("no shell is involved, so its arguments go in {table}.args")
        }
        io::ErrorKind::NotFound if job.cwd.join(program).is_file() => {
            format!("it is not on PATH; did you mean ./{name}?")
        }
        io::ErrorKind::NotFound => format!("it is not on PATH ({})", search_path(job)),
        _ => error.to_string(),
    };
    format!("cannot run {name}: {cause}")
}
