//! `by` and `where`: the groups, keys or columns that a metric reads beside its value.

use regex::regex;

use super::{Metric, Origin};
use crate::manifest::tree::{Content, Fields, FromNode, Names, Node};
use crate::manifest::{Expression, Result};

/// One item of `by`.
#[derive(Clone)]
pub struct Group {
    /// What formulas and tables call it.
    pub name: String,
    /// The group of the pattern, the JSON key or the CSV column.
    pub key: String,
    /// The output need not have it, and a point's name leaves it out where it is empty.
    pub is_optional: bool,
}

impl Group {
    /// Refuses a name that is `taken`.
    pub(super) fn read_all(metric: &Fields, taken: &Names) -> Result<Vec<Self>> {
        match metric.node("by").map(|node| &node.content) {
            Some(Content::Table(table)) => {
                table.iter().map(|(name, node)| Self::read(Some(name), node, taken)).collect()
            }
            _ => metric.items("by").map(|node| Self::read(None, node, taken)).collect(),
        }
    }

    fn read(name: Option<&str>, node: &Node, taken: &Names) -> Result<Self> {
        let written = String::from_node(node, &[])?;
        let key = written.strip_suffix('?').unwrap_or(&written);
        let name = name.unwrap_or(key.trim_start_matches('@')).to_owned();
        if taken.contains(&name) || name == "value" || name == "unit" {
            let problem = format!("`{name}` already has a meaning in this manifest");
            let help = format!(
                r#"rename the param or metric, or give the group a name of its own: by = {{ NAME = "{key}" }}"#
            );
            return node.place.refuse(problem, help);
        }
        Ok(Self { name, key: key.to_owned(), is_optional: key != written })
    }
}

/// `where`.
pub struct Filter {
    pub condition: Expression,
    /// The names in it, each of which is a group, key or column, or else a param.
    pub fields: Vec<String>,
}

impl FromNode for Filter {
    fn from_node(node: &Node, names: &Names) -> Result<Self> {
        // Only the output shows which keys there are, so any word but a function's may be one.
        let text = String::from_node(node, names)?;
        let words = regex!(r"\w+\(?").find_iter(&text).map(|word| word.as_str().to_owned());
        let mut fields = Vec::from_iter(words.filter(|word| !word.ends_with('(') && word != "env"));
        let condition = Expression::from_node(node, &[names, &fields].concat())?;
        fields.retain(|field| condition.uses(field));
        Ok(Self { condition, fields })
    }
}

/// A formula is worked out at each point of the metrics that it uses. `all` are the names of the
/// manifest's groups.
pub(super) fn of_metric(metric: &Metric, earlier: &[Metric], all: &Names) -> Result<Vec<Group>> {
    let Origin::Formula(formula) = &metric.origin else { return Ok(metric.by.clone()) };
    let names = |by: &[Group]| Vec::from_iter(by.iter().map(|group| group.name.clone()));
    let mut curves =
        earlier.iter().filter(|other| metric.uses(&other.name) && !other.by.is_empty());
    let groups = curves.next().map(|first| first.by.clone()).unwrap_or_default();
    let by = names(&groups);
    let differs = |other: &&Metric| !other.by.is_empty() && names(&other.by) != by;
    if let Some(other) = curves.chain([metric]).find(differs) {
        let problem =
            format!("`{}` is by {:?}, but this formula is by {by:?}", other.name, names(&other.by));
        let help = "a formula has the `by` of the metrics that it uses, so those must be the same";
        return formula.place.refuse(problem, help);
    }
    if let Some(group) = all.iter().find(|group| metric.uses(group) && !by.contains(group)) {
        let problem = format!("this formula uses `{group}`, but no metric that is by it");
        return Err(formula.place.error(problem));
    }
    Ok(groups)
}
