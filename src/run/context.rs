//! What all the cases of a run share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::rerun;
use crate::judge::{Baselines, Finished};
use crate::options::RunOptions;
use crate::plan::Case;
use crate::record::{CaseRecord, Gap};
use crate::resume::Environment;
use crate::store::{self, BaselineCache, RunFolder};

pub struct Context<'a> {
    pub options: &'a RunOptions,
    pub environment: Environment<'a>,
    pub folder: RunFolder,
    pub baselines: BaselineCache,
    /// An attempt has ended, so that `run.pause` applies to the next.
    pub has_attempted: AtomicBool,
}

impl Context<'_> {
    /// The baselines to judge a case against, unless they are being replaced or go unused.
    pub fn baselines_of(
        &self,
        case: &Case,
        record: &CaseRecord,
    ) -> store::Result<Option<Arc<Baselines>>> {
        if self.options.against.is_some() {
            return Ok(None);
        }
        let baselines =
            self.baselines.get(case, record.machine_name(&self.environment.hardware))?;
        Ok(baselines.filter(|_| !self.options.bless))
    }

    /// Whether `[golden]` was left to a `--bless` at the end of the run.
    pub(super) fn awaits_blessing(&self, one: &Finished) -> bool {
        self.options.bless && one.record.verdict.status.is_sound() && !one.golden.is_empty()
    }

    /// Writes the record as it must read if xrun is killed before the checks that end a run.
    pub(super) fn store_early(&self, one: &mut Finished) -> store::Result<()> {
        let awaits_agreement =
            one.record.verdict.status.is_sound() && !one.case.spec().agree.is_empty();
        if !awaits_agreement && !self.awaits_blessing(one) {
            return self.store(one);
        }
        let gaps = one.record.verdict.gaps.clone();
        one.record.add_gap(Gap::NotCompared);
        let stored = self.store(one);
        (one.record.verdict.gaps, one.is_stored) = (gaps, false);
        stored
    }

    /// Writes the record, if it has changed.
    pub(super) fn store(&self, one: &mut Finished) -> store::Result<()> {
        if !one.is_stored {
            let is_due = one.record.verdict.status.needs_attention();
            one.record.verdict.rerun = is_due.then(|| rerun::command(one.case, &one.record, self));
            self.folder.store(one.index, &one.record, one.inputs.clone())?;
            one.is_stored = true;
        }
        Ok(())
    }
}
