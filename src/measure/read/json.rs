//! A metric's values in JSON.

use std::borrow::Cow;
use std::cell::LazyCell;

use indexmap::IndexSet;
use serde_json::Value;
use serde_json_path::JsonPath;

use super::documents::{Document, Scanner};
use super::points::Points;
use super::{cell, listed};
use crate::manifest::{Metric, label};
use crate::measure::output::{Output, Result, clipped};
use crate::measure::values::{Fault, Reading};
use crate::plan::JsonQuery;

/// Gives the reason to state if there was no value.
pub fn read(query: &JsonQuery, output: &Output, points: &mut Points) -> Result<String> {
    let metric = points.metric;
    let (mut last_matched, mut keys_around) = (None::<Value>, None);
    let record = LazyCell::new(|| first_unlabelled(query, output));
    each_document(output, |file, Document { value: root, is_whole, is_labelled, line, text }| {
        let found = select(query, &root);
        // A line such as `config: {…}` may have the same key as the results.
        let is_unlike = |record: &Value| root.is_array() || !starts_like(&root, record);
        if is_labelled
            && query.path.is_none()
            && !found.is_empty()
            && record.as_ref().is_some_and(is_unlike)
        {
            points.note.get_or_insert_with(|| {
                format!("JSON unlike the rest was passed over in {file}:{line}; a JSONPath would read it")
            });
            return;
        }
        if !is_whole {
            if !found.is_empty() || last_matched.as_ref().is_some_and(|it| starts_like(&root, it)) {
                let text = clipped(text);
                points.add_cut(format!("the JSON breaks off in {file}:{line}: {text}"));
            }
            return;
        }
        for (pointer, value) in &found {
            let around = Surroundings { root: &root, pointer };
            if keys_around.is_none() {
                keys_around = Some(listed(around.keys()));
                let is_by_position = query.path.is_none() && metric.better.is_some();
                let note = around.name_in_list().filter(|_| is_by_position).map(|name| {
                    format!("{pointer} reads '{name}' by its place in a list, which may change; a JSONPath can choose it with [?@.name == '{name}']")
                });
                points.note = note.or(points.note.take());
            }
            points.add(&|key| around.get(key), || {
                // The last line of a document with many says nothing about the value.
                let quote = if text.contains(':') {
                    format!(":{line}: {}", clipped(text))
                } else {
                    String::new()
                };
                number(metric, value, &around)
                    .map_err(|it| it.at(format_args!("at {pointer} in {file}{quote}")))
            });
        }
        if !found.is_empty() {
            last_matched = Some(root);
        }
    })?;
    match (points.unseen_key(), keys_around) {
        (Some(key), Some(keys)) => Err(format!(
            "no object around a value at {} has the key '{key}'; their keys are {keys}",
            query.text
        )),
        (_, None) if !metric.optional => explain_miss(query, output),
        _ => Ok(String::new()),
    }
}

fn each_document(output: &Output, mut visit: impl FnMut(&str, Document)) -> Result<()> {
    output.each_part().try_for_each(|part| {
        let mut scanner = Scanner::default();
        let mut visit = |document: Document| visit(&part.name, document);
        part.output.each_line(|line| scanner.add_line(line, &mut visit))?;
        scanner.finish(&mut visit);
        Ok(())
    })
}

/// The first document with a value that does not follow a word.
fn first_unlabelled(query: &JsonQuery, output: &Output) -> Option<Value> {
    let mut first = None;
    let read = each_document(output, |_, Document { value, is_whole, is_labelled, .. }| {
        if first.is_none() && is_whole && !is_labelled && !select(query, &value).is_empty() {
            first = Some(value);
        }
    });
    read.ok().and(first)
}

/// The values, each with the pointer to it.
fn select<'v>(query: &JsonQuery, root: &'v Value) -> Vec<(String, &'v Value)> {
    let Some(path) = &query.path else {
        return Vec::from_iter(root.pointer(&query.text).map(|value| (query.text.clone(), value)));
    };
    let nodes = path.query_located(root);
    if nodes.is_empty() && root.is_object() && query.text.starts_with("$[?") {
        // JSONPath cannot filter the root, which is what choosing among JSON Lines takes.
        let list = Value::Array(vec![root.clone()]);
        let pointers =
            path.query_located(&list).into_iter().map(|it| it.location().to_json_pointer());
        let found = pointers.filter_map(|pointer| {
            let pointer = pointer.strip_prefix("/0")?;
            Some((pointer.to_owned(), root.pointer(pointer)?))
        });
        return found.collect();
    }
    nodes.into_iter().map(|it| (it.location().to_json_pointer(), it.node())).collect()
}

/// Whether a document that breaks off could have become one like `whole`.
fn starts_like(cut: &Value, whole: &Value) -> bool {
    match (cut, whole) {
        (Value::Object(cut), Value::Object(whole)) => cut.keys().all(|key| whole.contains_key(key)),
        _ => cut.is_array() && whole.is_array(),
    }
}

/// What stands around one value.
struct Surroundings<'a> {
    root: &'a Value,
    pointer: &'a str,
}

