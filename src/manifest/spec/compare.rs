//! `[[compare]]`.

use super::Axes;
use super::metric::{Builtin, Metric, Origin};
use super::params::label;
use crate::manifest::tree::{Fields, Names, Node, reference};
use crate::manifest::{Better, Expression, Place, Result, Scope, Setting, keys};

pub struct Compare {
    pub place: Place,
    pub across: String,
    /// The label of the value that the others are compared with.
    pub to: String,
    pub metric: String,
    pub better: Better,
    min: Option<Setting<f64>>,
    pub when: Option<Expression>,
}

impl Compare {
    pub(super) fn read(
        node: &Node,
        names: &Names,
        axes: &Axes,
        metrics: &[Metric],
    ) -> Result<Self> {
        let fields = Fields::open(node, names, keys::COMPARE)?;
        let required = |key, help| fields.node(key).ok_or_else(|| fields.missing(key).help(help));
        let across = required("across", "name the param whose values are compared")?;
        let across = axes.reference(across, &[])?;
        let to = required("to", "give the value that the others are compared with")?;
        let (wanted, values) = (label(&to.to_value()), &axes.params[&across]);
        let labels = Vec::from_iter(values.iter().map(|value| label(&value.written)));
        if values.iter().all(|value| value.uses.is_empty()) && !labels.contains(&wanted) {
            let error = to.place.error(format!("`{across}` has no value `{wanted}`"));
            return Err(error.suggest(&wanted, labels));
        }
        let named = required("metric", "name the metric to compare")?;
        let metric = reference(named, "metric", metrics.iter().map(|metric| &metric.name))?;
        let Some(better) = metrics.iter().find(|it| it.name == metric).and_then(direction) else {
            let help = format!(r#"set metrics.{metric}.better to "higher" or "lower""#);
            return named.place.refuse(format!("`{metric}` has no direction"), help);
        };
        Ok(Self {
            place: fields.place.clone(),
            across,
            to: wanted,
            metric,
            better,
            min: fields.optional("min")?,
            when: fields.optional("when")?,
        })
    }

    /// The ratio that a case must reach.
    pub fn min(&self, scope: &Scope) -> Result<Option<f64>> {
        match Setting::get_optional(&self.min, scope)? {
            Some(min) if min <= 0.0 => {
                let problem = format!("`min` is a ratio, so it cannot be {min}");
                self.place.refuse(problem, "write 1.1 for 10% better, or 0.9 for 10% worse")
            }
            min => Ok(min),
        }
    }
}

fn direction(metric: &Metric) -> Option<Better> {
    use Builtin::{CpuTime, PeakMemory, WallTime};
    let is_cost = matches!(metric.origin, Origin::Builtin(WallTime | CpuTime | PeakMemory));
    metric.better.or(is_cost.then_some(Better::Lower))
}
