//! `xrun job`: what a Slurm job runs on its node.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::Parser;
use regex::Regex;

use super::{Cli, Command};
use crate::cluster::{NodeProbe, SitePlatform, launcher_on_node};
use crate::error::{Error, Exit};
use crate::execute::{Lease, Machine, Orphans, Pool, signals};
use crate::manifest::{self, Manifest};
use crate::options::RunOptions;
use crate::paths::shown;
use crate::plan::{self, Case, Host, Platform};
use crate::record::{JobRecord, Status};
use crate::resume::{Environment, hash_of_text};
use crate::run::{CaseRun, Context, planned_record, setup};
use crate::store::RunFolder;
use crate::store::jobs::{self, CaseReply, JOB_SPEC, JobAddress, JobSpec, Task, Work};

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

pub fn run(job: &Options) -> Result<Exit, Error> {
    let spec = await_spec(&job.folder.join(JOB_SPEC), job.patience)?;
    let reply =
        JobAddress { name: String::new(), folder: job.folder.clone(), task: job.task }.reply();
    std::env::set_current_dir(&spec.cwd).map_err(|error| {
        Error::Usage(format!("this node cannot enter {}: {error}", spec.cwd.display()))
    })?;
    signals::catch()?;
    let Ok(Command::Run(mut options)) = Cli::try_parse_from(&spec.arguments).map(Cli::into_command)
    else {
        return Err(Error::Usage("this is not the xrun that submitted the job".to_owned()));
    };
    let reports = options.selection.reports.as_deref().map(std::path::absolute).transpose()?;
    let manifests =
        manifest::load_all(&spec.manifests.iter().cloned().collect(), reports.as_deref())?;
    // What an interrupted probe or build found is not to be believed.
    let unless_interrupted =
        || if signals::interrupted() { Err(Error::Interrupted) } else { Ok(()) };
    match &spec.work {
        Work::Probe => {
            let mut probe = NodeProbe::new(spec.site_info.clone());
            plan::plan(&manifests, &options.selection, &mut probe)?;
            unless_interrupted()?;
            jobs::send(&reply, &probe.site_info.unmet)?;
        }
        Work::Setups => {
            let mut platform = SitePlatform::new(&spec.site_info);
            let mut cases = plan::plan(&manifests, &options.selection, &mut platform)?;
            let mut machine = Machine::for_running();
            for case in &mut cases {
                case.runtime = case.container.as_ref().map(|it| machine.runtime_for(it));
            }
            let context = context(&spec, &options, &machine);
            let _orphans = Orphans::adopt();
            let failures = setup::run_all(&context, &cases, || Pool::new(1, Vec::new()))?;
            let failures = failures.into_iter().map(|(index, it)| (cases[index].key(), it));
            unless_interrupted()?;
            jobs::send(&reply, &HashMap::<_, _>::from_iter(failures))?;
        }
        Work::Cases(tasks) => {
            let task = tasks.get(job.task).ok_or(Error::NoCases)?;
            options.selection.tags.clear();
            options.selection.filter =
                Regex::new(&format!("{}$", regex::escape(&task.params))).ok();
            jobs::send(&reply, &measure(&spec, task, &options, &manifests)?)?;
        }
    }
    Ok(Exit::Passed)
}

fn await_spec(path: &Path, patience: Duration) -> Result<JobSpec, Error> {
    let start = Instant::now();
    loop {
        match jobs::receive(path)? {
            Some(spec) => return Ok(spec),
            None if start.elapsed() < patience => std::thread::sleep(Duration::from_millis(500)),
            None => return Err(Error::Usage(format!("this node cannot see {}", path.display()))),
        }
    }
}

fn context<'a>(spec: &'a JobSpec, options: &'a RunOptions, machine: &Machine) -> Context<'a> {
    let environment = Environment::new(options.hardware(machine), spec.apps.clone(), None);
    let (folder, (baselines, has_attempted)) = (RunFolder::visit(&spec.run), Default::default());
    Context { options, environment, folder, baselines, has_attempted }
}

/// Makes all the attempts of one case.
fn measure(
    spec: &JobSpec,
    task: &Task,
    options: &RunOptions,
    manifests: &[Manifest],
) -> Result<CaseReply, Error> {
    let mut cases =
        plan::plan(manifests, &options.selection, &mut SitePlatform::new(&spec.site_info))?;
    let changed = || {
        let manifest = shown(&spec.manifests[0]);
        Error::Usage(format!("{manifest} was changed while its job was queued; run it again"))
    };
    let keys = Vec::from_iter(cases.iter().map(Case::key));
    let place = keys.iter().position(|key| *key == task.key).ok_or_else(changed)?;
    let case = &mut cases[place];
    let folder_of = |index: usize| Some((index, task.after.get(&keys[index])?.clone()));
    let after = case.prerequisites().into_iter().map(folder_of);
    let after = after.collect::<Option<_>>().ok_or_else(changed)?;
    if hash_of_text(&case.spec().text) != task.definition {
        return Err(changed());
    }
    case.name.clone_from(&task.name);
    if case.ranks.is_some() {
        case.launcher = Some(launcher_on_node(&spec.site_info).map_err(Error::Usage)?);
    }

    let mut machine = machine_for(case, options)?;
    if let Some(request) = &case.container {
        let (runtime, unmet) = machine.runtime(request);
        case.runtime = Some(unmet.map_or(Ok(runtime), |unmet| Err(Error::Usage(unmet)))?);
    }

    let context = context(spec, options, &machine);
    let planned = planned_record(case, &context.folder.case_dir(task.index, &case.name));
    let mut run = CaseRun::new(task.index, case, planned, options.repeat);
    run.after = after;
    run.given_platforms.clone_from(&task.platforms);
    run.offer(task.stock.clone());
    run.record.measured.machine = Some(context.environment.hardware.clone());
    run.record.measured.job = Some(this_job(&spec.site_info.site));
    context.baselines_of(case, &run.record)?;
    let _orphans = Orphans::adopt();
    run.catch_up(&context);
    while run.wants_attempt(&context) {
        if signals::interrupted() {
            run.stop(Status::Interrupted, "interrupted before it could finish".to_owned());
            break;
        }
        // Slurm has shared out the cores and GPUs. Orphans are known by going to the main thread.
        let attempt = || run.attempt(&context, &Lease::default());
        let outcome = std::thread::scope(|threads| threads.spawn(attempt).join());
        run.take_in(outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        run.catch_up(&context);
    }
    Ok(run.into_reply(&context))
}

fn this_job(site: &str) -> JobRecord {
    let variable = |name| std::env::var(name).ok();
    let in_array = variable("SLURM_ARRAY_JOB_ID").zip(variable("SLURM_ARRAY_TASK_ID"));
    let in_array = in_array.map(|(array, task)| format!("{array}_{task}"));
    let id = in_array.or_else(|| variable("SLURM_JOB_ID")).unwrap_or_default();
    let node = variable("SLURMD_NODENAME");
    let nodes = variable("SLURM_JOB_NODELIST").filter(|nodes| Some(nodes) != node.as_ref());
    JobRecord { site: site.to_owned(), id, node, nodes }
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
