//! `[[agree]]`: the values that one attempt captures.

use super::output::{Logs, Output, Result};
use crate::manifest::Pattern;
use crate::plan::Agree;

/// One value or more, unless the rule does not apply to the case.
pub(super) fn capture(agree: &Option<Agree>, logs: &Logs) -> Result<Vec<String>> {
    let Some(agree) = agree else { return Ok(Vec::new()) };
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
