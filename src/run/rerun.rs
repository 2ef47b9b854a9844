//! The xrun command that runs a failed case again.

use serde_json::Value;

use super::Context;
use crate::paths::{quoted, shown};
use crate::plan::Case;
use crate::record::{CaseRecord, Trial};

pub fn command(case: &Case, record: &CaseRecord, context: &Context) -> String {
    let selection = context.selection;
    let mut words = vec!["xrun".to_owned(), shown(&case.manifest().path)];
    let mut option = |name: &str, value: Option<String>| {
        words.extend(value.into_iter().flat_map(|value| [name.to_owned(), value]))
    };
    option(
        "--profile",
        case.spec()
            .profile
            .clone()
            .filter(|_| case.fallback.is_none() || selection.profile.is_some()),
    );
    for (axis, value) in case.params() {
        // The cases that it must agree with run again too, and so do all its repeats.
        let values = if case.spec().agree.iter().any(|rule| rule.across == axis.name)
            || case.spec().repeat_over.as_deref() == Some(axis.name)
        {
            selection.override_of(axis.name).map(|given| given.values.join(","))
        } else {
            (axis.declared.len() > 1 || axis.is_override(value))
                .then(|| as_argument(&value.written))
        };
        option("-p", values.map(|values| format!("{}={values}", axis.name)));
    }
    if let Some(search) = &record.measured.search {
        let failed = search.points.last().filter(|point| point.status == Trial::Failed);
        option("-p", failed.map(|point| format!("{}={}", search.param, point.value)));
    }
    words.extend_from_slice(&context.policy.rerun_options);
    Vec::from_iter(words.iter().map(|word| quoted(word))).join(" ")
}

/// The value as `-p` reads it.
fn as_argument(value: &Value) -> String {
    let is_word = |text: &str| {
        text.starts_with(char::is_alphabetic)
            && text.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c))
            && !matches!(text, "true" | "false")
    };
    match value {
        Value::String(text) if is_word(text) => text.clone(),
        Value::Array(_) | Value::Object(_) => toml::Value::try_from(value)
            .map_or_else(|_| value.to_string(), |value| value.to_string()),
        _ => value.to_string(),
    }
}
