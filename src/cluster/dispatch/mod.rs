//! Taking the cases of a run through Slurm's queue, a bounded number at a time.

mod pick_up;

use std::collections::HashSet;
use std::path::PathBuf;

use super::poll::{JobResult, Poller, SubmittedJob};
use super::resources;
use super::submit::Cluster;
use super::submitter::Submitter;
use crate::error::Error;
use crate::execute::slurm::{self, Listing, Resources, State};
use crate::execute::{TaskQueue, signals};
use crate::grouping::grouped;
use crate::judge::Finished;
use crate::output::say;
use crate::plan::Case;
use crate::record::{Inputs, JobRecord, Status};
use crate::resume::{Resumable, Snapshot, hash_of_text};
use crate::run::{self, CaseRun, Context, Queue};
use crate::store::jobs::{self, CaseReply, JOB_HANDLE, JobAddress, JobHandle, Task, Work};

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

    /// Waits for half of the places to be free, so that a long sweep goes in few, large arrays.
    fn submit_more(&mut self) {
        let most = self.context.options.jobs.unwrap_or(self.cluster.site.max_jobs).get();
        let room = most.saturating_sub(self.submitted.len());
        let is_early = self.submitted.len() > most / 2 && self.queue.ready_count() > room;
        if is_early || self.submitter.room() == 0 {
            return;
        }
        let mut has_writer = self.submitted.iter().any(|it| it.run.case.shares_files);
        let runs = self
            .queue
            .take(room, |run| !run.case.shares_files || !std::mem::replace(&mut has_writer, true));
        let repeat = self.context.options.repeat;
        let array_of = |case: &Case<'m>| (&case.manifest().path, resources::of_case(case, repeat));
        let arrays = grouped(runs.into_iter().map(|run| (array_of(run.case), run)));
        for ((_, resources), mut runs) in arrays {
            while !runs.is_empty() && !signals::interrupted() && !self.queue.is_failing_fast() {
                let count = self.submitter.room().min(runs.len());
                if count == 0 {
                    break;
                }
                let refused = self.submit(runs.drain(..count).collect(), resources);
                runs.splice(..0, refused);
            }
            runs.into_iter().for_each(|run| self.queue.enqueue(Box::new(run)));
        }
    }

    /// Gives the cases back if they are to be offered again.
    fn submit(&mut self, runs: Vec<CaseRun<'a, 'm>>, resources: Resources) -> Vec<CaseRun<'a, 'm>> {
        if let Some(reason) = self.submitter.given_up.clone() {
            self.stop_all(runs, Status::Failed, &reason);
            return Vec::new();
        }
        let (context, manifest) = (self.context, runs[0].case.manifest());
        let first = Cluster::address(&manifest.stem, context.folder.path());
        let handles = runs.iter().enumerate().map(|(task, run)| JobHandle {
            site: self.cluster.site.name.clone(),
            address: JobAddress { task, ..first.clone() },
            inputs: run.snapshot(context).map(Snapshot::into_inputs),
        });
        let handles = Vec::from_iter(handles);
        let submitted = (|| {
            // Before the jobs exist, so that no kill leaves one that --resume would not know of.
            for (run, handle) in runs.iter().zip(&handles) {
                jobs::send(&self.handle_path(run), handle)?;
            }
            let work = Work::Cases(runs.iter().map(|run| self.task(run)).collect());
            let mut spec = self.cluster.spec(work, context.folder.path(), Some(context))?;
            spec.manifests = vec![manifest.path.clone()];
            let say = |message: &str| self.queue.say(message);
            self.cluster.submit(&mut self.submitter, &first, &spec, resources, say)
        })();
        match submitted {
            Ok(Some(ids)) => {
                let more = (ids.len() > 1).then(|| format!(" and {} more", ids.len() - 1));
                let more = more.unwrap_or_default();
                self.queue.say(&format!("submitted {}{more}: job {}", runs[0].case.name, ids[0]));
                for ((run, handle), id) in runs.into_iter().zip(handles).zip(ids) {
                    self.track(run, handle, id);
                }
            }
            Ok(None) => {
                runs.iter().for_each(|run| _ = std::fs::remove_file(self.handle_path(run)));
                return runs;
            }
            // The handles stay, as sbatch may have been heard.
            Err(Error::Interrupted) => {
                let reason = "interrupted: Slurm may have taken its job; --resume picks it up";
                self.stop_all(runs, Status::Interrupted, reason);
            }
            Err(error) => self.stop_all(runs, Status::Failed, &error.to_string()),
        }
        Vec::new()
    }

    fn stop_all(&mut self, runs: Vec<CaseRun<'a, 'm>>, status: Status, reason: &str) {
        for mut run in runs {
            run.stop(status, reason.to_owned());
            self.queue.finish(run);
        }
    }

    fn track(&mut self, mut run: CaseRun<'a, 'm>, handle: JobHandle, id: String) {
        run.record.measured.job =
            Some(JobRecord { site: handle.site, id: id.clone(), node: None, nodes: None });
        let job = SubmittedJob::new(handle.address, id);
        self.submitted.push(SubmittedCase { run, job, inputs: handle.inputs });
    }

    fn task(&self, run: &CaseRun) -> Task {
        let after = run.after.iter().map(|(index, dir)| (self.cases[*index].key(), dir.clone()));
        Task {
            key: run.case.key(),
            index: run.index,
            name: run.case.name.clone(),
            params: run.case.name[run.case.sweep.name.len()..].to_owned(),
            definition: hash_of_text(&run.case.spec().text),
            after: after.collect(),
            platforms: run.platforms(self.context).unwrap_or_default(),
            stock: run.stock().clone(),
        }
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

    /// `--fail-fast`. Jobs that have started run to their end, as cases do on one machine.
    fn withdraw_pending(&mut self) {
        let mut ids = HashSet::new();
        let withdraw = || {
            let before = Listing::take()?;
            let jobs = self.submitted.iter().map(|case| &case.job);
            let pending =
                jobs.filter(|job| matches!(job.state(&before), Some(State::Pending { .. })));
            let pending = Vec::from_iter(pending.map(|job| job.id.clone()));
            // A try that got no answer may have cancelled them.
            ids.extend(pending.clone());
            slurm::cancel_if_pending(&pending)?;
            Listing::take()
        };
        let after = slurm::patiently(self.cluster.site, |it| self.queue.say(it), withdraw);
        let withdrawn = after.map(|after| {
            Vec::from_iter(self.submitted.extract_if(.., |SubmittedCase { job, .. }| {
                ids.contains(&job.id) && matches!(job.state(&after), None | Some(State::Cancelled))
            }))
        });
        match withdrawn {
            Ok(withdrawn) => withdrawn.into_iter().for_each(|SubmittedCase { mut run, .. }| {
                run.stop(Status::Skipped, "another case failed (--fail-fast)".to_owned());
                self.finish(run, false);
            }),
            Err(error) => self.queue.say(&format!("warning: {error}")),
        }
    }

    /// Cancels the jobs, unless it is only the terminal that has gone.
    fn leave(&mut self) {
        self.collect();
        let are_cancelled = !signals::has_only_hung_up()
            && self.cancel(&Vec::from_iter(self.submitted.iter().map(|case| case.job.id.clone())));
        if !are_cancelled && !self.submitted.is_empty() {
            self.queue.say("the jobs go on; --resume picks them up");
        }
        for SubmittedCase { mut run, job, .. } in std::mem::take(&mut self.submitted) {
            let fate =
                if are_cancelled { "was cancelled" } else { "goes on; --resume picks it up" };
            run.stop(Status::Interrupted, format!("interrupted: Slurm job {} {fate}", job.id));
            self.finish(run, !are_cancelled);
        }
    }

    fn cancel(&mut self, ids: &[String]) -> bool {
        let cancelled =
            slurm::insistently(self.cluster.site, |it| self.queue.say(it), || slurm::cancel(ids));
        cancelled.map_err(|error| self.queue.say(&format!("warning: {error}"))).is_ok()
    }
}
