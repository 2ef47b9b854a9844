//! `[metrics.NAME]`.

mod builtin;
mod groups;

use indexmap::IndexMap;

pub use self::builtin::Builtin;
pub(super) use self::builtin::Implicit;
use self::groups::{Filter, Group};
use super::checks::Input;
use crate::manifest::tree::{Content, Fields, Names, Node};
use crate::manifest::{
    Better, Decimal, Expression, PatternTemplate, Place, Result, Setting, Streams, Summary, Take,
    Template, Tolerance, in_dependency_order, keys, units,
};

pub enum Origin {
    Regex(PatternTemplate, Input),
    Json(Template, Input),
    Csv(Template, Input),
    Formula(Box<Expression>),
    Builtin(Builtin),
}

pub struct Metric {
    pub name: String,
    /// `None` for a built-in metric that the manifest does not mention.
    pub place: Option<Place>,
    pub origin: Origin,
    pub description: Option<String>,
    pub unit: Option<String>,
    /// The key or column that has each value's unit.
    pub unit_from: Option<String>,
    /// The unit of values that come without one, if it is not `unit`.
    pub given_in: Option<String>,
    /// What the program means by the units that it prints.
    pub unit_means: IndexMap<String, String>,
    pub headings: Vec<PatternTemplate>,
    pub filter: Option<Filter>,
    pub take: Take,
    /// `take` is written, so several matches are expected.
    pub has_take: bool,
    pub decimal: Option<Decimal>,
    pub better: Option<Better>,
    pub tolerance: Option<Tolerance>,
    pub min: Option<Setting<f64>>,
    pub max: Option<Setting<f64>>,
    pub equals: Option<Setting<f64>>,
    pub when: Option<Expression>,
    /// What tells its points apart. A formula has the groups of its inputs.
    pub by: Vec<Group>,
    pub summary: Summary,
    pub portable: bool,
    pub optional: bool,
    /// It comes from the power sensors, or is a formula over one that does.
    pub is_sensed: bool,
}

/// The declared metrics and the built-in ones, each formula after the metrics that it uses.
pub(super) fn read_all(
    manifest: &Fields,
    implicit: impl Iterator<Item = Implicit>,
) -> Result<Vec<Metric>> {
    let names = manifest.names;
    let declared = IndexMap::<_, _>::from_iter(manifest.entries("metrics")?);
    let usual = Builtin::USUAL.map(|(name, it)| Implicit::new(name, it, None));
    let implicit = Vec::from_iter(implicit.chain(usual));
    let builtins = implicit.iter().filter(|implicit| !declared.contains_key(&implicit.name));
    let metric_names = declared.keys().copied().chain(builtins.clone().map(|metric| &metric.name));
    let mut formula_names: Vec<String> = names.iter().chain(metric_names).cloned().collect();
    let mut groups = Vec::new();
    for node in declared.values() {
        let by = Group::read_all(&Fields::open(node, names, keys::METRIC)?, &formula_names)?;
        groups.extend(by.into_iter().map(|group| group.name));
    }
    formula_names.extend(groups.iter().cloned());

    let read = |name, node| Metric::read(name, node, names, &formula_names, &implicit);
    let empty = Node::at(manifest.place, Content::Table(IndexMap::new()));
    let builtins =
        builtins.map(|it| Ok(Metric { place: it.place.clone(), ..read(&it.name, &empty)? }));
    let metrics = declared.iter().map(|(name, node)| read(name, node));
    let metrics = metrics.chain(builtins).collect::<Result<_>>()?;
    // A formula that uses its own name means the param of that name.
    let uses = |metric: &Metric, other: &Metric| {
        metric.uses(&other.name) && !(metric.name == other.name && names.contains(&other.name))
    };
    let mut metrics = in_dependency_order(metrics, uses).map_err(|cycle| {
        let names = Vec::from_iter(cycle.iter().map(|metric| metric.name.as_str()));
        let problem = format!("these formulas depend on themselves: {}", names.join(", "));
        declared[&cycle[0].name].key_place.error(problem)
    })?;
    for index in 0..metrics.len() {
        metrics[index].by = groups::of_metric(&metrics[index], &metrics[..index], &groups)?;
        let (earlier, [metric, ..]) = metrics.split_at_mut(index) else { continue };
        metric.is_sensed = matches!(metric.origin, Origin::Builtin(Builtin::Power(_)))
            || earlier.iter().any(|other| other.is_sensed && metric.uses(&other.name));
        metric.optional |= metric.is_sensed;
    }
    Ok(metrics)
}

