//! One run of a case's program, in a fresh folder.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::capture::Log;
use super::ending::{Ending, Usage};
use super::load::Gauge;
use super::process::Timing;
use super::services::{Fault, Services};
use super::starter::{Role, Starter};
use crate::paths::shown;
use crate::plan::Recipe;

const STDOUT: &str = "stdout";
const STDERR: &str = "stderr";
/// No service's log can have this name.
const PREPARE_LOG: &str = "run.prepare.log";
/// The clock that stamps files moves in steps shorter than this.
const FILE_CLOCK_STEP: Duration = Duration::from_millis(20);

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
    /// A note for each of its programs that left processes running.
    pub leaks: Vec<String>,
}

/// An attempt that has come as far as it can without being measured.
pub struct Prepared<'a> {
    attempt: Attempt,
    recipe: &'a Recipe<'a>,
    starter: &'a Starter<'a>,
    /// How it ends, if it cannot go on.
    obstacle: Option<Ending>,
}

impl Prepared<'_> {
    /// Runs the program among its services.
    pub fn run(self, timing: Timing) -> Attempt {
        let Self { mut attempt, recipe, starter, obstacle } = self;
        attempt.ending = obstacle.unwrap_or_else(|| {
            attempt.run(recipe, starter, timing).unwrap_or_else(|error| unwritable(starter, &error))
        });
        attempt
    }
}

impl Attempt {
    /// Writes the recipe's files, and runs its `run.prepare`.
    pub fn prepare<'a>(recipe: &'a Recipe<'a>, starter: &'a Starter<'a>) -> Prepared<'a> {
        let mut attempt = Self { dir: starter.dir.to_owned(), ..Self::default() };
        let prepared = attempt.write_files(recipe).and_then(|()| match starter.obstacle(recipe) {
            Some(reason) => Ok(Some(Ending::NotStarted(reason))),
            None => recipe.prepare.as_ref().map_or(Ok(None), |it| attempt.run_prepare(it, starter)),
        });
        let obstacle = prepared.unwrap_or_else(|error| Some(unwritable(starter, &error)));
        Prepared { attempt, recipe, starter, obstacle }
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

    pub fn prepare_log(&self) -> PathBuf {
        self.dir.join(PREPARE_LOG)
    }

    fn write_files(&mut self, recipe: &Recipe) -> io::Result<()> {
        fs::create_dir_all(&self.dir)?;
        for (path, text) in &recipe.files {
            let path = self.dir.join(path);
            fs::create_dir_all(path.parent().unwrap_or(&self.dir))?;
            fs::write(&path, text)?;
            self.given_files.push(path);
        }
        Ok(())
    }

    /// Gives the attempt's ending unless it succeeds.
    fn run_prepare(&mut self, recipe: &Recipe, starter: &Starter) -> io::Result<Option<Ending>> {
        let logs = vec![Log::create(self.prepare_log())?];
        let mut running = match starter.start(recipe, Role::Preparation, logs)? {
            Ok(running) => running,
            Err(why) => return Ok(Some(Ending::NotStarted(format!("run.prepare: {why}")))),
        };
        let (ending, _) = running.wait(Timing::Untimed, || None);
        self.leaks.extend(running.leak("run.prepare"));
        Ok(match ending {
            Ending::Exited(code) if recipe.exit.allows(code) => None,
            Ending::Interrupted => Some(ending),
            _ => Some(Ending::NotPrepared(Box::new(ending))),
        })
    }

    fn run(&mut self, recipe: &Recipe, starter: &Starter, timing: Timing) -> io::Result<Ending> {
        // To a check, what was prepared is as old as any file that the program has not written.
        let earlier =
            Vec::from_iter(recipe.checks.files_now().into_iter().map(|it| (modified(&it), it)));
        // Else the last attempt's file and this one's could bear the same time.
        let mut ages = earlier.iter().filter_map(|(time, _)| time.as_ref()?.elapsed().ok());
        if ages.any(|age| age < FILE_CLOCK_STEP) {
            std::thread::sleep(FILE_CLOCK_STEP);
        }
        let logs = vec![Log::create(self.stdout())?, Log::create(self.stderr())?];
        let start = logs[0].file.metadata()?.modified()?;

        let mut services = Services::default();
        let gauge = Gauge::start(recipe, starter.lease);
        let ending = match services.start_all(recipe, starter)? {
            Some(ending) => ending,
            None => match starter.start(recipe, Role::Program, logs)? {
                Ok(mut running) => {
                    let (ending, usage) = running.wait(timing, || services.watch());
                    // The CPU time of a program that xrun had to stop is not known.
                    let gauge = gauge.filter(|_| matches!(ending, Ending::Exited(_)));
                    self.usage =
                        Usage { load: gauge.and_then(|it| it.stop(usage.cpu_time)), ..usage };
                    self.leaks.extend(running.leak("the program"));
                    ending
                }
                Err(why) => Ending::NotStarted(why),
            },
        };
        match ending {
            Ending::Exited(code) => services.check_at_exit(!recipe.exit.allows(code)),
            Ending::Signalled(_) => services.check_at_exit(true),
            _ => {}
        }
        self.fault = services.stop();
        self.leaks.append(&mut services.leaks);

        self.stale_files = recipe.checks.files_now();
        self.stale_files.retain(|path| {
            let is_as_before = |now| earlier.iter().any(|it| it.0 == Some(now) && it.1 == *path);
            modified(path).is_some_and(|now| now < start || is_as_before(now))
        });
        Ok(ending)
    }
}

fn unwritable(starter: &Starter, error: &io::Error) -> Ending {
    Ending::NotStarted(format!("cannot write to {}: {error}", shown(starter.dir)))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}
