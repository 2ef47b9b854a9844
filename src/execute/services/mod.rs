//! The services of one attempt: starting them in order, watching them, and stopping them.

mod ready;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use self::ready::LogReader;
use super::attempt::Locate;
use super::command::{self, why_not_started};
use super::echo::Echo;
use super::pool::Lease;
use super::process::{Background, Ending};
use super::tree::SERVICE_MARK;
use super::{containers, limits, signals};
use crate::plan::{Job, Service};

const PAUSE: Duration = Duration::from_millis(10);
/// A client hears of its server's death before the server's parent does.
const EXIT_DELAY: Duration = Duration::from_millis(250);

/// How a service has failed its case.
pub struct Fault {
    pub problem: String,
    pub log: PathBuf,
}

/// Whatever has been started is stopped when this is dropped.
pub(super) struct Services<'a> {
    dir: &'a Path,
    lease: &'a Lease,
    echo_as: Option<&'a str>,
    started: Vec<Started<'a>>,
    fault: Option<Fault>,
}

struct Started<'a> {
    service: &'a Service<'a>,
    process: Background,
    log: PathBuf,
    echo: Option<Echo>,
    is_ready: bool,
}

impl<'a> Services<'a> {
    pub fn new(dir: &'a Path, lease: &'a Lease, echo_as: Option<&'a str>) -> Self {
        Self { dir, lease, echo_as, started: Vec::new(), fault: None }
    }

    /// Starts each when the one before it is ready. Gives the attempt's ending unless all become so.
    pub fn start_all(&mut self, job: &'a Job, locate: Locate) -> io::Result<Option<Ending>> {
        job.services.iter().find_map(|service| self.start(service, locate).transpose()).transpose()
    }

    fn start(&mut self, service: &'a Service, locate: Locate) -> io::Result<Option<Ending>> {
        let (name, job) = (&service.spec.name, &service.job);
        let not_started = |why| Ok(Some(Ending::NotStarted(format!("service {name}: {why}"))));
        let program = &match locate(&job.program) {
            Ok(program) => program,
            Err(why) => return not_started(why),
        };
        let log = self.dir.join(service.spec.log_name());
        let file = File::create(&log)?;
        let echo = self.echo_as.map(|case| Echo::follow(&format!("{case} {name}"), &log));
        let echo = echo.transpose()?;
        let (table, mark) = (format!("services.{name}"), (SERVICE_MARK, &*log));
        let mut command = command::of(job, program, [&file, &file], self.lease, self.dir, mark)?;
        if let Some(problem) = command::preflight(job, &table, program) {
            return not_started(problem);
        }
        let process = match Background::start(&mut command, &log) {
            Ok(process) => process,
            Err(error) => return not_started(why_not_started(job, &table, program, &error)),
        };
        let is_ready = service.ready.is_none();
        self.started.push(Started { service, process, log, echo, is_ready });
        self.await_last()
    }

    fn await_last(&mut self) -> io::Result<Option<Ending>> {
        let last = self.started.len() - 1;
        let Started { service, log, .. } = &self.started[last];
        let (service, mut reader, start) = (*service, LogReader::open(log)?, Instant::now());
        let Some(ready) = &service.ready else { return Ok(None) };
        loop {
            // Asked before the log is read, so that its very last line is seen.
            let has_ended = self.started[last].process.ending().is_some();
            if reader.finds(&ready.regex)? {
                self.started[last].is_ready = true;
                return Ok(self.watch());
            } else if signals::interrupted() {
                return Ok(Some(Ending::Interrupted));
            }
            if let Some(ending) = self.watch() {
                return Ok(Some(ending));
            }
            let awaited = &mut self.started[last];
            if has_ended && reader.has_caught_up {
                let how = awaited.process.ending().map(describe).unwrap_or_default();
                self.fault = Some(awaited.fault(&format!("{how} before it was ready")));
            } else if start.elapsed() >= service.ready_timeout {
                let timeout = humantime::format_duration(service.ready_timeout);
                let problem = format!("did not print {ready} within {timeout} (ready_timeout)");
                self.fault = Some(awaited.fault(&problem));
            } else if reader.has_caught_up {
                std::thread::sleep(PAUSE);
            }
            if self.fault.is_some() {
                return Ok(Some(Ending::ServiceFailed));
            }
        }
    }

    /// Gives the attempt's ending if a service has failed.
    pub fn watch(&mut self) -> Option<Ending> {
        self.started.iter_mut().flat_map(|it| &mut it.echo).for_each(Echo::catch_up);
        if self.fault.is_none() {
            self.fault =
                self.started.iter_mut().find_map(|it| it.over_limit().or_else(|| it.death()));
        }
        self.fault.as_ref().map(|_| Ending::ServiceFailed)
    }

    /// A last look when the program has ended. If that failed, a dying service may be the cause.
    pub fn check_at_exit(&mut self, has_failed: bool) {
        let start = Instant::now();
        let may_be_dying = has_failed && !self.started.is_empty();
        while self.watch().is_none() && may_be_dying && start.elapsed() < EXIT_DELAY {
            std::thread::sleep(PAUSE);
        }
    }

    /// Each is gone before the one that was started before it is asked to go.
    pub fn stop(&mut self) -> Option<Fault> {
        while let Some(mut started) = self.started.pop() {
            started.process.stop();
            containers::remove_containers(&started.service.job, &started.log);
            let over_limit = started.over_limit();
            started.echo.iter_mut().filter(|_| over_limit.is_none()).for_each(Echo::finish);
            self.fault = self.fault.take().or(over_limit);
        }
        self.fault.take()
    }
}

impl Drop for Services<'_> {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Started<'_> {
    fn fault(&self, problem: &str) -> Fault {
        let problem = format!("service {} {problem}", self.service.spec.name);
        Fault { problem, log: self.log.clone() }
    }

    fn over_limit(&self) -> Option<Fault> {
        Some(self.fault(&limits::exceeded(&self.service.job.limits, self.log.metadata(), "")?))
    }

    fn death(&mut self) -> Option<Fault> {
        let Service { spec, job, .. } = self.service;
        let ending = self.process.ending().filter(|_| self.is_ready)?;
        let help = match ending {
            Ending::Exited(code) if spec.may_exit && job.exit.allows(*code) => return None,
            Ending::Exited(0) => "; keep it in the foreground, or allow this with exit = 0",
            _ => "",
        };
        let problem = format!("{} before the program had ended{help}", describe(ending));
        Some(self.fault(&problem))
    }
}

fn describe(ending: &Ending) -> String {
    match ending {
        Ending::Exited(code) => format!("exited with code {code}"),
        Ending::Signalled(signal) => format!("was killed by {}", signals::name(*signal)),
        _ => "was lost".to_owned(),
    }
}
