//! The values that the templates of an attempt see.

use std::path::Path;

use serde_json::Value;

use super::search::Grid;
use super::sweep::{Axis, Sweep};
use crate::manifest::{ParamValue, Result, Scope, Spec, in_dependency_order};

/// `repeat` picks among the values of `repeat_over`; `after` holds the folders of earlier cases.
/// `tried` is the value of a search, by default its first.
pub(super) fn scope<'m>(
    sweep: &Sweep,
    params: Vec<(&Axis<'m>, &ParamValue)>,
    repeat: usize,
    tried: Option<usize>,
    dir: &Path,
    after: Value,
) -> Result<Scope<'m>> {
    let mut scope = Scope::default();
    scope.set("dir", dir.to_string_lossy());
    scope.set("root", sweep.manifest.root.to_string_lossy());
    if !sweep.spec.after.is_empty() {
        scope.set("after", after);
    }
    let params = in_dependency_order(params, |(_, value), (other, _)| {
        value.uses.iter().any(|name| name == other.name)
    });
    let params = params.map_err(|cycle| {
        let names = Vec::from_iter(cycle.iter().map(|(axis, _)| axis.name));
        cycle[0].1.place.error(format!("these params depend on themselves: {}", names.join(", ")))
    })?;
    for (axis, value) in params {
        let mut value = value.render(&scope)?;
        if sweep.spec.repeat_over.as_deref() == Some(axis.name) {
            value = value[repeat].take();
        }
        if let Some(search) = sweep.search().filter(|search| search.param == axis.name) {
            value = tried.unwrap_or(Grid::render(search, &scope)?.from).into();
        }
        scope.set(axis.name, value);
    }
    Ok(scope)
}

/// Stands for `after` until the cases that it means are known.
pub(super) fn stand_ins(spec: &Spec) -> Value {
    spec.after.iter().map(|after| (&after.name, format!("<after.{}>", after.name))).collect()
}
