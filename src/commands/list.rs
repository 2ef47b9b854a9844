//! `xrun list`.

use std::num::NonZeroUsize;
use std::path::Path;

use clap::Parser;
use indexmap::IndexSet;

use super::Cli;
use super::forecast::forecast;
use super::warnings::announce;
use crate::cluster::Cluster;
use crate::error::{Error, Exit};
use crate::execute::Machine;
use crate::manifest::Manifest;
use crate::options::RunOptions;
use crate::output::print;
use crate::paths::command_line;
use crate::plan::{self, Case, Grid, SOME_DIR, Selection};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    selection: Selection,
    /// Also say what --resume would keep of each case, what it would run, and why
    #[arg(long)]
    resume: bool,
    /// With --resume: measured attempts of each case, in place of run.repeat
    #[arg(long, value_name = "N", requires = "resume")]
    repeat: Option<NonZeroUsize>,
}

/// The cases, without submitting a job to probe a site.
pub fn plan_with<'m>(
    selection: &Selection,
    manifests: &'m [Manifest],
    machine: &mut Machine,
) -> Result<(Vec<Case<'m>>, Option<Cluster<'m>>), Error> {
    let cluster = Cluster::open(selection, manifests)?;
    let cases = match &cluster {
        Some(cluster) => cluster.plan_unprobed(selection)?,
        None => plan::plan(manifests, selection, machine)?,
    };
    Ok((cases, cluster))
}

pub fn run(Options { selection, resume, repeat }: Options) -> Result<Exit, Error> {
    let options = RunOptions { selection, repeat, ..Cli::parse_from(["xrun", "."]).run };
    let selection = &options.selection;
    let manifests = selection.load()?;
    // Results depend on the GPU and the image, which a plain listing need not look up.
    let mut machine = if resume { Machine::for_running() } else { Machine::for_listing() };
    let (cases, cluster) = plan_with(selection, &manifests, &mut machine)?;
    if cases.is_empty() {
        return Err(Error::NoCases);
    }
    announce(&cases, selection);
    let forecasts = resume.then(|| forecast(&cases, &options, &machine, cluster.as_ref()));
    let mut forecasts = forecasts.transpose()?.into_iter().flatten();
    for case in &cases {
        let spec = case.spec();
        let mut text = case.name.clone();
        text.extend(spec.profile.iter().map(|profile| format!(" (profile {profile})")));
        text.extend(case.skip.iter().map(|reason| format!(" (skipped: {reason})")));
        text.extend(spec.description.iter().map(|it| format!("  # {}", it.replace('\n', " "))));
        text.push('\n');
        text.extend(forecasts.next().into_iter().flatten().map(|line| format!("  {line}\n")));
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
        let setups = setups.map(|recipe| Ok(format!("  setup: {}\n", recipe?.command_line())));
        text.extend(setups.collect::<Result<IndexSet<_>, Error>>()?);
        if let Some(cluster) = cluster.as_ref().filter(|_| case.skip.is_none()) {
            text += &format!("  sbatch: {}\n", command_line(&cluster.flags(case)));
        }
        for turn in 0..case.turns() {
            let recipe = case.planned_recipe(turn, &cases)?;
            text.extend(
                recipe.files.iter().map(|(path, _)| format!("  file: {}\n", path.display())),
            );
            text.extend(
                recipe.prepare.iter().map(|it| format!("  prepare: {}\n", it.command_line())),
            );
            for service in &recipe.services {
                text += &format!(
                    "  service {}: {}\n",
                    service.spec.name,
                    service.recipe.command_line()
                );
            }
            text += &format!("  {}\n", recipe.command_line());
        }
        // With an all-to-all `after`, the whole listing grows with the square of the cases.
        print(&text)?;
    }
    Ok(Exit::Passed)
}
