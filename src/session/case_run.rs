//! A case on its way through its attempts, and what is left of it afterwards.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::run::Context;
use super::{command_line, verdict};
use crate::check::{CaseRecord, Gap, Measurement, Status};
use crate::execute::{Attempt, Lease};
use crate::plan::{Case, Golden, SOME_DIR};
use crate::store;

pub struct CaseRun<'a, 'm> {
    index: usize,
    pub case: &'a Case<'m>,
    repeat: usize,
    warmups_done: usize,
    /// One for each measured attempt; the last may instead say what stopped the case.
    measurements: Vec<Measurement<'m>>,
    /// The folder and the command line of the last attempt.
    last: Option<(PathBuf, String)>,
    golden: Option<Box<Golden<'m>>>,
    pub time: Duration,
}

/// One attempt to be made.
pub struct Task<'a, 'm> {
    run: CaseRun<'a, 'm>,
    is_warmup: bool,
}

pub struct Outcome<'m> {
    measurement: Measurement<'m>,
    last: Option<(PathBuf, String)>,
    golden: Option<Box<Golden<'m>>>,
    time: Duration,
}

pub struct Finished<'a, 'm> {
    pub index: usize,
    pub case: &'a Case<'m>,
    pub record: CaseRecord,
    /// They hold the text that agreement and `--bless` still need.
    pub measurements: Vec<Measurement<'m>>,
    pub golden: Option<Box<Golden<'m>>>,
    is_stored: bool,
}

/// Runs the program once and measures its output.
pub fn attempt<'m>(context: &Context, task: &Task<'_, 'm>, lease: &Lease) -> Outcome<'m> {
    let (run, case) = (&task.run, task.run.case);
    let name = if task.is_warmup {
        format!("warmup-{}", run.warmups_done + 1)
    } else {
        (run.measurements.len() + 1).to_string()
    };
    let dir = context.folder.case_dir(run.index, &case.name).join(name);
    let job = match case.job(&dir) {
        Ok(job) => job,
        Err(error) => {
            let measurement = Measurement::without_results(Status::Failed, vec![error.to_string()]);
            return Outcome { measurement, last: None, golden: None, time: Duration::ZERO };
        }
    };
    let program = context.apps.locate(case.manifest(), &job.program);
    let attempt =
        Attempt::run(&job, program, &dir, lease, context.options.verbose.then_some(&case.name));
    Outcome {
        measurement: if task.is_warmup {
            Measurement::of_warmup(&job, &attempt)
        } else {
            Measurement::of(&job, &attempt)
        },
        last: Some((dir, job.command_line())),
        golden: job.checks.golden.map(Box::new),
        time: attempt.usage.wall_time,
    }
}

impl<'a, 'm> Task<'a, 'm> {
    pub fn end(self, outcome: Outcome<'m>) -> CaseRun<'a, 'm> {
        let mut run = CaseRun {
            last: outcome.last,
            golden: outcome.golden,
            time: self.run.time + outcome.time,
            ..self.run
        };
        if self.is_warmup && outcome.measurement.status == Status::Passed {
            run.warmups_done += 1;
        } else {
            run.measurements.push(outcome.measurement);
        }
        run
    }
}

impl<'a, 'm> CaseRun<'a, 'm> {
    pub fn new(index: usize, case: &'a Case<'m>, repeat: Option<NonZeroUsize>) -> Self {
        let repeat = repeat.map_or(case.repeat, NonZeroUsize::get);
        Self {
            index,
            case,
            repeat,
            warmups_done: 0,
            measurements: Vec::new(),
            last: None,
            golden: None,
            time: Duration::ZERO,
        }
    }

    pub fn has_started(&self) -> bool {
        self.last.is_some()
    }

    pub fn wants_attempt(&self) -> bool {
        self.measurements.len() < self.repeat
            && self.measurements.last().is_none_or(|last| last.status == Status::Passed)
    }

    pub fn next_task(self) -> Task<'a, 'm> {
        Task { is_warmup: self.warmups_done < self.case.warmup, run: self }
    }

    pub fn stop(&mut self, status: Status, reason: String) {
        self.measurements.push(Measurement::without_results(status, vec![reason]));
    }

    pub fn finish(mut self, context: &Context) -> Finished<'a, 'm> {
        let (case, manifest) = (self.case, self.case.manifest());
        let (dir, command) = self.last.unzip();
        let dir = dir.unwrap_or_else(|| context.folder.case_dir(self.index, &case.name));
        // Planning has rendered this scope once already.
        let scope = case.scope(Path::new(SOME_DIR)).unwrap_or_default();
        let params = case
            .params()
            .filter_map(|(axis, _)| Some((axis.name.to_owned(), scope.get(axis.name)?.clone())));
        let last = self.measurements.last_mut().expect("a case ends with an attempt or is stopped");
        let record = CaseRecord {
            name: case.name.clone(),
            manifest: manifest.id.clone(),
            profile: case.spec().profile.clone(),
            params: params.collect(),
            status: last.status,
            reasons: std::mem::take(&mut last.reasons),
            dir: dir.to_string_lossy().into_owned(),
            metrics: Default::default(),
            fallback: case.fallback.clone(),
            gaps: Vec::new(),
            root: manifest.root.to_string_lossy().into_owned(),
            command,
            program: None,
            tail: last.tail.take(),
            rerun: None,
            table: case.spec().table.clone(),
        };
        let mut finished = Finished {
            index: self.index,
            case,
            record,
            measurements: self.measurements,
            golden: self.golden,
            is_stored: false,
        };
        verdict::reach(&mut finished, context);
        finished
    }
}

impl Finished<'_, '_> {
    pub fn fail(&mut self, reason: String) {
        self.record.fail(reason);
        self.is_stored = false;
    }

    /// Notes a check that could not be made, and `why`, which fails the case if `is_strict`.
    pub fn add_gap(&mut self, gap: Gap, why: &str, is_strict: bool) {
        self.record.add_gap(gap);
        self.is_stored = false;
        if is_strict {
            self.fail(format!("{gap}: {why} (--strict)"));
        }
    }

    pub fn golden_path(&self) -> Option<PathBuf> {
        self.golden
            .as_ref()
            .map(|golden| golden.path.clone().unwrap_or_else(|| self.case.default_golden_path()))
    }

    /// Writes the record, if it has changed.
    pub fn store(&mut self, context: &Context) -> store::Result<()> {
        if !self.is_stored {
            self.record.rerun = self
                .record
                .status
                .is_failure()
                .then(|| command_line::to_rerun(self.case, context.options));
            context.folder.store(self.index, &self.record)?;
            self.is_stored = true;
        }
        Ok(())
    }
}
