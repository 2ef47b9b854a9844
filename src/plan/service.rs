//! The services of one attempt, with their templates filled in.

use std::time::Duration;

use super::checks::marker;
use super::job::Job;
use crate::manifest::{self, Manifest, Pattern, Result, Spec};

pub struct Service<'m> {
    pub spec: &'m manifest::Service,
    /// It has no checks and no launcher.
    pub job: Job<'m>,
    pub ready: Option<Pattern>,
    pub ready_timeout: Duration,
}

/// Those that the program of `served` is to have, in the order in which they start.
pub(super) fn render_all<'m>(
    manifest: &Manifest,
    spec: &'m Spec,
    served: &Job<'m>,
) -> Result<Vec<Service<'m>>> {
    let (scope, mut services) = (&served.scope, Vec::new());
    for spec in &spec.services {
        if !spec.when.as_ref().map_or(Ok(true), |when| when.holds(scope))? {
            continue;
        }
        let mut job = Job::of(manifest, &spec.run, scope.clone())?;
        if !spec.has_max_output {
            job.max_output = served.max_output;
        }
        services.push(Service {
            spec,
            job,
            ready: spec.ready.as_ref().map(|ready| marker(ready.render(scope)?)).transpose()?,
            ready_timeout: spec.ready_timeout.get(scope)?,
        });
    }
    Ok(services)
}
