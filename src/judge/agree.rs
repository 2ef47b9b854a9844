//! `[[agree]]`: cases that differ in one param must capture the same values.

use indexmap::IndexMap;

use super::diff::DiffOptions;
use super::finished::Finished;
use crate::manifest::Agree;
use crate::measure::clipped;
use crate::plain_text::holds_nan;
use crate::record::{Evidence, Gap, Status, Verdict};

pub fn agreement(finished: &mut [Finished]) {
    let mut groups = IndexMap::<_, Vec<usize>>::new();
    for (index, one) in finished.iter().enumerate() {
        let (manifest, spec) = (one.case.manifest(), one.case.spec());
        // A case that failed another check may still have its values, and they help to explain it.
        if counted(one).any(|evidence| evidence.captured.len() < spec.agree.len()) {
            continue;
        }
        for (number, rule) in spec.agree.iter().enumerate() {
            if counted(one).any(|evidence| evidence.captured[number].is_empty()) {
                continue;
            }
            let mut others = one.case.identity();
            others.remove(&rule.across);
            groups.entry((&manifest.path, &spec.profile, number, others)).or_default().push(index);
        }
    }
    if groups.is_empty() {
        return;
    }
    for ((.., number, _), members) in groups {
        let (first, others) = (members[0], &members[1..]);
        let rule = &finished[first].case.spec().agree[number];
        if others.is_empty() && finished[first].record.verdict.status.is_sound() {
            let why = format!("no case with another {} gave values to agree with", rule.across);
            finished[first].add_gap(Gap::NotCompared, &why);
        }
        for &other in others {
            // Either may be the wrong one, so neither passes or is blessed.
            if let Some(reason) = disagreement(rule, number, &finished[first], &finished[other]) {
                let heading = reason.lines().next().unwrap_or_default().to_owned();
                let name = &finished[other].case.name;
                finished[first].fail(format!("{heading}; the values are under {name}"));
                finished[other].fail(reason);
            }
        }
    }
    while skip_followers(finished) {}
}

fn counted<'a>(one: &'a Finished) -> impl Iterator<Item = &'a Evidence> {
    one.evidence.iter().filter(|evidence| !evidence.is_excused)
}

/// A disagreement comes to light only after the cases that follow have run. True if any is skipped.
fn skip_followers(finished: &mut [Finished]) -> bool {
    let mut has_skipped = false;
    for index in 0..finished.len() {
        let prerequisites = finished[index].case.prerequisites();
        let mut earlier = prerequisites.iter().map(|&earlier| &finished[earlier].record);
        if finished[index].record.verdict.status.is_sound()
            && let Some(failed) = earlier.find(|record| !record.verdict.status.is_sound())
        {
            let reason = format!("runs after {} ({})", failed.planned.name, failed.verdict.status);
            let follower = &mut finished[index];
            let (status, reasons) = (Status::Skipped, vec![reason]);
            follower.record.verdict = Verdict { status, reasons, ..Verdict::default() };
            (follower.is_stored, has_skipped) = (false, true);
        }
    }
    has_skipped
}

/// Why two cases break the rule with this `number`, if they do.
fn disagreement(
    rule: &Agree,
    number: usize,
    first: &Finished,
    second: &Finished,
) -> Option<String> {
    let options = DiffOptions { tolerance: rule.tolerance, unordered: false };
    let mut values = counted(first).flat_map(|evidence| &evidence.captured[number]);
    if rule.tolerance.is_some()
        && let Some(value) = values.find(|value| holds_nan(value))
    {
        let (name, value, place) = (&first.case.name, clipped(value), &rule.place);
        return Some(format!("{name} gives '{value}', and a NaN agrees with nothing ({place})"));
    }
    // The case with fewer repeats starts over, so that none of the other's goes unchecked.
    let pairs = first.evidence.iter().cycle().zip(second.evidence.iter().cycle());
    let diff = pairs
        .take(first.evidence.len().max(second.evidence.len()))
        .filter(|(a, b)| !a.is_excused && !b.is_excused)
        .find_map(|(a, b)| options.diff(&a.captured[number], &b.captured[number], "value"))?;
    let (first, second, margin) = (&first.case.name, &second.case.name, options.margin());
    Some(format!("{first} (-) and {second} (+) disagree{margin} ({})\n{diff}", rule.place))
}
