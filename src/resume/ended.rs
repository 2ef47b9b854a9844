//! What a case's stored result leaves for a later run to keep.

use std::path::Path;

use super::WholeResult;
use crate::record::{CaseResult, Status};
use crate::store;

pub(super) enum Ended {
    /// A resumed run was stopped, or a setup failed, before it took a result over.
    Unmeasured,
    /// Only its attempts can be kept.
    InAttempts,
    /// Its attempts cannot be read again. The evidence has yet to be loaded.
    Whole(Box<WholeResult>),
}

impl Ended {
    /// `None` if the case did not come to its end in that run.
    pub fn load(run: &Path, place: usize, name: &str) -> store::Result<Option<Self>> {
        let result = store::load_result(run, place, name)?;
        let result = result.filter(|it| it.record.verdict.status != Status::Interrupted);
        Ok(result.map(|CaseResult { mut record, inputs }| {
            let Some(inputs) = inputs else { return Self::Unmeasured };
            let attempts = record.measured.attempts.as_ref();
            let has_logs =
                attempts.is_some_and(|all| all.each.iter().all(|it| Path::new(&it.dir).exists()));
            if has_logs || !record.verdict.status.is_sound() {
                return Self::InAttempts;
            }
            let file = store::case_dir(run, place, name).join("result.json");
            let time = attempts.is_none().then(|| file.metadata().ok()?.modified().ok()).flatten();
            record.measured.kept_from.get_or_insert_with(|| store::run_id(run).into_owned());
            Self::Whole(Box::new(WholeResult { record, inputs, evidence: Vec::new(), time }))
        }))
    }
}
