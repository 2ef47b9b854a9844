//! The warnings that come before a run or a list, and those that follow a run.

use indexmap::IndexSet;
use toml::de::DeValue;

use super::against::IN_A_JOB;
use crate::manifest::Compare;
use crate::output::{say, say_error, warn};
use crate::plan::{Case, Selection, Sweep};
use crate::record::{LostBaseline, RunHeader};
use crate::report::fallback_notices;

pub fn announce(cases: &[Case], selection: &Selection) {
    ineffective_settings(cases, selection).iter().for_each(warn);
    let profiles = cases.iter().map(|case| (&case.fallback, &case.spec().profile));
    fallback_notices(profiles).iter().for_each(say);
}

/// The table only counts these, so that they are the last thing on a terminal.
pub fn announce_lost_baselines(header: &RunHeader) {
    for LostBaseline { reason, fails_run, .. } in &header.lost_baselines {
        if *fails_run { say_error(reason) } else { warn(reason) }
    }
}

/// What was asked for and is valid, but changes nothing in these cases or is likely not meant.
fn ineffective_settings(cases: &[Case], selection: &Selection) -> IndexSet<String> {
    let mut warnings = IndexSet::new();
    for given in &selection.overrides {
        let name = &given.name;
        if !cases.iter().any(|case| case.spec().params.keys().any(|param| given.is_for(param))) {
            warnings.insert(format!(
                "-p {name} has no effect: only a profile or a manifest that is not chosen has that param"
            ));
        }
    }
    for cases in cases.chunk_by(|a, b| std::ptr::eq(a.manifest(), b.manifest())) {
        let manifest = cases[0].manifest();
        let conditions =
            manifest.constant_conditions(&|param| selection.override_of(param).is_some());
        warnings.extend(manifest.lints.iter().chain(&conditions).map(ToString::to_string));
    }
    let unpinned = cases.iter().filter_map(|case| obstacle_to_pinning(case, selection));
    warnings.extend(unpinned.map(|why| format!("run.pin has no effect {why}")));
    if selection.site.is_some() && cases.iter().any(|case| !case.spec().compare.is_empty()) {
        warnings.insert(format!("[[compare]] has no effect with --on: {IN_A_JOB}"));
    }
    let sweeps = cases.chunk_by(|a, b| std::ptr::eq(a.spec(), b.spec()));
    warnings.extend(sweeps.clone().flat_map(unquoted_values));
    warnings.extend(sweeps.clone().flat_map(idle_comparisons));
    let sweeps = sweeps.map(|cases| &cases[0].sweep);
    warnings.extend(sweeps.clone().flat_map(|sweep| texts_in_place_of_values(sweep, selection)));
    for metric in sweeps.flat_map(|sweep| &sweep.spec.metrics) {
        if let (Some(place), Some(_), None, None) =
            (&metric.place, metric.tolerance, metric.better, &metric.equals)
        {
            let (name, help) = (&metric.name, "add `better` or `equals`");
            warnings.insert(format!("the tolerance of {name} ({place}) has no effect: {help}"));
        }
    }
    warnings
}

fn obstacle_to_pinning(case: &Case, selection: &Selection) -> Option<&'static str> {
    let is_oci = case.runtime.as_ref().is_some_and(|runtime| runtime.engine.is_oci());
    let obstacles = [
        (selection.site.is_some(), "with --on: Slurm chooses and binds the cores"),
        (is_oci, "under Podman or Docker: put --cpuset-cpus in launch.container.flags"),
        (!cfg!(target_os = "linux"), "on this system: it needs Linux"),
    ];
    obstacles.into_iter().find_map(|(holds, why)| (holds && case.is_pinned).then_some(why))
}

/// The cases are those of one sweep.
fn idle_comparisons(cases: &[Case]) -> impl Iterator<Item = String> {
    let is_idle = |rule: &&Compare| cases.iter().all(|case| case.is_reference_of(rule));
    cases[0].spec().compare.iter().filter(is_idle).map(|Compare { place, across, to, .. }| {
        format!("[[compare]] ({place}) has no effect: every case has {across}={to}")
    })
}

/// The cases are those of one sweep.
fn unquoted_values(cases: &[Case]) -> Vec<String> {
    let Some(mut lint) = cases[0].manifest().shell_lint(cases[0].spec()) else { return Vec::new() };
    for case in cases {
        let params = case.params().map(|(axis, value)| (axis.name, value)).collect();
        case.scopes().flatten().for_each(|scope| lint.check(&params, &scope));
    }
    lint.lints.iter().map(ToString::to_string).collect()
}

/// `-p` takes for text whatever is not TOML. Quotes show that text is meant.
fn texts_in_place_of_values(sweep: &Sweep, selection: &Selection) -> Vec<String> {
    let mut warnings = Vec::new();
    for name in sweep.spec.params.keys() {
        let Some(given) = selection.override_of(name) else { continue };
        let advice = match sweep.spec.values_of(name) {
            Some(all) if all.iter().all(|value| value.is_boolean()) => "write true or false",
            Some(all) if all.iter().all(|value| value.is_number()) => {
                "write a number such as 0.5, or a sweep such as 1,2,3"
            }
            _ => continue,
        };
        let is_text = |text: &&String| !text.contains("{{") && DeValue::parse(text).is_err();
        let warning = |text| format!("-p {name}={text} gives text, unlike the manifest: {advice}");
        warnings.extend(given.values.iter().filter(is_text).map(warning));
    }
    warnings
}
