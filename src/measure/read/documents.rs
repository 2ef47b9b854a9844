//! The JSON documents in a text, found a line at a time.
//!
//! A strict parser would pass over the very lines that matter: those with C's `-nan`, and those
//! that a crash cut short. This one takes any word for a value, takes Python's dicts too, and gives
//! what there is of a document that breaks off. It never goes back in the text.

use serde_json::{Map, Value};

use super::tokens::{literal, string, word};
use crate::measure::output::clipped;

const DEEPEST: usize = 128;

pub struct Document<'a> {
    /// Numbers that are not finite are null, and so is a value that was never reached.
    pub value: Value,
    pub is_whole: bool,
    /// It follows a word, as in `config: {…}`.
    pub is_labelled: bool,
    /// The number and the text of the line in which it ends or breaks off.
    pub line: usize,
    pub text: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
enum Wants {
    Key,
    Colon,
    Value,
    Comma,
}

/// An object or an array that has not ended yet.
struct Open {
    value: Value,
    key: Option<String>,
    wants: Wants,
}

impl Open {
    fn push(&mut self, item: Value) {
        match (&mut self.value, self.key.take()) {
            (Value::Object(entries), Some(key)) => drop(entries.insert(key, item)),
            (Value::Array(items), _) => items.push(item),
            _ => {}
        }
        self.wants = Wants::Comma;
    }
}

#[derive(Default)]
pub struct Scanner {
    open: Vec<Open>,
    line: usize,
    starts_line: bool,
    follows_word: bool,
    is_labelled: bool,
    /// The number and the start of the last line that the open document went on in.
    previous: (usize, String),
}

impl Scanner {
    pub fn add_line(&mut self, line: &str, visit: &mut impl FnMut(Document)) {
        self.line += 1;
        let (line, mut at) = (line.trim(), 0);
        while at < line.len() {
            if self.open.is_empty() {
                let Some(start) = memchr::memchr2(b'{', b'[', &line.as_bytes()[at..]) else {
                    return;
                };
                at += start;
                self.starts_line = at == 0;
                self.follows_word = line[..at].ends_with(char::is_alphanumeric);
                self.is_labelled =
                    line[..at].trim_end_matches([' ', ':', '=']).ends_with(char::is_alphabetic);
            }
            let rest = line[at..].trim_start();
            match self.step(rest) {
                Some((length, ended)) => {
                    at = line.len() - rest.len() + length;
                    if let Some(value) = ended.filter(|it| self.is_data(it, at == line.len())) {
                        visit(self.document(value, true, (self.line, line)));
                    }
                }
                None => self.break_off((at > 0).then_some(line), rest, visit),
            }
        }
        if !self.open.is_empty() && !line.is_empty() {
            self.previous = (self.line, clipped(line));
        }
    }

    pub fn finish(mut self, visit: &mut impl FnMut(Document)) {
        self.break_off(None, "", visit);
    }

    /// Takes the token that `rest` starts with, and gives its length and the document that it
    /// ends. `None` if it does not belong here.
    fn step(&mut self, rest: &str) -> Option<(usize, Option<Value>)> {
        let (depth, first) = (self.open.len(), *rest.as_bytes().first()?);
        let is_in_object = self.open.iter().any(|open| open.value.is_object());
        let wants = self.open.last().map_or(Wants::Value, |open| open.wants);
        if matches!(first, b'{' | b'[') {
            let (value, next) = match first {
                b'{' => (Map::new().into(), Wants::Key),
                _ => (Value::Array(Vec::new()), Wants::Value),
            };
            let fits = wants == Wants::Value && depth < DEEPEST;
            return fits
                .then(|| self.open.push(Open { value, key: None, wants: next }))
                .map(|()| (1, None));
        }
        let open = self.open.last_mut()?;
        let is_object = open.value.is_object();
        let mut length = 1;
        match (first, wants, is_object) {
            (b'}', Wants::Key | Wants::Comma, true)
            | (b']', Wants::Value | Wants::Comma, false) => {
                let value = self.open.pop()?.value;
                match self.open.last_mut() {
                    Some(outer) => outer.push(value),
                    None => return Some((1, Some(value))),
                }
            }
            (b',', Wants::Comma, true) => open.wants = Wants::Key,
            (b',', Wants::Comma, false) | (b':', Wants::Colon, _) => open.wants = Wants::Value,
            (b'"' | b'\'', Wants::Key | Wants::Value, _) => {
                let text;
                (length, text) = string(rest)?;
                match wants {
                    Wants::Key => (open.key, open.wants) = (Some(text), Wants::Colon),
                    _ => open.push(text.into()),
                }
            }
            (b'0'..=b'9', Wants::Key, _) => {
                length = rest.bytes().take_while(u8::is_ascii_digit).count();
                (open.key, open.wants) = (Some(rest[..length].to_owned()), Wants::Colon);
            }
            (_, Wants::Value, _) => {
                let word = word(rest)?;
                length = word.len();
                // Outside any object, words in brackets are a log's: `[INFO]`.
                open.push(literal(word).or_else(|| is_in_object.then(|| word.into()))?);
            }
            _ => return None,
        }
        Some((length, None))
    }

