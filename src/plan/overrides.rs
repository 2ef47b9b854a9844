//! The values that `-p` gives a param, or one of its fields.

use indexmap::IndexSet;
use serde_json::Value;

use super::selection::{Override, Selection};
use crate::manifest::{Error, ParamValue, Result, Spec};

/// The values of a param, if `-p` changes them. The fields of a generated one are left for later.
pub(super) fn given(
    spec: &Spec,
    param: &str,
    selection: &Selection,
) -> Result<Option<Vec<ParamValue>>> {
    let is_repeats = spec.repeat_over.as_deref() == Some(param);
    let values = match selection.overrides_of(param).rfind(|given| given.name == param) {
        Some(given) => {
            let is_searched = spec.search.as_ref().is_some_and(|search| search.param == param);
            let as_text = !is_searched
                && spec.values_of(param).is_some_and(|all| all.iter().all(|it| it.is_string()));
            read(given, as_text, spec)?
        }
        None if spec.generated.has(param) || fields(spec, param, selection).next().is_none() => {
            return Ok(None);
        }
        None => {
            let copies = spec.params[param].iter().flat_map(|value| {
                let repeats = value.written.as_array().filter(|_| is_repeats);
                let all = repeats.map_or(std::slice::from_ref(&value.written), Vec::as_slice);
                all.iter().map(|it| ParamValue::from_written(it, &value.place, &spec.names))
            });
            copies.collect::<Result<_>>()?
        }
    };
    let values = with_fields(spec, param, selection, values)?;
    Ok(Some(if is_repeats { ParamValue::together(values) } else { values }))
}

/// Each of the `values`, with each value that `-p` gives its fields. Those that become equal are one.
pub(super) fn with_fields(
    spec: &Spec,
    param: &str,
    selection: &Selection,
    mut values: Vec<ParamValue>,
) -> Result<Vec<ParamValue>> {
    for given in fields(spec, param, selection) {
        let Some(place) = values.first().map(|value| value.place.clone()) else { break };
        let mut changed = IndexSet::new();
        for value in &values {
            changed.extend(with_field(
                &value.written,
                &given.name[param.len() + 1..],
                given,
                spec,
            )?);
            if changed.len() > crate::manifest::MOST_CASES {
                return Err(Error::new(format!(
                    "-p {} is past the limit of 100,000 cases",
                    given.name
                )));
            }
        }
        let changed = changed.iter().map(|it| ParamValue::from_written(it, &place, &spec.names));
        values = changed.collect::<Result<_>>()?;
    }
    Ok(values)
}

/// A param may have a dot in its own name.
fn fields<'a>(
    spec: &Spec,
    param: &str,
    selection: &'a Selection,
) -> impl Iterator<Item = &'a Override> {
    selection.overrides_of(param).filter(|given| !spec.params.contains_key(&given.name))
}

/// `old`, as it would be written with each given value at `path`.
fn with_field(old: &Value, path: &str, given: &Override, spec: &Spec) -> Result<Vec<Value>> {
    let error = |problem: String| Error::new(format!("-p {}: {problem}", given.name));
    let (key, rest) = path.split_once('.').unwrap_or((path, ""));
    let template = old.as_str().and_then(|text| text.strip_prefix("{{")?.strip_suffix("}}"));
    if let Some(table) = template.filter(|inside| !inside.contains("{{")) {
        let written = |new: ParamValue| match new.expressions().is_empty() {
            true => {
                let (table, path, new) = (table.trim(), Value::from(path), new.written);
                Ok(format!("{{{{ ({table}) | with_field({path}, {new}) }}}}").into())
            }
            false => Err(error("the table is a template, so this value cannot be one".into())),
        };
        return read(given, false, spec)?.into_iter().map(written).collect();
    }
    let table = old.as_object().ok_or_else(|| error(format!("{old} is not a table")))?;
    let missing = || error(format!("there is no field `{key}`")).suggest(key, table.keys());
    let field = table.get(key).ok_or_else(missing)?;
    let fields = match rest {
        "" => {
            let as_text = field.as_str().is_some_and(|text| !text.contains("{{"));
            read(given, as_text, spec)?.into_iter().map(|new| new.written).collect()
        }
        _ => with_field(field, rest, given, spec)?,
    };
    let replaced = |field| {
        let mut table = old.clone();
        table[key] = field;
        table
    };
    Ok(fields.into_iter().map(replaced).collect())
}

fn read(given: &Override, as_text: bool, spec: &Spec) -> Result<Vec<ParamValue>> {
    let read = |text: &String| ParamValue::from_argument(text, as_text, &spec.names);
    ParamValue::distinct(given.values.iter().map(read).collect::<Result<_>>()?)
}
