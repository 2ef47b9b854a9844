//! Blessing the samples of performance metrics.

use std::path::Path;

use super::has_passed;
use crate::grouping::{abridged, grouped};
use crate::judge::{Baseline, BaselineEntry, BaselineFile, Finished, Samples, metric_of};
use crate::manifest::{Manifest, Metric, Spec};
use crate::paths::shown;
use crate::plan::SOME_DIR;
use crate::run::Context;
use crate::run::unguarded::{homes, whole_spec};
use crate::store::{self, Blessing, PORTABLE};

/// Stages the files of one manifest, and gives the warnings to print once they are in place.
pub(super) fn stage(
    context: &Context,
    manifest: &Manifest,
    cases: &[&Finished],
    blessing: &mut Blessing,
) -> store::Result<Vec<String>> {
    let mut warnings = Vec::from_iter(scatter(cases));
    for home in homes(context, cases) {
        let old = store::load_baselines(manifest, home)?;
        let (mut new, mut kept, is_portable) = (old.clone(), Vec::new(), home == PORTABLE);
        for one in cases.iter().filter(|one| has_passed(one)) {
            if is_portable || home == one.record.machine_name(&context.environment.hardware) {
                let is_at_home = |metric: &Metric| metric.portable == is_portable;
                let mut metrics = measured(one, is_at_home);
                for (name, samples) in old.of(one.case).into_iter().flatten() {
                    if metric_of(one.case, name)
                        .is_some_and(|it| is_at_home(it) && is_absent(it, one))
                    {
                        kept.push(format!("{name} of {}", one.case.name));
                        metrics.insert(name.clone(), samples.clone());
                    }
                }
                let load = one.record.measured.load.filter(|_| !is_portable);
                new.insert(BaselineEntry::new(one.case, metrics, load));
            }
        }
        if let Some(spec) = whole_spec(&context.options.selection, manifest) {
            drop_unused(&mut new, manifest, spec, cases);
        }
        let (path, dropped) = (shown(&old.path), abridged(old.missing_from(&new, &manifest.stem)));
        if !dropped.is_empty() {
            warnings.push(format!("dropped from {path}: the baseline of {dropped}"));
        }
        if !kept.is_empty() {
            let kept = abridged(kept.into_iter());
            warnings
                .push(format!("kept in {path}: the old baseline of {kept}, for lack of a value"));
        }
        if new.entries != old.entries {
            store::stage_baselines(new, blessing)?;
        }
    }
    Ok(warnings)
}

fn measured(one: &Finished, is_wanted: impl Fn(&Metric) -> bool) -> Baseline {
    let judged = one.record.verdict.metrics.iter().filter(|(name, record)| {
        record.better.is_some() && metric_of(one.case, name).is_some_and(&is_wanted)
    });
    let samples = judged.map(|(name, record)| {
        (name.clone(), Samples { unit: record.unit.clone(), samples: record.samples.clone() })
    });
    samples.collect()
}

/// Whether the case is judged by this optional metric, but gave no value for it.
fn is_absent(metric: &Metric, one: &Finished) -> bool {
    let mut printed = one.record.verdict.metrics.keys().filter_map(|it| metric_of(one.case, it));
    let applies = |turn| {
        let recipe = one.case.recipe(turn, None, Path::new(SOME_DIR), None, &|_| String::new());
        recipe.map_or(true, |recipe| {
            recipe.checks.metrics.iter().any(|it| it.spec.name == metric.name)
        })
    };
    metric.optional
        && metric.better.is_some()
        && printed.all(|other| other.name != metric.name)
        && (0..one.case.turns()).any(applies)
}

/// Entries without a case go only once the others are blessed, which until then they keep from
/// passing unjudged.
fn drop_unused(file: &mut BaselineFile, manifest: &Manifest, spec: &Spec, cases: &[&Finished]) {
    let are_blessed = |cases: &[&Finished]| {
        cases.iter().any(|one| has_passed(one))
            && cases.iter().all(|one| has_passed(one) || !one.case.is_judged)
    };
    for cases in grouped(cases.iter().map(|one| (&one.case.spec().profile, *one))).values() {
        if are_blessed(cases) {
            file.drop_unmatched(&cases[0].case.sweep);
        }
    }
    if are_blessed(cases) || cases.is_empty() {
        file.entries.retain(|_, entry| !entry.has_lost_profile(manifest));
    }
    if cases.is_empty() && !spec.exclude.iter().any(|condition| condition.uses("env")) {
        file.entries.retain(|_, entry| !entry.is_due(spec));
    }
}

/// A warning if samples are so far apart that the same program may well fail against them.
fn scatter(cases: &[&Finished]) -> Option<String> {
    let mut scattered = cases.iter().filter(|one| has_passed(one)).flat_map(|one| {
        let metrics = one.record.verdict.metrics.iter();
        metrics.filter_map(|(name, metric)| Some((name, &one.case.name, metric.scatter()?)))
    });
    let (metric, case, scatter) = scattered.next()?;
    let others = match scattered.count() {
        0 => String::new(),
        count => format!(" (as in {count} more)"),
    };
    let help = "expect false alarms, unless you raise `tolerance` or gate with --against";
    Some(format!("{metric} of {case}: {scatter}{others}; {help}"))
}
