//! Patterns: regular expressions or literal text, with values placed in them.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use regex::{Captures, Match, Regex, RegexBuilder, regex};

use super::expression::{Expression, Scope};
use super::template::{Piece, Template};
use crate::manifest::tree::{FromNode, Names, Node};
use crate::manifest::{Place, Result};

/// What `{{ number }}` matches. It takes in the ambiguous spellings too, such as `12,5`, so that
/// they are refused whole instead of being read in part.
pub const NUMBER: &str = concat!(
    r"[-+−]?(?:(?:",
    r"[1-9][0-9]{0,2}(?:(?:\.[0-9]{3})+,[0-9]+|(?:\.[0-9]{3}){2,})",
    r"|[0-9]+(?:[_,][0-9]+)*(?:\.[0-9]+)*\.?",
    r"|\.[0-9]+",
    r")(?:[eEdD][-+]?[0-9]+)?|(?i-u:\b(?:nan|inf(?:inity)?)\b))",
);

/// Digits that are no one number: `2:05.31`, `1m30.5`, `1'000`, `64x64`, `0xff`.
const JOINED: &str = concat!(
    r"[-+−]?(?-u:\b)",
    r"(?:0[xX][0-9a-fA-F]+|[0-9]+(?:(?:[:'’hmx]|min)[0-9]+)+(?:\.[0-9]+)?)",
);

/// Thousands set apart by a space that does not break, or by a thin one.
const SPACED: &str = r"[-+−]?[1-9][0-9]{0,2}(?:[\xa0\u2007\u2009\u202f][0-9]{3})+(?:[.,][0-9]+)?";

/// What `{{ number }}` matches where it is the value and `rest` follows it. Joined digits are taken
/// whole, and so refused, unless the pattern spells out what joins them.
pub fn value_before(rest: &str) -> String {
    let starts_with_joiner = regex!(r"^(?:\((?:\?:|\?P?<\w+>)?|[\[\\])*[:'’hmx]");
    match starts_with_joiner.is_match(rest) {
        true => format!("{SPACED}|{NUMBER}|{JOINED}"),
        false => format!("{SPACED}|{JOINED}|{NUMBER}"),
    }
}

/// Bounds the memory of a sweep in which every case has patterns of its own.
const CACHED_PATTERNS: usize = 512;

pub struct PatternTemplate {
    template: Template,
    is_literal: bool,
    /// Its `{{ number }}` is read, not only matched.
    gives_value: bool,
    /// If it is the same in every case.
    fixed: Option<Pattern>,
}

#[derive(Clone)]
pub struct Pattern {
    pub regex: Arc<Regex>,
    pub place: Place,
    /// It holds `\n`, so it sees the whole text instead of a line at a time.
    pub spans_lines: bool,
    written: String,
}

impl PatternTemplate {
    pub fn read(node: &Node, names: &Names, is_literal: bool) -> Result<Self> {
        let names = [names, &["number".to_owned()]].concat();
        Self::new(Template::from_node(node, &names)?, is_literal, false)
    }

    fn new(template: Template, is_literal: bool, gives_value: bool) -> Result<Self> {
        let mut pattern = Self { template, is_literal, gives_value, fixed: None };
        // Even a pattern that no case will use must be valid.
        if pattern.template.expressions().count() == pattern.numbers() {
            pattern.fixed = Some(pattern.render(&Scope::default())?);
        }
        Ok(pattern)
    }

    fn numbers(&self) -> usize {
        self.template.expressions().filter(|expression| expression.text == "number").count()
    }

    /// Refuses to guess which of several numbers is the value, or to read only the end of one.
    pub fn with_one_value(self) -> Result<Self> {
        if self.numbers() > 1 {
            let error = self.template.place.error("only one {{ number }} can be the value");
            return Err(error.help(r"write \S+ for the others"));
        }
        // Ends a pattern that can take digits, and would leave only the last one to a number after it.
        let greedy_end = || regex!(r"(?:^|[^\\])(?:\\\\)*((?:\.|\\[Sw])[*+])(?:(?:\\s| )[*?])?$");
        for pair in self.template.pieces.windows(2) {
            if let [Piece::Text(before), Piece::Expression(expression)] = pair
                && expression.text == "number"
                && let Some(found) = greedy_end().captures(before)
            {
                let greedy = &found[1];
                let problem = format!("`{greedy}` would take all of the number but its last digit");
                return Err(self.template.place.error(problem).help(format!(
                    r"write `{greedy}?` to stop at the first number, or `{greedy}\s` to stop at a space"
                )));
            }
        }
        Self::new(self.template, self.is_literal, true)
    }

    pub fn render(&self, scope: &Scope) -> Result<Pattern> {
        let text_of = |expression: &Expression| expression.as_text(expression.evaluate(scope)?);
        self.fixed.clone().map_or_else(|| self.render_with(&text_of), Ok)
    }

