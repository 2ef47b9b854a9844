//! As much of an expression's syntax as must be known before MiniJinja parses it.

use std::ops::Range;

use regex::regex;

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Operand,
    Open,
    Close,
    Times,
    /// An operator that binds at least as tightly as `*`.
    Tight,
    /// Any other, or a comma or colon.
    Loose,
}

struct Token<'t> {
    text: &'t str,
    start: usize,
    role: Role,
}

pub struct Tokens<'t> {
    text: &'t str,
    all: Vec<Token<'t>>,
}

impl<'t> Tokens<'t> {
    pub fn of(text: &'t str) -> Self {
        let token = regex!(
            r#"(?sx) '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*"
            | [0-9][0-9_]* (?:\.[0-9_]*)? (?:[eE][-+]?[0-9]+)? | (?-u:\w)+ | \*\* | [^\x20\t\r\n]"#
        );
        let mut all = Vec::<Token>::new();
        for found in token.find_iter(text) {
            let role = role(found.as_str(), &all);
            all.push(Token { text: found.as_str(), start: found.start(), role });
        }
        Self { text, all }
    }

    /// A bound on the depth of its syntax tree.
    pub fn operators(&self) -> usize {
        let counts = |token: &&Token| !matches!(token.role, Role::Operand | Role::Close);
        self.all.iter().filter(counts).filter(|token| ![",", ":"].contains(&token.text)).count()
    }

    /// How often the most frequent of these names occurs.
    pub fn most_mentions(&self, names: &[String]) -> usize {
        let mentions = |name: &String| self.all.iter().filter(|token| token.text == name).count();
        names.iter().map(mentions).max().unwrap_or(0)
    }

    /// Whether it only looks a value up, and perhaps quotes it.
    pub fn is_lookup(&self) -> bool {
        let path = match &self.all[..] {
            [path @ .., bar, filter] if (bar.text, filter.text) == ("|", "quote") => path,
            all => all,
        };
        path.iter().all(|token| token.text.chars().all(|c| c.is_alphanumeric() || "_.".contains(c)))
    }

    /// Whether it has `| NAME`, or hands the name to `map`.
    pub fn has_filter(&self, name: &str) -> bool {
        self.all.windows(2).any(|pair| match pair[0].text {
            "|" => pair[1].text == name,
            "(" => pair[1].text != name && pair[1].text.trim_matches(['\'', '"']) == name,
            _ => false,
        })
    }

    /// The expression with each product and each slice put through a filter:
    /// `1 + (a * b)|products + (c[1:]|slices)`.
    pub fn with_filters(&self, products: &str, slices: &str) -> String {
        /// Operands that are joined by tight operators.
        #[derive(Default)]
        struct Term {
            start: Option<usize>,
            is_product: bool,
        }
        let closing = format!(")|{products} ");
        let after_slice = format!("|{slices})");
        let mut insertions =
            Vec::from_iter(self.slices().flat_map(|it| [(it.start, "("), (it.end, &*after_slice)]));
        let mut end = |term: Term, at: usize| {
            if let Some(start) = term.start.filter(|_| term.is_product) {
                insertions.extend([(start, "("), (at, closing.as_str())]);
            }
        };
        let (mut term, mut outer) = (Term::default(), Vec::new());
        for token in &self.all {
            match token.role {
                Role::Loose => end(std::mem::take(&mut term), token.start),
                Role::Close => {
                    end(std::mem::replace(&mut term, outer.pop().unwrap_or_default()), token.start)
                }
                role => {
                    term.start.get_or_insert(token.start);
                    term.is_product |= role == Role::Times;
                    outer.extend((role == Role::Open).then(|| std::mem::take(&mut term)));
                }
            }
        }
        end(term, self.text.len());
        insertions.sort_by_key(|(at, _)| *at);
        let (mut text, mut copied) = (String::new(), 0);
        for (at, insertion) in insertions {
            text.extend([&self.text[copied..at], insertion]);
            copied = at;
        }
        text + &self.text[copied..]
    }

