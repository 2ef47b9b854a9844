//! One run of a case's program, in a fresh folder.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use super::echo::Echo;
use super::locks;
use super::pool::Lease;
use super::process::{Ending, Usage, supervise};
use super::tree::MARK;
use crate::paths::shown;
use crate::plan::{Job, LauncherKind};

/// The clock that stamps files moves in steps shorter than this.
const FILE_CLOCK_STEP: Duration = Duration::from_millis(20);

pub struct Attempt {
    pub dir: PathBuf,
    pub ending: Ending,
    pub usage: Usage,
    /// Files that the checks read and that are left over from before.
    pub stale_files: Vec<PathBuf>,
}

impl Attempt {
    /// Runs the job with `program` in its place. With `echo_as`, its output is shown under that name.
    pub fn run(
        job: &Job,
        program: Result<&Path, String>,
        dir: &Path,
        lease: &Lease,
        echo_as: Option<&str>,
    ) -> Self {
        let mut attempt = Self {
            dir: dir.to_owned(),
            ending: Ending::Interrupted,
            usage: Usage::default(),
            stale_files: Vec::new(),
        };
        if let Err(error) = attempt.start(job, program, lease, echo_as) {
            attempt.ending = Ending::NotStarted(format!("cannot write to {}: {error}", shown(dir)));
        }
        attempt
    }

    /// The stdout and the stderr of the attempt with this folder.
    pub fn logs_in(dir: &Path) -> [PathBuf; 2] {
        ["stdout", "stderr"].map(|name| dir.join(name))
    }

    pub fn stdout(&self) -> PathBuf {
        let [stdout, _] = Self::logs_in(&self.dir);
        stdout
    }

    pub fn stderr(&self) -> PathBuf {
        let [_, stderr] = Self::logs_in(&self.dir);
        stderr
    }

    fn start(
        &mut self,
        job: &Job,
        program: Result<&Path, String>,
        lease: &Lease,
        echo_as: Option<&str>,
    ) -> io::Result<()> {
        let earlier = Vec::from_iter(job.checks.files().map(|path| (path, modified(path))));
        // Else the last attempt's file and this one's could bear the same time.
        if earlier
            .iter()
            .filter_map(|(_, time)| time.as_ref()?.elapsed().ok())
            .any(|age| age < FILE_CLOCK_STEP)
        {
            std::thread::sleep(FILE_CLOCK_STEP);
        }
        fs::create_dir_all(&self.dir)?;
        let logs = [File::create(self.stdout())?, File::create(self.stderr())?];
        let start = logs[0].metadata()?.modified()?;

        let ran = match lease.problem().map_or(program, Err) {
            Ok(program) => self.supervise(job, program, lease, &logs, echo_as)?,
            Err(reason) => Err(reason),
        };
        (self.ending, self.usage) =
            ran.unwrap_or_else(|reason| (Ending::NotStarted(reason), Usage::default()));

        let is_stale = |(path, before): &(&Path, _)| {
            modified(path).is_some_and(|now| now < start || Some(now) == *before)
        };
        self.stale_files =
            earlier.into_iter().filter(is_stale).map(|(path, _)| path.to_owned()).collect();
        Ok(())
    }

    /// The inner error says why the program did not start.
    fn supervise(
        &self,
        job: &Job,
        program: &Path,
        lease: &Lease,
        logs: &[File; 2],
        echo_as: Option<&str>,
    ) -> io::Result<Result<(Ending, Usage), String>> {
        let (words, mut started) = (job.words(program), program);
        if let Some(launch) = &job.launch {
            if let Some(objection) = launch.objection(&job.args) {
                return Ok(Err(format!("cannot run {}: {objection}", shown(program))));
            }
            // A launcher reports this as an exit code, which `run.exit` might allow.
            if let Err(error) = could_start(job, program) {
                return Ok(Err(why_not_started(job, program, &error)));
            }
            started = &launch.launcher.path;
        }
        let mut command = Command::new(started);
        // Called by its whole path, Open MPI would put its own folder first on the ranks' PATH.
        command
            .arg0(&words[0])
            .args(&words[1..])
            .current_dir(&job.cwd)
            .stdin(Stdio::null())
            .stdout(logs[0].try_clone()?)
            .stderr(logs[1].try_clone()?);
        command.env("PYTHONUNBUFFERED", "1").envs(job.env.iter().cloned()).env(MARK, &self.dir);
        // MPICH passes the end of stdin on, and dies of SIGPIPE if the ranks have gone by then.
        let is_mpich =
            job.launch.as_ref().is_some_and(|it| it.launcher.kind == LauncherKind::Mpich);
        let endless = is_mpich.then(io::pipe).transpose()?;
        if let Some((reader, _)) = &endless {
            command.stdin(reader.try_clone()?);
        }
        if let Some(devices) = lease.visible_devices() {
            // An xrun inside the case shares out these GPUs anew, and must not wait for our locks.
            command.env("CUDA_VISIBLE_DEVICES", devices).env(locks::FOLDER_VARIABLE, &self.dir);
        }

        let mut echoes = match echo_as {
            Some(case) => {
                vec![Echo::follow(case, &self.stdout())?, Echo::follow(case, &self.stderr())?]
            }
            None => Vec::new(),
        };
        let overflow = || {
            let printed: u64 = logs.iter().filter_map(|log| Some(log.metadata().ok()?.len())).sum();
            (printed > job.max_output.as_u64()).then_some(Ending::TooMuchOutput)
        };
        let ran = supervise(&mut command, job.timeout, Some(&self.dir), || {
            echoes.iter_mut().for_each(Echo::catch_up);
            overflow()
        });
        Ok(match ran {
            Ok((ending @ (Ending::Exited(_) | Ending::Signalled(_)), usage)) => {
                echoes.iter_mut().for_each(Echo::finish);
                Ok((overflow().unwrap_or(ending), usage))
            }
            Ok(stopped) => Ok(stopped),
            Err(error) => Err(why_not_started(job, started, &error)),
        })
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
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
fn could_start(job: &Job, program: &Path) -> io::Result<()> {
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

fn why_not_started(job: &Job, program: &Path, error: &io::Error) -> String {
    let name = shown(program);
    if !job.cwd.is_dir() {
        return format!("cannot run {name}: run.cwd, {}, is not a folder", shown(&job.cwd));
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
            "no shell is involved, so its arguments go in run.args".to_owned()
        }
        io::ErrorKind::NotFound if job.cwd.join(program).is_file() => {
            format!("it is not on PATH; did you mean ./{name}?")
        }
        io::ErrorKind::NotFound => format!("it is not on PATH ({})", search_path(job)),
        _ => error.to_string(),
    };
    format!("cannot run {name}: {cause}")
}
