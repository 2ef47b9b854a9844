//! Conditions that compare a param with a value that it never has, and so switch a check off.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;
use serde_json::Value;

use super::are_near;
use crate::manifest::{Error, Expression, Manifest, Spec, label};
use crate::paths::shown;

const LITERAL: &str = r#"'[^'\\]*'|"[^"\\]*"|-?[0-9]+(?:\.[0-9]+)?"#;

/// A param or one of its keys against literals, with nothing computed on either side.
static COMPARISON: LazyLock<Regex> = LazyLock::new(|| {
    let list = format!(r"[\[(](?:\s*(?:{LITERAL})\s*,?)+\s*[\])]");
    let right = format!(r"(?:[=!]=\s*(?:{LITERAL})|\b(?:not\s+)?in\s*{list})");
    Regex::new(&format!(r"(?:^|\(|\b(?:and|or|not)\s)\s*([\w.]+)\s*({right})\s*(?:$|\)|and|or)"))
        .expect("the pattern is valid")
});

impl Manifest {
    /// Only its own conditions count, since a file that it extends has some for other manifests.
    pub fn constant_conditions(&self, is_overridden: &dyn Fn(&str) -> bool) -> Vec<Error> {
        let own_file = shown(&self.path);
        let own = self.specs().flat_map(conditions).filter(|it| it.place.file.name == own_file);
        let mut lints = Vec::new();
        for condition in own {
            let mut from = 0;
            while let Some(found) = COMPARISON.captures_at(&condition.text, from) {
                from = found.get(2).map_or(condition.text.len(), |right| right.end());
                let (path, right) = (&found[1], &found[2]);
                let (param, keys) = path.split_at(path.find('.').unwrap_or(path.len()));
                let values = self.all_values(param, &keys.replace('.', "/"));
                if let Some(values) = values.filter(|_| !is_overridden(param)) {
                    lints.extend(unknown_value(condition, path, right, &values));
                }
            }
        }
        lints
    }

    /// What a param holds at a JSON pointer in all profiles, if that is plain to see.
    fn all_values(&self, param: &str, pointer: &str) -> Option<IndexSet<&Value>> {
        let mut all = IndexSet::new();
        for spec in self.specs().filter(|spec| spec.params.contains_key(param)) {
            if spec.search.as_ref().is_some_and(|search| search.param == param) {
                return None;
            }
            all.extend(spec.values_of(param)?.iter().filter_map(|value| value.pointer(pointer)));
        }
        let is_plain = |value: &&Value| value.is_number() || value.is_string();
        (!all.is_empty() && all.iter().all(is_plain)).then_some(all)
    }
}

fn conditions(spec: &Spec) -> impl Iterator<Item = &Expression> {
    let expects = spec.expect.iter().flat_map(|it| &it.when);
    let agreements = spec.agree.iter().flat_map(|it| &it.when);
    let metrics = spec.metrics.iter().flat_map(|it| &it.when);
    let services = spec.services.iter().flat_map(|it| &it.when);
    spec.exclude.iter().chain(expects).chain(agreements).chain(metrics).chain(services)
}

/// A value that is not declared may be meant for `-p`. It gets a warning if it is near to one
/// that is, or if it must equal a param whose choices the manifest lists.
fn unknown_value(
    condition: &Expression,
    path: &str,
    right: &str,
    values: &IndexSet<&Value>,
) -> Option<Error> {
    static LITERALS: LazyLock<Regex> = LazyLock::new(|| Regex::new(LITERAL).expect("it is valid"));
    let literal = LITERALS.find_iter(right).map(|it| it.as_str()).find(|literal| {
        let text = literal.trim_matches(['\'', '"']);
        let is_declared = values.iter().any(|value| match value.as_f64() {
            Some(number) => literal.parse() == Ok(number),
            None => text != *literal && value.as_str() == Some(text),
        });
        let is_near = values.iter().map(|it| label(it)).any(|it| it == text || are_near(&it, text));
        !is_declared && (is_near || (right.starts_with("==") && values.len() > 1))
    })?;
    let values = Vec::from_iter(values.iter().map(ToString::to_string)).join(", ");
    let lint = condition.place.error(format!("no case has {literal} for `{path}`"));
    Some(lint.help(format!("its values are {values}")))
}
