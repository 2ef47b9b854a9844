//! One attempt of a case, which is made on a thread of its own.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::Value;

use super::CaseRun;
use super::stored::{self, NotedPorts};
use crate::execute::power::Meter;
use crate::execute::{Attempt, Ending, Lease, Starter, Timing, signals};
use crate::judge::{GoldenText, golden};
use crate::measure::{Measurement, Power};
use crate::plan::Recipe;
use crate::record::{Hardware, JobRecord, Load, ServiceRecord, Started, Status, StoredAttempt};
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
    pub(super) started: Started,
    /// Its values of `repeat_over` and of a search, and the params that are made from those.
    pub(super) params: IndexMap<String, Value>,
    /// The run that made it, and where, if it is a stored one.
    pub(super) kept_from: Option<String>,
    /// The group in which it took its turn there.
    pub(super) group: Option<usize>,
    pub(super) node: Option<(Hardware, JobRecord)>,
    pub(super) snapshot: Option<Snapshot>,
    pub(super) time: Duration,
    pub(super) load: Option<Load>,
    pub(super) is_too_large: bool,
}

impl Outcome<'_> {
    pub fn was_suspended(&self) -> bool {
        self.void == Some(Void::Suspended)
    }

    /// Whether these two stored attempts were made in turns with each other.
    pub fn took_turns_with(&self, other: &Self) -> bool {
        self.group.is_some() && (self.group, &self.kept_from) == (other.group, &other.kept_from)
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
        let dir = self.own_folder(context).join(&name);
        let snapshot = if self.snapshot.is_some() { None } else { self.snapshot(context) };
        // The recipe keeps its ports for as long as it lives.
        let ports = Arc::new(NotedPorts::default());
        let recipe = match self.recipe(self.turn(), &dir, Some(ports.clone())) {
            Ok(recipe) => recipe,
            Err(error) => {
                let measurement =
                    Measurement::without_results(Status::Failed, vec![error.to_string()]);
                return Outcome { measurement, dir, snapshot, ..Outcome::default() };
            }
        };
        if !recipe.pause.is_zero() && context.has_attempted.load(Ordering::Relaxed) {
            signals::sleep(recipe.pause);
            if signals::interrupted() {
                return Outcome { void: Some(Void::NotMade), ..Outcome::default() };
            }
        }
        let locate = context.environment.locator(case);
        let echo_as = context.options.verbose.then(|| case.manifest().at_revision(&case.name));
        let starter = Starter::new(&dir, lease, &locate, echo_as.as_deref());
        let watched = self.watch(context).ok();
        let prepared = Attempt::prepare(&recipe, &starter);
        let prepared_files = stored::prepared_files(&recipe, &dir);
        // Only now, as `run.prepare` may have built them.
        let started = self.started(context, &recipe);
        let inputs =
            watched.as_ref().and_then(|(recipe, watch)| self.inputs(context, recipe, watch).ok());
        let (attempt, measurement) =
            self.measure(&recipe, &dir, lease, || prepared.run(Timing::Timed));
        starter.finish(&attempt.ending);
        context.has_attempted.store(true, Ordering::Relaxed);
        if attempt.ending == Ending::Suspended && self.suspensions < MOST_SUSPENSIONS {
            // The next needs a fresh folder, and what this one wrote may have taken hours.
            let aside = dir.with_file_name(format!("{name}-suspended-{}", self.suspensions + 1));
            if std::fs::rename(&dir, aside).is_ok() {
                return Outcome { void: Some(Void::Suspended), snapshot, ..Outcome::default() };
            }
        }
        let mut outcome = self.outcome(context, &recipe, &attempt, measurement, started);
        let is_of_use =
            !outcome.measurement.had_no_room && (!self.is_warming_up() || outcome.is_too_large);
        if let Some(((mut inputs, (_, watch)), ending)) = inputs
            .zip(watched)
            .zip(stored::stored_ending(&recipe, &attempt.ending))
            .filter(|_| is_of_use)
        {
            inputs.outputs = watch.outputs().collect();
            let measured = &self.record.measured;
            let copies = stored::copy_checked_files(&recipe, &attempt);
            let is_one_at_a_time = context.options.jobs == Some(NonZeroUsize::MIN);
            let stored = context.folder.store_attempt(&StoredAttempt {
                run: store::run_id(context.folder.path()).into_owned(),
                case: self.index,
                slot: self.slot(),
                inputs,
                ports: ports.given(),
                started: outcome.started.clone(),
                node: measured.machine.clone().zip(measured.job.clone()),
                is_warmup: self.is_warming_up(),
                group: self.group,
                had_company: !case.demand.exclusive && !is_one_at_a_time,
                ending,
                wall_time: attempt.usage.wall_time,
                cpu_time: attempt.usage.cpu_time,
                peak_memory: attempt.usage.peak_memory.0,
                load: attempt.usage.load,
                sizes: stored::sizes(&recipe, &dir, &copies),
                stale_files: stored::stale_files(&recipe, &attempt, prepared_files),
                copies,
                fault: attempt.fault.map(|fault| (fault.problem, fault.log)),
                leaks: attempt.leaks,
                dir,
            });
            outcome.measurement.notes.extend(stored.err().map(|error| error.to_string()));
        }
        Outcome { snapshot, ..outcome }
    }

    fn started(&self, context: &Context, recipe: &Recipe) -> Started {
        let services = recipe.services.iter().map(|service| ServiceRecord {
            name: service.spec.name.clone(),
            command: service.recipe.command_line(),
            program: context.environment.program_of(self.case, &service.recipe),
        });
        Started {
            command: Some(recipe.command_line()),
            prepare: recipe.prepare.as_deref().map(Recipe::command_line),
            program: context.environment.program_of(self.case, recipe),
            services: services.collect(),
        }
    }

    /// Of a new attempt or a stored one.
    pub(super) fn outcome(
        &self,
        context: &Context,
        recipe: &Recipe,
        attempt: &Attempt,
        mut measurement: Measurement<'m>,
        started: Started,
    ) -> Outcome<'m> {
        let unmatched = recipe.inputs.iter().filter(|glob| glob.files_within().next().is_none());
        measurement
            .notes
            .extend(unmatched.map(|glob| format!("run.inputs: no file matches {glob}")));
        let is_too_large = self.search.is_some() && measurement.is_too_large(recipe, attempt);
        if let Some(until) = recipe.checks.until.as_ref().filter(|_| self.search.is_some())
            && measurement.status.is_failure()
            && !is_too_large
            && !attempt.ending.is_false_start()
        {
            let reason = format!("the search ends here, as its `until`, {until}, does not match");
            measurement.reasons.push(reason);
        }
        if self.search.is_some() && !context.options.bless {
            self.compare_golden(recipe, &mut measurement);
        }
        let (dir, time, params) =
            (attempt.dir.clone(), attempt.usage.wall_time, self.own_params(recipe));
        let load = attempt.usage.load;
        Outcome {
            measurement,
            dir,
            started,
            params,
            time,
            load,
            is_too_large,
            ..Outcome::default()
        }
    }

    /// Those that change within the case.
    fn own_params(&self, recipe: &Recipe) -> IndexMap<String, Value> {
        let mut names = Vec::from_iter(self.case.spec().repeat_over.as_deref());
        names.extend(self.tried().and(self.case.spec().search.as_ref()).map(|it| &*it.param));
        while let Some((axis, _)) = self.case.params().find(|(axis, value)| {
            !names.contains(&axis.name) && value.uses.iter().any(|it| names.contains(&it.as_str()))
        }) {
            names.push(axis.name);
        }
        let values = names.into_iter().filter_map(|name| Some((name, recipe.scope.get(name)?)));
        values.map(|(name, value)| (name.to_owned(), value.clone())).collect()
    }

    fn measure(
        &self,
        recipe: &Recipe<'m>,
        dir: &Path,
        lease: &Lease,
        run: impl FnOnce() -> Attempt,
    ) -> (Attempt, Measurement<'m>) {
        if self.is_warming_up() || self.case.spec().power.is_none() {
            let attempt = run();
            let measurement = match self.is_warming_up() {
                true => Measurement::of_warmup(recipe, &attempt),
                false => Measurement::of(recipe, &attempt, None),
            };
            return (attempt, measurement);
        }
        let (attempt, trace) = Meter::open(self.case.demand.gpus, lease).record(dir, run);
        let power = Power::of(recipe, &attempt, trace);
        // Before the checks, which may read it.
        let stored = store::store_power(dir, &power);
        let mut measurement = Measurement::of(recipe, &attempt, Some(&power));
        measurement.notes.extend(stored.err().map(|error| error.to_string()));
        (attempt, measurement)
    }

    /// A search compares as it goes, so that it stops at the value whose output is wrong. A file
    /// that cannot be read is reported when the case ends.
    fn compare_golden(&self, recipe: &Recipe, measurement: &mut Measurement) {
        let (Some(rule), Some(lines)) = (&recipe.checks.golden, &measurement.golden) else {
            return;
        };
        let turn = self.turn();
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
