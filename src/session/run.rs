//! `xrun run`.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::case_run::{CaseRun, planned_record};
use super::finished::Finished;
use super::list::announce_fallbacks;
use super::provenance::{self, Hashes};
use super::queue::Queue;
use super::resume::{self, Found};
use super::site::{self, Remote};
use super::verdict::{Gate, Gates};
use super::warnings::warn_of_idle_settings;
use super::{Error, Exit, agreement, bless, command_line, say, setup};
use crate::check::{CaseRecord, Gap, ProgramRecord, Status};
use crate::cli::RunOptions;
use crate::execute::{Apps, Hardware, Machine, Orphans, Pool, power, schedule, signals};
use crate::manifest::{Program, Site};
use crate::plan::{self, Case, Host, Job};
use crate::report::Format;
use crate::store::{self, Baselines, Plan, Planned, RunFolder, RunRecord};

/// What all the cases of a run share.
pub struct Context<'a> {
    pub options: &'a RunOptions,
    pub hardware: Hardware,
    pub apps: Apps<'a>,
    pub folder: RunFolder,
    pub hashes: Hashes,
    pub site: Option<&'a Site>,
    gates: Gates,
}

impl<'a> Context<'a> {
    pub fn new(
        options: &'a RunOptions,
        hardware: Hardware,
        apps: Apps<'a>,
        folder: RunFolder,
    ) -> Self {
        let (hashes, gates) = Default::default();
        Self { options, hardware, apps, folder, hashes, site: None, gates }
    }

    /// Gives what to start for each of a case's programs, or why there is nothing.
    pub fn locator(&self, case: &Case) -> impl Fn(&Program) -> Result<PathBuf, String> {
        |program| self.apps.locate(case.manifest(), program).map(Path::to_owned)
    }

    /// The file that one of a case's jobs would run.
    pub fn program_of(&self, case: &Case, job: &Job) -> Option<ProgramRecord> {
        self.hashes.program(job, self.apps.locate(case.manifest(), &job.program).ok()?)
    }

    /// The baselines to judge a case against, unless they are being replaced.
    pub fn gate(&self, case: &Case, record: &CaseRecord) -> store::Result<Option<Arc<Gate>>> {
        let gate = self.gates.get(case, record.machine_name(&self.hardware))?;
        Ok(gate.filter(|_| !self.options.bless))
    }
}

pub fn run(options: &RunOptions) -> Result<Exit, Error> {
    let (selection, name) = (&options.selection, options.machine.as_deref());
    let manifests = selection.load()?;
    signals::catch()?;
    let mut machine = Machine::for_running();
    let mut remote = Remote::open(selection, &manifests)?;
    let (cases, hardware) = match &mut remote {
        Some(remote) => (remote.plan(selection)?, remote.hardware(name)),
        None => {
            let cases = plan::plan(&manifests, selection, &mut machine)?;
            find_gpus_if_they_matter(&mut machine, &cases, options)?;
            (cases, hardware(&machine, options))
        }
    };
    let mut named = cases.iter().map(Case::manifest).filter(|manifest| manifest.is_named);
    let first = named.next().ok_or(Error::NoCases)?;
    // Read before anything runs, so that a damaged file costs no time.
    let gates = Gates::default();
    cases.iter().try_for_each(|case| gates.get(case, &hardware.name).map(drop))?;
    options.destination.prepare()?;
    let found =
        options.resume.then(|| resume::find(&cases, &first.reports, selection.site.as_deref()));
    let found = found.transpose()?.unwrap_or_default();
    let has_jobs_to_pick_up = !found.jobs.is_empty();
    let git = provenance::revision(&first.root);
    let apps = Apps::prepare(&cases, !options.no_build)?;
    let folder = RunFolder::create(&first.reports)?;
    let planned = cases.iter().enumerate().map(|(index, case)| Planned {
        key: resume::key(case),
        record: planned_record(case, &folder.case_dir(index, &case.name)),
    });
    let plan = Plan { is_resumed: options.resume, cases: planned.collect() };
    let command = command_line::of_this_run(&first.root);
    let mut header = folder.begin(&plan, hardware.clone(), command, git)?;
    let site = remote.as_ref().map(|remote| remote.site);
    let context = Context { site, gates, ..Context::new(options, hardware, apps, folder) };

    warn_of_idle_settings(&cases, selection);
    announce_fallbacks(&cases);
    let runs =
        cases.iter().zip(plan.cases).enumerate().map(|(index, (case, planned))| {
            CaseRun::new(index, case, planned.record, options.repeat)
        });
    let mut finished = match &remote {
        Some(remote) => site::dispatch(&context, remote, &cases, runs.collect(), found)?,
        None => execute(&context, &cases, runs.collect(), found, &machine)?,
    };
    let mut is_kept = conclude(&context, &mut finished);
    let records = Vec::from_iter(finished.into_iter().map(|finished| finished.record));
    if let Some(nodes) = site.and_then(|site| site::common_hardware(&records, &site.name)) {
        header.machine = nodes;
        let stored = context.folder.store_header(&header);
        is_kept &= stored.map_err(|error| say(format_args!("error: {error}"))).is_ok();
    }
    let run = RunRecord { header, cases: records };
    if options.resume && !has_jobs_to_pick_up && !signals::interrupted() {
        resume::announce(&run.cases);
    }
    say("");
    let delivered = crate::archive::deliver(&run, &first.reports, &options.destination);
    is_kept &= delivered.map_err(|error| say(format_args!("error: {error}"))).is_ok();
    Ok(exit(&run.cases, is_kept))
}

