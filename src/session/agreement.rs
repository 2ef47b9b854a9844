//! Bringing together the cases that `[[agree]]` compares.

use indexmap::IndexMap;

use super::finished::Finished;
use crate::check::agree::{Party, compare};
use crate::check::{Gap, Status};
use crate::cli::RunOptions;

pub fn check(finished: &mut [Finished], options: &RunOptions) {
    let mut groups = IndexMap::<_, Vec<usize>>::new();
    for (index, one) in finished.iter().enumerate() {
        let (manifest, spec) = (one.case.manifest(), one.case.spec());
        // A case that failed another check may still have its values, and they help to explain it.
        if one.evidence.iter().any(|evidence| evidence.captured.len() < spec.agree.len()) {
            continue;
        }
        for (number, rule) in spec.agree.iter().enumerate() {
            let mut others = one.case.identity();
            others.remove(&rule.across);
            groups.entry((&manifest.path, &spec.profile, number, others)).or_default().push(index);
        }
    }
    for ((.., number, _), members) in groups {
        let (first, others) = (members[0], &members[1..]);
        let rule = &finished[first].case.spec().agree[number];
        if others.is_empty() && finished[first].record.status.is_sound() {
            let why = format!("no case with another {} gave values to agree with", rule.across);
            finished[first].add_gap(Gap::NotCompared, &why, options.strict);
        }
        for &other in others {
            // Either may be the wrong one, so neither passes or is blessed.
            if let Err(reason) =
                compare(rule, &party(&finished[first], number), &party(&finished[other], number))
            {
                let heading = reason.lines().next().unwrap_or_default().to_owned();
                finished[first].fail(format!(
                    "{heading}; the values are under {}",
                    finished[other].record.name
                ));
                finished[other].fail(reason);
            }
        }
    }
    while skip_followers(finished) {}
}

/// A disagreement comes to light only after the cases that follow have run. True if any is skipped.
fn skip_followers(finished: &mut [Finished]) -> bool {
    let mut has_skipped = false;
    for index in 0..finished.len() {
        let prerequisites = finished[index].case.prerequisites();
        let mut earlier = prerequisites.iter().map(|&earlier| &finished[earlier].record);
        if finished[index].record.status.is_sound()
            && let Some(failed) = earlier.find(|record| !record.status.is_sound())
        {
            let reason = format!("runs after {} ({})", failed.name, failed.status);
            let follower = &mut finished[index];
            (follower.record.status, follower.record.reasons) = (Status::Skipped, vec![reason]);
            follower.record.metrics.clear();
            follower.record.gaps.clear();
            (follower.is_stored, has_skipped) = (false, true);
        }
    }
    has_skipped
}

fn party<'a>(finished: &'a Finished, rule: usize) -> Party<'a> {
    let attempts = finished.evidence.iter().map(|evidence| &evidence.captured[rule][..]);
    Party { name: &finished.record.name, attempts: attempts.collect() }
}
