//! Finding what a pattern matches line by line, without looking at every line.

use memchr::memmem::Finder;
use memchr::{memchr, memrchr};
use regex::{Captures, Regex};
use regex_syntax::hir::{Hir, HirKind, Look};

/// In a line that comes in pieces, matches up to this long are found.
pub const REACH: usize = 1 << 20;

const ENDS: [Look; 3] = [Look::End, Look::EndLF, Look::EndCRLF];

pub struct Matcher<'r> {
    regex: &'r Regex,
    /// Text that every match holds, the longest first.
    literals: Vec<Finder<'static>>,
    /// Whatever matches in a line also matches in a block that holds the line.
    fits_blocks: bool,
    looks_for_end: bool,
}

impl<'r> Matcher<'r> {
    /// Tries every line. For a little text that is quicker than studying the pattern.
    pub fn plain(regex: &'r Regex) -> Self {
        Self { regex, literals: Vec::new(), fits_blocks: false, looks_for_end: true }
    }

    pub fn studied(regex: &'r Regex) -> Self {
        let mut parser = regex_syntax::ParserBuilder::new().multi_line(true).build();
        let Ok(syntax) = parser.parse(regex.as_str()) else { return Self::plain(regex) };
        let mut literals = required_literals(&syntax);
        literals.sort_by_key(|literal| std::cmp::Reverse(literal.len()));
        let looks = syntax.properties().look_set();
        Self {
            regex,
            literals: literals.into_iter().map(|text| Finder::new(text).into_owned()).collect(),
            fits_blocks: !looks.contains_anchor_haystack(),
            looks_for_end: ENDS.into_iter().any(|look| looks.contains(look)),
        }
    }

    /// False only if none of the lines matches.
    pub fn may_match(&self, lines: &str) -> bool {
        self.has_literals(lines) && (!self.fits_blocks || self.regex.is_match(lines))
    }

    fn has_literals(&self, text: &str) -> bool {
        self.literals.iter().all(|literal| literal.find(text.as_bytes()).is_some())
    }

    /// Those that match among `lines`, each of which ends with `\n`.
    pub fn each_line(&self, mut lines: &str, mut visit: impl FnMut(&str)) {
        if !self.may_match(lines) {
            return;
        }
        let longest = self.literals.first();
        while let Some(at) = longest.map_or(Some(0), |literal| literal.find(lines.as_bytes()))
            && let Some(rest) = memchr(b'\n', &lines.as_bytes()[at..])
        {
            let start = memrchr(b'\n', &lines.as_bytes()[..at]).map_or(0, |end| end + 1);
            let line = &lines[start..at + rest];
            if self.regex.is_match(line) {
                visit(line);
            }
            lines = &lines[at + rest + 1..];
        }
    }
}

fn required_literals(syntax: &Hir) -> Vec<&[u8]> {
    match syntax.kind() {
        HirKind::Literal(literal) => vec![&literal.0],
        HirKind::Capture(group) => required_literals(&group.sub),
        HirKind::Repetition(repeated) if repeated.min > 0 => required_literals(&repeated.sub),
        HirKind::Concat(parts) => parts.iter().flat_map(required_literals).collect(),
        _ => Vec::new(),
    }
}

/// A search through a line that comes in pieces.
pub struct LongLine {
    reach: usize,
    /// The part not yet searched, after one character for `^` and `\b` to look back at.
    window: String,
    from: usize,
    /// The last match ran into the end of the window, so one right at `from` is its remainder.
    is_in_match: bool,
    /// A match was cut short where the pattern asks for the end of the line.
    pub is_undecided: bool,
}

impl LongLine {
    pub fn new(reach: usize) -> Self {
        Self { reach, window: String::new(), from: 0, is_in_match: false, is_undecided: false }
    }

    pub fn add(
        &mut self,
        matcher: &Matcher,
        piece: &str,
        is_last: bool,
        mut visit: impl FnMut(&Captures),
    ) {
        self.window.push_str(piece);
        let window = &self.window;
        // A match that starts later may go on in the next piece, and waits for it.
        let limit = if is_last { usize::MAX } else { window.len().saturating_sub(self.reach) };
        let is_possible = matcher.has_literals(window);
        while is_possible
            && self.from <= window.len()
            && let Some(found) = matcher.regex.captures_at(window, self.from)
            && let span = found.get_match().range()
            && span.start < limit
        {
            if !(self.is_in_match && span.start == self.from) {
                visit(&found);
            }
            self.is_in_match = !is_last && span.end == window.len();
            self.is_undecided |= self.is_in_match && matcher.looks_for_end;
            let next = window[span.end..].chars().next().map_or(1, char::len_utf8);
            self.from = if span.is_empty() { span.end + next } else { span.end };
        }
        if is_last {
            *self = Self { is_undecided: self.is_undecided, ..Self::new(self.reach) };
            return;
        }
        if let Some(from) = (self.from + 1..=limit).rfind(|at| window.is_char_boundary(*at)) {
            (self.from, self.is_in_match) = (from, false);
        }
        let kept = window[..self.from].char_indices().next_back().map_or(0, |(at, _)| at);
        self.window.drain(..kept);
        self.from -= kept;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use regex::RegexBuilder;

    use super::*;

    fn compiled(pattern: &str) -> Regex {
        RegexBuilder::new(pattern).multi_line(true).build().unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn studying_a_pattern_does_not_change_the_lines_that_it_matches(
            pattern in r"(a|é|\\s\+|\[\^a\]|\(ab\)\?|\(b\)\+|\(a\|b\)|\^|\$|\\A|\\z|\\b|\(\?i\)A){1,3}",
            lines in "([abé ]{0,4}\n){0,8}",
        ) {
            let regex = compiled(&pattern);
            let mut found = Vec::new();
            Matcher::studied(&regex).each_line(&lines, |line| found.push(line.to_owned()));
            prop_assert_eq!(found, Vec::from_iter(lines.lines().filter(|line| regex.is_match(line))));
        }

        #[test]
        fn short_matches_are_the_same_wherever_a_line_is_cut(
            pattern in r"\^?(a|é|\.|a\{1,2\}|\\bb){1,2}\$?",
            pieces in prop::collection::vec("[abé ]{0,12}", 1..6),
        ) {
            let regex = compiled(&pattern);
            let (matcher, mut line, mut found) = (Matcher::studied(&regex), LongLine::new(9), Vec::new());
            for (index, piece) in pieces.iter().enumerate() {
                line.add(&matcher, piece, index + 1 == pieces.len(), |groups| found.push(groups[0].to_owned()));
            }
            let whole = pieces.concat();
            prop_assert_eq!(found, Vec::from_iter(regex.find_iter(&whole).map(|found| found.as_str())));
            prop_assert!(!line.is_undecided);
        }
    }
}
