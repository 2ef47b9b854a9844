//! `--resume` at a site: the jobs that outlived their run.

use std::collections::HashMap;

use super::Dispatcher;
use crate::execute::slurm::{Listing, State};
use crate::execute::{Source, signals};
use crate::session::inputs::Snapshot;
use crate::session::resume::Unsettled;
use crate::store::jobs::{self, Address, CaseReply};

impl Dispatcher<'_, '_> {
    /// Takes over the jobs that an earlier run left, if they are still for the cases as they are now.
    pub(super) fn pick_up(&mut self, mut jobs: HashMap<usize, Unsettled>, listing: &Listing) {
        let mut outdated = Vec::new();
        let listed = |Address { name, task, .. }: &Address| listing.find(name, *task);
        for run in self.queue.take(usize::MAX, |run| jobs.contains_key(&run.index)) {
            let Some(Unsettled { path, ticket }) = jobs.remove(&run.index) else { continue };
            let (job, inputs) = (listed(&ticket.address), ticket.inputs.as_ref());
            let now = Snapshot::take(self.context, &run).zip(inputs);
            let id = match (jobs::receive::<CaseReply>(&ticket.address.reply()), job) {
                (Ok(Some(CaseReply { record, outputs, .. })), _) => {
                    let holds =
                        now.is_some_and(|(now, then)| now.matches(&then.clone().without(outputs)));
                    record.job.filter(|_| holds && record.status.is_sound()).map(|job| job.id)
                }
                (_, Some((id, state))) if state.is_live() || *state == State::Completed => {
                    now.is_some_and(|(now, then)| now.matches_unfinished(then)).then(|| id.clone())
                }
                _ => None,
            };
            match id {
                Some(id) => {
                    if jobs::send(&self.ticket_path(&run), &ticket).is_ok() {
                        let _ = std::fs::remove_file(path);
                    }
                    self.send_off(run, ticket, id);
                }
                None => {
                    outdated.push(Unsettled { path, ticket });
                    self.queue.enqueue(Box::new(run));
                }
            }
        }
        self.queue.say(&format!("jobs picked up: {}", self.away.len()));
        // The others wait for a case that runs again, or their setup has failed.
        outdated.extend(jobs.into_values().filter(|_| !signals::has_only_hung_up()));
        let jobs = outdated.iter().filter_map(|job| listed(&job.ticket.address));
        let live = jobs.filter(|(_, state)| state.is_live()).map(|(id, _)| id.clone());
        if self.cancel(&Vec::from_iter(live)) {
            outdated.into_iter().for_each(|job| drop(std::fs::remove_file(job.path)));
        }
    }
}
