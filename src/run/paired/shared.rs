//! Files of the working tree that a checkout's case uses, although the checkout has other versions.
//!
//! An absolute path or a link leads both sides to one file, so a change in it would always pass.

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use super::Side;
use crate::paths::resolved;
use crate::plan::Job;
use crate::resume::Stamp;

pub(super) const HELP: &str = "only a relative path follows the revision";

/// Among its programs and their first arguments, which are the scripts of interpreters.
pub(super) fn programs(side: &Side, index: usize) -> IndexSet<PathBuf> {
    among(side, index, |job| {
        let program = side.context.environment.program_of(&side.cases[index], job);
        program.map(|it| it.path).into_iter().chain(job.args.first().cloned()).collect()
    })
}

/// Among its other arguments and its variables. The user may well mean these to be the same.
pub(super) fn inputs(side: &Side, index: usize) -> IndexSet<PathBuf> {
    let all = among(side, index, |job| {
        let texts = job.args.iter().chain(job.env.iter().map(|(_, value)| value));
        let ends_word = |c: char| c.is_whitespace() || "=:;,|&<>()'\"".contains(c);
        let words = texts.flat_map(|text| text.split(ends_word).chain([text.as_str()]));
        words.map(str::to_owned).collect()
    });
    &all - &programs(side, index)
}

fn among(side: &Side, index: usize, paths: impl Fn(&Job) -> Vec<String>) -> IndexSet<PathBuf> {
    let job = side.cases[index].planned_job(0, &side.cases);
    let jobs = job.iter().flat_map(Job::all_programs);
    let paths = jobs.flat_map(|job| paths(job).into_iter().map(|path| job.cwd.join(path)));
    paths.filter(|path| path.is_file() && has_changed(side, path)).map(|it| resolved(&it)).collect()
}

fn has_changed(side: &Side, path: &Path) -> bool {
    let hash = |path: &Path| side.context.environment.hashes.of(path, Stamp::of(path)?);
    let own = side.checkout.counterpart(path).and_then(|own| hash(&own));
    own.is_some() && own != hash(path)
}
