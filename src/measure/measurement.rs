//! All that one attempt shows: how it ended, and what its checks found.

use std::io::Write;
use std::path::Path;

use super::output::{self, Logs, Output, Result};
use super::power::Power;
use super::{agree, expect, golden, metric};
use crate::execute::{Attempt, Ending, is_full_disk, no_room, signals};
use crate::manifest::Streams;
use crate::paths::shown;
use crate::plan::{Input, Recipe};
use crate::record::{Copies, PowerRecord, Status, Tail};

#[derive(Default)]
pub struct Measurement<'m> {
    pub status: Status,
    pub reasons: Vec<String>,
    /// The end of the output, if the attempt went wrong.
    pub tail: Option<Tail>,
    pub samples: Vec<metric::Sample<'m>>,
    /// The lines that `[golden]` selects.
    pub golden: Option<Vec<String>>,
    /// The values that each `[[agree]]` captures.
    pub captured: Vec<Vec<String>>,
    pub notes: Vec<String>,
    pub power: Option<PowerRecord>,
    /// The disk was full, so any file of the program may be cut short.
    pub had_no_room: bool,
}

impl<'m> Measurement<'m> {
    /// A warm-up only has to end as the manifest says.
    pub fn of_warmup(recipe: &Recipe, attempt: &Attempt) -> Self {
        Self::of_ending(recipe, attempt).with_tail(attempt)
    }

    /// Of an attempt that has just ended.
    pub fn of(recipe: &Recipe<'m>, attempt: &Attempt, power: Option<&Power>) -> Self {
        if matches!(attempt.ending, Ending::Exited(_)) && has_no_room(&attempt.dir) {
            let mut measurement = Self { had_no_room: true, ..Self::of_ending(recipe, attempt) };
            measurement.fail(no_room(&attempt.dir));
            return measurement.with_tail(attempt);
        }
        Self::of_stored(recipe, attempt, power, &Copies::new())
    }

    /// The checks read the `copies` in place of their files.
    pub fn of_stored(
        recipe: &Recipe<'m>,
        attempt: &Attempt,
        power: Option<&Power>,
        copies: &Copies,
    ) -> Self {
        let mut measurement = Self::of_ending(recipe, attempt);
        let ended_well = measurement.status == Status::Passed;
        if !matches!(attempt.ending, Ending::Exited(_)) {
            return measurement.with_tail(attempt);
        }
        let logs = &Logs::sift(recipe, attempt, copies);
        for rule in &recipe.checks.expect {
            measurement.note(expect::check(rule, logs));
        }
        if ended_well {
            measurement.take_samples(recipe, logs, power);
            let golden = recipe.checks.golden.as_ref();
            measurement.golden =
                golden.and_then(|rule| measurement.note(golden::select(rule, logs)));
            for rule in &recipe.checks.agree {
                let captured = measurement.note(agree::capture(rule, logs));
                measurement.captured.extend(captured);
            }
        }
        measurement.with_tail(attempt)
    }

    /// Whether the attempt failed, and `search.until` matches the output of its program or of a
    /// service, or the way that one of them ended.
    pub fn is_too_large(&self, recipe: &Recipe, attempt: &Attempt) -> bool {
        let has_failed = self.status.is_failure() && !attempt.ending.is_false_start();
        let Some(until) = recipe.checks.until.as_ref().filter(|_| has_failed) else { return false };
        let program = Self::of_program(recipe, &attempt.ending).reasons;
        let mut endings = program.iter().chain(attempt.fault.iter().map(|fault| &fault.problem));
        let mut matches = endings.any(|ending| until.regex.is_match(ending));
        let copies = Copies::new();
        let logs = Logs::sift(recipe, attempt, &copies);
        let services =
            recipe.services.iter().map(|service| attempt.dir.join(service.spec.log_name()));
        let services = services.filter(|log| log.exists()).map(Input::File);
        let searched = services
            .chain([Input::Streams(Streams::Both)])
            .try_for_each(|input| Output::of(&logs, &input)?.each_match(until, |_| matches = true));
        searched.is_ok() && matches
    }

    pub fn without_results(status: Status, reasons: Vec<String>) -> Self {
        Self { status, reasons, ..Self::default() }
    }

