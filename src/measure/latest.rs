//! The metrics of an attempt that may not have ended.

use std::path::Path;

use super::metric::{Sample, sample_all};
use super::output::Logs;
use crate::execute::Attempt;
use crate::plan::{Job, Origin};
use crate::record::Copies;

/// Of those that can be read from what it has written so far.
pub fn latest_samples<'m>(mut job: Job<'m>, dir: &Path) -> Vec<Sample<'m>> {
    let mut unknown = Vec::new();
    job.checks.metrics.retain(|rule| {
        let spec = rule.spec;
        let is_unknown = matches!(rule.origin, Origin::Builtin(_))
            || unknown.iter().any(|name: &&String| spec.uses(name));
        unknown.extend(is_unknown.then_some(&spec.name));
        !is_unknown
    });
    let start = dir.metadata().and_then(|dir| dir.created()).ok();
    let mut stale_files = job.checks.files_now();
    stale_files.retain(|path| path.metadata().and_then(|file| file.modified()).ok() < start);
    let attempt = Attempt { dir: dir.to_owned(), stale_files, ..Attempt::default() };
    sample_all(&job, &Logs::sift(&job, &attempt, &Copies::new()), None, &mut Vec::new()).0
}
