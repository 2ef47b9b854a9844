//! Metrics in the JSON that a program printed.

use indexmap::IndexMap;
use regex::regex;
use serde_json::{Map, Value};

use super::findings::MOST_CANDIDATES;
use super::found::{Found, Source};
use super::records::{self, Record};
use super::units;
use super::vocabulary::{identifier, is_group_of_settings, is_telling};

type Object = Map<String, Value>;

/// The numbers at one JSONPath.
#[derive(Default)]
struct Series {
    /// The keys below the last list.
    label: String,
    records: Vec<Record>,
}

#[derive(Default)]
struct Walk<'a> {
    /// The objects that hold the current value, the outermost first.
    around: Vec<&'a Object>,
    /// The key of the innermost, if that names a benchmark.
    name: Option<&'a str>,
    all: IndexMap<String, Series>,
}

pub fn find(documents: &[Value]) -> Vec<Found> {
    let mut walk = Walk::default();
    documents.iter().for_each(|document| walk.visit(document, "$", ""));
    let found = walk.all.into_iter().filter_map(|(path, Series { label, records })| {
        let is_list = path.contains("[*]");
        records::read(label.trim(), Source::Json(path), &records, is_list)
    });
    found.collect()
}

impl<'a> Walk<'a> {
    fn visit(&mut self, value: &'a Value, path: &str, label: &str) {
        match value {
            Value::Object(entries) => {
                let has_benchmarks = holds_benchmarks(entries);
                self.around.push(entries);
                for (key, value) in entries {
                    if has_benchmarks {
                        self.name = Some(key);
                        self.visit(value, &format!("{path}.*"), "");
                        self.name = None;
                    } else if !is_group_of_settings(&identifier(key)) || value.is_number() {
                        self.visit(value, &child(path, key), &format!("{label} {key}"));
                    }
                }
                self.around.pop();
            }
            // A list of plain numbers does not say what each is.
            Value::Array(items) => {
                let objects = items.iter().filter(|item| item.is_object());
                objects.for_each(|item| self.visit(item, &format!("{path}[*]"), ""));
            }
            _ if self.all.contains_key(path)
                || (value.is_number() && self.all.len() < MOST_CANDIDATES) =>
            {
                let fields = self.fields_around(value);
                let series = self.all.entry(path.to_owned()).or_default();
                series.label = label.to_owned();
                series
                    .records
                    .push(Record { value: text(value).unwrap_or("NaN".to_owned()), fields });
            }
            _ => {}
        }
    }

    /// What `by` could name. Of two fields with one key, it takes the nearest.
    fn fields_around(&self, value: &Value) -> IndexMap<String, String> {
        let mut fields =
            IndexMap::from_iter(self.name.map(|it| ("@parent".to_owned(), it.to_owned())));
        for (key, field) in self.around.iter().copied().flatten() {
            if let Some(text) = text(field).filter(|_| !std::ptr::eq(field, value)) {
                fields.insert(key.clone(), text);
            }
            let settings = field.as_object().filter(|_| is_group_of_settings(&identifier(key)));
            for (name, setting) in settings.into_iter().flatten() {
                fields.extend(text(setting).map(|text| (format!("{key}.{name}"), text)));
            }
        }
        fields
    }
}

/// As `{"sort": {"time": 1}, "scan": {"time": 2}}` does.
fn holds_benchmarks(object: &Object) -> bool {
    let Some(first) = object.values().next().and_then(Value::as_object) else { return false };
    let is_like_first =
        |it: &Object| it.keys().eq(first.keys()) && !it.values().any(Value::is_object);
    let is_name = |key: &str| !is_telling(&identifier(key)) && units::in_label(key).is_none();
    object.len() > 1
        && object
            .iter()
            .all(|(key, value)| is_name(key) && value.as_object().is_some_and(is_like_first))
}

fn child(path: &str, key: &str) -> String {
    match regex!(r"^[A-Za-z_](?-u:\w)*$").is_match(key) {
        true => format!("{path}.{key}"),
        false => format!("{path}[{}]", Value::from(key)),
    }
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
