//! The words of a report: failures, skips, notices and the closing line.

use std::path::Path;

use indexmap::IndexSet;
use strum::VariantArray;

use super::table::printable;
use crate::grouping::{abridged, grouped};
use crate::manifest::Streams;
use crate::paths::shown;
use crate::record::{CaseRecord, Gap, LostBaseline, RunHeader, RunRecord, Status, StoredSource};

/// A heading for each case that failed or is inconclusive, then the indented details.
///
/// Cases that left nothing but the same reasons, as for a missing program, share their details.
pub fn failures(cases: &[CaseRecord]) -> impl Iterator<Item = String> {
    let failed = cases.iter().filter(|case| case.verdict.status.needs_attention());
    let alike = grouped(failed.enumerate().map(|(index, case)| {
        let has_more_to_say =
            case.measured.tail.is_some() || case.verdict.metrics.values().any(|it| it.declared);
        ((&case.verdict.reasons, has_more_to_say.then_some(index)), case)
    }));
    alike.into_values().map(|cases| {
        let heading = |case: &&CaseRecord| {
            let status = case.verdict.status.to_string().to_uppercase();
            format!("{status} {}\n", printable(&case.planned.name))
        };
        let headings = String::from_iter(cases.iter().map(heading));
        details(cases[0]).iter().fold(headings, |text, line| text + "  " + &printable(line) + "\n")
    })
}

/// What was wanted, what was seen, and where to look, as lines.
pub fn details(case: &CaseRecord) -> Vec<String> {
    let reasons = case.verdict.reasons.iter().flat_map(|reason| reason.lines());
    let mut lines = Vec::from_iter(reasons.map(str::to_owned));
    if let Some(tail) = &case.measured.tail {
        let stream = if matches!(tail.stream, Streams::Stderr) { "stderr" } else { "stdout" };
        lines.push(format!("{stream}, last lines:"));
        lines.extend(tail.lines.iter().map(|line| format!("  {line}")));
    }
    if case.measured.command.is_some() {
        lines.push(format!("logs:  {}/", shown(Path::new(&case.measured.dir))));
    }
    lines.extend(case.verdict.rerun.iter().map(|rerun| format!("rerun: {rerun}")));
    lines
}

