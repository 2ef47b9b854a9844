//! An attempt's output, sifted once for all its patterns.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::path::{Path, PathBuf};

use super::blocks::{Kind, SIZES, each_block};
use super::matcher::Matcher;
use crate::execute::Attempt;
use crate::manifest::{Pattern, Streams};
use crate::measure::read::Slot;
use crate::paths::shown;
use crate::plan::{Input, Origin, Query, Recipe};
use crate::record::Copies;

/// The parts of a file in which a pattern may match.
type Parts = Vec<Range<u64>>;

/// An attempt, and where in its large files each pattern is worth trying.
pub struct Logs<'a> {
    attempt: &'a Attempt,
    pub(super) copies: &'a Copies,
    /// By file, and then by regex.
    parts: HashMap<PathBuf, HashMap<String, Parts>>,
}

impl<'a> Logs<'a> {
    pub fn sift(recipe: &Recipe, attempt: &'a Attempt, copies: &'a Copies) -> Self {
        let checks = &recipe.checks;
        let expects = checks.expect.iter().map(|rule| (&rule.pattern, &rule.input));
        let agreements = checks.agree.iter().flatten().map(|rule| (&rule.pattern, &rule.input));
        let kept = checks.golden.iter().filter_map(|rule| Some((rule.keep.as_ref()?, &rule.input)));
        let is_large_file = |file: &PathBuf| file.metadata().is_ok_and(|it| is_large(it.len()));
        let has_large = |input| files(attempt, copies, input).iter().flatten().any(is_large_file);
        let metrics = Vec::from_iter(checks.metrics.iter().filter_map(|rule| match &rule.origin {
            Origin::Read(Query::Regex { pattern, headings }, input)
                if headings.is_empty() && has_large(input) =>
            {
                Some((Slot::of(pattern).sieve().clone(), input))
            }
            _ => None,
        }));
        let metrics = metrics.iter().map(|(pattern, input)| (pattern, *input));
        let mut readers = HashMap::<_, Vec<_>>::new();
        for (pattern, input) in expects.chain(agreements).chain(kept).chain(metrics) {
            for file in
                files(attempt, copies, input).into_iter().flatten().filter(|_| !pattern.spans_lines)
            {
                readers.entry(file).or_default().push(pattern);
            }
        }
        let shared = readers
            .into_iter()
            .filter(|(file, patterns)| patterns.len() > 1 && is_large_file(file));
        // The checks themselves say so if a file cannot be read.
        let parts = shared.filter_map(|(file, patterns)| {
            let parts = sift(&file, &patterns).ok()?;
            Some((file, parts))
        });
        Self { attempt, copies, parts: parts.collect() }
    }

    /// `None` if all of the file has to be searched.
    pub fn parts(&self, file: &Path, pattern: &Pattern) -> Option<&[Range<u64>]> {
        Some(self.parts.get(file)?.get(pattern.regex.as_str())?)
    }
}

impl Deref for Logs<'_> {
    type Target = Attempt;

    fn deref(&self) -> &Attempt {
        self.attempt
    }
}

pub fn files(attempt: &Attempt, copies: &Copies, input: &Input) -> Result<Vec<PathBuf>, String> {
    match input.path().and_then(|path| copies.get_key_value(path)) {
        Some((path, copies)) if copies.is_empty() => {
            return Err(format!("the program did not write {}", shown(path)));
        }
        Some((_, copies)) => return Ok(copies.clone()),
        None => {}
    }
    Ok(match input {
        Input::Streams(Streams::Stdout) => vec![attempt.stdout()],
        Input::Streams(Streams::Stderr) => vec![attempt.stderr()],
        Input::Streams(Streams::Both) => vec![attempt.stdout(), attempt.stderr()],
        Input::File(path) => vec![path.clone()],
        Input::Files(glob) => match glob.matches()? {
            files if files.is_empty() => return Err(format!("no file matches {glob}")),
            files => files,
        },
    })
}

/// Whether a file of this many bytes repays studying patterns.
pub fn is_large(bytes: u64) -> bool {
    bytes > SIZES.block as u64
}

fn sift(file: &Path, patterns: &[&Pattern]) -> io::Result<HashMap<String, Parts>> {
    let matchers = Vec::from_iter(patterns.iter().map(|pattern| Matcher::studied(&pattern.regex)));
    let mut found = vec![Parts::new(); patterns.len()];
    each_block(File::open(file)?, SIZES, |block| {
        for (matcher, parts) in matchers.iter().zip(&mut found) {
            if block.kind != Kind::Lines || matcher.may_match(block.text) {
                match parts.last_mut().filter(|last| last.end == block.source.start) {
                    Some(last) => last.end = block.source.end,
                    None => parts.push(block.source.clone()),
                }
            }
        }
    })?;
    Ok(patterns.iter().map(|pattern| pattern.regex.as_str().to_owned()).zip(found).collect())
}
