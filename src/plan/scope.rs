//! The values that the templates of an attempt see.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::case::{Case, SOME_DIR};
use super::search::Grid;
use super::sweep::{Axis, Sweep};
use crate::manifest::{ParamValue, Ports, Result, Scope, Spec};

/// What is known only when an attempt is made.
pub(super) struct Surroundings<'a> {
    pub dir: &'a Path,
    /// The folders of earlier cases.
    pub after: Value,
    pub ports: Option<Arc<dyn Ports>>,
}

impl Surroundings<'_> {
    /// With a placeholder for each.
    pub fn planned(spec: &Spec) -> Self {
        let after = spec.after.iter().map(|after| (&after.name, format!("<after.{}>", after.name)));
        Self { dir: Path::new(SOME_DIR), after: after.collect(), ports: None }
    }
}

impl<'m> Case<'m> {
    /// What templates see in each turn, before any folder is known.
    pub fn scopes(&self) -> impl Iterator<Item = Result<Scope<'m>>> {
        (0..self.turns()).map(|turn| self.scope_in(turn, None, Surroundings::planned(self.spec())))
    }
}

/// `repeat` picks among the values of `repeat_over`.
/// `tried` is the value of a search, by default its first.
pub(super) fn scope<'m>(
    sweep: &Sweep<'m>,
    params: Vec<(&Axis<'m>, &ParamValue)>,
    repeat: usize,
    tried: Option<usize>,
    surroundings: Surroundings,
) -> Result<Scope<'m>> {
    adjusted_scope(sweep, params, repeat, tried, surroundings, &|_, _| {})
}

/// `adjust` may change the value of each param before others use it.
pub(super) fn adjusted_scope<'m>(
    sweep: &Sweep<'m>,
    params: Vec<(&Axis<'m>, &ParamValue)>,
    repeat: usize,
    tried: Option<usize>,
    Surroundings { dir, after, ports }: Surroundings,
    adjust: &dyn Fn(&str, &mut Value),
) -> Result<Scope<'m>> {
    let mut scope = Scope::with_ports(ports);
    scope.inherited = &sweep.manifest.inherited;
    scope.set("dir", dir.to_string_lossy());
    scope.set("root", sweep.manifest.root.to_string_lossy());
    if !sweep.spec.after.is_empty() {
        scope.set("after", after);
    }
    let params = params.into_iter().map(|(axis, value)| (axis.name, value));
    for (name, value) in ParamValue::in_order(params.collect())? {
        let mut value = value.render(&scope)?;
        if sweep.spec.repeat_over.as_deref() == Some(name) {
            value = value[repeat].take();
        }
        if let Some(search) = sweep.search().filter(|search| search.param == name) {
            value = tried.unwrap_or(Grid::render(search, &scope)?.from).into();
        }
        adjust(name, &mut value);
        scope.set(name, value);
    }
    Ok(scope)
}
