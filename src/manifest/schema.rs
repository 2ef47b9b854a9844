//! The JSON Schema of manifests, for editors.

use serde_json::{Map, Value, json};

use super::keys::{self, Key, Keys, Kind};

pub fn schema() -> String {
    let about = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "xrun manifest",
        "description": "An experiment: what to run, with which params, and what must be true of the output.",
    });
    format!("{:#}\n", merged([about, of_table(keys::MANIFEST)]))
}

fn of_table(keys: Keys) -> Value {
    let properties = Map::from_iter(keys.iter().map(|key| (key.name.into(), of_key(key))));
    json!({ "type": "object", "additionalProperties": false, "properties": properties })
}

fn of_key(key: &Key) -> Value {
    let default = key.default().map(|value| json!({ "default": value }));
    let example = key.example.map(|text| json!({ "examples": [text] }));
    let always = [json!({ "description": key.help }), of_kind(&key.kind)];
    merged(always.into_iter().chain(default).chain(example))
}

fn of_kind(kind: &Kind) -> Value {
    let list_of = |item| json!({ "type": "array", "items": of_kind(item) });
    let either = |first: Value, second| json!({ "anyOf": [first, of_kind(second)] });
    match kind {
        Kind::Text | Kind::Pattern => json!({ "type": "string" }),
        Kind::Word => json!({ "type": ["string", "number", "boolean"] }),
        Kind::Flag => json!({ "type": "boolean" }),
        Kind::Number => json!({ "type": ["number", "string"] }),
        Kind::Count => json!({ "type": ["integer", "string"], "minimum": 0 }),
        Kind::Positive => json!({ "type": ["integer", "string"], "minimum": 1 }),
        Kind::Size => json!({ "type": ["string", "integer"] }),
        Kind::Tolerance => {
            json!({ "type": ["string", "number"], "minimum": 0, "examples": ["5%"] })
        }
        Kind::ExitCodes => {
            json!({ "type": ["integer", "array", "string"], "minimum": 0, "maximum": 255 })
        }
        Kind::OneOf(words) => json!({ "enum": words }),
        Kind::OrTemplate(other) => either(json!({ "type": "string", "pattern": r"\{\{" }), other),
        Kind::Either(first, second) => either(of_kind(first), second),
        Kind::List(item) => either(list_of(item), item),
        Kind::Pair(item) => merged([list_of(item), json!({ "minItems": 2, "maxItems": 2 })]),
        Kind::Arguments => list_of(&Kind::Word),
        Kind::Table(keys) => of_table(keys),
        Kind::Entries(keys) => {
            json!({ "anyOf": [{ "type": "array", "items": of_table(keys) }, of_table(keys)] })
        }
        Kind::Map(value) => json!({ "type": "object", "additionalProperties": of_kind(value) }),
        Kind::Params => json!({ "type": "object" }),
        Kind::Profiles => of_kind(&Kind::Map(&Kind::Table(keys::PROFILE))),
    }
}

fn merged(objects: impl IntoIterator<Item = Value>) -> Value {
    objects.into_iter().filter_map(|it| it.as_object().cloned()).flatten().collect()
}