impl<'a> Surroundings<'a> {
    /// The nearest first.
    fn objects(&self) -> impl Iterator<Item = &'a Value> {
        let Self { root, pointer } = *self;
        let outer =
            pointer.rmatch_indices('/').filter_map(move |(at, _)| root.pointer(&pointer[..at]));
        outer.filter(|value| value.is_object())
    }

    fn keys(&self) -> IndexSet<&'a String> {
        self.objects().filter_map(Value::as_object).flat_map(|object| object.keys()).collect()
    }

    /// The `name` of an object around it that is one of several in a list.
    fn name_in_list(&self) -> Option<&'a str> {
        self.pointer.rmatch_indices('/').find_map(|(at, _)| {
            let (list, index) = self.pointer[..at].rsplit_once('/')?;
            let items = self.root.pointer(list)?.as_array().filter(|items| items.len() > 1)?;
            items.get(index.parse::<usize>().ok()?)?.get("name")?.as_str()
        })
    }

    fn get(&self, key: &str) -> Option<Cow<'a, str>> {
        if let Some(steps) = ["@key", "@parent"].iter().position(|name| *name == key) {
            let name = self.pointer.strip_prefix('/')?.rsplit('/').nth(steps)?;
            return Some(name.replace("~1", "/").replace("~0", "~").into());
        }
        let below = |object: &'a Value| {
            key.split('|').find_map(|key| key.split('.').try_fold(object, |it, key| it.get(key)))
        };
        Some(match self.objects().find_map(|object| object.get(key).or_else(|| below(object)))? {
            Value::String(text) => text.into(),
            Value::Null => "".into(),
            object @ Value::Object(_) => {
                let text = label(object);
                text[1..text.len() - 1].to_owned().into()
            }
            other => label(other).into(),
        })
    }
}

fn number(metric: &Metric, value: &Value, around: &Surroundings) -> Reading {
    let unit = metric.unit_from.as_ref().and_then(|key| around.get(key));
    if let (Some(key), None, None) = (&metric.unit_from, &unit, &metric.given_in) {
        let keys = listed(around.keys());
        return Err(Fault::Invalid(format!(
            "the value has no '{key}' around it\nthe keys are {keys}"
        )));
    }
    let problem = match (value, value.as_f64()) {
        (_, Some(value)) => {
            return cell::in_unit(metric, value, unit.as_deref()).map_err(Fault::Invalid);
        }
        (Value::String(text), _) => return cell::read(metric, text, unit.as_deref()),
        (Value::Null, _) => "the value is null or not finite".to_owned(),
        (Value::Object(entries), _) => {
            format!("the value is an object, not a number\nits keys are {}", listed(entries.keys()))
        }
        (Value::Array(_), _) => {
            "the value is a list, not a number\na JSONPath that ends in [*] reads its items"
                .to_owned()
        }
        _ => format!("{value} is not a number"),
    };
    Err(Fault::Invalid(problem))
}

/// Says how far the path gets, and what is there.
fn explain_miss(query: &JsonQuery, output: &Output) -> Result<String> {
    let separators = if query.path.is_some() { &['.', '['][..] } else { &['/'] };
    let starts = query.text.rmatch_indices(separators).filter_map(|(at, _)| {
        let text = query.text[..at].to_owned();
        let path = query.path.as_ref().map(|_| JsonPath::parse(&text)).transpose().ok()?;
        Some(JsonQuery { text, path })
    });
    let starts = Vec::from_iter(starts);
    let (mut best, mut keys, mut other, mut cut) = (starts.len(), IndexSet::new(), None, None);
    each_document(output, |file, document| {
        if !document.is_whole {
            cut.get_or_insert_with(|| {
                format!("{file}:{}: {}", document.line, clipped(document.text))
            });
            return;
        }
        let reached = starts.iter().map(|start| select(start, &document.value)).enumerate();
        let Some((index, found)) = reached.take(best + 1).find(|(_, it)| !it.is_empty()) else {
            return;
        };
        if index < best {
            (best, keys, other) = (index, IndexSet::new(), None);
        }
        for (_, value) in found {
            let objects = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let names = objects.iter().filter_map(Value::as_object).flat_map(|it| it.keys());
            keys.extend(
                names.take(if keys.len() > super::NAMES_LISTED { 0 } else { usize::MAX }).cloned(),
            );
            other = match value {
                Value::Object(_) => other.take(),
                Value::Array(items) => Some(format!("a list of {}", items.len())),
                _ => Some(clipped(&value.to_string())),
            };
        }
    })?;
    let mut why = format!("found no JSON with a value at {}", query.text);
    if let Some(start) = starts.get(best) {
        let place = if matches!(&*start.text, "" | "$") { "the top" } else { &start.text };
        why += &match (other, listed(keys)) {
            (None, keys) if keys.is_empty() => format!("\nat {place} is an empty object"),
            (None, keys) => format!("\nthe keys at {place} are {keys}"),
            (Some(other), keys) if keys.is_empty() => format!("\nat {place} is {other}"),
            (Some(other), keys) => format!("\nat {place} is {other}, with the keys {keys}"),
        };
    }
    why.extend(cut.map(|cut| format!("\nsome JSON breaks off in {cut}")));
    Ok(why)
}
