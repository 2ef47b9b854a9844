//! `xrun list`.

use std::path::Path;

use indexmap::IndexSet;

use super::warnings::announce;
use crate::cluster::Cluster;
use crate::error::{Error, Exit};
use crate::execute::Machine;
use crate::output::print;
use crate::paths::command_line;
use crate::plan::{self, Grid, SOME_DIR, Selection};

pub fn run(selection: &Selection) -> Result<Exit, Error> {
    let manifests = selection.load()?;
    let cluster = Cluster::open(selection, &manifests)?;
    let cases = match &cluster {
        Some(cluster) => cluster.plan_unprobed(selection)?,
        None => plan::plan(&manifests, selection, &mut Machine::for_listing())?,
    };
    if cases.is_empty() {
        return Err(Error::NoCases);
    }
    announce(&cases, selection);
    let mut text = String::new();
    for case in &cases {
        let spec = case.spec();
        text += &case.name;
        text.extend(spec.profile.iter().map(|profile| format!(" (profile {profile})")));
        text.extend(case.skip.iter().map(|reason| format!(" (skipped: {reason})")));
        text.extend(spec.description.iter().map(|it| format!("  # {}", it.replace('\n', " "))));
        text.push('\n');
        let earlier = case.prerequisites().into_iter().map(|index| &cases[index].name);
        text.extend(earlier.map(|name| format!("  after: {name}\n")));
        if let (Some(search), Some(Grid { from, to, step })) = (&spec.search, case.search) {
            let steps = if step > 1 { format!(" in steps of {step}") } else { String::new() };
            let (param, runs) = (&search.param, case.most_attempts(None));
            text +=
                &format!("  search: {param} from {from} to {to}{steps}, in at most {runs} runs\n");
        }
        let setups =
            (0..case.turns()).filter_map(|turn| case.setup(turn, Path::new(SOME_DIR)).transpose());
        let setups = setups.map(|job| Ok(format!("  setup: {}\n", job?.command_line())));
        text.extend(setups.collect::<Result<IndexSet<_>, Error>>()?);
        if let Some(cluster) = cluster.as_ref().filter(|_| case.skip.is_none()) {
            text += &format!("  sbatch: {}\n", command_line(&cluster.flags(case)));
        }
        for turn in 0..case.turns() {
            let job = case.planned_job(turn, &cases)?;
            text.extend(job.files.iter().map(|(path, _)| format!("  file: {}\n", path.display())));
            text.extend(job.prepare.iter().map(|it| format!("  prepare: {}\n", it.command_line())));
            for service in &job.services {
                text +=
                    &format!("  service {}: {}\n", service.spec.name, service.job.command_line());
            }
            text += &format!("  {}\n", job.command_line());
        }
    }
    print(&text)?;
    Ok(Exit::Passed)
}
