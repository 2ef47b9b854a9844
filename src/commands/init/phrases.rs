//! The results in one line of text: numbers that have a label before them or a unit after them.

use std::sync::LazyLock;

use regex::{Match, Regex, regex};

use super::lines::loosely;
use super::units::{self, Suffix, is_size};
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
    /// A `:` or `=` follows its label.
    is_signed: bool,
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
        let suffix = Suffix::past_spread(tail);
        // The rest of a date, a time of day, a fraction, a range, a name or a key.
        let runs_on = suffix.is_none() && regex!(r"^(?:[:/=-]\d|\w)").is_match(tail);
        if number.start() < used || is_in_word || runs_on {
            continue;
        }
        let mut phrase = Phrase::labelled(line, used, number, suffix);
        used = phrase.end;
        if is_statistic(&phrase.name) {
            phrase.take_subject(line, title);
        } else if head.trim().is_empty() && phrase.suffix.is_some() {
            phrase.take_later_label(line);
        }
        phrase.classify(line, title);
        if phrase.is_result(line) {
            phrases.push(phrase);
        }
    }
    phrases
}

impl<'a> Phrase<'a> {
    /// With any label between the offset `from` and the number.
    fn labelled(line: &'a str, from: usize, number: Match<'a>, suffix: Option<Suffix>) -> Self {
        let label = LABEL.captures(&line[from..number.start()]);
        let part = |name| label.as_ref().and_then(|it| it.name(name)).map_or("", |it| it.as_str());
        let (words, note, is_signed) = (part("words"), part("note"), !part("sign").is_empty());
        let written = label.as_ref().map_or("", |label| &label[0]);
        let remark = match units::in_brackets(note) {
            Some(_) => "",
            None => note.split(['±', '+']).next().unwrap_or_default(),
        };
        // A unit that is all of a label and has no sign belongs to something before it.
        let in_label = units::in_label(words).filter(|unit| is_signed || *unit != words);
        let unit =
            suffix.as_ref().map(|suffix| &*suffix.unit).or(units::in_brackets(note)).or(in_label);
        let after = match &suffix {
            Some(suffix) => &suffix.pattern,
            None if line.trim() == number.as_str() => r"\s*$",
            None => "",
        };
        Self {
            start: number.start() - written.len(),
            number_start: number.start(),
            end: number.end() + suffix.as_ref().map_or(0, |suffix| suffix.length),
            number: number.as_str(),
            name: name_of(&format!("{words} {remark}")),
            kind: Kind::Unknown,
            unit: unit.map(str::to_owned),
            is_signed,
            is_named: false,
            before: match written.trim_end() {
                "" => String::new(),
                label => format!(r"{}\s{}", loosely(label), if is_signed { '*' } else { '+' }),
            },
            after: after.to_owned(),
            suffix: suffix.map(|suffix| suffix.pattern),
        }
    }

    /// What an `avg` is the average of stands at the start of the line, or else in its title.
    fn take_subject(&mut self, line: &str, title: &str) {
        let opening = regex!(r"^\s*(\pL[\pL _/()\[\]]*):").captures(&line[..self.start]);
        let subject = opening.as_ref().map_or(title, |opening| &opening[1]);
        let words = subject.split(['(', '[']).next().unwrap_or_default();
        self.name = name_of(&format!("{words} {}", self.name));
        self.unit = self.unit.take().or(units::in_brackets(subject).map(str::to_owned));
        if opening.is_some() {
            self.before = format!(r"{}:.*?\b{}", loosely(subject), self.before);
        }
    }

    /// As in `3 seconds elapsed`.
    fn take_later_label(&mut self, line: &str) {
        if let Some(words) = regex!(r"^(?: \pL[\pL-]*){1,3}(?:\s\s|$)").find(&line[self.end..]) {
            self.name = name_of(words.as_str());
            self.after += &format!(r"{}\b", loosely(words.as_str().trim_end()));
            self.is_named = true;
        }
    }

    fn classify(&mut self, line: &str, title: &str) {
        let head = &line[..self.number_start];
        self.is_named |= is_telling(&self.name);
        // `Namespace(lr=0.1, max_time=`, and `NCCL_DEBUG=`.
        let options =
            regex!(r"(?i)\b(?:namespace|defaults|options|settings|args|arguments)[:(].*=");
        let variable = regex!(r"\b[A-Z\d]+(?:_[A-Z\d]+)+=$");
        // `for 10 s` and whatever time follows that, or `5 iterations, 10 s each`.
        let is_set = regex!(r"\b(?:for|every|within) (?:\d+ ?s\b.*)?$").is_match(head)
            || (&line[self.end..] == " each" && !self.number.contains('.'));
        self.kind = match Kind::guess(&self.name, self.unit.as_deref()) {
            _ if is_group_of_settings(&identifier(title)) || options.is_match(head) => {
                Kind::Setting
            }
            Kind::Unknown if variable.is_match(head) => Kind::Setting,
            Kind::Cost if is_set && !self.is_signed => Kind::Setting,
            kind => kind,
        };
        // `resnet 12 ms` and `it took 12 ms` do not say what was measured.
        let is_vague = ends_in("took", &self.name) || !(self.is_signed || self.is_named);
        if let Some(unit) =
            self.unit.as_deref().filter(|unit| !is_size(unit) && self.suffix.is_some())
            && is_vague
            && self.kind.depends_on_the_machine()
        {
            self.name =
                identifier(&format!("{} {}", self.name.trim_end_matches("took"), quantity(unit)));
        }
    }

    /// Most numbers in a sentence are none.
    fn is_result(&self, line: &str) -> bool {
        let is_spread = regex!(r"(?:±|\+/?-)(?:\(\S*\))?\s*$").is_match(&line[..self.number_start]);
        // As in `1000s of bytes`.
        let is_plural = !self.is_signed
            && line[self.end..].starts_with(" of ")
            && line[..self.end].ends_with("0s");
        let is_measured = self.kind.better().is_some() || (self.is_named && self.suffix.is_some());
        self.kind != Kind::Setting
            && !is_spread
            && !is_plural
            && (self.is_signed || is_measured || line.trim() == self.number)
    }
}
