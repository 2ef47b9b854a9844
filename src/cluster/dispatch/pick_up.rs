//! `--resume` at a site: the jobs that outlived their run.

use std::collections::HashMap;

use super::Dispatcher;
use crate::execute::slurm::{Listing, State};
use crate::execute::{TaskQueue, signals};
use crate::record::Stock;
use crate::resume::UnfinishedJob;
use crate::store::jobs::{self, CaseReply, JobAddress};

impl Dispatcher<'_, '_> {
    /// Takes over the jobs that an earlier run left, if they are still for the cases as they are now.
    pub(super) fn pick_up(&mut self, mut jobs: HashMap<usize, UnfinishedJob>, listing: &Listing) {
        let mut outdated = Vec::new();
        let listed = |JobAddress { name, task, .. }: &JobAddress| listing.find(name, *task);
        for mut run in self.queue.take(usize::MAX, |run| jobs.contains_key(&run.index)) {
            let Some(UnfinishedJob { path, handle, stock }) = jobs.remove(&run.index) else {
                continue;
            };
            let (job, inputs) = (listed(&handle.address), handle.inputs.as_ref());
            let now = run.snapshot(self.context).zip(inputs);
            let id = match (jobs::receive::<CaseReply>(&handle.address.reply()), job) {
                (Ok(Some(CaseReply { record, outputs, .. })), _) => {
                    let holds = now.is_some_and(|(now, then)| {
                        now.matches(&then.clone().without(outputs), None)
                    });
                    let is_good = holds && record.verdict.status.is_sound();
                    record.measured.job.filter(|_| is_good).map(|job| job.id)
                }
                (_, Some((id, state))) if state.is_live() || *state == State::Completed => {
                    now.is_some_and(|(now, then)| now.matches_unfinished(then)).then(|| id.clone())
                }
                _ => None,
            };
            match id {
                Some(id) => {
                    if jobs::send(&self.handle_path(&run), &handle).is_ok() {
                        let _ = std::fs::remove_file(path);
                    }
                    self.track(run, handle, id);
                }
                None => {
                    outdated.push(UnfinishedJob { path, handle, stock: Stock::default() });
                    run.offer(stock);
                    self.queue.proceed(Box::new(run));
                }
            }
        }
        self.queue.say(&format!("jobs picked up: {}", self.submitted.len()));
        // The others wait for a case that runs again, or their setup has failed.
        outdated.extend(jobs.into_values().filter(|_| !signals::has_only_hung_up()));
        let jobs = outdated.iter().filter_map(|job| listed(&job.handle.address));
        let live = jobs.filter(|(_, state)| state.is_live()).map(|(id, _)| id.clone());
        if self.cancel(&Vec::from_iter(live)) {
            outdated.into_iter().for_each(|job| drop(std::fs::remove_file(job.path)));
        }
    }
}
