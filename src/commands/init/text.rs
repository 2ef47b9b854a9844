//! Metrics in lines of text.
//!
//! Numbers that are printed alike form a series. It gets points if the start of each line says
//! what was measured. Otherwise it gets the simplest pattern that matches its numbers and no
//! others, so `loss` never reads `val loss`.

use std::collections::HashSet;
use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::{Regex, regex};

use super::findings::MOST_CANDIDATES;
use super::found::{Found, Source};
use super::lines::{self, LONGEST_LINE, VALUE, loosely, matches_just};
use super::phrases::{Phrase, compile, phrases};
use super::points::{Points, Repeats};
use super::surroundings::Surroundings;
use super::units::dimension;
use super::vocabulary::{COUNTERS, Kind, name_of, quantity};
use crate::grouping::grouped;

/// What may stand before a label: not a word that would be part of it.
const APART: &str = r"(?:^|\s\s|\t|[^\pL\s]\s|[^\w\s/.@-]|\d\S*\s)";

/// A counter and its value.
static STEP: LazyLock<Regex> = LazyLock::new(|| {
    let counters = COUNTERS.replace(' ', "|");
    compile(&format!(r#"(?i)(?:^|[^\pL/])(?:{counters})[ :=#\[('"]{{1,8}}\d[\d.]*"#))
});

struct Occurrence<'a> {
    phrase: Phrase<'a>,
    line: &'a str,
    /// The index of the line.
    at: usize,
    /// Where the line's first result starts, if that is an earlier one.
    first: Option<usize>,
    /// Where its last one ends.
    rest: usize,
    is_step: bool,
}

fn is_progress_bar(line: &str) -> bool {
    regex!(r"^\s*\d+/\d+\s|\d%\|").is_match(line)
}

impl Occurrence<'_> {
    /// The first word of the line, which tells `train: loss 1` from `test: loss 2`.
    fn first_word(&self) -> &str {
        let head = &self.line[..self.phrase.number_start];
        regex!(r"\b\pL+").find(head).map_or("", |word| word.as_str())
    }
}

type Series<'s, 'a> = Vec<&'s Occurrence<'a>>;

/// Passes over the lines that are `taken` as a table or as JSON.
pub fn find(lines: &[&str], taken: &HashSet<usize>) -> Vec<Found> {
    let all = occurrences(lines, taken);
    let (mut found, mut rest) = (Vec::new(), Vec::new());
    // In `sort: 3 ms` and `scan: 5 ms`, the labels are the names of benchmarks.
    for (shape, series) in grouped(all.iter().map(|it| (benchmark_shape(it), it))) {
        let unnamed = series.iter().filter(|it| !it.phrase.is_named).count();
        let are_benchmarks = shape.is_some() && 2 * unnamed > series.len();
        match are_benchmarks.then(|| with_points(&series, lines, false)).flatten() {
            Some(metric) => found.push((series[0].at, metric)),
            None => rest.extend(series),
        }
    }
    rest.sort_by_key(|it| (it.at, it.phrase.start));

    let form = |it: &Phrase| (it.before.clone(), it.name.clone(), dimension(it.unit.as_deref()));
    let alike = grouped(rest.into_iter().map(|it| (form(&it.phrase), it)));
    for series in alike.into_values().take(MOST_CANDIDATES) {
        let is_log = series.iter().any(|it| it.is_step);
        if let Some(metric) = (!is_log).then(|| with_points(&series, lines, true)).flatten() {
            found.push((series[0].at, metric));
            continue;
        }
        let kinds_of_line = grouped(series.iter().map(|it| (it.first_word(), *it)));
        for (word, series) in kinds_of_line.iter().take(MOST_CANDIDATES) {
            let metric = with_points(series, lines, true).or_else(|| without_points(series, lines));
            let Some(mut metric) = metric else { continue };
            if kinds_of_line.len() > 1 && !metric.name.starts_with(&name_of(word)) {
                metric.name = name_of(&format!("{word} {}", metric.name));
            }
            found.push((series[0].at, metric));
        }
    }
    found.sort_by_key(|(at, _)| *at);
    found.into_iter().map(|(_, metric)| metric).collect()
}

