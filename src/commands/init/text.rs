//! Metrics in lines of text: numbers with a label before them or a unit after them.
//!
//! Numbers that are printed alike form a series. A series gets the simplest pattern that matches
//! its numbers and no others, so `loss` never reads `val loss`.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::{Regex, regex};

use super::findings::{Found, MOST_CANDIDATES, Source};
use super::vocabulary::{Kind, identifier, is_size, is_time, is_unit, unit_in};
use crate::manifest::{Decimal, NUMBER, value_before};
use crate::measure::parse_number;

const LONGEST_LINE: usize = 2000;

/// What may stand before a label: not a word that would be part of it.
const APART: &str = r"(?:^|\s\s|\t|[^\pL\s]\s|[^\w\s/.@-]|\d\S*\s)";

fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

static ANY_NUMBER: LazyLock<Regex> = LazyLock::new(|| compile(NUMBER));
/// The rest of a date, a time of day, a fraction, a range or a name.
static RUNS_ON: LazyLock<Regex> = LazyLock::new(|| compile(r"^(?:[:/-]\d|\w)"));
/// Up to three words, and what leads from them to the number.
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"\b(?P<words>\pL[\w@/.-]*(?: \pL[\w@/.-]*){0,2})",
        r"(?: ?[(\[](?P<note>[\pL%/]+)[)\]])?",
        r#"(?:(?P<sign>['"]?\s*[:=]\s*(?:tensor\(|\d+/\d+ \()?)|\s+)$"#,
    ))
});

/// What the numbers of a series have in common.
#[derive(PartialEq, Eq, Hash)]
struct Form<'a> {
    /// The first word of the line, which tells `train: loss 1` from `test: loss 2`.
    opening: &'a str,
    /// Patterns for the text on either side of the number.
    before: String,
    after: String,
}

struct Occurrence<'a> {
    /// The line up to the end of the number and its unit.
    lead: &'a str,
    number: &'a str,
    name: String,
    unit: Option<String>,
}

struct Series<'a> {
    numbers: Vec<&'a str>,
    last: Occurrence<'a>,
}

/// `in_json` are the metrics found as JSON, whose text looks like a label and a number too.
pub fn find(output: &str, in_json: &[Found]) -> Vec<Found> {
    let mut all = IndexMap::<Form, Series>::new();
    for line in output.lines().filter(|line| line.len() <= LONGEST_LINE) {
        for (form, last) in occurrences(line) {
            if let Some(series) = all.get_mut(&form) {
                series.numbers.push(last.number);
                series.last = last;
            } else if all.len() < MOST_CANDIDATES {
                all.insert(form, Series { numbers: vec![last.number], last });
            }
        }
    }
    all.retain(|form, series| {
        let is_same = |found: &Found| found.name.ends_with(&series.last.name);
        !(form.before.contains('"') && in_json.iter().any(is_same))
    });
    let found = all.iter().filter_map(|(form, series)| {
        let name = &series.last.name;
        let mut namesakes = all.iter().filter(|(_, other)| other.last.name == *name);
        read(form, series, namesakes.any(|(other, _)| other.opening != form.opening), output)
    });
    found.collect()
}

fn occurrences(line: &str) -> Vec<(Form<'_>, Occurrence<'_>)> {
    let (mut occurrences, mut used) = (Vec::new(), 0);
    for number in ANY_NUMBER.find_iter(line) {
        let (head, tail) = (&line[..number.start()], &line[number.end()..]);
        let is_in_word = head.ends_with(|c: char| c.is_alphanumeric() || "._/@".contains(c));
        if number.start() < used || is_in_word {
            continue;
        }
        let suffix =
            regex!(r"^ ?(%|×|\pL+(?:(?: ?/ ?| per )\pL+)*\b)").captures(tail).filter(|unit| {
                // In `step 3 min: 0.1`, the word is the next label.
                is_unit(&slashed(&unit[1])) && !tail[unit[0].len()..].starts_with([':', '='])
            });
        if suffix.is_none() && RUNS_ON.is_match(tail) {
            continue;
        }
        let label = LABEL.captures(&head[used..]);
        used = number.end() + suffix.as_ref().map_or(0, |suffix| suffix[0].len());

        let printed = suffix.as_ref().and_then(|suffix| Some(suffix.get(1)?.as_str()));
        let note = label.as_ref().and_then(|label| Some(label.name("note")?.as_str()));
        let words = label.as_ref().map_or("", |label| &label["words"]);
        let mut name = name_of(words);
        let unit = printed.or(note.filter(|note| is_unit(note))).or(unit_in(words)).map(slashed);
        let remark = note.filter(|note| !is_unit(note));
        name.extend(remark.map(|remark| format!("_{}", identifier(remark))));
        let kind = Kind::guess(&name, unit.as_deref());
        let is_signed = label.as_ref().is_some_and(|label| label.name("sign").is_some());
        let is_alone = line.trim() == number.as_str();
        if !is_signed && kind.better().is_none() && !is_alone {
            continue;
        }
        let is_unnamed = !is_signed && Kind::guess(&name, None).better().is_none();
        if kind.depends_on_the_machine() && (is_unnamed || name == "took") {
            // `resnet 12 ms` and `done in 12 ms` do not say what was measured.
            let measured = match unit.as_deref().and_then(|unit| unit.split_once('/')) {
                _ if kind == Kind::Speed => "throughput".to_owned(),
                Some((_, item)) => format!("time per {item}"),
                None => "time".to_owned(),
            };
            name = identifier(&format!("{} {measured}", name.trim_end_matches("took")));
        }
        let before = label.map_or_else(String::new, |label| loosely(&label[0], is_signed));
        let after = match printed {
            // Programs choose between `ms` and `s` as they go.
            Some(unit) if !before.is_empty() && (is_time(unit) || is_size(unit)) => {
                r" ?(?P<unit>\w+)".to_owned()
            }
            Some(unit @ ("%" | "×")) => format!(" ?{unit}"),
            Some(unit) => format!(r" ?{unit}\b"),
            None if is_alone => r"\s*$".to_owned(),
            None => String::new(),
        };
        let opening = regex!(r"\pL+").find(head).map_or("", |word| word.as_str());
        let occurrence = Occurrence { lead: &line[..used], number: number.as_str(), name, unit };
        occurrences.push((Form { opening, before, after }, occurrence));
    }
    occurrences
}

