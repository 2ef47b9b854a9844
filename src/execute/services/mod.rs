//! The services of one attempt: starting them in order, watching them, and stopping them.

mod ready;

use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use self::ready::LogReader;
use super::capture::Log;
use super::clock::Clock;
use super::ending::Ending;
use super::signals;
use super::starter::{Role, Running, Starter};
use crate::plan::{Recipe, Service};

const PAUSE: Duration = Duration::from_millis(10);
/// A client hears of its server's death before the server's parent does.
const EXIT_DELAY: Duration = Duration::from_millis(250);

/// How a service has failed its case.
pub struct Fault {
    pub problem: String,
    pub log: PathBuf,
}

/// Whatever has been started is stopped when this is dropped.
#[derive(Default)]
pub(super) struct Services<'a> {
    /// A note for each that exited by itself and left processes running.
    pub leaks: Vec<String>,
    started: Vec<Started<'a>>,
    fault: Option<Fault>,
}

struct Started<'a> {
    service: &'a Service<'a>,
    process: Running<'a>,
    log: PathBuf,
    is_ready: bool,
}

impl<'a> Services<'a> {
    /// Starts each when the one before it is ready. Gives the attempt's ending unless all become so.
    pub fn start_all(
        &mut self,
        recipe: &'a Recipe,
        starter: &Starter,
    ) -> io::Result<Option<Ending>> {
        recipe
            .services
            .iter()
            .find_map(|service| self.start(service, starter).transpose())
            .transpose()
    }

    fn start(&mut self, service: &'a Service, starter: &Starter) -> io::Result<Option<Ending>> {
        let (name, log) = (&service.spec.name, starter.dir.join(service.spec.log_name()));
        match starter.start(
            &service.recipe,
            Role::Service(name),
            vec![Log::create(log.clone())?],
        )? {
            Ok(process) => {
                let is_ready = service.ready.is_none();
                self.started.push(Started { service, process, log, is_ready });
                self.await_last()
            }
            Err(why) => Ok(Some(Ending::NotStarted(format!("service {name}: {why}")))),
        }
    }

    fn await_last(&mut self) -> io::Result<Option<Ending>> {
        let last = self.started.len() - 1;
        let Started { service, log, .. } = &self.started[last];
        let (service, mut reader, mut clock) = (*service, LogReader::open(log)?, Clock::start());
        let Some(ready) = &service.ready else { return Ok(None) };
        loop {
            clock.advance(false);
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
                let how = awaited.process.ending().map(|it| describe(it, "it was ready"));
                self.fault = Some(awaited.fault(&how.unwrap_or_default()));
            } else if clock.elapsed() >= service.ready_timeout {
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
        if self.fault.is_none() {
            self.fault = self.started.iter_mut().find_map(|it| it.loss().or_else(|| it.death()));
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
            let name = &started.service.spec.name;
            self.leaks.extend(started.process.leak(&format!("service {name}")));
            self.fault = self.fault.take().or_else(|| started.loss());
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

    fn loss(&self) -> Option<Fault> {
        Some(self.fault(&self.process.capture.loss("")?))
    }

    fn death(&mut self) -> Option<Fault> {
        let Service { spec, recipe, .. } = self.service;
        let ending = self.process.ending().filter(|_| self.is_ready)?;
        let help = match ending {
            Ending::Exited(code) if spec.may_exit && recipe.exit.allows(*code) => return None,
            Ending::Exited(0) => "; keep it in the foreground, or allow this with exit = 0",
            _ => "",
        };
        let problem = describe(ending, "the program had ended") + help;
        Some(self.fault(&problem))
    }
}

/// `moment` is what it should have lived to see.
fn describe(ending: &Ending, moment: &str) -> String {
    let how = match ending {
        Ending::Exited(code) => format!("exited with code {code}"),
        Ending::Signalled(signal) => format!("was killed by {}", signals::name(*signal)),
        Ending::Stopped(signal) => return signals::terminal_stop(*signal),
        _ => "was lost".to_owned(),
    };
    format!("{how} before {moment}")
}
