//! A TOML tree in which every value remembers its file and line, through any merging.

pub mod extends;
mod fields;
mod overrides;

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub use self::fields::{Fields, FromNode, Names, belongs_at_top, reference};
use crate::manifest::error::SourceFile;
use crate::manifest::keys::{self, Kind};
use crate::manifest::{Error, Place, Result};

type Parser = fn(&str) -> Result<Spanned<DeValue<'_>>, toml::de::Error>;

#[derive(Clone)]
pub struct Node {
    pub key_place: Place,
    pub place: Place,
    pub content: Content,
}

#[derive(Clone)]
pub enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Table(IndexMap<String, Node>),
}

impl Node {
    /// A value that is implied at this place, and not written.
    pub fn at(place: &Place, content: Content) -> Self {
        Self { key_place: place.clone(), place: place.clone(), content }
    }

    /// A computed value, all of which has this place.
    pub fn of(value: &Value, place: &Place) -> Self {
        let content = match value {
            Value::Array(items) => {
                Content::List(items.iter().map(|it| Self::of(it, place)).collect())
            }
            Value::Object(table) => Content::Table(
                table.iter().map(|(key, it)| (key.clone(), Self::of(it, place))).collect(),
            ),
            _ => Content::Scalar(value.clone()),
        };
        Self::at(place, content)
    }

    pub fn parse_document(file: SourceFile) -> Result<Self> {
        Self::parse(file, |text| {
            Ok(Spanned::new(0..0, DeValue::Table(DeTable::parse(text)?.into_inner())))
        })
    }

    pub fn parse_value(file: SourceFile) -> Result<Self> {
        Self::parse(file, |text| DeValue::parse(text))
    }

    fn parse(file: SourceFile, parser: Parser) -> Result<Self> {
        let file = Arc::new(file);
        let value = parser(&file.text).map_err(|error| syntax_error(&file, &error))?;
        Self::convert(&file, 0, &value)
    }

    fn convert(file: &Arc<SourceFile>, key_start: usize, value: &Spanned<DeValue>) -> Result<Self> {
        let at = |offset| Place { file: file.clone(), offset };
        let place = at(value.span().start);
        let help = "write it in quotes to pass it on as text";
        let out_of_range = || place.error("this number is out of range").help(help);
        let content = match value.get_ref() {
            DeValue::String(text) => Content::Scalar(text.as_ref().into()),
            DeValue::Boolean(flag) => Content::Scalar((*flag).into()),
            DeValue::Datetime(date) => Content::Scalar(date.to_string().into()),
            DeValue::Integer(digits) => {
                let number = i64::from_str_radix(digits.as_str(), digits.radix());
                Content::Scalar(number.map_err(|_| out_of_range())?.into())
            }
            DeValue::Float(digits) => {
                let number = digits.as_str().parse().ok().and_then(serde_json::Number::from_f64);
                Content::Scalar(number.ok_or_else(out_of_range)?.into())
            }
            DeValue::Array(items) => {
                let items = items.iter().map(|item| Self::convert(file, item.span().start, item));
                Content::List(items.collect::<Result<_>>()?)
            }
            DeValue::Table(table) => {
                let entries = table.iter().map(|(key, value)| {
                    Ok((key.get_ref().to_string(), Self::convert(file, key.span().start, value)?))
                });
                Content::Table(entries.collect::<Result<_>>()?)
            }
        };
        Ok(Self { key_place: at(key_start), place, content })
    }

    /// Lays `over` on top: tables merge key by key, `[[...]]` entries add up, the rest is replaced.
    pub fn merge(&mut self, over: Node) {
        self.drop_params_moved_by(&over);
        self.merge_under("", over);
    }

    fn merge_under(&mut self, key: &str, over: Node) {
        if self.place.preset().is_some() {
            self.give_way_to(key, &over);
        }
        let (adds_up, holds_profiles) = (over.is_entry_list(key), key == "profile");
        match (&mut self.content, over.content) {
            (Content::Table(table), Content::Table(overlay)) => {
                for (key, node) in overlay {
                    match table.get_mut(&key) {
                        Some(earlier) if holds_profiles => earlier.merge(node),
                        Some(earlier) => earlier.merge_under(&key, node),
                        None => drop(table.insert(key, node)),
                    }
                }
            }
            (Content::List(entries), Content::List(more)) if adds_up => entries.extend(more),
            (_, content) => *self = Node { content, ..over },
        }
    }

    fn is_entry_list(&self, key: &str) -> bool {
        let Content::List(items) = &self.content else { return false };
        let kind = keys::find(keys::MANIFEST, key).map(|key| &key.kind);
        let always_adds_up = matches!(kind, Some(Kind::Entries(_)));
        items.iter().all(|item| {
            let has_header = item.place.around().1.starts_with("[[");
            matches!(item.content, Content::Table(_)) && (has_header || always_adds_up)
        }) && (!items.is_empty() || always_adds_up)
    }

    /// Takes a key out of a table.
    pub fn remove(&mut self, key: &str) -> Option<Node> {
        match &mut self.content {
            Content::Table(table) => table.shift_remove(key),
            _ => None,
        }
    }

    pub fn table(&self) -> Result<&IndexMap<String, Node>> {
        match &self.content {
            Content::Table(table) => Ok(table),
            _ => Err(self.mismatch("a table")),
        }
    }

    /// The items of a list; any other value counts as a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.content {
            Content::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// Reads each of the `items`.
    pub fn each<'a, T>(&'a self, read: impl FnMut(&'a Node) -> Result<T>) -> Result<Vec<T>> {
        self.items().iter().map(read).collect()
    }

    pub fn mismatch(&self, wanted: &str) -> Error {
        let found = match &self.content {
            Content::Scalar(value) => value.to_string(),
            Content::List(_) => "a list".to_owned(),
            Content::Table(_) => "a table".to_owned(),
        };
        self.place.error(format!("expected {wanted}, found {found}"))
    }

    pub fn to_value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Node::to_value).collect(),
            Content::Table(table) => {
                table.iter().map(|(key, node)| (key.clone(), node.to_value())).collect()
            }
        }
    }
}

fn syntax_error(file: &Arc<SourceFile>, error: &toml::de::Error) -> Error {
    let offset = error.span().map_or(0, |span| span.start);
    let place = Place { file: file.clone(), offset };
    let invalid = place.error(format!("not valid TOML: {}", error.message()));
    let (before, after) = place.around();
    let is_in_line = |c: &char| *c != '\n';
    let mut line =
        before.chars().rev().take_while(is_in_line).chain(after.chars().take_while(is_in_line));
    if error.message().contains("escape") {
        invalid.help("put text that holds backslashes in 'single quotes'")
    } else if line.any(|c| c.is_whitespace() && !c.is_ascii()) {
        invalid.help("this line holds a no-break or other special space; type a plain one")
    } else {
        invalid
    }
}
