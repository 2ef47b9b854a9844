//! The metrics in a program's output, each with a name of its own.

use std::collections::HashSet;

use indexmap::IndexMap;
use regex::regex;

use super::found::Found;
use super::vocabulary::Kind;
use super::{csv, json, table, text};
use crate::measure::json_documents;

const MOST_METRICS: usize = 12;

/// Bounds the search in output where every line has a new name.
pub const MOST_CANDIDATES: usize = 200;

/// The built-in metrics, and the names that templates and patterns have already.
pub const RESERVED: [&str; 9] =
    ["wall_time", "cpu_time", "peak_memory", "dir", "root", "env", "number", "value", "unit"];

#[derive(Default)]
pub struct Findings {
    pub metrics: IndexMap<String, Found>,
    /// The name of each, and the reason.
    pub left_out: Vec<(String, &'static str)>,
    /// How many more there were than a manifest gets.
    pub more: usize,
}

impl Findings {
    /// Keeps only the metrics that `reads_back` under their new names.
    pub fn of(output: &str, reads_back: impl Fn(&str, &Found) -> bool) -> Self {
        let lines = Vec::from_iter(output.lines());
        let mut all = json::find(&json_documents(output));
        // In JSON, a key and its value look like a label and a number.
        let is_json = |at: &usize| regex!(r#"['"]\s*:"#).is_match(lines[*at]);
        let mut taken =
            HashSet::from_iter((0..lines.len()).filter(is_json).filter(|_| !all.is_empty()));
        all.extend(csv::find(&lines, &mut taken));
        all.extend(table::find(&lines, &mut taken));
        all.extend(text::find(&lines, &taken));

        let groups = Vec::from_iter(all.iter().flat_map(|found| found.by.clone()));
        all.retain(|found| match found.kind {
            Kind::Unknown if found.is_constant() => false,
            Kind::Unknown if groups.contains(&found.name) => false,
            kind => kind != Kind::Setting && !found.is_time_stamp(),
        });
        let has_rate = all.iter().any(|found| found.kind == Kind::Speed);
        all.iter_mut().for_each(|found| found.is_beside_rate = has_rate);
        all.sort_by_key(|found| {
            (found.better().is_none(), found.unit.is_none() && found.kind == Kind::Unknown)
        });

        let mut findings = Self::default();
        for found in all {
            if findings.metrics.values().any(|kept| found.adds_nothing_to(kept)) {
                continue;
            }
            let wanted = match found.name.as_str() {
                "" | "value" => "value".to_owned(),
                name if RESERVED.contains(&name) => format!("printed_{name}"),
                name => name.to_owned(),
            };
            let name =
                free_name(&wanted, |it| findings.metrics.contains_key(it) || groups.contains(it));
            if !found.values().all(f64::is_finite) {
                findings.left_out.push((name, "it was NaN or infinite, which fails a case"));
            } else if findings.metrics.len() == MOST_METRICS {
                findings.more += 1;
            } else if reads_back(&name, &found) {
                findings.metrics.insert(name, found);
            } else {
                findings.left_out.push((name, "init could not write a metric that reads just it"));
            }
        }
        findings
    }
}

/// `wanted`, or else the first of `wanted_2`, `wanted_3` and so on that is not taken.
pub fn free_name(wanted: &str, is_taken: impl Fn(&String) -> bool) -> String {
    let (mut name, mut count) = (wanted.to_owned(), 1);
    while is_taken(&name) {
        count += 1;
        name = format!("{wanted}_{count}");
    }
    name
}
