//! The filter `with_field`, by which `-p` reaches into a table that a template gives.

use minijinja::value::ValueKind;
use minijinja::{Error, Value};

use super::invalid;

/// The table with another value at a dotted `path`, which it must have.
pub fn with_field(table: &Value, path: &str, value: Value) -> Result<Value, Error> {
    let (key, rest) = path.split_once('.').map_or((path, None), |(key, rest)| (key, Some(rest)));
    let old = table.get_attr(key).unwrap_or_default();
    if table.kind() != ValueKind::Map || old.is_undefined() {
        return Err(invalid(format!("there is no field `{key}`")));
    }
    let new = match rest {
        Some(rest) => with_field(&old, rest, value)?,
        None => value,
    };
    let entry = |name: Value| match name.as_str() == Some(key) {
        true => (name, new.clone()),
        false => (name.clone(), table.get_item(&name).unwrap_or_default()),
    };
    Ok(Value::from_pairs(table.try_iter()?.map(entry)))
}
