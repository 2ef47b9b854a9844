//! The xrun command that runs a failed case again.

use serde_json::Value;

use super::Context;
use crate::paths::{command_line, shown};
use crate::plan::{Case, tells_apart};
use crate::record::{CaseRecord, Trial};

pub fn command(case: &Case, record: &CaseRecord, context: &Context) -> String {
    let (selection, spec) = (&context.options.selection, case.spec());
    let mut words = vec!["xrun".to_owned(), shown(&case.manifest().path)];
    let mut option = |name: &str, value: Option<String>| {
        words.extend(value.into_iter().flat_map(|value| [name.to_owned(), value]))
    };
    let is_chosen = case.fallback.is_none() || selection.profile.is_some();
    option("--profile", spec.profile.clone().filter(|_| is_chosen));
    for (axis, value) in case.params() {
        // The cases that it must agree or compare with run again too, and so do all its repeats.
        if spec.agree.iter().any(|rule| rule.across == axis.name)
            || spec.compare.iter().any(|rule| rule.across == axis.name)
            || spec.repeat_over.as_deref() == Some(axis.name)
        {
            for given in selection.overrides_of(axis.name) {
                option("-p", Some(format!("{}={}", given.name, given.values.join(","))));
            }
        } else if tells_apart(axis, value)
            || (spec.generated.has(axis.name) && axis.values().len() > 1)
        {
            option("-p", Some(format!("{}={}", axis.name, as_argument(&value.written))));
        }
    }
    if let Some(search) = &record.measured.search {
        let failed = search.points.last().filter(|point| point.status == Trial::Failed);
        option("-p", failed.map(|point| format!("{}={}", search.param, point.value)));
    }
    words.extend(context.options.for_rerun());
    command_line(&words)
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
