//! A case that has ended, with what is still needed to judge it beside others.

use std::path::{Path, PathBuf};

use super::command_line;
use super::run::Context;
use crate::check::{CaseRecord, Gap};
use crate::plan::{Case, Golden};
use crate::store::{self, Evidence, Inputs};

pub struct Finished<'a, 'm> {
    pub index: usize,
    pub case: &'a Case<'m>,
    pub record: CaseRecord,
    /// One for each measured attempt.
    pub evidence: Vec<Evidence>,
    /// The file and the rule for each turn.
    pub golden: Vec<(PathBuf, Golden<'m>)>,
    pub inputs: Option<Inputs>,
    pub is_stored: bool,
}

/// What one attempt printed, and what that is to be compared with.
pub struct GoldenText<'a> {
    pub path: &'a Path,
    pub rule: &'a Golden<'a>,
    pub lines: &'a [String],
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

    pub fn golden_texts(&self) -> impl Iterator<Item = GoldenText<'_>> {
        self.evidence.iter().zip(self.golden.iter().cycle()).filter_map(
            |(evidence, (path, rule))| {
                Some(GoldenText { path, rule, lines: evidence.golden.as_deref()? })
            },
        )
    }

    /// Whether `[golden]` was left to a `--bless` at the end of the run.
    pub fn awaits_blessing(&self, context: &Context) -> bool {
        context.options.bless && self.record.status.is_sound() && !self.golden.is_empty()
    }

    /// Writes the record as it must read if xrun is killed before the checks that end a run.
    pub fn store_early(&mut self, context: &Context) -> store::Result<()> {
        let awaits_agreement = self.record.status.is_sound() && !self.case.spec().agree.is_empty();
        if !awaits_agreement && !self.awaits_blessing(context) {
            return self.store(context);
        }
        let gaps = self.record.gaps.clone();
        self.record.add_gap(Gap::NotCompared);
        let stored = self.store(context);
        (self.record.gaps, self.is_stored) = (gaps, false);
        stored
    }

    /// Writes the record, if it has changed.
    pub fn store(&mut self, context: &Context) -> store::Result<()> {
        if !self.is_stored {
            let is_failure = self.record.status.is_failure();
            self.record.rerun = is_failure
                .then(|| command_line::to_rerun(self.case, &self.record, context.options));
            context.folder.store(self.index, &self.record, self.inputs.clone())?;
            self.is_stored = true;
        }
        Ok(())
    }
}
