//! The services of one attempt, with their templates filled in.

use std::time::Duration;

use super::checks::marker;
use super::recipe::Recipe;
use crate::manifest::{self, Manifest, Pattern, Result, Scope, Spec};

pub struct Service<'m> {
    pub spec: &'m manifest::Service,
    /// It has no checks and no launcher.
    pub recipe: Recipe<'m>,
    pub ready: Option<Pattern>,
    pub ready_timeout: Duration,
}

/// Those of one attempt, in the order in which they start.
pub(super) fn render_all<'m>(
    manifest: &Manifest,
    spec: &'m Spec,
    scope: &Scope<'m>,
) -> Result<Vec<Service<'m>>> {
    let mut services = Vec::new();
    for spec in &spec.services {
        if !spec.when.as_ref().map_or(Ok(true), |when| when.holds(scope))? {
            continue;
        }
        services.push(Service {
            spec,
            recipe: Recipe::of(manifest, &spec.run, scope.clone())?,
            ready: spec.ready.as_ref().map(|ready| marker(ready.render(scope)?)).transpose()?,
            ready_timeout: spec.ready_timeout.get(scope)?,
        });
    }
    Ok(services)
}
