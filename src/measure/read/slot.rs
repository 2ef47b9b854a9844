//! The place of the value in a pattern, and what the pattern says of its surroundings.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use regex::regex;
use regex_syntax::ast::{self, Ast};

use crate::manifest::Pattern;

/// Bounds the memory of a sweep in which every case has patterns of its own.
const CACHED_SLOTS: usize = 512;

pub struct Slot {
    /// The pattern with any word, or none, allowed in place of the value.
    pub lenient: Pattern,
    /// The pattern up to the value, if there are words on both sides, as in `took 5 ms`.
    pub start: Option<Pattern>,
    /// It holds a word of its own, such as `loss` or `ms`.
    pub has_label: bool,
    /// A wildcard stands beside the value, so what that matched was not asked for.
    pub is_open_before: bool,
    pub is_open_after: bool,
    /// The value is all that is between two commas, as with `([^,]+)`.
    pub is_field: bool,
}

impl Slot {
    /// Studying a pattern takes longer than reading a short log, so it is done once.
    pub fn of(pattern: &Pattern) -> Arc<Self> {
        static CACHE: LazyLock<Mutex<HashMap<String, Arc<Slot>>>> = LazyLock::new(Mutex::default);
        let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        if cache.len() > CACHED_SLOTS {
            cache.clear();
        }
        let slot = cache.entry(pattern.regex.as_str().to_owned());
        slot.or_insert_with(|| Arc::new(Self::new(pattern))).clone()
    }

    /// It matches every line that the reader has to see.
    pub fn sieve(&self) -> &Pattern {
        self.start.as_ref().unwrap_or(&self.lenient)
    }

    fn new(pattern: &Pattern) -> Self {
        let regex = pattern.regex.as_str();
        let index = pattern.regex.capture_names().position(|name| name == Some("value"));
        let syntax = ast::parse::Parser::new().parse(regex).ok();
        let is_sequence = matches!(syntax, Some(Ast::Concat(_)));
        let spans = syntax.and_then(|syntax| find_group(&syntax, index.unwrap_or(1) as u32));
        let (group, inside) = spans.unwrap_or_default();
        let (before, after) = (&regex[..group.start], &regex[group.end..]);
        // With an empty `$x`, `echo loss: $x` prints no space either.
        let label = regex!(r"([:=])((?: |\\s)\+?)$").replace(before, "$1(?:$2|$$)");
        let (opening, end) = (&regex[group.start..inside.start], &regex[inside.end..]);
        let value = &regex[inside];
        let lenient = format!(r"{label}{opening}(?:{value})|[\x20\t]*\S*{end}");
        let syntax = regex!(r"\(\?P?<[^>]+>|\(\?[a-zA-Z-]*[:)]|\\[pP]\{[^}]+\}|\\.|\[[^\]]*\]");
        let has_word = |text| syntax.split(text).any(|it| it.contains(char::is_alphabetic));
        Self {
            lenient: pattern.with_regex(lenient).unwrap_or_else(|| pattern.clone()),
            start: (is_sequence && has_word(before) && has_word(after))
                .then(|| pattern.with_regex(before.to_owned()))
                .flatten(),
            has_label: has_word(before) || has_word(after),
            is_open_before: regex!(r"(?:^|[^\\])\.[*+]\??(?:(?:\\s| )[*+?]?)?$").is_match(before),
            is_open_after: regex!(r"^(?:(?:\\s| )[*+?]?)?\.[*+]|^\\[Sw]\*").is_match(after),
            is_field: value.starts_with("[^,"),
        }
    }
}

/// Where in the regex a group is, with and without its brackets.
fn find_group(syntax: &Ast, index: u32) -> Option<(Range<usize>, Range<usize>)> {
    let range = |span: &ast::Span| span.start.offset..span.end.offset;
    let among = |parts: &[Ast]| parts.iter().find_map(|part| find_group(part, index));
    match syntax {
        Ast::Group(group) if group.capture_index() == Some(index) => {
            Some((range(&group.span), range(group.ast.span())))
        }
        Ast::Group(group) => find_group(&group.ast, index),
        Ast::Repetition(repeated) => find_group(&repeated.ast, index),
        Ast::Alternation(choice) => among(&choice.asts),
        Ast::Concat(sequence) => among(&sequence.asts),
        _ => None,
    }
}
