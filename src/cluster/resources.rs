//! What to ask Slurm for.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::time::Duration;

use crate::execute::GRACE;
use crate::execute::slurm::Resources;
use crate::manifest::Result;
use crate::plan::{Case, Recipe, SOME_DIR};

/// Enough for as many attempts as the case could make, each to its timeout.
pub fn of_case(case: &Case, repeat: Option<NonZeroUsize>) -> Resources {
    // Planning has rendered these once already.
    let recipe = |turn| case.recipe(turn, None, Path::new(SOME_DIR), None, &|_| String::new());
    let recipes = (0..case.turns()).flat_map(recipe);
    let timeout = recipes.map(|recipe| longest_attempt(&recipe)).max().unwrap_or(Duration::MAX);
    let attempts = case.most_attempts(repeat);
    let is_under_oci = case.runtime.as_ref().is_some_and(|runtime| runtime.engine.is_oci());
    let is_tied = is_under_oci || !case.spec().services.is_empty() || case.spec().power.is_some();
    Resources {
        tasks: case.ranks.map_or(1, NonZeroUsize::get),
        cores_per_task: case.cores_per_rank(),
        gpus: case.demand.gpus,
        // Slurm gives a GPU to one job in any case.
        has_whole_nodes: case.demand.exclusive && case.demand.gpus == 0,
        wants_one_node: is_tied && case.ranks.is_some(),
        time: timeout.saturating_mul(attempts.try_into().unwrap_or(u32::MAX)),
    }
}

/// With its pause and its preparation, and the time that its services may take to start and to stop.
fn longest_attempt(recipe: &Recipe) -> Duration {
    let before = recipe.prepare.iter().map(|prepare| prepare.limits.timeout).chain([recipe.pause]);
    let services = recipe.services.iter().flat_map(|service| [service.ready_timeout, GRACE]);
    before.chain(services).fold(recipe.limits.timeout, Duration::saturating_add)
}

/// A node like those of the cases, since a build may look at the hardware.
pub fn of_setups(cases: &[&Case]) -> Result<Resources> {
    let mut timeouts = HashMap::new();
    for case in cases {
        for turn in 0..case.turns() {
            let setup = case.setup(turn, Path::new(SOME_DIR))?;
            timeouts.extend(
                setup.map(|recipe| ((recipe.command_line(), recipe.cwd), recipe.limits.timeout)),
            );
        }
    }
    Ok(Resources {
        cores_per_task: cases.iter().map(|case| case.cores_per_rank()).max().unwrap_or(1),
        time: timeouts.into_values().fold(Duration::ZERO, Duration::saturating_add),
        ..of_probe(cases.iter().any(|case| case.demand.gpus > 0))
    })
}

pub fn of_probe(wants_gpu: bool) -> Resources {
    let time = Duration::from_secs(600);
    Resources {
        tasks: 1,
        cores_per_task: 1,
        gpus: wants_gpu.into(),
        has_whole_nodes: false,
        wants_one_node: false,
        time,
    }
}
