//! Reading many stored runs quickly, from their summaries and on several cores.

use std::path::{Path, PathBuf};

use crate::output::warn;
use crate::parallel;
use crate::record::{RunHeader, RunRecord};
use crate::report::{History, Outcome, Reading, Source, sections};
use crate::store::{self, run_id};

pub fn outcome(folder: &Path) -> store::Result<Outcome> {
    store::summarised(folder, &[Outcome::SECTION], sections, Outcome::parse)
}

/// The wanted readings of these metrics in these runs.
pub fn history(
    folders: &[PathBuf],
    metrics: &[&str],
    is_wanted: impl Fn(&Source) -> bool + Sync,
) -> History {
    let readings = |folder: &Path| match metrics {
        // A summary has only a few points of a curve.
        [point] if point.contains('[') => {
            let cases = store::load_run(folder)?.cases;
            let readings = cases.iter().filter_map(|case| Reading::of(case, point));
            Ok(readings.filter(|reading| is_wanted(reading.source())).collect())
        }
        _ => store::summarised(folder, metrics, sections, |it| Reading::parse(it, &is_wanted)),
    };
    let mut history = History::default();
    read_each(folders, readings).for_each(|(_, header, readings)| history.add(&header, readings));
    history
}

/// Saves a later `history` the work. All of the run's results must have been stored.
pub fn summarise(folder: &Path, run: &RunRecord) {
    store::store_summary(folder, || sections(run));
}

/// Among many runs, a damaged one must not hide the rest.
pub fn read_each<T: Send>(
    folders: &[PathBuf],
    read: impl Fn(&Path) -> store::Result<T> + Sync,
) -> impl Iterator<Item = (&PathBuf, RunHeader, T)> {
    let found = parallel::map(folders, |folder| Ok((store::load_header(folder)?, read(folder)?)));
    folders.iter().zip(found).filter_map(|(folder, found): (_, store::Result<_>)| {
        let left_out = |error| warn(format_args!("run {} is left out: {error}", run_id(folder)));
        found.map(|(header, found)| (folder, header, found)).map_err(left_out).ok()
    })
}
