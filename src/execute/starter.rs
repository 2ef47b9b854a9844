//! Starting any of an attempt's programs with its output captured, and seeing it to its end.

use std::io;
use std::path::{Path, PathBuf};

use super::capture::{Capture, Log};
use super::command::{self, why_not_started};
use super::echo::Echo;
use super::ending::{Ending, Usage};
use super::pool::Lease;
use super::process::{Process, Timing};
use super::ranks::{self, Sorter};
use super::tree::Marker;
use super::{containers, killed};
use crate::manifest::Program;
use crate::plan::Recipe;

/// What to start for a program, or why there is nothing.
type Locate<'a> = &'a dyn Fn(&Program) -> Result<PathBuf, String>;

/// What the programs of one attempt have in common.
pub struct Starter<'a> {
    pub(super) dir: &'a Path,
    pub(super) lease: &'a Lease,
    locate: Locate<'a>,
    echo: Option<Echo>,
}

/// What a program is to its attempt.
#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    Program,
    Preparation,
    Service(&'a str),
}

impl<'a> Starter<'a> {
    /// With `echo_as`, the output is shown under that name.
    pub fn new(dir: &'a Path, lease: &'a Lease, locate: Locate<'a>, echo_as: Option<&str>) -> Self {
        Self { dir, lease, locate, echo: echo_as.map(Echo::start) }
    }

    /// Shows what is left of the output, and waits for its reader to take it.
    pub fn finish(self, ending: &Ending) {
        if let Some(echo) = self.echo {
            echo.finish(!matches!(ending, Ending::Exited(_) | Ending::Signalled(_)));
        }
    }

    /// Why nothing should be started for this recipe.
    pub(super) fn obstacle(&self, recipe: &Recipe) -> Option<String> {
        self.lease.problem().or_else(|| (self.locate)(&recipe.program).err())
    }

    /// The inner error says why the program cannot run.
    pub(super) fn start<'j>(
        &self,
        recipe: &'j Recipe<'j>,
        role: Role,
        logs: Vec<Log>,
    ) -> io::Result<Result<Running<'j>, String>> {
        let of_attempt = || Marker::Attempt(self.dir.to_owned());
        let (table, helper, mark) = match role {
            Role::Program => ("run".to_owned(), None, of_attempt()),
            Role::Preparation => ("run.prepare".to_owned(), Some("prepare"), of_attempt()),
            Role::Service(name) => {
                (format!("services.{name}"), Some(name), Marker::Service(logs[0].path.clone()))
            }
        };
        let checked = (self.locate)(&recipe.program)
            .and_then(|it| command::preflight(recipe, &table, &it).map_or(Ok(it), Err));
        let program = match checked {
            Ok(program) => program,
            Err(why) => return Ok(Err(why)),
        };
        let forwarder = ranks::forwarder(recipe);
        let mut command =
            command::of(recipe, &program, &forwarder, self.lease, self.dir, mark.variable())?;
        // MPICH passes the end of stdin on, and dies of SIGPIPE if the ranks have gone by then.
        let is_hydra = recipe.launch.as_ref().is_some_and(|it| it.launcher.kind.is_hydra());
        let endless = is_hydra.then(io::pipe).transpose()?.map(|(reader, writer)| {
            command.stdin(reader);
            writer
        });
        if let Some(echo) = &self.echo {
            logs.iter().try_for_each(|log| echo.follow(helper, &log.path))?;
        }
        let sorter = (!forwarder.is_empty()).then(Sorter::default);
        let capture = Capture::start(&mut command, logs, recipe.limits.max_output, sorter)?;
        killed::note_pipes(&capture.pipes);
        let place = mark.variable().1.to_owned();
        Ok(match Process::start(&mut command, Some(mark), capture.pipes.clone()) {
            Ok(process) => Ok(Running { recipe, place, process, capture, _stdin: endless }),
            Err(error) => Err(why_not_started(recipe, &table, &program, &error)),
        })
    }
}

pub(super) struct Running<'a> {
    recipe: &'a Recipe<'a>,
    /// What its processes are marked with.
    place: PathBuf,
    process: Process,
    pub capture: Capture,
    _stdin: Option<io::PipeWriter>,
}

impl Running<'_> {
    /// Until it ends, passes a limit, or `watch` gives a reason to stop. Its logs are then whole.
    pub fn wait(
        &mut self,
        timing: Timing,
        mut watch: impl FnMut() -> Option<Ending>,
    ) -> (Ending, Usage) {
        let loss = |capture: &Capture| capture.loss("run.").map(Ending::OutputLost);
        let watch = || loss(&self.capture).or_else(&mut watch);
        let (mut ending, usage) = self.process.wait(self.recipe.limits.timeout, timing, watch);
        self.stop();
        if matches!(ending, Ending::Exited(_) | Ending::Signalled(_)) {
            ending = loss(&self.capture)
                .unwrap_or_else(|| containers::program_ending(self.recipe, ending));
        }
        (ending, usage)
    }

    /// How it has ended, if it has. Its logs are then whole.
    pub fn ending(&mut self) -> Option<&Ending> {
        self.process.ending().inspect(|_| self.capture.finish())
    }

    pub fn stop(&mut self) {
        self.process.stop();
        containers::remove_containers(self.recipe, &self.place);
        self.capture.finish();
    }

    /// A note on what it left running when it exited, with `subject` for its name.
    pub fn leak(&self, subject: &str) -> Option<String> {
        // What outlives the client of Podman or Docker is the engine's own.
        let leaked = Some(&self.process.leaked).filter(|_| !self.recipe.is_under_oci())?;
        let mut names = leaked.clone();
        names.dedup();
        let processes = match leaked.len() {
            0 => return None,
            1 => "a process".to_owned(),
            count => format!("{count} processes"),
        };
        Some(format!("{subject} left {processes} behind, which xrun ended: {}", names.join(", ")))
    }
}
