//! Lints: what is valid in a manifest, but is likely a mistake. Each gives a warning.

mod conditions;
mod shell;
mod sweeps;

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use regex::regex;

use crate::manifest::tree::{Content, Node, belongs_at_top};
use crate::manifest::value::ports;
use crate::manifest::{Error, Origin, Place, Spec, keys};

/// A string of a manifest.
struct Text<'a> {
    key: &'a str,
    text: &'a str,
    place: &'a Place,
}

/// The lints in a manifest's `layers`: its tree without profiles, then the overlay of each.
pub(super) fn find(layers: &[&Node], specs: &[&Spec]) -> Vec<Error> {
    let mut texts = Vec::new();
    layers.iter().for_each(|layer| collect("", layer, &mut texts));
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let words = texts.iter().flat_map(|it| it.text.split(move |c| !is_in_word(c)));
    let words = HashSet::from_iter(words);

    let mut lints = Vec::new();
    for layer in layers {
        lints.extend(unused_params(layer, specs[0], &words));
        lints.extend(misplaced_settings(layer, &words));
    }
    lints.extend(backspaces(&texts));
    lints.extend(twin_ports(&texts));
    lints.extend(specs.iter().flat_map(|spec| unused_groups(spec)));
    lints.extend(specs.iter().flat_map(|spec| sweeps::lists_meant_as_sweeps(spec, &texts)));
    lints
}

/// Whether a wrong, missing or swapped letter could make one word of the other. Short words and
/// numbered ones are that near by design, as `cpu` and `gpu` or `rank0` and `rank1` are.
pub(super) fn are_near(a: &str, b: &str) -> bool {
    let letters = |word: &str| word.replace(|c: char| c.is_ascii_digit(), "");
    let allowed = match letters(a).len().max(letters(b).len()) {
        ..4 => 0,
        4..8 => 1,
        _ => 2,
    };
    letters(a) != letters(b)
        && strsim::osa_distance(&a.to_lowercase(), &b.to_lowercase()) <= allowed
}

fn collect<'a>(key: &'a str, node: &'a Node, texts: &mut Vec<Text<'a>>) {
    match &node.content {
        Content::Scalar(value) => {
            texts.extend(value.as_str().map(|text| Text { key, text, place: &node.place }))
        }
        Content::List(items) => items.iter().for_each(|item| collect(key, item, texts)),
        Content::Table(table) => table.iter().for_each(|(key, node)| collect(key, node, texts)),
    }
}

/// The entries of the table under `key`, if there is one.
fn entries<'a>(node: &'a Node, key: &'a str) -> impl Iterator<Item = (&'a String, &'a Node)> {
    node.table().ok().and_then(|table| table.get(key)?.table().ok()).into_iter().flatten()
}

/// A param that nothing mentions may be a label for reports, so it takes a second sign.
fn unused_params(layer: &Node, plain: &Spec, words: &HashSet<&str>) -> Vec<Error> {
    let unused = entries(layer, "params").filter(|(name, _)| !words.contains(name.as_str()));
    let used =
        Vec::from_iter(plain.params.iter().filter(|(name, _)| words.contains(name.as_str())));
    let lints = unused.filter_map(|(name, node)| {
        let lint =
            |help| node.key_place.error(format!("nothing uses the param `{name}`")).help(help);
        if let Some(help) = belongs_at_top(name) {
            return Some(lint(help));
        }
        let is_plain = plain.params.contains_key(name);
        let (meant, _) = used.iter().find(|(other, values)| {
            // Side by side in one table, they were meant to be two.
            let is_sibling = is_plain && Arc::ptr_eq(&values[0].place.file, &node.place.file);
            !is_sibling && are_near(name, other)
        })?;
        Some(lint(format!("did you mean `{meant}`?")))
    });
    lints.collect()
}

/// TOML puts a key that is typed below `[run.env]` into that table.
fn misplaced_settings(layer: &Node, words: &HashSet<&str>) -> Vec<Error> {
    let programs = layer.table().into_iter().flatten();
    let programs = programs.filter(|(key, _)| ["run", "setup"].contains(&key.as_str()));
    let variables =
        programs.chain(entries(layer, "services")).flat_map(|(_, it)| entries(it, "env"));
    let misplaced = variables.filter(|(name, node)| {
        let follows_header =
            || node.key_place.around().0.trim_end_matches([' ', '\t']).ends_with('\n');
        keys::find(keys::RUN, name).is_some() && !words.contains(name.as_str()) && follows_header()
    });
    let lints = misplaced.map(|(name, node)| {
        let lint = node.key_place.error(format!("here `{name}` is an environment variable"));
        lint.help("if it is meant for xrun, move it above the header of `env`")
    });
    lints.collect()
}

fn backspaces<'a>(texts: &'a [Text]) -> impl Iterator<Item = Error> + 'a {
    texts.iter().filter(|it| it.text.contains('\x08') && keys::is_pattern(it.key)).map(|it| {
        let lint = it.place.error(r"in double quotes, \b is a backspace and no word boundary");
        lint.help(r"put the pattern in 'single quotes', where \x08 is a backspace")
    })
}

/// Any name gives a port, so a misspelt one gives a second.
fn twin_ports(texts: &[Text]) -> Vec<Error> {
    let expression = regex!(r"(?s)\{\{.*?\}\}");
    let mut uses = IndexMap::<String, Vec<&Place>>::new();
    for Text { text, place, .. } in texts.iter().filter(|it| it.text.contains("port")) {
        for name in expression.find_iter(text).flat_map(|it| ports::named_in(it.as_str())) {
            uses.entry(name).or_default().push(place);
        }
    }
    uses.sort_by(|_, a, _, b| b.len().cmp(&a.len()));
    let lone = uses.iter().enumerate().filter(|(_, (_, places))| places.len() == 1);
    let lints = lone.filter_map(|(index, (name, places))| {
        // `http` and `https`, or `node_a` and `node_b`, are a pair.
        let stem = name.strip_suffix(|_| true)?;
        let is_pair = |other: &str| other.strip_prefix(stem).is_some_and(|end| end.len() <= 2);
        let twin =
            uses.keys().take(index).find(|other| are_near(name, other) && !is_pair(other))?;
        let lint = places[0].error(format!("`port.{name}` and `port.{twin}` are two ports"));
        Some(lint.help("if they are to be one, spell them alike"))
    });
    lints.collect()
}

fn unused_groups(spec: &Spec) -> Vec<Error> {
    let mut lints = Vec::new();
    for metric in &spec.metrics {
        let Origin::Regex(pattern, _) = &metric.origin else { continue };
        let Some(pattern) = pattern.with_named_groups() else { continue };
        // Without a group `value`, the first is the value whatever it is called.
        let groups =
            pattern.regex.capture_names().skip(if pattern.has_group("value") { 1 } else { 2 });
        let is_read = |name| ["value", "unit"].contains(&name) || metric.reads(name);
        lints.extend(groups.flatten().filter(|name| !is_read(name)).map(|name| {
            let lint = pattern.place.error(format!("nothing reads the group `{name}`"));
            lint.help("call it `value` or `unit`, list it in `by`, or write (?:…)")
        }));
    }
    lints
}
