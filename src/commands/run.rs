//! `xrun run`.

use super::against;
use super::deliver::deliver;
use super::warnings::{announce, announce_lost_baselines};
use crate::cluster::{self, Cluster};
use crate::error::{Error, Exit};
use crate::execute::{Apps, Machine, end_killed_runs, signals};
use crate::manifest::Manifest;
use crate::options::RunOptions;
use crate::output::{say, say_error, warn};
use crate::plan::{self, Case};
use crate::record::{OldRevision, PlanEntry, RunHeader, RunPlan, RunRecord, Status};
use crate::report::Format;
use crate::resume::{self, Environment};
use crate::run::{self, CaseRun, Context, OldSide, manifests_in, planned_record, provenance};
use crate::store::{self, BaselineCache, RunFolder};

pub fn run(options: &RunOptions) -> Result<Exit, Error> {
    let (selection, name) = (&options.selection, options.machine.as_deref());
    let manifests = selection.load()?;
    against::check_options(options)?;
    signals::catch()?;
    let mut machine = Machine::for_running();
    let mut cluster = Cluster::open(selection, &manifests)?;
    let (cases, hardware) = match &mut cluster {
        Some(cluster) => (cluster.plan(selection)?, cluster.hardware(name)),
        None => {
            let cases = plan::plan(&manifests, selection, &mut machine)?;
            find_gpus_if_they_matter(&mut machine, &manifests, &cases, options)?;
            (cases, options.hardware(&machine))
        }
    };
    let mut named = cases.iter().map(Case::manifest).filter(|manifest| manifest.is_named);
    let first = named.next().ok_or(Error::NoCases)?;
    // Read before anything runs, so that a damaged file costs no time.
    let baselines = BaselineCache::default();
    if options.against.is_none() {
        cases.iter().try_for_each(|case| baselines.get(case, &hardware.name).map(drop))?;
    }
    options.destination.prepare()?;
    // Or they would run beside the measurements.
    end_killed_runs(&first.reports.join("runs"));
    let found =
        options.resume.then(|| resume::find(&cases, &first.reports, selection.site.as_deref()));
    let found = found.transpose()?.unwrap_or_default();
    let has_jobs_to_pick_up = !found.jobs.is_empty();
    let checkout = against::check_out(options, &cases, first)?;
    let mut old_manifests = checkout.as_ref().map(|it| manifests_in(selection, it)).transpose()?;
    let git = provenance::revision(&first.root);
    let copies = run::SourceCopies::read(&cases, &first.root, git.as_ref())?;
    let apps = Apps::prepare(&cases, !options.no_build)?;
    let folder = RunFolder::create(&first.reports)?;
    let planned = cases.iter().enumerate().map(|(index, case)| PlanEntry {
        key: case.key(),
        record: planned_record(case, &folder.case_dir(index, &case.name)),
    });
    let plan = RunPlan { is_resumed: options.resume, cases: planned.collect() };
    let command = provenance::command(&first.root);
    let (format, run) = (store::FORMAT, store::run_id(folder.path()).into_owned());
    let against = options.against.clone().zip(checkout.as_ref());
    let against = against.map(|(name, it)| OldRevision { name, commit: it.commit.hash.clone() });
    let mut header = RunHeader {
        format,
        run,
        name: options.name.clone(),
        machine: hardware.clone(),
        command,
        git,
        against,
        lost_baselines: Vec::new(),
        source: Some(copies.store(folder.path())?),
    };
    folder.begin(&plan, &header)?;
    let site = cluster.as_ref().map(|cluster| cluster.site);
    let environment = Environment::new(hardware, apps, site);
    let context = Context { options, environment, folder, baselines, has_attempted: false.into() };

    announce(&cases, selection);
    let old = checkout.as_ref().zip(old_manifests.as_mut()).map(|(checkout, manifests)| {
        OldSide::new(options, manifests, checkout, (&cases, context.folder.path()), &mut machine)
    });
    let runs = cases.iter().zip(plan.cases).enumerate();
    let runs = runs.map(|(index, (case, it))| CaseRun::new(index, case, it.record, options.repeat));
    let mut finished = match &cluster {
        Some(cluster) => cluster::dispatch(&context, cluster, &cases, runs.collect(), found)?,
        None => run::locally(&context, &cases, runs.collect(), found, old.as_ref(), &machine)?,
    };
    let mut is_kept = run::conclude(&context, &manifests, &mut finished);
    header.lost_baselines = run::lost_baselines(&context, &manifests, &finished);
    if options.resume && !has_jobs_to_pick_up && !signals::interrupted() {
        resume::announce(&finished, context.folder.path());
    }
    let records = Vec::from_iter(finished.into_iter().map(|finished| finished.record));
    let nodes = site.and_then(|site| cluster::common_hardware(&records, &site.name));
    if nodes.is_some() || !header.lost_baselines.is_empty() {
        header.machine = nodes.unwrap_or(header.machine);
        is_kept &= context.folder.store_header(&header).map_err(say_error).is_ok();
    }
    let run = RunRecord { header, cases: records };
    say("");
    std::thread::scope(|threads| {
        if is_kept {
            threads.spawn(|| super::past_runs::summarise(context.folder.path(), &run));
        }
        is_kept &= deliver(&run, &first.reports, &options.destination).map_err(say_error).is_ok();
    });
    announce_lost_baselines(&run.header);
    Ok(exit(&run, is_kept))
}

/// They are part of the machine's name, which baselines need and lasting reports state.
fn find_gpus_if_they_matter(
    machine: &mut Machine,
    manifests: &[Manifest],
    cases: &[Case],
    options: &RunOptions,
) -> Result<(), Error> {
    let was_judged = || manifests.iter().any(store::has_baselines);
    if options.machine.is_none() && cases.iter().any(|case| case.is_judged) {
        machine.look_for_gpus()?;
    } else if (options.destination.format() != Format::Table || was_judged())
        && let Err(error) = machine.look_for_gpus()
    {
        warn(error.message);
    }
    Ok(())
}

fn exit(run: &RunRecord, is_kept: bool) -> Exit {
    let cases = &run.cases;
    if signals::interrupted() {
        Exit::Interrupted
    } else if !is_kept || run.has_failed() {
        Exit::Failed
    } else if cases.iter().any(|case| case.verdict.status == Status::Inconclusive) {
        Exit::Inconclusive
    } else if cases.iter().all(|case| case.verdict.status == Status::Skipped) {
        Exit::NothingRan
    } else {
        Exit::Passed
    }
}
