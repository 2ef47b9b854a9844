//! One run of a case's program, in a fresh folder.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::command::{self, why_not_started};
use super::echo::Echo;
use super::pool::Lease;
use super::process::{Ending, Usage, supervise};
use super::services::{Fault, Services};
use super::tree::MARK;
use super::{containers, limits};
use crate::manifest::Program;
use crate::paths::shown;
use crate::plan::{Job, LauncherKind};

const STDOUT: &str = "stdout";
const STDERR: &str = "stderr";
/// The clock that stamps files moves in steps shorter than this.
const FILE_CLOCK_STEP: Duration = Duration::from_millis(20);

/// What to start for a program, or why there is nothing.
pub(super) type Locate<'a> = &'a dyn Fn(&Program) -> Result<PathBuf, String>;

#[derive(Default)]
pub struct Attempt {
    pub dir: PathBuf,
    pub ending: Ending,
    pub usage: Usage,
    /// Files that the checks read and that are left over from before.
    pub stale_files: Vec<PathBuf>,
    /// What `[files]` wrote.
    pub given_files: Vec<PathBuf>,
    pub fault: Option<Fault>,
}

impl Attempt {
    /// Runs the job among its files and services. With `echo_as`, its output is shown under that name.
    pub fn run(
        job: &Job,
        locate: Locate,
        dir: &Path,
        lease: &Lease,
        echo_as: Option<&str>,
    ) -> Self {
        let mut attempt = Self { dir: dir.to_owned(), ..Self::default() };
        if let Err(error) = attempt.start(job, locate, lease, echo_as) {
            attempt.ending = Ending::NotStarted(format!("cannot write to {}: {error}", shown(dir)));
        }
        attempt
    }

    /// The stdout and the stderr of the attempt with this folder.
    pub fn logs_in(dir: &Path) -> [PathBuf; 2] {
        [STDOUT, STDERR].map(|name| dir.join(name))
    }

    pub fn stdout(&self) -> PathBuf {
        self.dir.join(STDOUT)
    }

    pub fn stderr(&self) -> PathBuf {
        self.dir.join(STDERR)
    }

    fn start(
        &mut self,
        job: &Job,
        locate: Locate,
        lease: &Lease,
        echo_as: Option<&str>,
    ) -> io::Result<()> {
        // First, so that to a check they are as old as any file that the program has not written.
        for (path, text) in &job.files {
            let path = self.dir.join(path);
            fs::create_dir_all(path.parent().unwrap_or(&self.dir))?;
            fs::write(&path, text)?;
            self.given_files.push(path);
        }
        let earlier =
            Vec::from_iter(job.checks.files_now().into_iter().map(|it| (modified(&it), it)));
        // Else the last attempt's file and this one's could bear the same time.
        let mut ages = earlier.iter().filter_map(|(time, _)| time.as_ref()?.elapsed().ok());
        if ages.any(|age| age < FILE_CLOCK_STEP) {
            std::thread::sleep(FILE_CLOCK_STEP);
        }
        fs::create_dir_all(&self.dir)?;
        let logs = [File::create(self.stdout())?, File::create(self.stderr())?];
        let start = logs[0].metadata()?.modified()?;

        let mut services = Services::new(&self.dir, lease, echo_as);
        let program = lease.problem().map_or_else(|| locate(&job.program), Err);
        (self.ending, self.usage) = match program {
            Ok(program) => match services.start_all(job, locate)? {
                Some(ending) => (ending, Usage::default()),
                None => self.supervise(job, &program, lease, &logs, echo_as, &mut services)?,
            },
            Err(reason) => not_started(reason),
        };
        self.fault = services.stop();

        self.stale_files = job.checks.files_now();
        self.stale_files.retain(|path| {
            let is_as_before = |now| earlier.iter().any(|it| it.0 == Some(now) && it.1 == *path);
            modified(path).is_some_and(|now| now < start || is_as_before(now))
        });
        Ok(())
    }

    fn supervise(
        &self,
        job: &Job,
        program: &Path,
        lease: &Lease,
        logs: &[File; 2],
        echo_as: Option<&str>,
        services: &mut Services,
    ) -> io::Result<(Ending, Usage)> {
        if let Some(problem) = command::preflight(job, "run", program) {
            return Ok(not_started(problem));
        }
        let mark = (MARK, &*self.dir);
        let mut command = command::of(job, program, logs.each_ref(), lease, &self.dir, mark)?;
        // MPICH passes the end of stdin on, and dies of SIGPIPE if the ranks have gone by then.
        let is_mpich =
            job.launch.as_ref().is_some_and(|it| it.launcher.kind == LauncherKind::Mpich);
        let endless = is_mpich.then(io::pipe).transpose()?;
        if let Some((reader, _)) = &endless {
            command.stdin(reader.try_clone()?);
        }

        let echoes =
            echo_as.map(|case| Self::logs_in(&self.dir).map(|log| Echo::follow(case, &log)));
        let mut echoes = echoes.into_iter().flatten().collect::<io::Result<Vec<_>>>()?;
        let over_limit = || {
            limits::exceeded(&job.limits, logs.iter().flat_map(File::metadata), "run.")
                .map(Ending::OverLimit)
        };
        let ran = supervise(&mut command, job.limits.timeout, Some(&self.dir), || {
            echoes.iter_mut().for_each(Echo::catch_up);
            over_limit().or_else(|| services.watch())
        });
        containers::remove_containers(job, &self.dir);
        Ok(match ran {
            Ok((ending @ (Ending::Exited(_) | Ending::Signalled(_)), usage)) => {
                let ending = containers::program_ending(job, ending);
                echoes.iter_mut().for_each(Echo::finish);
                let is_good = matches!(ending, Ending::Exited(code) if job.exit.allows(code));
                services.check_at_exit(!is_good);
                (over_limit().unwrap_or(ending), usage)
            }
            Ok(stopped) => stopped,
            Err(error) => not_started(why_not_started(job, "run", program, &error)),
        })
    }
}

fn not_started(reason: String) -> (Ending, Usage) {
    (Ending::NotStarted(reason), Usage::default())
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}
