//! `[golden]`: comparing the selected text with a stored copy.

use std::fmt::Display;
use std::path::Path;

use super::diff::DiffOptions;
use super::finished::{Finished, GoldenText};
use crate::measure::redact;
use crate::paths::shown;
use crate::plain_text::{Cleaner, DIVIDER, Redraws};
use crate::record::Gap;

/// The lines of a golden file, however it was saved.
pub fn parse(stored: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(stored).replace("\r\n", "\n");
    let mut cleaner = Cleaner::new(Redraws::Ignored);
    let lines = text.split_terminator(['\n', '\r']);
    lines
        .map(|line| {
            let mut cleaned = String::new();
            cleaner.push(line.as_bytes(), true, &mut cleaned);
            cleaned
        })
        .collect()
}

impl<'a> GoldenText<'a> {
    /// As a terminal shows them, and then perhaps as the first release stored them.
    fn readings(&self) -> impl Iterator<Item = &'a [String]> + use<'a> {
        self.lines.split(|line| line == DIVIDER)
    }

    /// The lines to store.
    pub fn blessed(&self) -> &'a [String] {
        self.readings().next().unwrap_or_default()
    }

    pub fn compare(&self, expected: &[String]) -> Result<(), String> {
        let Self { path, rule, .. } = *self;
        let options =
            DiffOptions { tolerance: rule.spec.tolerance, unordered: rule.spec.unordered };
        let diff_with = |lines| {
            let diff = options.diff(expected, lines, "line")?;
            // Blessed text is redacted already, and a second pass might change it.
            let redacted = (!rule.redact.is_empty()).then(|| redact(rule, expected.to_vec()));
            let redacted = redacted.filter(|redacted| redacted != expected);
            redacted.map_or(Some(diff), |redacted| options.diff(&redacted, lines, "line"))
        };
        let diffs = self.readings().map(diff_with).collect::<Option<Vec<_>>>();
        let Some([diff, ..]) = diffs.as_deref() else { return Ok(()) };
        let (path, margin) = (shown(path), options.margin());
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