/// `img / s` and `tokens per second`, as units are written.
fn slashed(unit: &str) -> String {
    unit.replace(" per ", "/").replace(' ', "")
}

fn name_of(label: &str) -> String {
    let fillers = ["info", "debug", "the", "is", "was", "of", "in", "at", "with", "and"];
    let name = identifier(label);
    Vec::from_iter(name.split('_').filter(|word| !fillers.contains(word))).join("_")
}

/// A pattern for a label and what follows it, however the number is padded.
fn loosely(label: &str, is_signed: bool) -> String {
    let escaped = regex::escape(label.trim_end()).replace(r"\-", "-");
    let inner = regex!(r"\s+|\d+/\d+").replace_all(&escaped, |found: &regex::Captures| {
        if found[0].contains('/') { r"\d+/\d+" } else { r"\s+" }
    });
    format!(r"{inner}\s{}", if is_signed { '*' } else { '+' })
}

fn read(form: &Form, series: &Series, is_shared: bool, output: &str) -> Option<Found> {
    let Series { numbers, last } = series;
    let kind = Kind::guess(&last.name, last.unit.as_deref());
    if kind == Kind::Setting {
        return None;
    }
    // A group of thousands never follows a lone zero.
    let may_group = !numbers.iter().any(|number| number.trim_start_matches('-').starts_with("0,"));
    let decimals = [None, may_group.then_some(Decimal::Point), Some(Decimal::Comma)];
    let (decimal, values) = decimals.into_iter().find_map(|decimal| {
        let values = numbers.iter().map(|number| parse_number(number, decimal).ok());
        Some((decimal, values.collect::<Option<Vec<f64>>>()?))
    })?;
    let pattern = patterns(form).find(|pattern| matches_just(pattern, numbers, output))?;
    let opening = name_of(form.opening);
    Some(Found {
        name: match &last.name {
            name if is_shared && !name.starts_with(&opening) => format!("{opening}_{name}"),
            name => name.clone(),
        },
        source: Source::Regex(pattern),
        kind,
        unit: last.unit.clone(),
        decimal,
        matches: numbers.len(),
        is_finite: values.iter().all(|value| value.is_finite()),
        value: last.number.to_owned(),
        example: last.lead.to_owned(),
    })
}

/// From the simplest to the strictest.
fn patterns(Form { opening, before, after }: &Form) -> impl Iterator<Item = String> {
    let line = format!(r"^\PL*{opening}");
    let starts: Vec<String> = if before.is_empty() {
        let anywhere = (!after.ends_with('$')).then(String::new);
        anywhere.into_iter().chain([r"^\s*".to_owned(), format!(r"{line}\PL.*?")]).collect()
    } else {
        let within =
            [format!(r"{line}\PL*?\b"), format!(r"{line}\b.*?\b"), format!(r"{line}.*?{APART}")];
        [r"\b", r"^\s*", APART].map(str::to_owned).into_iter().chain(within).collect()
    };
    starts.into_iter().map(move |start| format!("{start}{before}{{{{ number }}}}{after}"))
}

/// Whether the pattern finds these very pieces of the output, and nothing else.
fn matches_just(pattern: &str, numbers: &[&str], output: &str) -> bool {
    let (before, after) = pattern.split_once("{{ number }}").unwrap_or((pattern, ""));
    Regex::new(&format!("{before}({}){after}", value_before(after))).is_ok_and(|regex| {
        let lines = output.lines().filter(|line| regex.is_match(line));
        let found = lines.flat_map(|line| regex.captures_iter(line));
        let places =
            found.filter_map(|found| Some(found.get(1)?.as_str().as_bytes().as_ptr_range()));
        places.eq(numbers.iter().map(|number| number.as_bytes().as_ptr_range()))
    })
}