fn occurrences<'a>(lines: &[&'a str], taken: &HashSet<usize>) -> Vec<Occurrence<'a>> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let (mut all, mut title) = (Vec::new(), "");
    for (at, &line) in lines.iter().enumerate() {
        if indent(line) <= indent(title) {
            title = "";
        }
        if line.trim_end().ends_with(':') {
            title = line;
        }
        // A warm-up is no result, and nor is the time that `cargo run` took to build.
        let is_preparation = regex!(r"(?i)^\W*warm(?:ing)?[ -]?up| target\(s\) in ").is_match(line);
        if line.len() > LONGEST_LINE || taken.contains(&at) || is_preparation {
            continue;
        }
        let phrases = phrases(line, title);
        let dimensions = Vec::from_iter(phrases.iter().map(|it| dimension(it.unit.as_deref())));
        let Some(rest) = phrases.last().map(|phrase| phrase.end) else { continue };
        let (mut first, is_step) = (None, STEP.is_match(line) || is_progress_bar(line));
        for (mut phrase, own) in phrases.into_iter().zip(&dimensions) {
            let earlier = first;
            if phrase.unit.is_some() || phrase.kind != Kind::Unknown {
                first.get_or_insert(phrase.start);
            }
            // In `3 ms [User: 1 ms]`, the second is a detail of the first.
            let is_aside =
                regex!(r"[(\[][^)\]]*$").is_match(&line[earlier.unwrap_or(0)..phrase.start]);
            if earlier.is_some() && is_aside && !phrase.is_named {
                phrase.kind = Kind::Unknown;
            }
            // With only its unit to go by, it would be mistaken for another number in that unit.
            let is_alone = dimensions.iter().filter(|other| *other == own).count() == 1;
            if is_alone || earlier.is_none() || !phrase.before.is_empty() {
                all.push(Occurrence { phrase, line, at, first: earlier, rest, is_step });
            }
        }
    }
    all
}

/// What lines have in common if each is a benchmark's name and then its result.
fn benchmark_shape(it: &Occurrence) -> Option<(String, Option<usize>)> {
    let head = it.line[..it.phrase.number_start].trim_end();
    let words = (!head.ends_with([':', '='])).then(|| Surroundings::width(head));
    let may_be = it.phrase.suffix.is_some() && it.first.is_none() && !it.is_step;
    (may_be && !head.is_empty() && it.phrase.kind.depends_on_the_machine())
        .then(|| (dimension(it.phrase.unit.as_deref()), words))
}

/// One metric with a point for each opening of a line, or for each heading. Without `is_labelled`,
/// the labels are part of those openings.
fn with_points(series: &Series, lines: &[&str], is_labelled: bool) -> Option<Found> {
    let (Occurrence { phrase: last, first, .. }, [_, ..]) = series.split_last()? else {
        return None;
    };
    let opening = Surroundings::before(series.iter().map(|it| {
        let own = if is_labelled { it.phrase.start } else { it.phrase.number_start };
        &it.line[..it.first.unwrap_or(own)]
    }));
    let at = Vec::from_iter(series.iter().map(|it| it.at));
    let ending = Surroundings::after(series.iter().map(|it| &it.line[it.rest..]));
    let (mut points, heading) = lines::points(lines, &at, &opening.columns, false);
    let mut rest = String::new();
    if points.repeats == Repeats::Unexplained {
        points = Points::of(at.len(), &[&opening.columns[..], &ending.columns].concat(), false);
        if points.by.iter().any(|(index, _)| *index >= opening.columns.len()) {
            rest = format!(r".*?{}\s*$", ending.pattern(&points, opening.columns.len()));
        }
    }
    let is_log = series.iter().any(|it| it.is_step);
    if points.by.is_empty() || (is_log && points.repeats == Repeats::Unexplained) {
        return None;
    }
    let (before, after) = match is_labelled {
        true => (last.before.as_str(), any_of(series, |it| Some(&it.after))),
        false => ("", any_of(series, |it| it.suffix.as_ref())),
    };
    let gaps: &[&str] = if first.is_some() { &[r".*?\b", &format!(".*?{APART}")] } else { &[""] };
    let opening = opening.pattern(&points, 0);
    let patterns = gaps.iter().map(|gap| format!("{opening}{gap}{before}{VALUE}{after}{rest}"));
    let mut found = Found { heading, ..read(series, patterns, points, lines)? };
    if !is_labelled {
        found.name = quantity(last.unit.as_deref()?);
    }
    Some(found)
}

