//! Metrics in the JSON that a program printed.

use indexmap::IndexSet;
use serde_json::Value;

use super::findings::{Found, MOST_CANDIDATES, Source};
use super::vocabulary::{Kind, identifier, unit_in};
use crate::measure::json_documents;

/// Later items of a list mostly repeat the names of the first ones.
const LIST_ITEMS: usize = 3;

pub fn find(output: &str) -> Vec<Found> {
    let documents = json_documents(output);
    let mut pointers = IndexSet::new();
    documents.iter().for_each(|document| collect(document, "", &mut pointers));
    pointers.into_iter().filter_map(|pointer| read(pointer, &documents)).collect()
}

/// The pointers to numbers that have a key.
fn collect(value: &Value, pointer: &str, pointers: &mut IndexSet<String>) {
    match value {
        Value::Object(entries) => {
            for (key, value) in entries {
                let pointer = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
                collect(value, &pointer, pointers);
                if value.is_number() && pointers.len() < MOST_CANDIDATES {
                    pointers.insert(pointer);
                }
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().take(LIST_ITEMS).enumerate() {
                collect(item, &format!("{pointer}/{index}"), pointers);
            }
        }
        _ => {}
    }
}

fn read(pointer: String, documents: &[Value]) -> Option<Found> {
    let values = Vec::from_iter(documents.iter().filter_map(|document| document.pointer(&pointer)));
    // NaN and the infinities have become null.
    if !values.iter().all(|value| value.is_number() || value.is_null()) {
        return None;
    }
    let label = pointer.replace('/', " ").replace("~1", "/").replace("~0", "~");
    let name = identifier(&label);
    let (unit, value) = (unit_in(&label), values.last()?.to_string());
    Some(Found {
        kind: Kind::guess(&name, unit),
        name,
        unit: unit.map(str::to_owned),
        decimal: None,
        matches: values.len(),
        is_finite: values.iter().all(|value| value.is_number()),
        example: format!("{pointer} = {value}"),
        value,
        source: Source::Json(pointer),
    })
}
