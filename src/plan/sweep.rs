//! The product of a manifest's params, with `-p` applied.

use std::collections::HashSet;
use std::sync::Arc;

use super::case::Identity;
use super::container::Image;
use super::scope::{Surroundings, scope};
use super::selection::Selection;
use crate::manifest::{ContainerEngine, Manifest, ParamValue, Result, Search, Spec};

pub struct Sweep<'m> {
    pub manifest: &'m Manifest,
    pub spec: &'m Spec,
    /// What the names of its cases start with.
    pub name: String,
    pub axes: Vec<Axis<'m>>,
    /// From `--container` and `--engine`.
    pub(super) image: Option<Image>,
    pub(super) engine: Option<ContainerEngine>,
}

/// A param and the values that it takes in this run.
pub struct Axis<'m> {
    pub name: &'m str,
    pub declared: &'m [ParamValue],
    /// From `-p`.
    given: Option<Vec<ParamValue>>,
    declared_texts: HashSet<String>,
}

impl Axis<'_> {
    pub fn values(&self) -> &[ParamValue] {
        self.given.as_deref().unwrap_or(self.declared)
    }

    /// Whether the manifest itself has this value.
    pub fn declares(&self, value: &serde_json::Value) -> bool {
        self.declared_texts.contains(&sorted_text(value.clone()))
    }

    /// Whether only `-p` gives the param this value.
    pub fn is_override(&self, value: &ParamValue) -> bool {
        self.given.is_some() && !self.declares(&value.written)
    }
}

impl<'m> Sweep<'m> {
    /// As the manifest has it, whatever the command line says.
    pub(super) fn declared(manifest: &'m Manifest, spec: &'m Spec) -> Self {
        let axes = spec.params.iter().map(|(name, declared)| {
            let declared_texts =
                declared.iter().map(|value| sorted_text(value.written.clone())).collect();
            Axis { name, declared, given: None, declared_texts }
        });
        let name = manifest.stem.clone();
        Self { manifest, spec, name, axes: axes.collect(), image: None, engine: None }
    }

    pub(super) fn new(
        manifest: &'m Manifest,
        spec: &'m Spec,
        name: &str,
        selection: &Selection,
    ) -> Result<Arc<Self>> {
        let mut sweep = Self {
            name: name.to_owned(),
            image: selection.container.clone(),
            engine: selection.engine,
            ..Self::declared(manifest, spec)
        };
        for axis in &mut sweep.axes {
            let Some(given) = selection.override_of(axis.name) else { continue };
            let is_searched = spec.search.as_ref().is_some_and(|search| search.param == axis.name);
            let as_text = !is_searched
                && spec.values_of(axis.name).is_some_and(|all| all.iter().all(|it| it.is_string()));
            let read = |text: &String| ParamValue::from_argument(text, as_text, &spec.names);
            let values = given.values.iter().map(read).collect::<Result<_>>()?;
            let values = ParamValue::distinct(values)?;
            let is_repeats = spec.repeat_over.as_deref() == Some(axis.name);
            axis.given = Some(if is_repeats { ParamValue::together(values) } else { values });
        }
        Ok(Arc::new(sweep))
    }

    /// The values of `repeat_over`, as written.
    pub(super) fn repeats(&self) -> Option<&[serde_json::Value]> {
        let name = self.spec.repeat_over.as_ref()?;
        let axis = self.axes.iter().find(|axis| axis.name == name)?;
        axis.values()[0].written.as_array().map(Vec::as_slice)
    }

    /// `-p` on the param that a manifest searches makes ordinary cases of it.
    pub fn search(&self) -> Option<&'m Search> {
        let is_given =
            |name| self.axes.iter().any(|axis| axis.name == name && axis.given.is_some());
        self.spec.search.as_ref().filter(|search| !is_given(&*search.param))
    }

    pub(super) fn size(&self) -> usize {
        self.axes.iter().fold(1, |size, axis| size.saturating_mul(axis.values().len()))
    }

    /// The values at one point of the product, in which the last param changes fastest.
    pub(super) fn point(&self, index: usize) -> impl Iterator<Item = (&Axis<'m>, &ParamValue)> {
        let mut stride = self.size();
        self.axes.iter().map(move |axis| {
            let values = axis.values();
            stride /= values.len();
            (axis, &values[index / stride % values.len()])
        })
    }

    /// Whether `exclude` drops the case with these params, whatever the environment holds.
    pub fn excludes(&self, params: &Identity) -> bool {
        if self.spec.exclude.is_empty() {
            return false;
        }
        let point = self.axes.iter().map(|axis| {
            let written = params.get(axis.name)?;
            Some((axis, axis.declared.iter().find(|value| value.written == *written)?))
        });
        let Some(point) = point.collect::<Option<Vec<_>>>() else { return false };
        let repeats = self.spec.repeat_over.as_ref().and_then(|name| params[name].as_array());
        (0..repeats.map_or(1, Vec::len)).all(|repeat| {
            let scope = scope(self, point.clone(), repeat, None, Surroundings::planned(self.spec));
            let mut fixed = self.spec.exclude.iter().filter(|condition| !condition.uses("env"));
            scope.is_ok_and(|scope| fixed.any(|condition| condition.holds(&scope).unwrap_or(false)))
        })
    }

    /// The params that have the same values in both sweeps.
    pub(super) fn shared_with(&self, other: &Self) -> Vec<&'m str> {
        let written =
            |axis: &Axis| Vec::from_iter(axis.values().iter().map(|value| value.written.clone()));
        let is_shared = |axis: &&Axis| {
            other.axes.iter().any(|twin| twin.name == axis.name && written(twin) == written(axis))
        };
        self.axes.iter().filter(is_shared).map(|axis| axis.name).collect()
    }
}

/// The same whatever order the keys of a table are in.
pub fn sorted_text(mut value: serde_json::Value) -> String {
    value.sort_all_objects();
    value.to_string()
}
