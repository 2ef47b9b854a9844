//! `[table]`.

use serde::{Deserialize, Serialize};

use super::Axes;
use super::metric::Metric;
use super::params::{ParamValue, label};
use crate::manifest::tree::{Content, Fields, Node, reference};
use crate::manifest::{Result, keys};

/// How a case's results are laid out. It is stored with them.
#[derive(Clone, Serialize, Deserialize)]
pub struct TableSpec {
    pub title: String,
    pub rows: Vec<String>,
    pub columns: Option<String>,
    /// Empty stands for the metrics that the manifest declares.
    pub metrics: Vec<String>,
    pub relative_to: Option<String>,
}

impl TableSpec {
    pub(super) fn read(
        node: &Node,
        default_title: &str,
        axes: &Axes,
        metrics: &[Metric],
    ) -> Result<Self> {
        let fields = Fields::open(node, &[], keys::TABLE)?;
        let groups =
            Vec::from_iter(metrics.iter().flat_map(|metric| &metric.by).map(|it| &it.name));
        let param = |node| axes.reference(node, &groups);
        let metric = |node| reference(node, "metric", metrics.iter().map(|metric| &metric.name));
        let columns = fields.node("columns").map(param).transpose()?;
        let relative_to = fields.node("relative_to").map(|node| match (&columns, &node.content) {
            (None, _) => node.key_place.refuse("there are no columns to compare", "add `columns`"),
            (Some(columns), Content::Scalar(value)) => {
                column(node, label(value), axes.params.get(columns).map_or(&[], Vec::as_slice))
            }
            _ => Err(node.mismatch("one value of the `columns` param")),
        });
        let mut listed = fields.items("metric").map(metric).collect::<Result<Vec<_>>>()?;
        // What a search finds is its point, so that is shown without being asked for.
        if let Some(found) = metrics.iter().find(|metric| metric.is_largest())
            && !listed.is_empty()
            && !listed.contains(&found.name)
        {
            listed.insert(0, found.name.clone());
        }
        Ok(Self {
            title: fields.optional("title")?.unwrap_or_else(|| default_title.to_owned()),
            rows: fields.items("rows").map(param).collect::<Result<_>>()?,
            metrics: listed,
            relative_to: relative_to.transpose()?,
            columns,
        })
    }
}

/// A manifest that sweeps the columns must hold the one it compares with. A manifest that fills
/// a single column leaves that to the others in its table.
fn column(node: &Node, name: String, values: &[ParamValue]) -> Result<String> {
    let columns = Vec::from_iter(values.iter().map(|value| label(&value.written)));
    let are_known = values.len() > 1 && values.iter().all(|value| value.uses.is_empty());
    if are_known && !columns.contains(&name) {
        let error = node.place.error(format!("there is no column `{name}`"));
        return Err(error.suggest(&name, columns));
    }
    Ok(name)
}
