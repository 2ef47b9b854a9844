//! `[[agree]]`: cases that differ in one param must capture the same values.

use super::lines::Comparison;
use super::output::{Logs, Output, Result};
use crate::manifest::{self, Pattern};
use crate::plan::Agree;

/// A case's name, and what it captured in each of its measured attempts.
pub struct Party<'a> {
    pub name: &'a str,
    pub attempts: Vec<&'a [String]>,
}

pub(super) fn capture(agree: &Agree, logs: &Logs) -> Result<Vec<String>> {
    let pattern = &agree.pattern;
    let mut values = Vec::new();
    Output::of(logs, &agree.input)?
        .each_match(pattern, |found| values.push(Pattern::value(found).to_owned()))?;
    if values.iter().all(|value| value.trim().is_empty()) {
        return Err(format!("[[agree]] captures no text with {pattern}"));
    }
    // Two runs that both diverged have not agreed on anything. Parsing alone would also refuse
    // a hash such as 12e999.
    let is_not_finite = |value: &&String| {
        !value.contains(|c: char| c.is_ascii_digit()) && value.trim().parse::<f64>().is_ok()
    };
    match values.iter().find(is_not_finite) {
        Some(value) => {
            Err(format!("[[agree]] captured {value}, which is not finite, with {pattern}"))
        }
        None => Ok(values),
    }
}

pub fn compare(rule: &manifest::Agree, first: &Party, second: &Party) -> Result<()> {
    let comparison = Comparison { tolerance: rule.tolerance, unordered: false };
    // The case with fewer repeats starts over, so that none of the other's goes unchecked.
    let pairs = first.attempts.len().max(second.attempts.len());
    let mut attempts =
        first.attempts.iter().cycle().zip(second.attempts.iter().cycle()).take(pairs);
    attempts.find_map(|(expected, seen)| comparison.diff(expected, seen, "value")).map_or(
        Ok(()),
        |diff| {
            Err(format!(
                "{} (-) and {} (+) disagree{} ({})\n{diff}",
                first.name,
                second.name,
                comparison.margin(),
                rule.place
            ))
        },
    )
}
