//! Leading cases through their setups and attempts to a stored verdict.

mod bless;
mod case_run;
mod context;
mod paired;
mod progress;
pub mod provenance;
mod queue;
mod rerun;
pub mod setup;
mod source;
mod unguarded;
mod waiting;

use std::num::NonZeroUsize;

pub use case_run::{CaseRun, planned_record};
pub use context::Context;
pub use paired::{Gathering, OldSide, Side, manifests_in, plan_gates};
pub use queue::Queue;
pub use source::SourceCopies;
pub use unguarded::lost_baselines;

use self::paired::{Turns, Twins};
use crate::error::Error;
use crate::execute::{Machine, Orphans, PipeList, Pool, power, schedule};
use crate::judge::{self, Finished};
use crate::manifest::Manifest;
use crate::output::say_error;
use crate::plan::{Case, Host};
use crate::resume::Resumable;

/// Runs the cases on this machine, and gives their results in the order of the plan.
pub fn locally<'a, 'm>(
    context: &'a Context,
    cases: &'a [Case<'m>],
    mut runs: Vec<CaseRun<'a, 'm>>,
    found: Resumable,
    old: Option<&'a OldSide<'a, 'm>>,
    machine: &Machine,
) -> Result<Vec<Finished<'a, 'm>>, Error> {
    let cores = context.options.jobs.or_else(|| std::thread::available_parallelism().ok());
    let pool = || Pool::new(cores.map_or(1, NonZeroUsize::get), machine.cards().cloned().collect());
    let _pipes = PipeList::begin(context.folder.path());
    let _orphans = Orphans::adopt();
    let has_gpu_power = |case: &Case| case.spec().power.is_some() && case.demand.gpus > 0;
    if cases.iter().any(|case| case.skip.is_none() && has_gpu_power(case)) {
        power::measure_idle(&machine.gpu_uuids());
    }
    let gathering = Gathering::plan(cases, old, context.options.repeat)?;
    runs.iter_mut().for_each(|run| run.group = gathering.group_of(run.index));
    let twins = old.map(|old| Twins::set_up(old, pool)).transpose()?;
    let setup_failures = setup::run_all(context, cases, pool)?;
    twins.iter().for_each(|twins| twins.note_shared_files(&mut runs));
    let queue = Queue::new(context, runs, setup_failures, found.results);
    let mut turns = Turns::new(context, queue, gathering, twins);
    schedule(&mut turns, pool(), |task, lease| task.attempt(context, lease));
    Ok(turns.into_finished())
}

/// The verdicts that need all cases to have ended, and `--bless`. False if something was not saved.
pub fn conclude(context: &Context, manifests: &[Manifest], finished: &mut [Finished]) -> bool {
    judge::agreement(finished);
    unguarded::explain(context, finished);
    let blessed =
        if context.options.bless { bless::bless(context, manifests, finished) } else { Ok(()) };
    // One result that finds no room must not cost the others theirs.
    let stored =
        finished.iter_mut().map(|finished| context.store(finished)).fold(Ok(()), Result::and);
    let errors = Vec::from_iter([blessed, stored].into_iter().filter_map(Result::err));
    errors.iter().for_each(say_error);
    errors.is_empty()
}
