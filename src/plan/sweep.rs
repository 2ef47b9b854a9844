//! The product of a manifest's params, with `-p` applied.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::case::Identity;
use super::container::Image;
use super::overrides;
use super::scope::{Surroundings, scope};
use super::selection::Selection;
use crate::manifest::{Column, ContainerEngine, Manifest, ParamValue, Result, Search, Spec};

pub struct Sweep<'m> {
    pub manifest: &'m Manifest,
    pub spec: &'m Spec,
    /// What the names of its cases start with.
    pub name: String,
    pub axes: Vec<Axis<'m>>,
    size: usize,
    /// What `read_csv` has read.
    pub files: Vec<PathBuf>,
    /// From `--container` and `--engine`.
    pub(super) image: Option<Image>,
    pub(super) engine: Option<ContainerEngine>,
}

/// A param and the values that it takes in this run.
pub struct Axis<'m> {
    pub name: &'m str,
    pub declared: &'m [ParamValue],
    /// From `-p`, or generated with the values that `-p` gave.
    given: Option<Vec<ParamValue>>,
    /// If it changes together with other params, which value it has at each of their steps.
    picks: Option<Vec<usize>>,
    /// For how many points in a row it stays at one step.
    stride: usize,
    declared_texts: HashSet<String>,
}

impl Axis<'_> {
    pub fn values(&self) -> &[ParamValue] {
        self.given.as_deref().unwrap_or(self.declared)
    }

    fn steps(&self) -> usize {
        self.picks.as_ref().map_or(self.values().len(), Vec::len)
    }

    fn at(&self, index: usize) -> &ParamValue {
        let step = index / self.stride % self.steps();
        &self.values()[self.picks.as_ref().map_or(step, |picks| picks[step])]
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
    pub(super) fn declared(manifest: &'m Manifest, spec: &'m Spec) -> Result<Arc<Self>> {
        Self::new(manifest, spec, &manifest.stem, &Selection::default())
    }

    pub(super) fn new(
        manifest: &'m Manifest,
        spec: &'m Spec,
        name: &str,
        selection: &Selection,
    ) -> Result<Arc<Self>> {
        let axes = spec.params.iter().map(|(name, declared)| {
            let declared_texts =
                declared.iter().map(|value| sorted_text(value.written.clone())).collect();
            let given = overrides::given(spec, name, selection)?;
            Ok(Axis { name, declared, given, picks: None, stride: 1, declared_texts })
        });
        let mut axes = axes.collect::<Result<Vec<_>>>()?;
        let listed = axes.iter().map(|axis| {
            let is_listed = axis.given.is_some() || !spec.generated.has(axis.name);
            (axis.name, is_listed.then(|| axis.values()))
        });
        let with_fields = |name: &str, all| overrides::with_fields(spec, name, selection, all);
        let (columns, files) = spec.generated.expand(&Vec::from_iter(listed), &with_fields)?;
        let size = arrange(&mut axes, columns);
        let (name, image, engine) =
            (name.to_owned(), selection.container.clone(), selection.engine);
        Ok(Arc::new(Self { manifest, spec, name, axes, size, files, image, engine }))
    }

    /// The values of `repeat_over` at one point, as written.
    pub(super) fn repeats(&self, index: usize) -> Option<&[serde_json::Value]> {
        let name = self.spec.repeat_over.as_ref()?;
        let axis = self.axes.iter().find(|axis| axis.name == name)?;
        axis.at(index).written.as_array().map(Vec::as_slice)
    }

    /// `-p` on the param that a manifest searches makes ordinary cases of it.
    pub fn search(&self) -> Option<&'m Search> {
        let is_given =
            |name| self.axes.iter().any(|axis| axis.name == name && axis.given.is_some());
        self.spec.search.as_ref().filter(|search| !is_given(&*search.param))
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    /// The values at one point of the product, in which the last param changes fastest.
    pub(super) fn point(&self, index: usize) -> impl Iterator<Item = (&Axis<'m>, &ParamValue)> {
        self.axes.iter().map(move |axis| (axis, axis.at(index)))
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

/// Sets the strides, and gives the size of the product. A group of params counts as one axis,
/// which stands where the first of them that varies does.
fn arrange(axes: &mut [Axis], columns: Vec<Column>) -> usize {
    let mut groups = HashMap::<usize, Vec<usize>>::new();
    for Column { param, group, picks, generated } in columns {
        axes[param].picks = Some(picks);
        if !generated.is_empty() {
            axes[param].given = Some(generated);
        }
        groups.entry(group).or_default().push(param);
    }
    let alone = (0..axes.len()).filter(|axis| axes[*axis].picks.is_none()).map(|axis| vec![axis]);
    let mut groups = Vec::from_iter(groups.into_values().chain(alone));
    groups.sort_by_key(|it| it.iter().copied().filter(|axis| axes[*axis].values().len() > 1).min());
    groups.iter().rev().fold(1, |stride, group| {
        group.iter().for_each(|axis| axes[*axis].stride = stride);
        stride.saturating_mul(axes[group[0]].steps())
    })
}

/// The same whatever order the keys of a table are in.
pub fn sorted_text(mut value: serde_json::Value) -> String {
    value.sort_all_objects();
    value.to_string()
}
