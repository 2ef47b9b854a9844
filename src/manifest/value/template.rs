//! Text with `{{ expressions }}` in it.

use serde_json::Value;

use super::expression::{Expression, Scope};
use super::quantity::Quantity;
use crate::manifest::tree::{Content, FromNode, Names, Node};
use crate::manifest::{Place, Result};

pub struct Template {
    pub place: Place,
    pub pieces: Vec<Piece>,
}

pub enum Piece {
    Text(String),
    Expression(Box<Expression>),
}

impl Template {
    pub fn parse(mut text: &str, place: &Place, names: &Names) -> Result<Self> {
        let mut pieces = Vec::new();
        while let Some(mut open) = text.find("{{") {
            // In `\d{{{ n }}}` the first brace belongs to the text.
            while text[open + 2..].starts_with('{') {
                open += 1;
            }
            let inside = &text[open + 2..];
            let close = closing_braces(inside).ok_or_else(|| {
                let help = "end it with }}, or write {{ '{{' }} for a literal {{";
                place.error("this {{ is never closed").help(help)
            })?;
            if open > 0 {
                pieces.push(Piece::Text(text[..open].to_owned()));
            }
            let expression = Expression::compile(&inside[..close], place, names)?;
            pieces.push(Piece::Expression(Box::new(expression)));
            text = &inside[close + 2..];
        }
        if !text.is_empty() {
            pieces.push(Piece::Text(text.to_owned()));
        }
        Ok(Self { place: place.clone(), pieces })
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Expression(expression) => Some(&**expression),
            Piece::Text(_) => None,
        })
    }

    /// If it opens with an expression, the text from there to the next one or the end.
    pub fn text_after_opening(&self) -> Option<&str> {
        match &self.pieces[..] {
            [Piece::Expression(_)] => Some(""),
            [Piece::Expression(_), Piece::Text(text), ..] => Some(text),
            _ => None,
        }
    }

    /// A lone expression keeps its type; anything else is text.
    pub fn value(&self, scope: &Scope) -> Result<Value> {
        match &self.pieces[..] {
            [Piece::Expression(lone)] => lone.evaluate(scope),
            _ => self.text(scope).map(Value::String),
        }
    }

    pub fn text(&self, scope: &Scope) -> Result<String> {
        let texts = self.pieces.iter().map(|piece| match piece {
            Piece::Text(text) => Ok(text.clone()),
            Piece::Expression(expression) => expression.as_text(expression.evaluate(scope)?),
        });
        texts.collect()
    }

    /// Text, unless a lone expression gives `none`.
    pub fn optional_text(&self, scope: &Scope) -> Result<Option<String>> {
        let [Piece::Expression(lone)] = &self.pieces[..] else { return self.text(scope).map(Some) };
        let value = lone.evaluate(scope)?;
        (!value.is_null()).then(|| lone.as_text(value)).transpose()
    }

    /// One word for each template, but a lone expression gives as many as its list holds,
    /// or none for `none`.
    pub fn words(templates: &[Template], scope: &Scope) -> Result<Vec<String>> {
        let mut words = Vec::with_capacity(templates.len());
        for template in templates {
            let [Piece::Expression(lone)] = &template.pieces[..] else {
                words.push(template.text(scope)?);
                continue;
            };
            let values = match lone.evaluate(scope)? {
                Value::Array(values) => values,
                value => vec![value],
            };
            for value in values.into_iter().filter(|value| !value.is_null()) {
                words.push(lone.as_text(value)?);
            }
        }
        Ok(words)
    }
}

impl Expression {
    pub fn as_text(&self, value: Value) -> Result<String> {
        let (problem, help) = match value {
            Value::String(text) => return Ok(text),
            Value::Bool(_) | Value::Number(_) => return Ok(value.to_string()),
            Value::Null => ("gives none in the middle of text", "give '' instead"),
            Value::Array(_) => (
                "gives a list where text is needed",
                "add `| join(',')`; for a case with each value, declare the param in [sweep]",
            ),
            Value::Object(_) => {
                ("gives a table where text is needed", "pick one of its keys with a dot")
            }
        };
        Err(self.error(problem).help(help))
    }
}

/// The offset of the `}}` that ends an expression, past any in its strings and maps.
fn closing_braces(text: &str) -> Option<usize> {
    let (mut depth, mut quote) = (0usize, None);
    let mut characters = text.char_indices();
    while let Some((offset, character)) = characters.next() {
        match (quote, character) {
            (Some(_), '\\') => drop(characters.next()),
            (Some(open), _) if open == character => quote = None,
            (None, '\'' | '"') => quote = Some(character),
            (None, '{') => depth += 1,
            (None, '}') if depth > 0 => depth -= 1,
            (None, '}') if text[offset..].starts_with("}}") => return Some(offset),
            _ => {}
        }
    }
    None
}

impl FromNode for Template {
    fn from_node(node: &Node, names: &Names) -> Result<Self> {
        match &node.content {
            Content::Scalar(Value::String(text)) => Self::parse(text, &node.place, names),
            Content::Scalar(other) => Self::parse(&other.to_string(), &node.place, names),
            _ => Err(node.mismatch("text")),
        }
    }
}

/// A setting that is either written out or computed for each case.
pub enum Setting<T> {
    Fixed(T),
    Computed(Template),
}

impl<T: Quantity> Setting<T> {
    pub fn get(&self, scope: &Scope) -> Result<T> {
        match self {
            Self::Fixed(value) => Ok(value.clone()),
            Self::Computed(template) => {
                let value = template.value(scope)?;
                let problem = || format!("expected {}, but this gives {value}", T::EXPECTED);
                T::from_value(&value).ok_or_else(|| template.place.error(problem()))
            }
        }
    }

    pub fn get_optional(setting: &Option<Self>, scope: &Scope) -> Result<Option<T>> {
        setting.as_ref().map(|setting| setting.get(scope)).transpose()
    }
}

impl<T: Quantity> FromNode for Setting<T> {
    fn from_node(node: &Node, names: &Names) -> Result<Self> {
        match &node.content {
            Content::Scalar(Value::String(text)) if text.contains("{{") => {
                Template::from_node(node, names).map(Self::Computed)
            }
            _ => T::from_node(node, names).map(Self::Fixed),
        }
    }
}
