//! The output as lines: whether a pattern reads the right ones, and the headings above them.

use regex::{Captures, Regex, regex};

use super::phrases::phrases;
use super::points::{Column, Points, Repeats};

use crate::manifest::value_before;

pub const LONGEST_LINE: usize = 2000;

/// How far above its first value a heading can be.
const HEADING_REACH: usize = 60;

/// Where a pattern has its value.
pub const VALUE: &str = "{{ number }}";

/// Whether the pattern finds these very pieces of the lines, and nothing else.
pub fn matches_just<'a>(
    pattern: &str,
    numbers: impl Iterator<Item = &'a str>,
    lines: &[&str],
) -> bool {
    let (before, after) = pattern.split_once(VALUE).unwrap_or((pattern, ""));
    Regex::new(&format!("{before}(?P<value>{}){after}", value_before(after))).is_ok_and(|regex| {
        let lines = lines.iter().filter(|line| regex.is_match(line));
        let found = lines.flat_map(|line| regex.captures_iter(line));
        let found = found.filter_map(|found| Some(found.name("value")?.as_str()));
        let place = |text: &str| text.as_bytes().as_ptr_range();
        found.map(place).eq(numbers.map(place))
    })
}

/// A pattern for the text, however it is padded.
pub fn loosely(text: &str) -> String {
    let escaped = regex::escape(text).replace(r"\-", "-").replace(r"\#", "#");
    let loosened = regex!(r"\s+|\d+/\d+").replace_all(&escaped, |found: &Captures| {
        if found[0].contains('/') { r"\d+/\d+" } else { r"\s+" }
    });
    loosened.into_owned()
}

/// The points of values on the lines `at`, and a `heading` if the lines alone do not tell them apart.
pub fn points(
    lines: &[&str],
    at: &[usize],
    columns: &[Column],
    is_list: bool,
) -> (Points, Option<String>) {
    let plain = Points::of(at.len(), columns, is_list);
    if plain.repeats != Repeats::Unexplained {
        return (plain, None);
    }
    // The farthest first, as a benchmark's name comes before whatever else it prints.
    let above = &lines[at[0].saturating_sub(HEADING_REACH)..at[0]];
    let forms = indexmap::IndexSet::<_>::from_iter(above.iter().flat_map(|it| heading_forms(it)));
    let with_heading = forms.into_iter().find_map(|(label, [before, inside, after])| {
        let regex = Regex::new(&format!("{before}({inside}){after}")).ok()?;
        let heading = Column { label: label.to_owned(), cells: headings(&regex, lines, at)? };
        if heading.cells.iter().any(|text| has_result(text)) {
            return None;
        }
        let points = Points::of(at.len(), &[columns, &[heading]].concat(), is_list);
        let group = points.capture(columns.len(), &inside);
        let heading = group.map(|group| format!("{before}{group}{after}"));
        (points.repeats != Repeats::Unexplained).then_some((points, heading))
    });
    with_heading.unwrap_or((plain, None))
}

fn has_result(text: &str) -> bool {
    phrases(text, "").iter().any(|it| it.number.contains('.'))
}

/// The ways in which a line could be a heading: a label, and the patterns before, of and after its text.
fn heading_forms(line: &str) -> Vec<(&str, [String; 3])> {
    let mut forms = Vec::new();
    let mut add = |label, before: &str, inside: &str, after: &str| {
        forms.push((label, [before, inside, after].map(str::to_owned)));
    };
    let end = r"[\s:=*#-]*$";
    if let Some(found) = regex!(r"^\W*(\pL+)[\s:=]+(\d+: )?\S").captures(line) {
        let (word, index) = (found.get(1).map_or("", |it| it.as_str()), found.get(2));
        let index = if index.is_some() { r"\d+: " } else { "" };
        add(word, &format!(r"^\W*{word}[\s:=]+{index}"), ".+?", end);
    }
    if let Some(rule) = regex!(r"^[=*#\[-]").find(line) {
        add("", &format!(r"^{}+\s*", loosely(rule.as_str())), r"\w.*?", r"[\s:=*#\]-]*$");
    } else if regex!(r"^\w[^\s=]*$").is_match(line) {
        add("", "^", r"\w[^\s=]*?", ":?$");
    }
    if regex!(r"^\w[^:=]*:?$").is_match(line) {
        add("", "^", r"\w[^:=]*?", ":?$");
    }
    forms
}

/// What the last match above each of the lines `at` captures. A heading is none of those lines.
fn headings<'a>(regex: &Regex, lines: &[&'a str], at: &[usize]) -> Option<Vec<&'a str>> {
    let (mut searched, mut last) = (0, None);
    let heading = |&at: &usize| {
        let nearest = lines[searched..at].iter().rev().find_map(|line| regex.captures(line));
        last = nearest.and_then(|found| Some(found.get(1)?.as_str())).or(last);
        searched = at;
        last.filter(|_| !regex.is_match(lines[at]))
    };
    at.iter().map(heading).collect()
}
