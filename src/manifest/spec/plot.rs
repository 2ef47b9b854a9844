//! `[[plot]]`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Axes;
use super::metric::Metric;
use crate::manifest::tree::{Fields, Node, reference};
use crate::manifest::value::quantity::Quantity;
use crate::manifest::{Result, keys};

/// In bytes, which leaves room for an ending on every file system.
const LONGEST_NAME: usize = 200;

/// A plot of a case's results. It is stored with them, and cases with equal specs share it.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PlotSpec {
    pub name: String,
    pub x: String,
    pub y: Vec<String>,
    pub series: Vec<String>,
    pub facet: Vec<String>,
    pub log_x: bool,
    pub log_y: bool,
}

/// The axes that are logarithmic.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Log {
    X,
    Y,
    #[serde(alias = "xy")]
    Both,
}

impl Quantity for Log {
    const EXPECTED: &str = r#""x", "y", "xy" or "both""#;
    fn from_value(value: &Value) -> Option<Self> {
        Self::deserialize(value).ok()
    }
}

pub(super) fn read_all(manifest: &Fields, axes: &Axes, all: &[Metric]) -> Result<Vec<PlotSpec>> {
    let mut plots = Vec::<PlotSpec>::new();
    for node in manifest.items("plot") {
        let plot = PlotSpec::read(&Fields::open(node, &[], keys::PLOT)?, axes, all)?;
        // Some file systems ignore case.
        if plots.iter().any(|other| other.name.to_lowercase() == plot.name.to_lowercase()) {
            let problem = format!("there is already a plot named `{}`", plot.name);
            return node.place.refuse(problem, "give each plot a `name` of its own");
        }
        plots.push(plot);
    }
    Ok(plots)
}

impl PlotSpec {
    fn read(fields: &Fields, axes: &Axes, all: &[Metric]) -> Result<Self> {
        let log: Vec<Log> = fields.list("log")?;
        let metrics = read_y(fields, all)?;
        let groups = Vec::from_iter(all.iter().flat_map(|metric| &metric.by).map(|it| &it.name));
        let mut named = Vec::new();
        let mut key = |node: &Node| {
            let name = axes.reference(node, &groups)?;
            let lacking = metrics.iter().find(|it| it.by.iter().all(|group| group.name != name));
            if let Some(metric) = lacking.filter(|_| !axes.params.contains_key(&name)) {
                let help = format!("add it to metrics.{}.by, or name a param", metric.name);
                return node.place.refuse(format!("`{}` has no group `{name}`", metric.name), help);
            } else if named.contains(&name) {
                let help = "`x`, `series` and `facet` must name different things";
                return node.place.refuse(format!("this plot uses `{name}` twice"), help);
            }
            named.push(name.clone());
            Ok(name)
        };
        Ok(Self {
            name: read_name(fields)?.unwrap_or_else(|| metrics[0].name.clone()),
            x: key(fields.node("x").ok_or_else(|| fields.missing("x"))?)?,
            y: metrics.iter().map(|metric| metric.name.clone()).collect(),
            series: fields.items("series").map(&mut key).collect::<Result<_>>()?,
            facet: fields.items("facet").map(&mut key).collect::<Result<_>>()?,
            log_x: log.iter().any(|axes| *axes != Log::Y),
            log_y: log.iter().any(|axes| *axes != Log::X),
        })
    }

    /// Whether a plot's name, which is that of its file, may hold this.
    pub fn allows(character: char) -> bool {
        !character.is_control() && !matches!(character, '/' | '\\')
    }
}

/// At least one metric.
fn read_y<'a>(fields: &Fields, all: &'a [Metric]) -> Result<Vec<&'a Metric>> {
    let mut metrics = Vec::<&Metric>::new();
    for node in fields.items("y") {
        let name = reference(node, "metric", all.iter().map(|metric| &metric.name))?;
        metrics.retain(|metric| metric.name != name);
        metrics.extend(all.iter().find(|metric| metric.name == name));
        if metrics.iter().any(|metric| metric.unit != metrics[0].unit) {
            let problem = format!("`{name}` does not have the unit of `{}`", metrics[0].name);
            return node.place.refuse(problem, "give it that unit, or a plot of its own");
        }
    }
    if metrics.is_empty() { Err(fields.missing("y")) } else { Ok(metrics) }
}

fn read_name(fields: &Fields) -> Result<Option<String>> {
    let Some(node) = fields.node("name") else { return Ok(None) };
    let name: String = fields.get("name")?;
    let is_plain = name.chars().all(PlotSpec::allows) && !name.starts_with('.');
    if !is_plain || !(1..=LONGEST_NAME).contains(&name.len()) {
        let help = format!("use 1 to {LONGEST_NAME} bytes, with no slash and no dot at the start");
        return node.place.refuse("a plot's name must do as the name of a file", help);
    }
    Ok(Some(name))
}
