//! `--on SITE`. Each job runs xrun itself on a node, which measures one case and leaves a reply in
//! the run's folder. The xrun that submitted it judges the reply as it would its own attempts.

mod dispatch;
mod in_use;
mod platform;
mod poll;
mod resources;
mod submit;
mod submitter;

pub use dispatch::dispatch;
pub use in_use::runs_in_use;
pub use platform::{NodeProbe, SitePlatform, launcher_on_node};
pub use submit::Cluster;

use crate::record::{CaseRecord, Hardware};

/// What to call the machine of a run whose cases each had their own.
pub fn common_hardware(cases: &[CaseRecord], site: &str) -> Option<Hardware> {
    let machines = Vec::from_iter(cases.iter().filter_map(|case| case.measured.machine.as_ref()));
    let fullest = *machines.iter().max_by_key(|machine| machine.gpus.len())?;
    if machines.iter().all(|machine| machine.name == fullest.name) {
        return Some(fullest.clone());
    }
    let distinct = |models: Vec<&String>| {
        Vec::from_iter(indexmap::IndexSet::<_>::from_iter(models).into_iter().cloned())
    };
    Some(Hardware {
        name: site.to_owned(),
        cpu: distinct(machines.iter().map(|machine| &machine.cpu).collect()).join(", "),
        gpus: distinct(machines.iter().flat_map(|machine| &machine.gpus).collect()),
        driver: fullest.driver.clone(),
    })
}
