//! One attempt of a case, which is made on a thread of its own.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use super::CaseRun;
use crate::execute::power::Meter;
use crate::execute::{Attempt, Ending, FreePorts, Lease, Starter, Timing, signals};
use crate::judge::{GoldenText, golden};
use crate::measure::{Measurement, Power};
use crate::plan::Job;
use crate::record::{ProgramRecord, ServiceRecord, Status};
use crate::resume::Snapshot;
use crate::run::Context;
use crate::store;

/// How often one attempt is made again. Something that stops xrun regularly must not hold it for ever.
const MOST_SUSPENSIONS: usize = 10;

/// Why an attempt does not count.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Void {
    /// xrun was interrupted in the pause before it.
    NotMade,
    Suspended,
}

#[derive(Default)]
pub struct Outcome<'m> {
    pub(super) void: Option<Void>,
    pub(super) measurement: Measurement<'m>,
    pub(super) dir: PathBuf,
    pub(super) command: Option<String>,
    pub(super) prepare: Option<String>,
    pub(super) program: Option<ProgramRecord>,
    pub(super) services: Vec<ServiceRecord>,
    pub(super) snapshot: Option<Snapshot>,
    pub(super) time: Duration,
    pub(super) is_too_large: bool,
}

impl Outcome<'_> {
    pub fn was_suspended(&self) -> bool {
        self.void == Some(Void::Suspended)
    }
}

impl<'m> CaseRun<'_, 'm> {
    /// Runs the program once and measures its output.
    pub fn attempt(&self, context: &Context, lease: &Lease) -> Outcome<'m> {
        let (case, done) = (self.case, self.attempts_done());
        let name = match self.is_warming_up() {
            true => format!("warmup-{}", self.warmups_done + 1),
            false => (done + 1).to_string(),
        };
        let mut dir = context.folder.case_dir(self.index, &case.name);
        dir.extend(self.search.as_ref().map(|search| format!("at-{}", search.value)));
        dir.push(&name);
        let snapshot = if self.has_started() { None } else { self.snapshot(context) };
        // The job keeps its ports for as long as it lives.
        let ports = Arc::new(FreePorts::default());
        let job = match self.job(done % case.turns(), &dir, Some(ports)) {
            Ok(job) => job,
            Err(error) => {
                let measurement =
                    Measurement::without_results(Status::Failed, vec![error.to_string()]);
                return Outcome { measurement, dir, snapshot, ..Outcome::default() };
            }
        };
        if !job.pause.is_zero() && context.has_attempted.load(Ordering::Relaxed) {
            signals::sleep(job.pause);
            if signals::interrupted() {
                return Outcome { void: Some(Void::NotMade), ..Outcome::default() };
            }
        }
        let locate = context.environment.locator(case);
        let echo_as = context.options.verbose.then_some(&*case.name);
        let starter = Starter::new(&dir, lease, &locate, echo_as);
        let prepared = Attempt::prepare(&job, &starter);
        // Only now, as `run.prepare` may have built them.
        let program = context.environment.program_of(case, &job);
        let services = Vec::from_iter(job.services.iter().map(|service| ServiceRecord {
            name: service.spec.name.clone(),
            command: service.job.command_line(),
            program: context.environment.program_of(case, &service.job),
        }));
        let (attempt, mut measurement) =
            self.measure(&job, &dir, lease, || prepared.run(Timing::Timed));
        starter.finish(&attempt.ending);
        context.has_attempted.store(true, Ordering::Relaxed);
        if attempt.ending == Ending::Suspended && self.suspensions < MOST_SUSPENSIONS {
            // The next needs a fresh folder, and what this one wrote may have taken hours.
            let aside = dir.with_file_name(format!("{name}-suspended-{}", self.suspensions + 1));
            if std::fs::rename(&dir, aside).is_ok() {
                return Outcome { void: Some(Void::Suspended), snapshot, ..Outcome::default() };
            }
        }
        let is_too_large = self.search.is_some() && measurement.is_too_large(&job, &attempt);
        if let Some(until) = job.checks.until.as_ref().filter(|_| self.search.is_some())
            && measurement.status.is_failure()
            && !is_too_large
            && !attempt.ending.is_false_start()
        {
            let reason = format!("the search ends here, as its `until`, {until}, does not match");
            measurement.reasons.push(reason);
        }
        if self.search.is_some() && !context.options.bless {
            self.compare_golden(&job, &mut measurement);
        }
        Outcome {
            void: None,
            measurement,
            dir,
            command: Some(job.command_line()),
            prepare: job.prepare.as_deref().map(Job::command_line),
            program,
            services,
            snapshot,
            time: attempt.usage.wall_time,
            is_too_large,
        }
    }

    fn measure(
        &self,
        job: &Job<'m>,
        dir: &Path,
        lease: &Lease,
        run: impl FnOnce() -> Attempt,
    ) -> (Attempt, Measurement<'m>) {
        if self.is_warming_up() || self.case.spec().power.is_none() {
            let attempt = run();
            let measurement = match self.is_warming_up() {
                true => Measurement::of_warmup(job, &attempt),
                false => Measurement::of(job, &attempt, None),
            };
            return (attempt, measurement);
        }
        let (attempt, trace) = Meter::open(self.case.demand.gpus, lease).record(dir, run);
        let power = Power::of(job, &attempt, trace);
        // Before the checks, which may read it.
        let stored = store::store_power(dir, &power);
        let mut measurement = Measurement::of(job, &attempt, Some(&power));
        measurement.notes.extend(stored.err().map(|error| error.to_string()));
        (attempt, measurement)
    }

    /// A search compares as it goes, so that it stops at the value whose output is wrong. A file
    /// that cannot be read is reported when the case ends.
    fn compare_golden(&self, job: &Job, measurement: &mut Measurement) {
        let (Some(rule), Some(lines)) = (&job.checks.golden, &measurement.golden) else { return };
        let turn = self.attempts_done() % self.case.turns();
        let path = rule.path.clone().unwrap_or_else(|| self.case.default_golden_path(turn));
        if let Ok(Some(stored)) = store::read(&path)
            && let Err(reason) =
                (GoldenText { path: &path, rule, lines }).compare(&golden::parse(&stored))
        {
            (measurement.status, measurement.golden) = (Status::Failed, None);
            measurement.reasons.push(reason);
        }
    }
}
