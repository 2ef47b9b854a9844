//! `[golden]`: comparing the selected text with a stored copy.

use std::fmt::Display;
use std::path::Path;

use super::diff::Comparison;
use super::finished::{Finished, GoldenText};
use crate::measure::{each_line, redact};
use crate::paths::shown;
use crate::record::Gap;

/// The lines of a golden file, however it was saved.
pub fn parse(stored: &[u8]) -> Vec<String> {
    let mut lines = Vec::new();
    each_line(stored, |line| lines.push(line.to_owned())).expect("reading from memory cannot fail");
    lines
}

impl GoldenText<'_> {
    pub fn compare(&self, expected: &[String]) -> Result<(), String> {
        let Self { path, rule, lines } = *self;
        let comparison =
            Comparison { tolerance: rule.spec.tolerance, unordered: rule.spec.unordered };
        let diff = |expected: &[String]| comparison.diff(expected, lines, "line");
        // Blessed text is redacted already, and a second pass might change it.
        let Some(diff) = diff(expected).and_then(|_| diff(&redact(rule, expected.to_vec()))) else {
            return Ok(());
        };
        let (path, margin) = (shown(path), comparison.margin());
        Err(format!("output differs from {path}{margin} (- expected, + seen)\n{diff}"))
    }
}

/// Judges all attempts of a case. `read` gives a file, or `None` if there is none.
pub fn judge<E: Display>(finished: &mut Finished, read: fn(&Path) -> Result<Option<Vec<u8>>, E>) {
    let mut gap = None;
    let compared = finished.golden_texts().try_for_each(|text @ GoldenText { path, .. }| {
        let missing = format!("the golden file {} is missing", shown(path));
        match read(path).map_err(|error| error.to_string())? {
            Some(stored) => text.compare(&parse(&stored)),
            None if finished.case.overridden().is_empty() => {
                let former = finished.case.former_golden_path(path).map(|former| {
                    format!("\n{} is from another sweep: rename it, or delete it", shown(&former))
                });
                let former = former.unwrap_or_default();
                Err(format!("{missing}; run with --bless to write it{former}"))
            }
            None => {
                gap = Some(missing);
                Ok(())
            }
        }
    });
    if let Some(missing) = gap {
        finished.add_gap(Gap::NotCompared, &missing);
    }
    if let Err(reason) = compared {
        finished.fail(reason);
    }
}