    /// Where each slice is, with the operand that it is taken from. Of `a[1:][2:]`, only the last.
    fn slices(&self) -> impl Iterator<Item = Range<usize>> {
        // For each open bracket: its text, where its operand starts, and whether it holds a colon.
        let (mut start, mut open) = (0, Vec::new());
        self.all.iter().enumerate().filter_map(move |(at, token)| {
            let goes_on = self.all[..at].last().is_some_and(|last| match last.role {
                Role::Operand | Role::Close => token.role == Role::Open,
                _ => [".", "|"].contains(&last.text),
            });
            if matches!(token.role, Role::Operand | Role::Open) && !goes_on {
                start = token.start;
            }
            match token.role {
                Role::Open => open.push((token.text, start, false)),
                Role::Loose if token.text == ":" => open.last_mut()?.2 = true,
                Role::Close => {
                    let (bracket, operand, has_colon) = open.pop()?;
                    start = operand;
                    let is_last = self.all.get(at + 1).is_none_or(|next| next.text != "[");
                    return (bracket == "[" && has_colon && is_last)
                        .then_some(start..token.start + 1);
                }
                _ => {}
            }
            None
        })
    }

    /// An expression with the same names, in which `a[:n]` has become `a[0][n]`.
    pub fn with_slices_as_lookups(&self) -> String {
        let (mut text, mut brackets, mut copied) = (String::new(), Vec::new(), 0);
        for token in &self.all {
            text += &self.text[copied..token.start];
            copied = token.start + token.text.len();
            let is_colon = token.text == ":" && brackets.last() == Some(&"[");
            if (is_colon || token.text == "]") && text.trim_end().ends_with('[') {
                text.push('0');
            }
            match token.role {
                Role::Open => brackets.push(token.text),
                Role::Close => drop(brackets.pop()),
                _ => {}
            }
            text += if is_colon { "][" } else { token.text };
        }
        text
    }
}

/// A keyword is a name where no operator can stand, as a param called `in` is.
fn role(text: &str, before: &[Token]) -> Role {
    let last = before.last();
    let ends_operand = |token: &Token| matches!(token.role, Role::Operand | Role::Close);
    let follows_operand = last.is_some_and(ends_operand);
    let follows = |operator| last.is_some_and(|it| it.text == operator && !follows_operand);
    match text {
        "(" | "[" | "{" => Role::Open,
        ")" | "]" | "}" => Role::Close,
        "*" if follows_operand => Role::Times,
        "**" | "is" if follows_operand => Role::Tight,
        "-" if !follows_operand => Role::Tight,
        "/" | "%" | "." | "|" => Role::Tight,
        "not" if follows("is") => Role::Tight,
        "not" if !follows(".") => Role::Loose,
        "and" | "or" | "if" | "else" | "in" if follows_operand => Role::Loose,
        "in" if follows("not") && before.iter().nth_back(1).is_some_and(ends_operand) => {
            Role::Loose
        }
        _ if text.starts_with(|c: char| c.is_alphanumeric() || "_'\"".contains(c)) => Role::Operand,
        _ => Role::Loose,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn expressions() -> impl Strategy<Value = String> {
        let operands = r"2|3|1e-1|2\.|in|t\.if|t\.not|xs|'\*'|xs\[1\*1\]|xs\[1\*1:\]|xs\[:\]\[1:\]\[0\]|t\.xs\[::-1\]|'ab'\[1:\]|range\(\*\[2\]\)";
        operands.prop_recursive(4, 16, 2, |inner| {
            let infix = r" (\*|\*|\*|\*\*|//|/|%|\+|-|~|==|!=|<=|in|not in|and|or|if 0 else) ";
            let around = r"-@|not @|\(@\)|\[@\]|@\|abs|@ is not odd|\{'k': @\}\.k|dict\(k=@\)\.k";
            prop_oneof![
                2 => (inner.clone(), infix, inner.clone()).prop_map(|(a, infix, b)| a + &infix + &b),
                1 => (inner, around).prop_map(|(a, around)| around.replace('@', &a)),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn a_filter_on_each_product_and_slice_leaves_the_value_as_it_is(text in expressions()) {
            // A test takes a minus sign after it for the start of its argument.
            prop_assume!(!text.contains("odd -"));
            let mut language = minijinja::Environment::new();
            language.set_fuel(Some(1000));
            let names = serde_json::json!({ "in": 2, "t": { "if": 3, "not": 2, "xs": [3, 4] }, "xs": [1, 2] });
            let value = |text: &str| {
                let value = language.compile_expression(text).ok()?.eval(minijinja::value::Serde(&names));
                value.ok().filter(|it| it.len().is_none_or(|length| length < 100)).map(|it| it.to_string())
            };
            if let Some(plain) = value(&text) {
                prop_assert_eq!(value(&Tokens::of(&text).with_filters("default", "default")), Some(plain));
            }
        }
    }
}