    /// As in any case, but for the values placed in it. `None` if it names no group of its own.
    pub fn with_named_groups(&self) -> Option<Pattern> {
        let may_name = |piece: &Piece| matches!(piece, Piece::Text(text) if text.contains('<'));
        self.template.pieces.iter().find(|piece| may_name(piece))?;
        self.render_with(&|_| Ok("1".to_owned())).ok()
    }

    fn render_with(&self, text_of: &dyn Fn(&Expression) -> Result<String>) -> Result<Pattern> {
        let (mut regex, mut written) = (String::new(), String::new());
        let mut group = "?P<value>";
        for (index, piece) in self.template.pieces.iter().enumerate() {
            let (text, is_literal) = match piece {
                Piece::Expression(expression) if expression.text == "number" => {
                    let number = match self.template.pieces.get(index + 1) {
                        _ if !self.gives_value => NUMBER.to_owned(),
                        Some(Piece::Text(rest)) => value_before(rest),
                        _ => value_before(""),
                    };
                    regex += &format!("({}{number})", std::mem::replace(&mut group, "?:"));
                    written += "{{ number }}";
                    continue;
                }
                Piece::Expression(expression) => (text_of(expression)?, true),
                Piece::Text(text) => (text.clone(), self.is_literal),
            };
            written += &text;
            regex += &if is_literal { regex::escape(&text) } else { text };
        }
        let place = &self.template.place;
        if regex.is_empty() {
            return Err(place.error("this pattern is empty, so it would match anything"));
        }
        let spans_lines = regex.contains('\n') || regex.replace(r"\\", "").contains(r"\n");
        let regex = compile(regex).map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            let error = place.error(format!("not a valid regular expression: {cause}"));
            error.help(r"put a \ before any of ( ) [ ] { } . * + ? | that stands for itself")
        })?;
        Ok(Pattern { regex, place: place.clone(), spans_lines, written })
    }
}

fn compile(text: String) -> Result<Arc<Regex>, regex::Error> {
    static CACHE: LazyLock<Mutex<HashMap<String, Arc<Regex>>>> = LazyLock::new(Mutex::default);
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(regex) = cache.get(&text) {
        return Ok(regex.clone());
    }
    let regex = Arc::new(RegexBuilder::new(&text).multi_line(true).build()?);
    if cache.len() == CACHED_PATTERNS {
        cache.clear();
    }
    cache.insert(text, regex.clone());
    Ok(regex)
}

impl FromNode for PatternTemplate {
    fn from_node(node: &Node, names: &Names) -> Result<Self> {
        Self::read(node, names, false)
    }
}

impl Pattern {
    pub fn has_group(&self, name: &str) -> bool {
        self.regex.capture_names().flatten().any(|group| group == name)
    }

    /// Another regex that goes by this one's name and place.
    pub fn with_regex(&self, regex: String) -> Option<Self> {
        Some(Self { regex: compile(regex).ok()?, ..self.clone() })
    }

    /// Refuses a pattern with nothing to take a value from.
    pub fn capturing(self) -> Result<Self> {
        if self.regex.captures_len() == 1 {
            let help = "write {{ number }} where the number stands, or put (…) around the value";
            return self.place.refuse("this pattern captures no value", help);
        }
        Ok(self)
    }

    /// Refuses a pattern if it and its headings lack one of the `groups` that `key` names.
    pub fn require_groups(&self, key: &str, groups: &[&str], headings: &[Self]) -> Result<()> {
        let names = headings.iter().chain([self]).flat_map(|it| it.regex.capture_names()).flatten();
        let mut names = Vec::from_iter(names);
        let Some(unknown) = groups.iter().find(|group| !names.contains(group)) else {
            return Ok(());
        };
        let problem = format!("`{key}` names `{unknown}`, but this pattern has no such group");
        let error = self.place.error(problem);
        names.retain(|name| !["value", "unit"].contains(name));
        Err(match names.is_empty() {
            true => error.help(format!("write (?P<{unknown}>…) around it")),
            false => error.suggest(unknown, names),
        })
    }

    /// Refuses a pattern that has no value besides these groups.
    pub fn grouped_by(self, by: &[&str]) -> Result<Self> {
        let first = self.regex.capture_names().nth(1).flatten();
        if !self.has_group("value") && first.is_some_and(|first| by.contains(&first)) {
            let problem = "the first group of this pattern is in `by`, so it cannot be the value";
            let help = "write {{ number }} where the value stands, or (?P<value>…)";
            return self.place.refuse(problem, help);
        }
        Ok(self)
    }

    /// The group named `value`, else group 1.
    pub fn value<'t>(found: &Captures<'t>) -> &'t str {
        Self::value_group(found).map_or("", |group| group.as_str())
    }

    pub fn value_group<'t>(found: &Captures<'t>) -> Option<Match<'t>> {
        found.name("value").or_else(|| found.get(1))
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "'{}' ({})", self.written.replace('\n', r"\n"), self.place)
    }
}
