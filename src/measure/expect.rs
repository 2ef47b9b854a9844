//! `[[expect]]`: how often a pattern matches, and what it captures.

use super::output::{Logs, Output, Result, clipped};
use crate::plan::Expect;

pub fn check(expect: &Expect, logs: &Logs) -> Result<()> {
    let Expect { pattern, input, count, captures } = expect;
    let (mut found, mut first, mut wrong_capture) = (0, None, None);
    Output::of(logs, input)?.each_match(pattern, |groups| {
        first.get_or_insert_with(|| clipped(&groups[0]));
        let wanted = captures.as_ref().and_then(|captures| captures.get(found));
        found += 1;
        let seen = groups.get(1).map_or("", |group| group.as_str());
        if let Some(wanted) = wanted.filter(|wanted| *wanted != seen && wrong_capture.is_none()) {
            wrong_capture = Some(format!(
                "expected match {found} of {pattern} to capture {wanted:?}, found {:?}",
                clipped(seen)
            ));
        }
    })?;

    let matches = |count: usize| {
        if count == 1 { "1 match".to_owned() } else { format!("{count} matches") }
    };
    let wanted = match (*count.start(), *count.end()) {
        _ if count.contains(&found) => {
            captures.as_ref().map(Vec::len).filter(|listed| *listed != found).map(matches)
        }
        (0, 0) => {
            let first = first.unwrap_or_default();
            return Err(format!("expected no match of {pattern}, found {found}, first {first:?}"));
        }
        (min, max) if min == max => Some(matches(min)),
        (min, _) if found < min => Some(format!("at least {}", matches(min))),
        (_, max) => Some(format!("at most {}", matches(max))),
    };
    let wrong_count = wanted.map(|wanted| format!("expected {wanted} of {pattern}, found {found}"));
    wrong_count.or(wrong_capture).map_or(Ok(()), Err)
}
