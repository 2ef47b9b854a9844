//! Saying what `--resume` has saved, and on what grounds.

use std::collections::BTreeSet;
use std::path::Path;

use crate::judge::Finished;
use crate::output::say;
use crate::paths::shown;
use crate::record::{Inputs, Status};

const MOST_NAMED: usize = 12;

/// `folder` is that of the run.
pub fn announce(cases: &[Finished], folder: &Path) {
    let kept_attempts = |case: &Finished| {
        let attempts = case.record.measured.attempts.iter().flat_map(|attempts| &attempts.each);
        attempts.filter(|attempt| !Path::new(&attempt.dir).starts_with(folder)).count()
    };
    let cases = cases.iter().filter(|case| case.record.verdict.status != Status::Skipped);
    let (kept, others): (Vec<_>, Vec<_>) =
        cases.partition(|case| case.record.measured.kept_from.is_some());
    match (kept.len(), others.len(), others.iter().map(|case| kept_attempts(case)).sum::<usize>()) {
        (0, _, 0) => return say("resumed: there was no result to keep"),
        (kept, 0, _) => say(format_args!("resumed: nothing left to do; {kept} kept")),
        (kept, others, 0) => say(format_args!("resumed: {kept} kept, {others} run again")),
        (kept, others, attempts) => say(format_args!(
            "resumed: {kept} kept, {others} run again, with {attempts} of their attempts kept"
        )),
    }
    let trusting =
        kept.into_iter().chain(others.into_iter().filter(|case| kept_attempts(case) > 0));
    say(watched(trusting.filter_map(|case| case.inputs.as_ref())));
}

/// Which files were compared, and which of those that the commands name were not.
pub fn watched<'a>(inputs: impl Iterator<Item = &'a Inputs> + Clone) -> String {
    let files = listed(inputs.clone().flat_map(|inputs| inputs.files.keys()).collect());
    let files = files.unwrap_or_else(|| "no file".to_owned());
    let text =
        format!("watched: {files}; a change to any other file is missed unless run.inputs has it");
    match listed(inputs.flat_map(|inputs| &inputs.outputs).collect()) {
        Some(outputs) => {
            format!("{text}\nnot watched, as they changed while a case ran: {outputs}")
        }
        None => text,
    }
}

fn listed(paths: BTreeSet<&String>) -> Option<String> {
    let named = Vec::from_iter(paths.iter().take(MOST_NAMED).map(|path| shown(Path::new(path))));
    match paths.len() - named.len() {
        _ if paths.is_empty() => None,
        0 => Some(named.join(", ")),
        more => Some(format!("{} and {more} more (see `inputs` in result.json)", named.join(", "))),
    }
}
