//! `[golden]`: selecting text from the output.

use std::cell::Cell;

use super::output::{Logs, Output, Result, clipped};
use crate::manifest::Pattern;
use crate::plain_text::{DIVIDER, holds_nan};
use crate::plan::Golden;

const REDACTED: &str = "[redacted]";

/// The kept lines of the output, redacted: what `--bless` stores. If any was redrawn, a `DIVIDER`
/// follows, and then the lines as the first release stored them.
pub(super) fn select(golden: &Golden, logs: &Logs) -> Result<Vec<String>> {
    let has_redrawn = Cell::new(false);
    let output = Output::of(logs, &golden.input)?.noting_redraws(&has_redrawn);
    let mut lines = kept_lines(golden, &output)?;
    if golden.spec.tolerance.is_some()
        && let Some(line) = lines.iter().find(|line| holds_nan(line))
    {
        let (place, line) = (&golden.spec.place, clipped(line));
        return Err(format!(
            "[golden] ({place}) selects a NaN, which is within no tolerance: '{line}'; if it is meant, add it to `redact`"
        ));
    }
    if has_redrawn.get()
        && let Ok(former) = kept_lines(golden, &output.ignoring_redraws())
    {
        lines.push(DIVIDER.to_owned());
        lines.extend(former);
    }
    Ok(lines)
}

fn kept_lines(golden: &Golden, output: &Output) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    match &golden.keep {
        Some(keep) if keep.spans_lines => lines = lines_touched(keep, &output.text()?),
        Some(keep) => lines = output.matching_lines(keep)?,
        None => output.each_line(|line| lines.push(line.to_owned()))?,
    }
    let mut lines = redact(golden, lines);
    if lines.iter().all(|line| line.replace(REDACTED, "").trim().is_empty()) {
        return Err(format!("[golden] ({}) selects no text", golden.spec.place));
    }
    if golden.spec.unordered {
        lines.sort();
    }
    Ok(lines)
}

pub fn redact(golden: &Golden, lines: Vec<String>) -> Vec<String> {
    golden.redact.iter().fold(lines, |lines, pattern| {
        let blank = |text: &String| pattern.regex.replace_all(text, REDACTED).into_owned();
        if pattern.spans_lines {
            blank(&(lines.join("\n") + "\n")).lines().map(str::to_owned).collect()
        } else {
            lines.iter().map(blank).collect()
        }
    })
}

fn lines_touched(pattern: &Pattern, text: &str) -> Vec<String> {
    let mut matches = pattern.regex.find_iter(text).peekable();
    let mut end = 0;
    let is_touched = |line: &&str| {
        let start = end;
        end += line.len() + 1;
        while matches.next_if(|found| found.end() <= start).is_some() {}
        matches.peek().is_some_and(|found| found.start() < end)
    };
    text.lines().filter(is_touched).map(str::to_owned).collect()
}
