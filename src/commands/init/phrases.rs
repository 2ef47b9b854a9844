//! The numbers in one line of text that have a label before them or a unit after them.

use std::sync::LazyLock;

use regex::{Regex, regex};

use super::lines::loosely;
use super::units::{self, SPREAD, Suffix, is_size};
use super::vocabulary::{
    Kind, ends_in, identifier, is_group_of_settings, is_statistic, is_telling, name_of, quantity,
};
use crate::manifest::NUMBER;

pub static ANY_NUMBER: LazyLock<Regex> = LazyLock::new(|| compile(NUMBER));

/// Up to four words, and what leads from them to the number.
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    compile(concat!(
        r"\b(?P<words>(?:\pL|\d+th\b)[\w@/.-]*(?: \pL[\w@/.-]*){0,3})",
        r"(?P<note> ?[(\[][\pL%/± …]{1,16}[)\]]| (?:±|\+/?-) [\pL ]{1,8})?",
        r#"(?:(?P<sign>['"]?\s*[:=|│]\s*(?:tensor\(|\d+/\d+ \()?)|\s+)$"#,
    ))
});

pub fn compile(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// A number with its label and its unit.
pub struct Phrase<'a> {
    /// Where in the line its label starts, where its number does, and where it ends.
    pub start: usize,
    pub number_start: usize,
    pub end: usize,
    pub number: &'a str,
    pub name: String,
    pub kind: Kind,
    pub unit: Option<String>,
    /// Its label says what was measured, and so is not the name of a benchmark.
    pub is_named: bool,
    /// Patterns for the text on either side of the number.
    pub before: String,
    pub after: String,
    /// The pattern of its unit alone, if one follows the number.
    pub suffix: Option<String>,
}

/// `title` is the line that this one is indented under.
pub fn phrases<'a>(line: &'a str, title: &str) -> Vec<Phrase<'a>> {
    let (mut phrases, mut used) = (Vec::new(), 0);
    for number in ANY_NUMBER.find_iter(line) {
        let (head, tail) = (&line[..number.start()], &line[number.end()..]);
        let is_in_word = head.ends_with(|c: char| c.is_alphanumeric() || "._/@".contains(c))
            || regex!(r"\d[:-]$").is_match(head);
        let is_spread = regex!(r"(?:±|\+/?-)(?:\(\S*\))?\s*$").is_match(head);
        let spread = units::spread(tail);
        let suffix = Suffix::of(&tail[spread..]).map(|suffix| match spread {
            0 => suffix,
            _ => Suffix {
                pattern: format!("{SPREAD}{}", suffix.pattern),
                length: spread + suffix.length,
                ..suffix
            },
        });
        // The rest of a date, a time of day, a fraction, a range, a name or a key.
        let runs_on = suffix.is_none() && regex!(r"^(?:[:/=-]\d|\w)").is_match(tail);
        if number.start() >= used && !is_in_word && !runs_on {
            let end = number.end() + suffix.as_ref().map_or(0, |suffix| suffix.length);
            phrases.extend(phrase(line, title, used, number, suffix).filter(|_| !is_spread));
            used = end;
        }
    }
    phrases
}

/// As in `Namespace(lr=0.1, max_time=` and `(defaults: min_time=`.
fn lists_settings(head: &str) -> bool {
    regex!(r"(?i)\b(?:namespace|defaults|options|settings|args|arguments)[:(].*=").is_match(head)
}

/// The label of the number is after the offset `from`.
fn phrase<'a>(
    line: &'a str,
    title: &str,
    from: usize,
    number: regex::Match<'a>,
    suffix: Option<Suffix>,
) -> Option<Phrase<'a>> {
    let head = &line[..number.start()];
    let end = number.end() + suffix.as_ref().map_or(0, |suffix| suffix.length);
    let label = LABEL.captures(&head[from..]);
    let part = |name| label.as_ref().and_then(|it| it.name(name)).map_or("", |it| it.as_str());
    let (words, note, is_signed) = (part("words"), part("note"), !part("sign").is_empty());
    let start = number.start() - label.as_ref().map_or(0, |label| label[0].len());
    let written = line[start..number.start()].trim_end();

    let mut unit = suffix.as_ref().map(|suffix| suffix.unit.as_str());
    unit = unit
        .or(units::in_brackets(note))
        .or(units::in_label(words).filter(|unit| is_signed || *unit != words));
    let remark = if units::in_brackets(note).is_some() { "" } else { note };
    let mut name =
        name_of(&format!("{words} {}", remark.split(['±', '+']).next().unwrap_or_default()));
    let mut before = match written {
        "" => String::new(),
        _ => format!(r"{}\s{}", loosely(written), if is_signed { '*' } else { '+' }),
    };
    let mut after = suffix.as_ref().map(|suffix| suffix.pattern.clone()).unwrap_or_default();

    if is_statistic(&name) {
        // Of what, the start of the line says, or else its title.
        let opening = regex!(r"^\s*(\pL[\pL _/()\[\]]*):").captures(&line[..start]);
        let opening = opening.and_then(|opening| Some(opening.get(1)?.as_str()));
        let subject = opening.unwrap_or(title);
        let of_subject = units::in_brackets(subject);
        name = name_of(&format!("{} {name}", subject.replace(of_subject.unwrap_or("\n"), "")));
        unit = unit.or(of_subject);
        if opening.is_some() {
            before = format!(r"{}:.*?\b{before}", loosely(subject));
        }
    } else if head.trim().is_empty() && suffix.is_some() {
        // As in `3 seconds elapsed`.
        if let Some(words) = regex!(r"^(?: \pL[\pL-]*){1,3}(?:\s\s|$)").find(&line[end..]) {
            name = name_of(words.as_str());
            after += &format!(r"{}\b", loosely(words.as_str().trim_end()));
        }
    }

    let is_named = is_telling(&name) || (written.is_empty() && !name.is_empty());
    let is_variable = part("sign") == "=" && regex!(r"^[A-Z\d]+(?:_[A-Z\d]+)+$").is_match(words);
    let kind = match Kind::guess(&name, unit) {
        _ if is_group_of_settings(&identifier(title)) || lists_settings(head) => Kind::Setting,
        Kind::Unknown if is_variable => Kind::Setting,
        Kind::Cost if !is_signed && ends_in("for every within", &name) => Kind::Setting,
        // As in `the numbers are in 1000s of bytes`.
        Kind::Cost if !is_signed && !is_named && line[end..].starts_with(" of ") => return None,
        // In `900 requests in 10 s`, either number may be the one that was set.
        Kind::Cost if regex!(r"(?:^|\s)\d+ [^,:=]* in $").is_match(head) => Kind::Unknown,
        kind => kind,
    };
    let is_alone = line.trim() == number.as_str();
    let is_measured = kind.better().is_some() || (is_named && suffix.is_some());
    if !is_signed && !is_measured && !is_alone {
        return None;
    }
    if is_alone {
        after = r"\s*$".to_owned();
    }
    if let Some(unit) = unit.filter(|unit| kind.depends_on_the_machine() && !is_size(unit))
        && (name == "took" || name.ends_with("_took") || !(is_signed || is_named))
        && !written.contains(unit)
    {
        name = identifier(&format!("{} {}", name.trim_end_matches("took"), quantity(unit)));
    }
    Some(Phrase {
        start,
        number_start: number.start(),
        end,
        number: number.as_str(),
        unit: unit.map(str::to_owned),
        suffix: suffix.map(|suffix| suffix.pattern),
        name,
        kind,
        is_named,
        before,
        after,
    })
}
