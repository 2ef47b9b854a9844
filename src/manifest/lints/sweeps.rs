//! Params whose templates give lists that look meant as sweeps.

use regex::{Regex, regex};
use serde_json::Value;

use super::Text;
use crate::manifest::{Error, ParamValue, Scope, Spec};

/// Lists of arguments are common, so it takes three signs: the template makes numbers up or lists
/// them, it gives nothing but numbers, and nothing treats the param as a list.
pub(super) fn lists_meant_as_sweeps(spec: &Spec, texts: &[Text]) -> Vec<Error> {
    let makes_numbers = regex!(r"\b(?:range|linspace|logspace)\s*\(|\[[-+\d.e\s]+,[-+\d.e\s,]+\]");
    let mut lints = Vec::new();
    for (name, values) in &spec.params {
        let [value] = &values[..] else { continue };
        let [expression] = value.expressions()[..] else { continue };
        let is_numbers =
            |it: Value| it.as_array().is_some_and(|items| items.iter().all(Value::is_number));
        if value.written.is_string()
            && makes_numbers.is_match(&expression.text)
            && in_first_case(spec, name).is_some_and(is_numbers)
            && !spec.generated.uses(name)
            && !is_used_as_list(name, texts)
        {
            let lint = value.place.error(format!("`{name}` is one value, a list, and not a sweep"));
            let line = format!("{name} = {}", Value::from(&*expression.text));
            lints.push(
                lint.help(format!("for a case with each value, write under [sweep]: {line}"))
                    .help(format!("if the list is meant, use it as {{{{ {name} | list }}}}")),
            );
        }
    }
    lints
}

fn in_first_case(spec: &Spec, param: &String) -> Option<Value> {
    let mut point = Vec::from_iter(spec.params.iter().map(|(name, all)| (&**name, &all[0])));
    let used = ParamValue::reached(&point, std::slice::from_ref(param));
    point.retain(|(name, _)| used.contains(name));
    let mut scope = Scope::default();
    for (name, value) in ParamValue::in_order(point).ok()? {
        scope.set(name, value.render(&scope).ok()?);
    }
    scope.get(param).cloned()
}

/// `quote` takes a single value as readily as a list.
fn is_used_as_list(name: &str, texts: &[Text]) -> bool {
    let name = regex::escape(name);
    let uses = Regex::new(&format!(r"(?:\bin|\+)\s*{name}\b|\b{name}\s*(?:[\[+]|\|\s*\w+)"));
    uses.is_ok_and(|uses| {
        texts
            .iter()
            .flat_map(|it| uses.find_iter(it.text))
            .any(|it| !it.as_str().ends_with("quote"))
    })
}
