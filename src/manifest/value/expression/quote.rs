//! The filter `quote`, which makes words for a POSIX shell.

use minijinja::value::ValueKind;
use minijinja::{Error, ErrorKind, Value};

/// One word for a value, and one for each item of a list. `none` gives no word.
pub fn quote(value: Value) -> Result<Value, Error> {
    let words = match value.kind() {
        // These come out as they would without the filter.
        ValueKind::Number | ValueKind::Undefined => return Ok(value),
        ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.collect(),
        _ => vec![value],
    };
    let words = words.iter().filter(|word| !word.is_none()).map(word);
    Ok(words.collect::<Result<Vec<_>, _>>()?.join(" ").into())
}

fn word(value: &Value) -> Result<String, Error> {
    let refuse = |what| Error::new(ErrorKind::InvalidOperation, format!("cannot quote {what}"));
    match (value.as_str(), value.kind()) {
        (Some(text), _) => shlex::try_quote(text).map(Into::into).map_err(|_| refuse("a NUL")),
        (_, ValueKind::Bool | ValueKind::Number) => {
            serde_json::to_string(value).map_err(|_| refuse("this number"))
        }
        (_, ValueKind::Map) => Err(refuse("a table; pick one of its keys with a dot")),
        (_, ValueKind::Undefined) => Err(refuse("an item that has no value")),
        _ => Err(refuse("a list inside a list")),
    }
}