    /// Whether it is more than the `[12]` of a log's prefix or the `[3]` of `rank[3]`.
    fn is_data(&self, value: &Value, ends_line: bool) -> bool {
        let Value::Array(items) = value else { return true };
        items.iter().any(|item| item.is_object() || item.is_array())
            || (ends_line && !self.follows_word)
            || (self.starts_line && items.len() > 1)
    }

    /// `line` is `None` if the document has taken nothing of the current one.
    fn break_off(&mut self, line: Option<&str>, rest: &str, visit: &mut impl FnMut(Document)) {
        let is_stray_bracket = matches!(&self.open[..], [Open { value: Value::Array(items), wants: Wants::Comma, .. }]
            if matches!(items[..], [Value::Object(_)]));
        let value = self.open.drain(..).rev().fold(None, |inner, mut open| {
            if inner.is_some() || open.key.is_some() {
                open.push(inner.unwrap_or_default());
            }
            Some(open.value)
        });
        let Some(value) = value else { return };
        let is_brace =
            value.as_object().is_some_and(Map::is_empty) && !rest.starts_with(['"', '\'']);
        if is_brace || !self.is_data(&value, false) {
            return;
        }
        let place = line.map_or((self.previous.0, &*self.previous.1), |it| (self.line, it));
        if is_stray_bracket {
            visit(self.document(value[0].clone(), true, place));
        }
        visit(self.document(value, false, place));
    }

    fn document<'a>(&self, value: Value, is_whole: bool, place: (usize, &'a str)) -> Document<'a> {
        Document { value, is_whole, is_labelled: self.is_labelled, line: place.0, text: place.1 }
    }
}

/// Every whole document in the text.
pub fn json_documents(text: &str) -> Vec<Value> {
    let (mut scanner, mut documents) = (Scanner::default(), Vec::new());
    let mut keep =
        |document: Document| documents.extend(document.is_whole.then_some(document.value));
    text.lines().for_each(|line| scanner.add_line(line, &mut keep));
    scanner.finish(&mut keep);
    documents
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn objects() -> impl Strategy<Value = Value> {
        let object =
            |values| prop::collection::vec((".{0,3}", values), 0..4).prop_map(Value::from_iter);
        let leaves = prop_oneof![
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            r#"[a"'\\{}\[\],:\né]{0,6}"#.prop_map(Value::from),
        ];
        object(
            leaves
                .prop_recursive(3, 12, 3, move |inner| {
                    prop_oneof![
                        prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                        object(inner)
                    ]
                })
                .boxed(),
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_object_is_found_as_it_was_written_after_any_usual_prefix(
            value in objects(),
            prefix in r"(\[INFO\] |\[12\] |\[00:01<00:09, 3it/s\]|it's |\{x\} |:::LOG ){0,3}",
        ) {
            let text = format!("{prefix}{value}\ndone\n{prefix}{value:#} ok");
            prop_assert_eq!(json_documents(&text), [value.clone(), value]);
        }

        #[test]
        fn no_text_hides_the_documents_of_later_lines(junk in r#"[{}\[\]"'\\:,1a (é\n]{0,30}"#) {
            let documents = json_documents(&format!("{junk}\nsome words\n{{\"k\": 1}}"));
            prop_assert_eq!(documents.last(), Some(&serde_json::json!({ "k": 1 })));
        }
    }
}
