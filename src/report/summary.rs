//! The words of a report: failures, skips, notices and the closing line.

use std::fmt::Write;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use super::table::printable;
use crate::manifest::Streams;
use crate::paths::shown;
use crate::record::{CaseRecord, Gap, RunHeader, Status};

const NAMED_CASES: usize = 3;

/// A heading for each case that failed, then the indented details.
///
/// Cases that left nothing but the same reasons, as for a missing program, share their details.
pub fn failures(cases: &[CaseRecord]) -> impl Iterator<Item = String> {
    let mut alike = IndexMap::<_, Vec<&CaseRecord>>::new();
    for (index, case) in
        cases.iter().enumerate().filter(|(_, case)| case.verdict.status.is_failure())
    {
        let has_more_to_say =
            case.measured.tail.is_some() || case.verdict.metrics.values().any(|it| it.declared);
        alike
            .entry((&case.verdict.reasons, has_more_to_say.then_some(index)))
            .or_default()
            .push(case);
    }
    alike.into_values().map(|cases| {
        let heading = |case: &&CaseRecord| {
            format!(
                "{} {}\n",
                case.verdict.status.to_string().to_uppercase(),
                printable(&case.planned.name)
            )
        };
        let headings = String::from_iter(cases.iter().map(heading));
        details(cases[0]).iter().fold(headings, |text, line| text + "  " + &printable(line) + "\n")
    })
}

/// What was wanted, what was seen, and where to look, as lines.
pub fn details(case: &CaseRecord) -> Vec<String> {
    let mut lines = Vec::from_iter(
        case.verdict.reasons.iter().flat_map(|reason| reason.lines()).map(str::to_owned),
    );
    if let Some(tail) = &case.measured.tail {
        let stream = if matches!(tail.stream, Streams::Stderr) { "stderr" } else { "stdout" };
        lines.push(format!("{stream}, last lines:"));
        lines.extend(tail.lines.iter().map(|line| format!("  {line}")));
    }
    lines.extend(
        case.measured
            .command
            .is_some()
            .then(|| format!("logs:  {}/", shown(Path::new(&case.measured.dir)))),
    );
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
        ("GPU", Some(gpus)),
        ("Driver", machine.driver.clone()),
        ("CPU", Some(machine.cpu.clone())),
        ("Commit", commit(header)),
    ];
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

/// Abbreviated, and marked as `git describe` would.
pub fn commit(header: &RunHeader) -> Option<String> {
    let git = header.git.as_ref()?;
    Some(format!("{:.10}{}", git.commit, if git.dirty { "-dirty" } else { "" }))
}

/// One line for each reason for which cases were skipped, and then for each note.
pub fn remarks(cases: &[CaseRecord]) -> Vec<String> {
    let mut names = IndexMap::<_, Vec<&str>>::new();
    for case in cases.iter().filter(|case| case.verdict.status == Status::Skipped) {
        names
            .entry(("skipped", case.verdict.reasons.join("; ")))
            .or_default()
            .push(&case.planned.name);
    }
    for case in cases {
        for note in &case.measured.notes {
            names.entry(("note on", note.clone())).or_default().push(&case.planned.name);
        }
    }
    let line = |((kind, reason), names): ((&str, String), Vec<&str>)| {
        let (named, more) = names.split_at(names.len().min(NAMED_CASES));
        let more =
            if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
        printable(&format!("{kind} {}{more}: {reason}", named.join(", ")))
    };
    names.into_iter().map(line).collect()
}

/// Says each fallback once, given every case's unmet need and profile.
pub fn fallback_notices<'a>(
    cases: impl Iterator<Item = (&'a Option<String>, &'a Option<String>)>,
) -> Vec<String> {
    let fallbacks: IndexSet<_> =
        cases.filter_map(|(reason, profile)| reason.as_ref().zip(profile.as_ref())).collect();
    fallbacks
        .iter()
        .map(|(reason, profile)| printable(&format!("{reason}: running profile {profile}")))
        .collect()
}

/// Such as `20 passed, 2 failed; 20 no baseline; profile cpu`.
pub fn closing_line(cases: &[CaseRecord]) -> String {
    let count = |label: &dyn std::fmt::Display, applies: &dyn Fn(&CaseRecord) -> bool| {
        let count = cases.iter().filter(|case| applies(case)).count();
        (count > 0).then(|| format!("{count} {label}"))
    };
    let statuses = Status::ALL
        .iter()
        .filter_map(|status| count(status, &|case| case.verdict.status == *status));
    let mut line = Vec::from_iter(statuses).join(", ");
    let gaps = [Gap::NoBaseline, Gap::NotCompared]
        .into_iter()
        .filter_map(|gap| count(&gap, &|case| case.verdict.gaps.contains(&gap)));
    let profiles =
        IndexSet::<_>::from_iter(cases.iter().filter_map(|case| case.planned.profile.as_ref()));
    let improved = count(&"improved", &|case| {
        case.verdict.status == Status::Passed
            && case.verdict.metrics.values().any(|metric| metric.improved)
    });
    let ran = cases.iter().filter(|case| case.verdict.status != Status::Skipped);
    let mut containers = IndexMap::<_, usize>::new();
    for container in ran.filter_map(|case| case.measured.container.as_ref()) {
        *containers.entry((&container.image, container.engine)).or_default() += 1;
    }
    let containers =
        containers.iter().map(|((image, engine), count)| format!("{count} in {image} ({engine})"));
    let profiles = profiles.iter().map(|profile| format!("profile {profile}"));
    for remark in improved.into_iter().chain(gaps).chain(profiles).chain(containers) {
        let _ = write!(line, "; {remark}");
    }
    printable(&line)
}