    /// A service's fault comes first, as it is the likely cause of the program's.
    fn of_ending(recipe: &Recipe, attempt: &Attempt) -> Self {
        let mut measurement = Self::of_program(recipe, &attempt.ending);
        measurement.notes.clone_from(&attempt.leaks);
        if let (Ending::NotPrepared(_), [reason]) = (&attempt.ending, &mut measurement.reasons[..])
        {
            *reason = with_last_lines(reason, &attempt.prepare_log());
        }
        if let Some(fault) = &attempt.fault {
            measurement.reasons.insert(0, with_last_lines(&fault.problem, &fault.log));
            if measurement.status == Status::Passed {
                measurement.status = Status::Failed;
            }
        }
        measurement
    }

    fn of_program(recipe: &Recipe, ending: &Ending) -> Self {
        let (status, reason) = match ending {
            Ending::Exited(code) if recipe.exit.allows(*code) => {
                return Self::without_results(Status::Passed, Vec::new());
            }
            Ending::Exited(code) => {
                (Status::Failed, format!("expected {}, got {code}", recipe.exit))
            }
            Ending::Signalled(signal) => {
                let signal = signals::name(*signal);
                (Status::Failed, format!("expected {}, but it was killed by {signal}", recipe.exit))
            }
            Ending::TimedOut => {
                let timeout = humantime::format_duration(recipe.limits.timeout);
                (Status::TimedOut, format!("still running after {timeout} (run.timeout)"))
            }
            Ending::Interrupted => (Status::Interrupted, "interrupted while running".to_owned()),
            Ending::Suspended => {
                (Status::Failed, "was suspended every time, so it could not be timed".to_owned())
            }
            Ending::Stopped(signal) => (Status::Failed, signals::terminal_stop(*signal)),
            Ending::NotPrepared(ending) => {
                let prepare = recipe.prepare.as_deref().unwrap_or(recipe);
                let why = Self::of_program(prepare, ending).reasons.concat();
                let why = why.replace("(run.", "(run.prepare.");
                (Status::Failed, format!("run.prepare failed: {why}\n{}", prepare.command_line()))
            }
            Ending::NotStarted(reason) | Ending::OutputLost(reason) => {
                (Status::Failed, reason.clone())
            }
            Ending::ServiceFailed => return Self::without_results(Status::Failed, Vec::new()),
        };
        Self::without_results(status, vec![reason])
    }

    fn take_samples(&mut self, recipe: &Recipe<'m>, logs: &Logs, power: Option<&Power>) {
        let (samples, problems) = metric::sample_all(recipe, logs, power, &mut self.notes);
        if let Some(power) = power {
            let sensed = recipe.checks.metrics.iter().filter(|rule| rule.spec.is_sensed);
            let names = sensed.map(|rule| rule.spec.name.clone());
            let missing = names.filter(|name| samples.iter().all(|it| it.metric.name != *name));
            self.power = Some(power.record(missing.collect()));
            self.notes.extend(power.notes());
        }
        self.samples = samples;
        problems.into_iter().for_each(|problem| self.fail(problem));
    }

    /// Keeps the failure of a check, or passes on what it found.
    fn note<T>(&mut self, checked: Result<T>) -> Option<T> {
        checked.map_err(|reason| self.fail(reason)).ok()
    }

    fn fail(&mut self, reason: String) {
        self.status = Status::Failed;
        self.reasons.push(reason);
    }

    fn with_tail(mut self, attempt: &Attempt) -> Self {
        if self.status.is_failure() {
            let logs = [(Streams::Stderr, attempt.stderr()), (Streams::Stdout, attempt.stdout())];
            self.tail = logs.into_iter().find_map(|(stream, log)| {
                Some(Tail { stream, lines: output::tail(&log).ok().filter(|it| !it.is_empty())? })
            });
        }
        self
    }
}

fn with_last_lines(problem: &str, log: &Path) -> String {
    match &output::tail(log).unwrap_or_default()[..] {
        [] => format!("{problem}\n{} is empty", shown(log)),
        lines => format!("{problem}\n{}, last lines:\n  {}", shown(log), lines.join("\n  ")),
    }
}

/// Few programs notice when a write to a file of their own fails.
fn has_no_room(dir: &Path) -> bool {
    let probe = tempfile::tempfile_in(dir).and_then(|mut file| file.write_all(b"\n"));
    probe.is_err_and(|error| is_full_disk(&error))
}