/// What the run was made on, and from.
pub fn facts(header: &RunHeader) -> Vec<(&'static str, String)> {
    let machine = &header.machine;
    let gpus = machine.gpus.chunk_by(|a, b| a == b).map(|cards| match cards.len() {
        1 => cards[0].clone(),
        count => format!("{count} × {}", cards[0]),
    });
    let gpus =
        if machine.gpus.is_empty() { "none".to_owned() } else { Vec::from_iter(gpus).join(", ") };
    let facts = [
        ("Name", header.name.clone()),
        ("GPU", Some(gpus)),
        ("Driver", machine.driver.clone()),
        ("CPU", Some(machine.cpu.clone())),
        ("Commit", commit(header)),
        ("Against", header.against.as_ref().map(|old| format!("{:.10}", old.commit))),
        ("Source", source(header, None)),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

/// Where the run's copies of its manifests are, and what became of its diff. The path starts from
/// the folder of reports or, given the `run`'s own folder, from the current one.
pub fn source(header: &RunHeader, run: Option<&Path>) -> Option<String> {
    let StoredSource { folder, diff } = header.source.as_ref()?;
    let folder = match run {
        Some(run) => shown(&run.join(Path::new(folder).file_name()?)),
        None => folder.clone(),
    };
    Some(diff.map_or_else(|| folder.clone(), |diff| format!("{folder} ({diff})")))
}

/// Abbreviated, and marked as `git describe` would.
pub fn commit(header: &RunHeader) -> Option<String> {
    let git = header.git.as_ref()?;
    Some(format!("{:.10}{}", git.commit, if git.dirty { "-dirty" } else { "" }))
}

/// One line for each reason for which cases were skipped, and then for each note.
pub fn remarks(cases: &[CaseRecord]) -> Vec<String> {
    let skipped = cases.iter().filter(|case| case.verdict.status == Status::Skipped);
    let skips = skipped.map(|it| (("skipped", it.verdict.reasons.join("; ")), &*it.planned.name));
    let notes = cases.iter().flat_map(|case| {
        case.measured.notes.iter().map(|note| (("note on", note.clone()), &*case.planned.name))
    });
    let line = |((kind, reason), names): ((&str, String), Vec<&str>)| {
        printable(&format!("{kind} {}: {reason}", abridged(names.into_iter().map(str::to_owned))))
    };
    grouped(skips.chain(notes)).into_iter().map(line).collect()
}

/// A line for each baseline file with cases that are no longer run.
pub fn lost_baselines(header: &RunHeader) -> Vec<String> {
    let line = |LostBaseline { reason, fails_run, .. }: &LostBaseline| {
        printable(&format!("{}: {reason}", if *fails_run { "FAILED" } else { "warning" }))
    };
    header.lost_baselines.iter().map(line).collect()
}

/// Lost baselines, fallbacks and remarks, for a report that is read apart from its run.
pub fn notices(RunRecord { header, cases }: &RunRecord) -> Vec<String> {
    let profiles = cases.iter().map(|case| (&case.planned.fallback, &case.planned.profile));
    [lost_baselines(header), fallback_notices(profiles), remarks(cases)].concat()
}

/// Says each fallback once, given every case's unmet need and profile.
pub fn fallback_notices<'a>(
    cases: impl Iterator<Item = (&'a Option<String>, &'a Option<String>)>,
) -> Vec<String> {
    let fallbacks: IndexSet<_> =
        cases.filter_map(|(reason, profile)| reason.as_ref().zip(profile.as_ref())).collect();
    let notice = |(reason, profile)| printable(&format!("{reason}: running profile {profile}"));
    fallbacks.into_iter().map(notice).collect()
}

/// Such as `20 passed, 2 failed; 20 no baseline; profile cpu`.
pub fn closing_line(RunRecord { header, cases }: &RunRecord) -> String {
    let count = |label: &dyn std::fmt::Display, applies: &dyn Fn(&CaseRecord) -> bool| {
        let count = cases.iter().filter(|case| applies(case)).count();
        (count > 0).then(|| format!("{count} {label}"))
    };
    let statuses =
        Status::VARIANTS.iter().filter_map(|it| count(it, &|case| case.verdict.status == *it));
    let line = Vec::from_iter(statuses).join(", ");
    let gaps =
        Gap::VARIANTS.iter().filter_map(|gap| count(gap, &|it| it.verdict.gaps.contains(gap)));
    let profiles =
        IndexSet::<_>::from_iter(cases.iter().filter_map(|case| case.planned.profile.as_ref()));
    let improved = count(&"improved", &|case| {
        case.verdict.status == Status::Passed
            && case.verdict.metrics.values().any(|metric| metric.improved)
    });
    let ran = cases.iter().filter(|case| case.verdict.status != Status::Skipped);
    let containers = ran.filter_map(|case| case.measured.container.as_ref());
    let containers = grouped(containers.map(|it| ((&it.image, it.engine), it)));
    let containers = containers
        .iter()
        .map(|((image, engine), all)| format!("{} in {image} ({engine})", all.len()));
    let profiles = profiles.iter().map(|profile| format!("profile {profile}"));
    let lost = grouped(header.lost_baselines.iter().map(|lost| (lost.fails_run, ())));
    let lost = lost.iter().map(|(fails_run, files)| {
        let (plural, failed) = (if files.len() == 1 { "" } else { "s" }, *fails_run);
        let verdict = if failed { "failed for" } else { "with" };
        format!("{} baseline file{plural} {verdict} lost cases", files.len())
    });
    let remarks = lost.chain(improved).chain(gaps).chain(profiles).chain(containers);
    printable(&remarks.fold(line, |line, remark| line + "; " + &remark))
}
