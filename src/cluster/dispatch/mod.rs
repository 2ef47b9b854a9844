//! Taking the cases of a run through Slurm's queue, a bounded number at a time.

mod cancel;
mod offer;
mod pick_up;

use std::path::PathBuf;

use super::poll::{JobResult, Poller, SubmittedJob};
use super::resources;
use super::submit::Cluster;
use super::submitter::Submitter;
use crate::error::Error;
use crate::execute::slurm::{self, Listing};
use crate::execute::{TaskQueue, signals};
use crate::judge::Finished;
use crate::output::say;
use crate::plan::Case;
use crate::record::{Inputs, JobRecord, Status};
use crate::resume::Resumable;
use crate::run::{self, CaseRun, Context, Queue};
use crate::store::jobs::{CaseReply, JOB_HANDLE, JobHandle};

/// A case whose job is in Slurm's hands.
struct SubmittedCase<'a, 'm> {
    run: CaseRun<'a, 'm>,
    job: SubmittedJob<CaseReply>,
    inputs: Option<Inputs>,
}

struct Dispatcher<'a, 'm> {
    context: &'a Context<'a>,
    cluster: &'a Cluster<'m>,
    cases: &'a [Case<'m>],
    queue: Queue<'a, 'm>,
    submitted: Vec<SubmittedCase<'a, 'm>>,
    poller: Poller<'a>,
    submitter: Submitter<'a>,
}

/// Runs the cases as jobs, and gives their results in the order of the plan.
pub fn dispatch<'a, 'm>(
    context: &'a Context,
    cluster: &'a Cluster<'m>,
    cases: &'a [Case<'m>],
    runs: Vec<CaseRun<'a, 'm>>,
    found: Resumable,
) -> Result<Vec<Finished<'a, 'm>>, Error> {
    let gates = run::plan_gates(cases, None, None)?;
    let setup_failures = cluster.run_setups(context, cases)?;
    let list = || slurm::patiently(cluster.site, |it| say(it), Listing::take);
    let listing = (!found.jobs.is_empty()).then(list).transpose()?;
    let queue = Queue::new(context, runs, setup_failures, found.results);
    let (poller, submitter) = (Poller::new(cluster.site), Submitter::new(cluster.site));
    let mut dispatcher =
        Dispatcher { context, cluster, cases, queue, submitted: Vec::new(), poller, submitter };
    if let Some(listing) = listing {
        dispatcher.pick_up(found.jobs, &listing);
    }
    dispatcher.run();
    let mut finished = dispatcher.queue.into_finished();
    for planned in gates {
        planned.gate.forgo(&mut finished[planned.case], "the jobs of --on cannot take turns");
    }
    Ok(finished)
}

impl<'a, 'm> Dispatcher<'a, 'm> {
    fn run(&mut self) {
        let mut has_withdrawn = false;
        while self.queue.peek().is_some() || !self.submitted.is_empty() {
            if signals::interrupted() {
                self.leave();
                continue;
            }
            if self.queue.is_failing_fast() && !std::mem::replace(&mut has_withdrawn, true) {
                self.withdraw_pending();
            }
            self.submit_more();
            if self.submitted.is_empty() {
                self.submitter.await_room();
            } else {
                self.poller.next_round();
                self.collect();
            }
        }
    }

    fn track(&mut self, mut run: CaseRun<'a, 'm>, handle: JobHandle, id: String) {
        run.record.measured.job =
            Some(JobRecord { site: handle.site, id: id.clone(), node: None, nodes: None });
        let resources = resources::of_case(run.case, self.context.options.repeat);
        let job = self.cluster.follow(handle.address, id, resources);
        self.submitted.push(SubmittedCase { run, job, inputs: handle.inputs });
    }

    fn handle_path(&self, run: &CaseRun) -> PathBuf {
        self.context.folder.case_dir(run.index, &run.case.name).join(JOB_HANDLE)
    }

    fn collect(&mut self) {
        for mut case in std::mem::take(&mut self.submitted) {
            match self.poller.check(&mut case.job, |reply| reply.record.verdict.status.is_sound()) {
                Some(result) => self.complete(case, result),
                None => self.submitted.push(case),
            }
        }
        self.poller.messages.drain(..).for_each(|message| self.queue.say(&message));
    }

    fn complete(&mut self, case: SubmittedCase<'a, 'm>, result: JobResult<CaseReply>) {
        let SubmittedCase { mut run, job, inputs } = case;
        if self.context.options.verbose {
            let log = std::fs::read(job.address.log()).unwrap_or_default();
            String::from_utf8_lossy(&log).lines().for_each(|line| self.queue.say(line));
        }
        if let Some(reply) = result.reply {
            run.take_over(reply, inputs);
        }
        let is_open = result.failure.as_ref().is_some_and(|failure| failure.is_open);
        match result.failure {
            Some(failure) => run.stop(failure.status, failure.reason),
            None if run.record.verdict.status == Status::Interrupted => {
                run.stop(Status::Failed, format!("Slurm job {} was ended by a signal", job.id));
            }
            None => {}
        }
        self.finish(run, is_open);
    }

    fn finish(&mut self, run: CaseRun<'a, 'm>, keeps_handle: bool) {
        let handle = self.handle_path(&run);
        self.queue.finish(run);
        if !keeps_handle {
            // One that stays only makes --resume look for the job.
            let _ = std::fs::remove_file(handle);
        }
    }
}