impl Metric {
    fn read(
        name: &str,
        node: &Node,
        names: &Names,
        formula_names: &Names,
        implicit: &[Implicit],
    ) -> Result<Self> {
        let fields = Fields::open(node, names, keys::METRIC)?;
        let input = Input::read(&fields, Streams::Both)?;
        let mut unit: Option<String> = fields.optional("unit")?;
        let origin = match fields.one_of(&["regex", "json", "csv", "formula"])? {
            Some("regex") => {
                Origin::Regex(fields.get::<PatternTemplate>("regex")?.with_one_value()?, input)
            }
            Some("json") => Origin::Json(fields.get("json")?, input),
            Some("csv") => Origin::Csv(fields.get("csv")?, input),
            Some(_) => Origin::Formula(Box::new(
                Fields::open(node, formula_names, keys::METRIC)?.get("formula")?,
            )),
            None => Origin::Builtin(builtin::read(name, node, &mut unit, implicit)?),
        };
        refuse_idle_keys(&fields, &origin)?;
        let given_in: Option<String> = fields.optional("given_in")?;
        let unit = unit.or_else(|| given_in.clone());
        check_units(&fields, given_in.as_deref(), unit.as_deref())?;
        Ok(Self {
            name: name.to_owned(),
            place: Some(node.key_place.clone()),
            origin,
            description: fields.optional("description")?,
            unit,
            unit_from: fields.optional("unit_from")?,
            given_in,
            unit_means: fields.map("unit_means")?,
            headings: fields.list("heading")?,
            filter: fields.optional("where")?,
            take: fields.get("take")?,
            has_take: fields.node("take").is_some(),
            decimal: fields.optional("decimal")?,
            better: fields.optional("better")?,
            tolerance: fields.optional("tolerance")?,
            min: fields.optional("min")?,
            max: fields.optional("max")?,
            equals: fields.optional("equals")?,
            when: fields.optional("when")?,
            by: Group::read_all(&fields, &[])?,
            summary: fields.get("summary")?,
            portable: fields.get("portable")?,
            optional: fields.get("optional")?,
            is_sensed: false,
        })
    }

    pub fn is_largest(&self) -> bool {
        matches!(self.origin, Origin::Builtin(Builtin::Largest))
    }

    /// Whether `by` or `where` reads this group, key or column.
    pub fn reads(&self, key: &str) -> bool {
        self.by.iter().any(|group| group.key == key)
            || self.filter.iter().any(|filter| filter.condition.uses(key))
    }

    /// Whether this is a formula over `name`.
    pub fn uses(&self, name: &str) -> bool {
        matches!(&self.origin, Origin::Formula(formula) if formula.uses(name))
    }
}

/// Refuses a key that the metric's source has no use for.
fn refuse_idle_keys(fields: &Fields, origin: &Origin) -> Result<()> {
    let (source, idle): (_, &[_]) = match origin {
        Origin::Regex(..) => ("`regex`", &["unit_from"]),
        Origin::Json(..) => ("`json`", &["heading"]),
        Origin::Csv(..) => ("`csv`", &["heading"]),
        Origin::Formula(_) => ("`formula`", &["heading", "where", "unit_from", "unit_means"]),
        Origin::Builtin(_) => (
            "a built-in metric",
            &["by", "heading", "where", "unit_from", "unit_means", "given_in"],
        ),
    };
    let Some((key, node)) = idle.iter().find_map(|key| Some((key, fields.node(key)?))) else {
        return Ok(());
    };
    let error = node.key_place.error(format!("`{key}` cannot be used with {source}"));
    Err(match origin {
        Origin::Regex(..) => error.help(r"put (?P<unit>\S+) in the pattern, or in a `heading`"),
        _ => error,
    })
}

fn check_units(fields: &Fields, given_in: Option<&str>, unit: Option<&str>) -> Result<()> {
    if let (Some(node), None) = (fields.node("unit_from"), unit) {
        let problem = "`unit_from` has nothing to convert to";
        return node.key_place.refuse(problem, "give the metric a `unit`");
    }
    match (fields.node("given_in"), given_in.zip(unit)) {
        (Some(node), Some((from, to))) if units::convert(1.0, from, to).is_none() => {
            Err(node.place.error(format!("{from} cannot be converted to {to}")))
        }
        _ => Ok(()),
    }
}
