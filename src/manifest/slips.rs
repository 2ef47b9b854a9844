//! What is valid in a manifest, but is likely a slip of the pen. Each gives a warning.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;
use regex::Regex;

use super::error::{Error, Place};
use super::fields::{TOP_LEVEL, belongs_at_top};
use super::metric::Origin;
use super::node::{Content, Node};
use super::spec::Spec;
use super::{ports, run};

const PATTERN_KEYS: [&str; 6] = ["regex", "keep", "redact", "ready", "until", "between"];

/// A string of a manifest.
struct Text<'a> {
    key: &'a str,
    text: &'a str,
    place: &'a Place,
}

/// The slips in a manifest's `layers`: its tree without profiles, then the overlay of each.
pub(super) fn find(layers: &[&Node], specs: &[&Spec]) -> Vec<Error> {
    let mut texts = Vec::new();
    layers.iter().for_each(|layer| collect("", layer, &mut texts));
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let words = texts.iter().flat_map(|it| it.text.split(move |c| !is_in_word(c)));
    let words = HashSet::from_iter(words);

    let mut slips = Vec::new();
    for layer in layers {
        slips.extend(unused_params(layer, specs[0], &words));
        slips.extend(misplaced_settings(layer, &words));
    }
    slips.extend(backspaces(&texts));
    slips.extend(twin_ports(&texts));
    slips.extend(specs.iter().flat_map(|spec| idle_groups(spec)));
    slips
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
fn entries<'a>(
    node: &'a Node,
    key: &str,
) -> impl Iterator<Item = (&'a String, &'a Node)> + use<'a> {
    node.table().ok().and_then(|table| table.get(key)?.table().ok()).into_iter().flatten()
}

/// A param that nothing mentions may be a label for reports, so it takes a second sign.
fn unused_params(layer: &Node, plain: &Spec, words: &HashSet<&str>) -> Vec<Error> {
    let unused = entries(layer, "params").filter(|(name, _)| !words.contains(name.as_str()));
    let slips = unused.filter_map(|(name, node)| {
        let slip =
            |help| node.key_place.error(format!("nothing uses the param `{name}`")).help(help);
        if TOP_LEVEL.contains(&name.as_str()) {
            return Some(slip(belongs_at_top(name)));
        }
        let (meant, _) = plain.params.iter().find(|(other, values)| {
            // Side by side in one table, they were meant to be two.
            let is_sibling = plain.params.contains_key(name)
                && Arc::ptr_eq(&values[0].place.file, &node.place.file);
            are_near(name, other) && words.contains(other.as_str()) && !is_sibling
        })?;
        Some(slip(format!("did you mean `{meant}`?")))
    });
    slips.collect()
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
        run::KEYS.contains(&name.as_str()) && !words.contains(name.as_str()) && follows_header()
    });
    let slips = misplaced.map(|(name, node)| {
        let slip = node.key_place.error(format!("here `{name}` is an environment variable"));
        slip.help("if it is meant for xrun, move it above the header of `env`")
    });
    slips.collect()
}

fn backspaces<'a>(texts: &'a [Text]) -> impl Iterator<Item = Error> + 'a {
    texts.iter().filter(|it| PATTERN_KEYS.contains(&it.key) && it.text.contains('\x08')).map(|it| {
        let slip = it.place.error(r"in double quotes, \b is a backspace and no word boundary");
        slip.help(r"put the pattern in 'single quotes', where \x08 is a backspace")
    })
}

/// Any name gives a port, so a misspelt one gives a second.
fn twin_ports(texts: &[Text]) -> Vec<Error> {
    static EXPRESSION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}").expect("the pattern is valid"));
    let mut uses = IndexMap::<String, Vec<&Place>>::new();
    for Text { text, place, .. } in texts.iter().filter(|it| it.text.contains("port")) {
        for name in EXPRESSION.find_iter(text).flat_map(|it| ports::named_in(it.as_str())) {
            uses.entry(name).or_default().push(place);
        }
    }
    uses.sort_by(|_, a, _, b| b.len().cmp(&a.len()));
    let lone = uses.iter().enumerate().filter(|(_, (_, places))| places.len() == 1);
    let slips = lone.filter_map(|(index, (name, places))| {
        // `http` and `https`, or `node_a` and `node_b`, are a pair.
        let stem = name.strip_suffix(|_| true)?;
        let is_pair = |other: &str| other.strip_prefix(stem).is_some_and(|end| end.len() <= 2);
        let twin =
            uses.keys().take(index).find(|other| are_near(name, other) && !is_pair(other))?;
        let slip = places[0].error(format!("`port.{name}` and `port.{twin}` are two ports"));
        Some(slip.help("if they are to be one, spell them alike"))
    });
    slips.collect()
}

fn idle_groups(spec: &Spec) -> Vec<Error> {
    let mut slips = Vec::new();
    for metric in &spec.metrics {
        let Origin::Regex(pattern, _) = &metric.origin else { continue };
        let Some(pattern) = pattern.with_named_groups() else { continue };
        // Without a group `value`, the first is the value whatever it is called.
        let groups =
            pattern.regex.capture_names().skip(if pattern.has_group("value") { 1 } else { 2 });
        let is_read =
            |name| ["value", "unit"].contains(&name) || metric.by.iter().any(|by| by == name);
        slips.extend(groups.flatten().filter(|name| !is_read(name)).map(|name| {
            let slip = pattern.place.error(format!("nothing reads the group `{name}`"));
            slip.help("call it `value` or `unit`, list it in `by`, or write (?:…)")
        }));
    }
    slips
}