/// To baselines and to history, `--container` makes another machine of it.
pub fn hardware(machine: &Machine, options: &RunOptions) -> Hardware {
    let mut hardware = machine.hardware(options.machine.as_deref());
    if let (None, Some(image)) = (&options.machine, &options.selection.container) {
        hardware.name += &format!("+{}", image.short_name().replace(['/', ':'], "-"));
    }
    hardware
}

/// They are part of the machine's name, which baselines need and lasting reports state.
fn find_gpus_if_they_matter(
    machine: &mut Machine,
    cases: &[Case],
    options: &RunOptions,
) -> Result<(), Error> {
    let was_judged = || {
        let mut sweeps = cases.chunk_by(|a, b| std::ptr::eq(a.manifest(), b.manifest()));
        sweeps.any(|cases| Baselines::exist(cases[0].manifest()))
    };
    if options.machine.is_none() && cases.iter().any(|case| case.is_judged) {
        machine.look_for_gpus()?;
    } else if (options.destination.format() != Format::Table || was_judged())
        && let Err(error) = machine.look_for_gpus()
    {
        say(format_args!("warning: {}", error.message));
    }
    Ok(())
}

fn execute<'a, 'm>(
    context: &'a Context,
    cases: &'a [Case<'m>],
    runs: Vec<CaseRun<'a, 'm>>,
    found: Found,
    machine: &Machine,
) -> Result<Vec<Finished<'a, 'm>>, Error> {
    let cores = context.options.jobs.or_else(|| std::thread::available_parallelism().ok());
    let pool = || Pool::new(cores.map_or(1, NonZeroUsize::get), machine.gpu_uuids());
    let _orphans = Orphans::adopt();
    let has_gpu_power = |case: &Case| case.spec().power.is_some() && case.demand.gpus > 0;
    if cases.iter().any(|case| case.skip.is_none() && has_gpu_power(case)) {
        power::measure_idle(&machine.gpu_uuids());
    }
    let setup_failures = setup::run_all(context, cases, pool)?;
    let mut queue = Queue::new(context, runs, setup_failures, found.results);
    schedule(&mut queue, pool(), |run, lease| run.attempt(context, lease));
    Ok(queue.into_finished())
}

/// The verdicts that need all cases to have ended, and `--bless`. False if something was not saved.
fn conclude(context: &Context, finished: &mut [Finished]) -> bool {
    agreement::check(finished, context.options);
    let mut blessed = Ok(());
    match (context.options.bless, signals::interrupted()) {
        (true, true) => {
            say("interrupted: nothing was blessed");
            for one in finished.iter_mut().filter(|one| one.awaits_blessing(context)) {
                one.add_gap(Gap::NotCompared, "the run was interrupted", context.options.strict);
            }
        }
        (true, false) => {
            blessed = bless::bless(finished, &context.options.selection, &context.hardware)
        }
        (false, _) => {}
    }
    // One result that finds no room must not cost the others theirs.
    let stored =
        finished.iter_mut().map(|finished| finished.store(context)).fold(Ok(()), Result::and);
    let errors = Vec::from_iter([blessed, stored].into_iter().filter_map(Result::err));
    errors.iter().for_each(|error| say(format_args!("error: {error}")));
    errors.is_empty()
}

fn exit(cases: &[CaseRecord], is_kept: bool) -> Exit {
    if signals::interrupted() {
        Exit::Interrupted
    } else if !is_kept || cases.iter().any(|case| case.status.is_failure()) {
        Exit::Failed
    } else if cases.iter().all(|case| case.status == Status::Skipped) {
        Exit::NothingRan
    } else {
        Exit::Passed
    }
}
