//! `--bless`: keeping the results of passing cases as the ones to expect.

mod baselines;
mod golden;

use std::collections::{BTreeMap, BTreeSet};

use super::Context;
use super::unguarded::by_manifest;
use crate::execute::signals;
use crate::judge::Finished;
use crate::manifest::Manifest;
use crate::output::{say, warn};
use crate::paths::{resolved, shown};
use crate::record::{Gap, Status};
use crate::store::{self, Blessing};

/// Changes all the files of a `reports/`, or none.
pub fn bless(
    context: &Context,
    manifests: &[Manifest],
    finished: &mut [Finished],
) -> store::Result<()> {
    let staged = (!signals::interrupted()).then(|| Staged::of(context, manifests, finished));
    if let Some(staged) = staged.transpose()?
        && signals::see_through()
    {
        return staged.commit();
    }
    say("interrupted: nothing was blessed");
    for one in finished.iter_mut().filter(|one| context.awaits_blessing(one)) {
        one.add_gap(Gap::NotCompared, "the run was interrupted");
    }
    Ok(())
}

struct Staged {
    blessings: Vec<Blessing>,
    warnings: Vec<String>,
    summary: String,
}

impl Staged {
    fn of(
        context: &Context,
        manifests: &[Manifest],
        finished: &mut [Finished],
    ) -> store::Result<Self> {
        let has_files = |(manifest, cases): &(&Manifest, Vec<&Finished>)| {
            cases.iter().any(|one| one.case.is_judged || !one.golden.is_empty())
                || store::has_baselines(manifest)
        };
        let concerned = by_manifest(manifests, finished).into_iter().filter(has_files);
        // Locked in order, so that two xruns never wait for each other.
        let folders = BTreeSet::from_iter(concerned.map(|(it, _)| resolved(&it.reports)));
        let blessings = folders.into_iter().map(|it| Ok((it.clone(), Blessing::begin(&it)?)));
        let mut blessings = blessings.collect::<store::Result<BTreeMap<_, _>>>()?;

        // Golden files go first: a case that is refused there must not set a baseline.
        let (mut golden_files, mut warnings) = (golden::choose(finished)?, Vec::new());
        let golden_count = golden_files.values().map(Vec::len).sum();
        for (manifest, cases) in by_manifest(manifests, finished) {
            let Some(blessing) = blessings.get_mut(&resolved(&manifest.reports)) else { continue };
            for file in golden_files.swap_remove(&manifest.path).unwrap_or_default() {
                blessing.stage(&file.path, file.text.as_bytes())?;
                warnings.extend(file.warning());
            }
            warnings.extend(baselines::stage(context, manifest, &cases, blessing)?);
        }

        let has_baseline = |one: &&Finished| {
            has_passed(one) && one.record.verdict.metrics.values().any(|it| it.better.is_some())
        };
        let count = |count: usize, name: &str| {
            format!("{count} {name}{}", if count == 1 { "" } else { "s" })
        };
        let folders = BTreeSet::from_iter(finished.iter().map(|one| &one.case.manifest().reports));
        let summary = format!(
            "blessed {} and {}; commit the changes in {}",
            count(golden_count, "golden file"),
            count(finished.iter().filter(has_baseline).count(), "baseline"),
            Vec::from_iter(folders.into_iter().map(|folder| shown(folder))).join(", ")
        );
        Ok(Self { blessings: blessings.into_values().collect(), warnings, summary })
    }

    fn commit(self) -> store::Result<()> {
        self.blessings.into_iter().try_for_each(Blessing::commit)?;
        self.warnings.iter().for_each(warn);
        say(self.summary);
        Ok(())
    }
}

fn has_passed(finished: &Finished) -> bool {
    finished.record.verdict.status == Status::Passed
}
