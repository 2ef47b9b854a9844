//! The metrics in a program's output, each with a name of its own.

use indexmap::IndexMap;

use super::vocabulary::Kind;
use super::{json, text};
use crate::manifest::Decimal;

const MOST_METRICS: usize = 12;

/// Bounds the search in output where every line has a new name.
pub const MOST_CANDIDATES: usize = 200;

/// The built-in metrics, and the names that templates have already.
const TAKEN: [&str; 7] = ["wall_time", "cpu_time", "peak_memory", "dir", "root", "env", "number"];

pub enum Source {
    Regex(String),
    Json(String),
}

pub struct Found {
    pub name: String,
    pub source: Source,
    pub kind: Kind,
    pub unit: Option<String>,
    pub decimal: Option<Decimal>,
    pub matches: usize,
    pub is_finite: bool,
    /// The last value as it was printed, and the text that leads to it.
    pub value: String,
    pub example: String,
}

#[derive(Default)]
pub struct Findings {
    pub metrics: IndexMap<String, Found>,
    pub not_finite: Vec<String>,
    /// How many more there were than a manifest gets.
    pub more: usize,
}

impl Findings {
    pub fn of(output: &str) -> Self {
        let mut all = json::find(output);
        all.extend(text::find(output, &all));
        all.retain(|found| found.kind != Kind::Setting);
        all.sort_by_key(|found| found.kind == Kind::Unknown);

        let mut findings = Self::default();
        for found in all {
            if !found.is_finite {
                findings.not_finite.push(found.name);
            } else if findings.metrics.len() == MOST_METRICS {
                findings.more += 1;
            } else {
                findings.metrics.insert(findings.free_name(&found.name), found);
            }
        }
        findings
    }

    fn free_name(&self, wanted: &str) -> String {
        let base = match wanted {
            "" => "value".to_owned(),
            _ if TAKEN.contains(&wanted) => format!("printed_{wanted}"),
            _ => wanted.to_owned(),
        };
        let (mut name, mut count) = (base.clone(), 1);
        while self.metrics.contains_key(&name) {
            count += 1;
            name = format!("{base}_{count}");
        }
        name
    }
}
