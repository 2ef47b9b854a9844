//! `xrun run`.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::Path;

use super::case_run::{Finished, attempt};
use super::list::{announce_fallbacks, warn_of_idle_settings};
use super::queue::Queue;
use super::verdict::Gate;
use super::{Error, Exit, agreement, bless, command_line, say};
use crate::check::{CaseRecord, Status};
use crate::cli::RunOptions;
use crate::execute::{Apps, Machine, Orphans, Pool, schedule, signals};
use crate::plan::{self, Case};
use crate::report::Format;
use crate::store::{self, RunFolder, RunRecord};

/// What all the cases of a run share.
pub struct Context<'a> {
    pub options: &'a RunOptions,
    pub apps: Apps<'a>,
    pub folder: RunFolder,
    /// By the manifest's path and the profile.
    pub gates: HashMap<(&'a Path, Option<&'a str>), Gate>,
}

pub fn run(options: &RunOptions) -> Result<Exit, Error> {
    let manifests = options.selection.load()?;
    signals::catch()?;
    let mut machine = Machine::for_running();
    let cases = plan::plan(&manifests, &options.selection, &mut machine)?;
    let first = cases.first().ok_or(Error::NoCases)?.manifest();
    find_gpus_if_they_matter(&mut machine, &cases, options)?;
    let hardware = machine.hardware(options.machine.as_deref());
    let machine_name = hardware.name.clone();
    let gates = Gate::load_all(&cases, &machine_name)?;
    if let Some(output) = &options.output {
        prepare_output(output)?;
    }
    let apps = Apps::prepare(&cases, !options.no_build)?;
    let (folder, header) =
        RunFolder::create(&first.reports, hardware, command_line::of_this_run(&first.root))?;
    let context = Context { options, apps, folder, gates };

    warn_of_idle_settings(&cases, &options.selection);
    announce_fallbacks(&cases);
    let mut finished = execute(&context, &cases, &machine);
    let mut is_kept = conclude(&context, &mut finished, &machine_name);
    let run =
        RunRecord { header, cases: finished.into_iter().map(|finished| finished.record).collect() };
    say("");
    let delivered =
        crate::archive::deliver(&run, &first.reports, options.format, options.output.as_deref());
    is_kept &= delivered.map_err(|error| say(format_args!("error: {error}"))).is_ok();
    Ok(exit(&run.cases, is_kept))
}

/// They are part of the machine's name, which baselines need and lasting reports state.
fn find_gpus_if_they_matter(
    machine: &mut Machine,
    cases: &[Case],
    options: &RunOptions,
) -> Result<(), Error> {
    if options.machine.is_none() && cases.iter().any(|case| case.is_judged) {
        machine.look_for_gpus()?;
    } else if options.format != Format::Table
        && let Err(error) = machine.look_for_gpus()
    {
        say(format_args!("warning: {}", error.message));
    }
    Ok(())
}

/// Finds out before the run, not after it, that the report has nowhere to go.
fn prepare_output(path: &Path) -> store::Result<()> {
    let prepared = match path.parent() {
        _ if path.is_dir() => Err(std::io::ErrorKind::IsADirectory.into()),
        folder => folder.map_or(Ok(()), std::fs::create_dir_all),
    };
    prepared.map_err(|error| store::Error::Write(path.to_owned(), error))
}

fn execute<'a, 'm>(
    context: &'a Context,
    cases: &'a [Case<'m>],
    machine: &Machine,
) -> Vec<Finished<'a, 'm>> {
    let cores = context.options.jobs.or_else(|| std::thread::available_parallelism().ok());
    let pool = Pool::new(cores.map_or(1, NonZeroUsize::get), machine.gpu_uuids());
    let _orphans = Orphans::adopt();
    let mut queue = Queue::new(context, cases);
    schedule(&mut queue, pool, |task, lease| attempt(context, task, lease));
    queue.into_finished()
}

/// The verdicts that need all cases to have ended, and `--bless`. False if something was not saved.
fn conclude(context: &Context, finished: &mut [Finished], machine: &str) -> bool {
    agreement::check(finished, context.options);
    let mut blessed = Ok(());
    match (context.options.bless, signals::interrupted()) {
        (true, true) => say("interrupted: nothing was blessed"),
        (true, false) => blessed = bless::bless(finished, &context.options.selection, machine),
        (false, _) => {}
    }
    let stored = finished.iter_mut().try_for_each(|finished| finished.store(context));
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
