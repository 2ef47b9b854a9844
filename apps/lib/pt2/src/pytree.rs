//! Names for the tensors in the nested tuples and dictionaries that `forward` takes and gives.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::schema::{CallSignature, NamedTuple};

#[derive(Deserialize)]
struct Tree {
    /// A leaf has none.
    #[serde(rename = "type")]
    container: Option<IgnoredAny>,
    /// A dictionary's keys or a dataclass's fields as JSON, or a named tuple's class.
    context: Value,
    children_spec: Vec<Tree>,
}

type Classes = HashMap<String, NamedTuple>;

/// The name of each input, such as `x` or `batch.image`.
pub fn input_names(signature: &CallSignature, classes: &Classes) -> Option<Vec<String>> {
    let [positional, keyword] = &parse(&signature.in_spec)?.children_spec[..] else { return None };
    let mut names = Vec::new();
    let given = signature.forward_arg_names.as_ref()?;
    for (tree, name) in positional.children_spec.iter().zip(given) {
        tree.leaves(name, classes, &mut names);
    }
    keyword.leaves("", classes, &mut names);
    Some(names)
}

/// The name of each output, such as `logits`, `0` or `hidden_states.2`. A lone tensor is `output`.
pub fn output_names(signature: &CallSignature, classes: &Classes) -> Option<Vec<String>> {
    let (tree, mut names) = (parse(&signature.out_spec)?, Vec::new());
    tree.leaves(if tree.container.is_some() { "" } else { "output" }, classes, &mut names);
    Some(names)
}

fn parse(spec: &str) -> Option<Tree> {
    serde_json::from_str::<(IgnoredAny, Tree)>(spec).ok().map(|(_protocol, tree)| tree)
}

fn keys(context: &str) -> Vec<String> {
    let keys: Vec<Value> = serde_json::from_str(context).unwrap_or_default();
    // A dataclass lists the fields that it has, and then those that are None.
    let keys = keys.first().and_then(Value::as_array).unwrap_or(&keys);
    keys.iter().map(|key| key.as_str().map_or_else(|| key.to_string(), str::to_owned)).collect()
}

impl Tree {
    fn leaves(&self, path: &str, classes: &Classes, names: &mut Vec<String>) {
        if self.container.is_none() {
            return names.push(path.to_owned());
        }
        let context = self.context.as_str().unwrap_or_default();
        let keys = match classes.get(context) {
            Some(class) => class.field_names.clone(),
            None => keys(context),
        };
        for (index, child) in self.children_spec.iter().enumerate() {
            let key = keys.get(index).cloned().unwrap_or_else(|| index.to_string());
            let path = if path.is_empty() { key } else { format!("{path}.{key}") };
            child.leaves(&path, classes, names);
        }
    }
}
