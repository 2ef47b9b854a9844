//! `xrun job`: what a Slurm job runs on its node.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::Parser;
use regex::Regex;

use super::venue::{SiteVenue, Surveyor, launcher_on_node};
use crate::check::{JobRecord, Status};
use crate::cli::{Cli, Command, RunOptions};
use crate::execute::{Apps, Lease, Machine, Orphans, Pool, signals};
use crate::manifest::{self, Manifest};
use crate::paths::shown;
use crate::plan::{self, Case, Host, Venue};
use crate::session::case_run::{CaseRun, planned_record};
use crate::session::provenance::hash_of_text;
use crate::session::run::{Context, hardware};
use crate::session::{Error, Exit, resume, setup};
use crate::store::RunFolder;
use crate::store::jobs::{self, Address, CaseReply, ORDER, Order, Task, Work};

#[derive(clap::Args)]
pub struct Options {
    /// The folder of the submission
    folder: PathBuf,
    /// How long its order may take to show on this node
    #[arg(value_parser = humantime::parse_duration)]
    patience: Duration,
    /// The job's place in its array
    task: usize,
}

pub fn work(job: &Options) -> Result<Exit, Error> {
    let order = await_order(&job.folder.join(ORDER), job.patience)?;
    let reply = Address { name: String::new(), folder: job.folder.clone(), task: job.task }.reply();
    std::env::set_current_dir(&order.cwd).map_err(|error| {
        Error::Usage(format!("this node cannot enter {}: {error}", order.cwd.display()))
    })?;
    signals::catch()?;
    let Ok(Command::Run(mut options)) =
        Cli::try_parse_from(&order.arguments).map(Cli::into_command)
    else {
        return Err(Error::Usage("this is not the xrun that submitted the job".to_owned()));
    };
    let reports = options.selection.reports.as_deref().map(std::path::absolute).transpose()?;
    let manifests =
        manifest::load_all(&order.manifests.iter().cloned().collect(), reports.as_deref())?;
    // What an interrupted survey or build found is not to be believed.
    let unless_interrupted =
        || if signals::interrupted() { Err(Error::Interrupted) } else { Ok(()) };
    match &order.work {
        Work::Survey => {
            let mut surveyor = Surveyor::new(order.terms.clone());
            plan::plan(&manifests, &options.selection, &mut surveyor)?;
            unless_interrupted()?;
            jobs::send(&reply, &surveyor.terms.unmet)?;
        }
        Work::Setups => {
            let mut cases =
                plan::plan(&manifests, &options.selection, &mut SiteVenue::new(&order.terms))?;
            let mut machine = Machine::for_running();
            for case in &mut cases {
                case.runtime = case.container.as_ref().map(|it| machine.runtime_for(it));
            }
            let context = context(&order, &options, &machine);
            let _orphans = Orphans::adopt();
            let failures = setup::run_all(&context, &cases, || Pool::new(1, Vec::new()))?;
            let failures = failures.into_iter().map(|(index, it)| (resume::key(&cases[index]), it));
            unless_interrupted()?;
            jobs::send(&reply, &HashMap::<_, _>::from_iter(failures))?;
        }
        Work::Cases(tasks) => {
            let task = tasks.get(job.task).ok_or(Error::NoCases)?;
            options.selection.tags.clear();
            options.selection.filter =
                Regex::new(&format!("{}$", regex::escape(&task.params))).ok();
            jobs::send(&reply, &measure(&order, task, &options, &manifests)?)?;
        }
    }
    Ok(Exit::Passed)
}

fn await_order(path: &Path, patience: Duration) -> Result<Order, Error> {
    let start = Instant::now();
    loop {
        match jobs::receive(path)? {
            Some(order) => return Ok(order),
            None if start.elapsed() < patience => std::thread::sleep(Duration::from_millis(500)),
            None => return Err(Error::Usage(format!("this node cannot see {}", path.display()))),
        }
    }
}

fn context<'a>(order: &'a Order, options: &'a RunOptions, machine: &Machine) -> Context<'a> {
    let hardware = hardware(machine, options);
    Context::new(options, hardware, Apps::of(&order.apps), RunFolder::visit(&order.run))
}

/// Makes all the attempts of one case.
fn measure(
    order: &Order,
    task: &Task,
    options: &RunOptions,
    manifests: &[Manifest],
) -> Result<CaseReply, Error> {
    let mut cases = plan::plan(manifests, &options.selection, &mut SiteVenue::new(&order.terms))?;
    let changed = || {
        let manifest = shown(&order.manifests[0]);
        Error::Usage(format!("{manifest} was changed while its job was queued; run it again"))
    };
    let keys = Vec::from_iter(cases.iter().map(resume::key));
    let place = keys.iter().position(|key| *key == task.key).ok_or_else(changed)?;
    let case = &mut cases[place];
    let after = case
        .prerequisites()
        .into_iter()
        .map(|index| Some((index, task.after.get(&keys[index])?.clone())));
    let after = after.collect::<Option<_>>().ok_or_else(changed)?;
    if hash_of_text(&case.spec().text) != task.definition {
        return Err(changed());
    }
    case.name.clone_from(&task.name);
    if case.ranks.is_some() {
        case.launcher = Some(launcher_on_node(&order.terms).map_err(Error::Usage)?);
    }

    let mut machine = machine_for(case, options)?;
    if let Some(request) = &case.container {
        let (runtime, unmet) = machine.runtime(request);
        case.runtime = Some(unmet.map_or(Ok(runtime), |unmet| Err(Error::Usage(unmet)))?);
    }

    let context = context(order, options, &machine);
    let planned = planned_record(case, &context.folder.case_dir(task.index, &case.name));
    let mut run = CaseRun::new(task.index, case, planned, options.repeat);
    run.after = after;
    run.record.machine = Some(context.hardware.clone());
    run.record.job = Some(this_job(&order.terms.site));
    context.gate(case, &run.record)?;
    let _orphans = Orphans::adopt();
    while run.wants_attempt(&context) {
        if signals::interrupted() {
            run.stop(Status::Interrupted, "interrupted before it could finish".to_owned());
            break;
        }
        // Slurm has shared out the cores and GPUs. Orphans are known by going to the main thread.
        let attempt = || run.attempt(&context, &Lease::default());
        let outcome = std::thread::scope(|threads| threads.spawn(attempt).join());
        run.take_in(outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
    }
    Ok(run.into_reply())
}

fn this_job(site: &str) -> JobRecord {
    let variable = |name| std::env::var(name).ok();
    let in_array = variable("SLURM_ARRAY_JOB_ID").zip(variable("SLURM_ARRAY_TASK_ID"));
    let id = in_array
        .map(|(array, task)| format!("{array}_{task}"))
        .or_else(|| variable("SLURM_JOB_ID"));
    JobRecord {
        site: site.to_owned(),
        id: id.unwrap_or_default(),
        node: variable("SLURMD_NODENAME"),
    }
}

fn machine_for(case: &Case, options: &RunOptions) -> Result<Machine, Error> {
    let mut machine = Machine::for_running();
    let wants_gpus = case.demand.gpus > 0;
    match machine.look_for_gpus() {
        Err(error) if wants_gpus || (case.is_judged && options.machine.is_none()) => {
            Err(error.into())
        }
        _ if wants_gpus && machine.gpu_uuids().is_empty() => Err(Error::Usage(
            "the job asked for a GPU, but its node has no NVIDIA GPU to use".to_owned(),
        )),
        _ => Ok(machine),
    }
}
