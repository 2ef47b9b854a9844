//! Taking jobs back, for `--fail-fast` and Ctrl-C.

use std::collections::HashSet;

use super::{Dispatcher, SubmittedCase};
use crate::execute::slurm::{self, Listing, State};
use crate::execute::{TaskQueue, signals};
use crate::record::Status;

impl Dispatcher<'_, '_> {
    /// `--fail-fast`. Jobs that have started run to their end, as cases do on one machine.
    pub(super) fn withdraw_pending(&mut self) {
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
    pub(super) fn leave(&mut self) {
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

    pub(super) fn cancel(&mut self, ids: &[String]) -> bool {
        let cancelled =
            slurm::insistently(self.cluster.site, |it| self.queue.say(it), || slurm::cancel(ids));
        cancelled.map_err(|error| self.queue.say(&format!("warning: {error}"))).is_ok()
    }
}