fn without_points(series: &Series, lines: &[&str]) -> Option<Found> {
    let last = series.last()?;
    let (before, after) = (&last.phrase.before, any_of(series, |it| Some(&it.after)));
    let line = format!(r"^\PL*{}", loosely(last.first_word()));
    // From the simplest to the strictest.
    let starts: Vec<String> = if before.is_empty() {
        let anywhere = (!after.ends_with('$')).then(String::new);
        anywhere.into_iter().chain([r"^\s*".to_owned(), format!(r"{line}\PL.*?")]).collect()
    } else {
        let within =
            [format!(r"{line}\PL*?\b"), format!(r"{line}\b.*?\b"), format!(r"{line}.*?{APART}")];
        [r"\b", r"^\s*", APART].map(str::to_owned).into_iter().chain(within).collect()
    };
    let patterns = starts.into_iter().map(|start| format!("{start}{before}{VALUE}{after}"));
    let opening = Surroundings::before(series.iter().map(|it| &it.line[..it.phrase.start]));
    let at = Vec::from_iter(series.iter().map(|it| it.at));
    let is_counted = || {
        let (points, _) = lines::points(lines, &at, &opening.columns, false);
        points.by.is_empty() && points.repeats == Repeats::Steps
    };
    // A counter that starts again is counting something else.
    let steps =
        series.iter().map(|it| Vec::from_iter(STEP.find_iter(it.line).map(|it| it.as_str())));
    let never_restarts = HashSet::<_>::from_iter(steps).len() == series.len();
    let repeats = match series.len() {
        1 => Repeats::None,
        _ if is_progress_bar(last.line) || never_restarts || is_counted() => Repeats::Steps,
        _ => Repeats::Unexplained,
    };
    read(series, patterns, Points { repeats, ..Points::default() }, lines)
}

/// The pattern that follows all the numbers. Where units are spelt in several ways, any word.
fn any_of(series: &Series, pattern: impl for<'p> Fn(&'p Phrase) -> Option<&'p String>) -> String {
    let patterns = IndexSet::<_>::from_iter(series.iter().filter_map(|it| pattern(&it.phrase)));
    match patterns.len() {
        1 => patterns[0].clone(),
        _ => r" ?(?P<unit>[\pL/]+)".to_owned(),
    }
}

fn read(
    series: &Series,
    mut patterns: impl Iterator<Item = String>,
    points: Points,
    lines: &[&str],
) -> Option<Found> {
    let numbers = || series.iter().map(|it| it.phrase.number);
    let pattern = patterns.find(|pattern| matches_just(pattern, numbers(), lines))?;
    let Occurrence { phrase, line, .. } = series.last()?;
    let values =
        Vec::from_iter(series.iter().map(|it| (it.phrase.number, it.phrase.unit.as_deref())));
    let found = Found::new(&phrase.name, Source::Regex(pattern), &values, points)?;
    Some(Found { kind: phrase.kind, example: line[..phrase.end].to_owned(), ..found })
}
