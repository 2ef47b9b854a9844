//! A case that has ended, with what is still needed to judge it beside others.

use std::path::{Path, PathBuf};

use crate::plan::{Case, Golden};
use crate::record::{CaseRecord, Evidence, Gap, Inputs};

pub struct Finished<'a, 'm> {
    pub index: usize,
    pub case: &'a Case<'m>,
    pub record: CaseRecord,
    /// One for each measured attempt.
    pub evidence: Vec<Evidence>,
    /// The file and the rule for each turn.
    pub golden: Vec<(PathBuf, Golden<'m>)>,
    pub inputs: Option<Inputs>,
    /// A gap fails the case.
    pub is_strict: bool,
    /// The record has not changed since it was written.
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

    /// Notes a check that could not be made, and `why`.
    pub fn add_gap(&mut self, gap: Gap, why: &str) {
        self.record.add_gap(gap);
        self.is_stored = false;
        if self.is_strict {
            self.fail(format!("{gap}: {why} (--strict)"));
        }
    }

    pub fn golden_texts(&self) -> impl Iterator<Item = GoldenText<'_>> {
        let attempts = self.evidence.iter().zip(self.golden.iter().cycle());
        attempts.filter_map(|(evidence, (path, rule))| {
            Some(GoldenText { path, rule, lines: evidence.golden.as_deref()? })
        })
    }
}
