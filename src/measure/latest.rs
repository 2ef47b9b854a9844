//! The metrics of an attempt that may not have ended.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use memchr::memrchr2;

use super::metric::{Sample, sample_all};
use super::number::NOT_FINITE;
use super::output::Logs;
use crate::execute::Attempt;
use crate::plan::{Origin, Recipe};
use crate::record::Copies;

const LONGEST_CUT_LINE: u64 = 1 << 20;

/// Of those that can be read from what it has written so far, and the messages of those that have
/// diverged.
pub fn latest_samples<'m>(
    mut recipe: Recipe<'m>,
    dir: &Path,
) -> io::Result<(Vec<Sample<'m>>, Vec<String>)> {
    let mut unknown = Vec::new();
    recipe.checks.metrics.retain(|rule| {
        let spec = rule.spec;
        let is_unknown = matches!(rule.origin, Origin::Builtin(_))
            || unknown.iter().any(|name: &&String| spec.uses(name));
        unknown.extend(is_unknown.then_some(&spec.name));
        !is_unknown
    });
    let start = dir.metadata().and_then(|dir| dir.created()).ok();
    let mut stale_files = recipe.checks.files_now();
    stale_files.retain(|path| path.metadata().and_then(|file| file.modified()).ok() < start);
    let scratch = tempfile::tempdir()?;
    for (log, copy) in Attempt::logs_in(dir).iter().zip(Attempt::logs_in(scratch.path())) {
        copy_whole_lines(log, &copy)?;
    }
    let attempt = Attempt { dir: scratch.path().to_owned(), stale_files, ..Attempt::default() };
    let (samples, mut problems) =
        sample_all(&recipe, &Logs::sift(&recipe, &attempt, &Copies::new()), None, &mut Vec::new());
    // The others are of output that may yet come.
    problems.retain(|problem| problem.contains(NOT_FINITE));
    Ok((samples, problems))
}

/// A program's buffer may be flushed in the middle of a number.
fn copy_whole_lines(log: &Path, copy: &Path) -> io::Result<()> {
    let size = fs::copy(log, copy)?;
    let start = size.saturating_sub(LONGEST_CUT_LINE);
    let mut tail = vec![0; (size - start) as usize];
    let copy = File::options().read(true).write(true).open(copy)?;
    copy.read_exact_at(&mut tail, start)?;
    copy.set_len(start + memrchr2(b'\n', b'\r', &tail).map_or(0, |end| end as u64 + 1))
}
