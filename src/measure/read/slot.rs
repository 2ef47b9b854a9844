//! The place of the value in a pattern, and what the pattern says of its surroundings.

use std::ops::Range;

use regex::regex;
use regex_syntax::ast::{self, Ast};

use crate::manifest::Pattern;

pub struct Slot {
    /// The pattern with any word, or none, allowed in place of the value.
    pub lenient: Pattern,
    /// It holds a word of its own, such as `loss` or `ms`.
    pub has_label: bool,
    /// A wildcard stands beside the value, so what that matched was not asked for.
    pub is_open_before: bool,
    pub is_open_after: bool,
}

impl Slot {
    pub fn of(pattern: &Pattern) -> Self {
        let regex = pattern.regex.as_str();
        let index = pattern.regex.capture_names().position(|name| name == Some("value"));
        let syntax = ast::parse::Parser::new().parse(regex).ok();
        let spans = syntax.and_then(|syntax| find_group(&syntax, index.unwrap_or(1) as u32));
        let (group, inside) = spans.unwrap_or_default();
        let (start, end) = (&regex[..inside.start], &regex[inside.end..]);
        let lenient = format!(r"{start}(?:{})|[\x20\t]*\S*{end}", &regex[inside]);
        let (before, after) = (&regex[..group.start], &regex[group.end..]);
        let syntax = regex!(r"\(\?P?<\w+>|\(\?[a-zA-Z-]*[:)]|\\[pP]\{\w+\}|\\.|\[[^\]]*\]");
        let has_word = |text| syntax.split(text).any(|it| it.contains(char::is_alphabetic));
        Self {
            lenient: pattern.with_regex(lenient).unwrap_or_else(|| pattern.clone()),
            has_label: has_word(before) || has_word(after),
            is_open_before: regex!(r"(?:^|[^\\])\.[*+]\??(?:(?:\\s| )[*+?]?)?$").is_match(before),
            is_open_after: regex!(r"^(?:(?:\\s| )[*+?]?)?\.[*+]|^\\[Sw]\*").is_match(after),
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
