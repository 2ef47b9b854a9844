//! `[golden]`: comparing the selected text with a stored copy.

use std::fmt::Display;
use std::path::Path;

use super::diff::Comparison;
use super::finished::{Finished, GoldenText};
use crate::measure::{each_line, redact};
use crate::paths::shown;
use crate::plan::Golden;
use crate::record::Gap;

/// The lines of a golden file, however it was saved.
pub fn parse(stored: &[u8]) -> Vec<String> {
    let mut lines = Vec::new();
    each_line(stored, |line| lines.push(line.to_owned())).expect("reading from memory cannot fail");
    lines
}

pub fn compare(
    golden: &Golden,
    path: &Path,
    expected: &[String],
    seen: &[String],
) -> Result<(), String> {
    let comparison =
        Comparison { tolerance: golden.spec.tolerance, unordered: golden.spec.unordered };
    // Blessed text is redacted already, and a second pass might change it.
    let diff = comparison
        .diff(expected, seen, "line")
        .and_then(|_| comparison.diff(&redact(golden, expected.to_vec()), seen, "line"));
    diff.map_or(Ok(()), |diff| {
        Err(format!(
            "output differs from {}{} (- expected, + seen)\n{diff}",
            shown(path),
            comparison.margin()
        ))
    })
}

/// Judges all attempts of a case. `read` gives a file, or `None` if there is none.
pub fn judge<E: Display>(finished: &mut Finished, read: fn(&Path) -> Result<Option<Vec<u8>>, E>) {
    let mut gap = None;
    let compared = finished.golden_texts().try_for_each(|GoldenText { path, rule, lines }| {
        let missing = format!("the golden file {} is missing", shown(path));
        match read(path).map_err(|error| error.to_string())? {
            Some(stored) => compare(rule, path, &parse(&stored), lines),
            None if finished.case.overridden().is_empty() => {
                let former = finished.case.former_golden_path(path).map(|former| {
                    format!("\n{} is from another sweep: rename it, or delete it", shown(&former))
                });
                Err(format!(
                    "{missing}; run with --bless to write it{}",
                    former.unwrap_or_default()
                ))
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
