//! `[table]`.

use std::num::NonZeroUsize;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Axes;
use super::metric::Metric;
use super::params::label;
use crate::manifest::tree::{Content, Fields, FromNode, Node, reference};
use crate::manifest::value::quantity::Quantity;
use crate::manifest::{Result, keys};

/// A number holds no more.
const MOST_DIGITS: usize = 17;

/// How a case's results are laid out. It is stored with them.
#[derive(Clone, Serialize, Deserialize)]
pub struct TableSpec {
    pub title: String,
    pub rows: Vec<String>,
    pub columns: Option<String>,
    /// Empty stands for the metrics that the manifest declares.
    pub metrics: Vec<String>,
    /// The reference column.
    pub relative_to: Option<String>,
    #[serde(default, skip_serializing_if = "Style::is_plain")]
    pub style: Style,
}

/// What an author sets to make a table fit for a paper.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Style {
    /// The values that the reference row has; empty if there is none.
    pub reference: IndexMap<String, String>,
    pub sort: Option<String>,
    pub limit: Option<NonZeroUsize>,
    pub best: Option<Best>,
    /// Decimals, by metric or param.
    pub digits: IndexMap<String, usize>,
    pub labels: IndexMap<String, String>,
    pub spread: Option<Spread>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Best {
    Bold,
    None,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Spread {
    Sd,
    Ci,
    None,
}

impl Quantity for Best {
    const EXPECTED: &str = r#""bold" or "none""#;
    fn from_value(value: &Value) -> Option<Self> {
        Self::deserialize(value).ok()
    }
}

impl Quantity for Spread {
    const EXPECTED: &str = r#""sd", "ci" or "none""#;
    fn from_value(value: &Value) -> Option<Self> {
        Self::deserialize(value).ok()
    }
}

impl TableSpec {
    /// What a table may name besides params, unless a param has that name.
    pub const RUN: &str = "run";
    pub const MACHINE: &str = "machine";

    pub(super) fn read(
        node: &Node,
        default_title: &str,
        axes: &Axes,
        metrics: &[Metric],
    ) -> Result<Self> {
        let fields = Fields::open(node, &[], keys::TABLE)?;
        let origins = [Self::RUN, Self::MACHINE].map(String::from);
        let groups = metrics.iter().flat_map(|metric| &metric.by).map(|it| &it.name);
        let others = Vec::from_iter(groups.chain(&origins));
        let param = |node| axes.reference(node, &others);
        let columns = fields.node("columns").map(param).transpose()?;
        let listed = fields.items("metric").map(|node| Ok(metric(node, metrics)?.name.clone()));
        let mut listed = listed.collect::<Result<Vec<_>>>()?;
        // What a search finds is its point, so that is shown without being asked for.
        if let Some(found) = metrics.iter().find(|metric| metric.is_largest())
            && !listed.is_empty()
            && !listed.contains(&found.name)
        {
            listed.insert(0, found.name.clone());
        }

        let (mut style, mut relative_to) = (Style::read(&fields, axes, metrics)?, None);
        if let Some(node) = fields.node("relative_to") {
            if let Content::Table(values) = &node.content {
                for (name, node) in values {
                    let name = axes.reference(&key_of(name, node), &others)?;
                    style.reference.insert(name.clone(), value(node, "row with", &name, axes)?);
                }
                if style.reference.keys().eq(&columns) {
                    relative_to = style.reference.pop().map(|(_, column)| column);
                }
            } else if let Some(columns) = &columns {
                relative_to = Some(value(node, "column", columns, axes)?);
            } else {
                let help = "add `columns`, or name a row: relative_to = { PARAM = VALUE }";
                return node.key_place.refuse("there are no columns to compare", help);
            }
        }
        // A reference column has always been allowed without.
        let ranking = [
            ("best", style.best == Some(Best::Bold)),
            ("relative_to", !style.reference.is_empty()),
        ];
        let is_shown = |metric: &&Metric| listed.is_empty() || listed.contains(&metric.name);
        if let Some(node) =
            ranking.iter().find_map(|(key, is_set)| fields.node(key).filter(|_| *is_set))
            && metrics.iter().filter(is_shown).all(|metric| metric.better.is_none())
        {
            let help = r#"give a metric of the table `better = "higher"` or "lower""#;
            return node.key_place.refuse("nothing says which values are better", help);
        }
        Ok(Self {
            title: fields.optional("title")?.unwrap_or_else(|| default_title.to_owned()),
            rows: fields.items("rows").map(param).collect::<Result<_>>()?,
            metrics: listed,
            relative_to,
            columns,
            style,
        })
    }

    /// Whether the rows, the columns or the reference row go by the run or the machine.
    pub fn names_origin(&self) -> bool {
        let mut names = self.rows.iter().chain(&self.columns).chain(self.style.reference.keys());
        names.any(|name| name == Self::RUN || name == Self::MACHINE)
    }
}

impl Style {
    fn read(fields: &Fields, axes: &Axes, metrics: &[Metric]) -> Result<Self> {
        let sort = fields.node("sort").map(|node| match metric(node, metrics)? {
            Metric { name, better: Some(_), .. } => Ok(name.clone()),
            Metric { name, .. } => node.place.refuse(
                format!("nothing says which `{name}` is best"),
                format!(r#"set metrics.{name}.better to "higher" or "lower""#),
            ),
        });
        let digits = fields.entries("digits")?.into_iter().map(|(name, node)| {
            if !axes.params.contains_key(name) {
                metric(&key_of(name, node), metrics)?;
            }
            match usize::from_node(node, &[])? {
                digits @ ..=MOST_DIGITS => Ok((name.clone(), digits)),
                _ => Err(node.mismatch(&format!("at most {MOST_DIGITS} decimals"))),
            }
        });
        Ok(Self {
            reference: IndexMap::new(),
            sort: sort.transpose()?,
            limit: fields.optional("limit")?,
            best: fields.optional("best")?,
            digits: digits.collect::<Result<_>>()?,
            labels: fields.map("labels")?,
            spread: fields.optional("spread")?,
        })
    }

    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    /// With what `other` sets and this does not, for manifests that share a table.
    pub fn or(self, other: &Self) -> Self {
        Self {
            reference: if self.reference.is_empty() {
                other.reference.clone()
            } else {
                self.reference
            },
            sort: self.sort.or_else(|| other.sort.clone()),
            limit: self.limit.or(other.limit),
            best: self.best.or(other.best),
            digits: other.digits.clone().into_iter().chain(self.digits).collect(),
            labels: other.labels.clone().into_iter().chain(self.labels).collect(),
            spread: self.spread.or(other.spread),
        }
    }

    /// What a metric, a param or a param's value is called.
    pub fn label<'a>(&'a self, name: &'a str) -> &'a str {
        self.labels.get(name).map_or(name, String::as_str)
    }

    /// What a param's value is called where no heading names the param. Words speak for
    /// themselves; numbers and truth values need its name.
    pub fn label_alone(&self, param: &str, value: &str) -> String {
        let value = self.label(value);
        let is_mute = value.parse::<f64>().is_ok() || matches!(value, "true" | "false" | "");
        if is_mute { format!("{} {value}", self.label(param)) } else { value.to_owned() }
    }
}

fn metric<'a>(node: &Node, metrics: &'a [Metric]) -> Result<&'a Metric> {
    let name = reference(node, "metric", metrics.iter().map(|metric| &metric.name))?;
    Ok(metrics.iter().find(|metric| metric.name == name).expect("it is one of them"))
}

/// The key of a table's entry, as a value that can be checked.
fn key_of(name: &str, node: &Node) -> Node {
    Node::at(&node.key_place, Content::Scalar(name.into()))
}

/// A manifest that sweeps the param must hold the value that it compares with. A manifest that
/// has a single value leaves that to the others in its table.
fn value(node: &Node, what: &str, param: &str, axes: &Axes) -> Result<String> {
    let Content::Scalar(value) = &node.content else {
        return Err(node.mismatch(&format!("one value of `{param}`")));
    };
    let (name, values) = (label(value), axes.params.get(param).map_or(&[][..], Vec::as_slice));
    let labels = Vec::from_iter(values.iter().map(|value| label(&value.written)));
    let are_known = values.len() > 1 && values.iter().all(|value| value.uses.is_empty());
    if are_known && !labels.contains(&name) {
        let error = node.place.error(format!("there is no {what} `{name}`"));
        return Err(error.suggest(&name, labels));
    }
    Ok(name)
}
