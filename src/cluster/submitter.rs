//! Getting jobs past a site's limits and a busy controller, so that none runs twice.

use std::collections::HashSet;
use std::time::Instant;

use crate::error::Error;
use crate::execute::signals;
use crate::execute::slurm::{self, Backoff, Listing, Obstacle, SlurmError, Submission, UNKNOWN_ID};
use crate::manifest::Site;

/// Slurm's default `MaxArraySize` allows no more.
const LARGEST_ARRAY: usize = 1000;

/// Learns the limits from what sbatch refuses. Asking would not do: they are spread over the
/// controller, the QOS and the accounts, and other jobs count against them.
pub struct Submitter<'a> {
    site: &'a Site,
    largest_array: usize,
    /// The most jobs to offer next. A refusal halves it, and a success doubles it.
    batch: usize,
    backoff: Backoff,
    next_try: Instant,
    /// What has stopped every try since when.
    stall: Option<(Obstacle, Instant)>,
    /// The user had no job in the queue after the last refusal.
    was_queue_empty: bool,
    told: HashSet<Obstacle>,
    /// Why no further job is offered.
    pub given_up: Option<String>,
}

impl<'a> Submitter<'a> {
    pub fn new(site: &'a Site) -> Self {
        Self {
            site,
            largest_array: LARGEST_ARRAY,
            batch: LARGEST_ARRAY,
            backoff: Backoff::new(site),
            next_try: Instant::now(),
            stall: None,
            was_queue_empty: false,
            told: HashSet::new(),
            given_up: None,
        }
    }

    /// How many jobs the next submission may have; none during a pause.
    pub fn room(&self) -> usize {
        if Instant::now() < self.next_try { 0 } else { self.batch.min(self.largest_array) }
    }

    pub fn await_room(&self) {
        signals::sleep(self.next_try.saturating_duration_since(Instant::now()));
    }

    /// Gives the ids of the jobs, or `None` if they are to be offered again under a new name.
    /// After an error they may be in the queue all the same.
    pub fn submit(
        &mut self,
        submission: &Submission,
        mut say: impl FnMut(&str),
    ) -> Result<Option<Vec<String>>, Error> {
        let error = match submission.submit() {
            Ok(ids) => return Ok(Some(self.accepted(ids))),
            Err(SlurmError::Interrupted) => return abandon(submission),
            Err(error) => error,
        };
        let count = submission.count;
        let Some(obstacle) = error.obstacle() else { return Err(error.into()) };
        match obstacle {
            Obstacle::ArraySize if count == 1 => return Err(error.into()),
            Obstacle::ArraySize => self.largest_array = count / 2,
            Obstacle::OwnLimit | Obstacle::SharedLimit if count > 1 => self.batch = count / 2,
            Obstacle::OwnLimit | Obstacle::SharedLimit => {
                self.batch = 1;
                self.tell(obstacle, &error, "xrun waits for room in the queue", &mut say);
                if self.stall(obstacle) && obstacle == Obstacle::OwnLimit && self.is_hopeless() {
                    let help = "you have no job whose end would make room; check the site's `account` and QOS";
                    return Err(self.give_up(&error, help));
                }
            }
            Obstacle::Silence => {
                let plan = "xrun looks for the job, and submits it again only if it is missing";
                self.tell(obstacle, &error, plan, &mut say);
                let is_overdue = self.stall(obstacle);
                // A controller that is behind may still come to the request.
                self.await_room();
                let help = "once Slurm answers again, --resume goes on";
                match slurm::patiently(self.site, say, Listing::take) {
                    Err(SlurmError::Interrupted) => return abandon(submission),
                    Err(error) => return Err(self.give_up(&error, help)),
                    Ok(listing) => match ids_if_heard(submission, &listing) {
                        Some(ids) => return Ok(Some(self.accepted(ids))),
                        None if is_overdue => return Err(self.give_up(&error, help)),
                        None => {}
                    },
                }
            }
        }
        withdraw(submission)
    }

    fn accepted(&mut self, ids: Vec<String>) -> Vec<String> {
        self.batch = self.batch.max(2 * ids.len());
        (self.backoff, self.stall) = (Backoff::new(self.site), None);
        self.was_queue_empty = false;
        ids
    }

    fn tell(&mut self, obstacle: Obstacle, error: &SlurmError, plan: &str, say: impl FnOnce(&str)) {
        if self.told.insert(obstacle) {
            say(&format!("warning: {error}\n{plan}"));
        }
    }

    /// Starts a pause. True if this obstacle has outlasted the site's patience.
    fn stall(&mut self, obstacle: Obstacle) -> bool {
        let now = Instant::now();
        let earlier = self.stall.filter(|(earlier, _)| *earlier == obstacle);
        let (_, since) = *self.stall.insert(earlier.unwrap_or((obstacle, now)));
        self.next_try = now + self.backoff.pause();
        now - since > self.site.patience
    }

    /// Sites close an account with a limit of 0. One empty listing is too little, as the last job
    /// may have ended just after the refusal.
    fn is_hopeless(&mut self) -> bool {
        let is_empty = Listing::take().is_ok_and(|listing| !listing.has_jobs_to_end());
        std::mem::replace(&mut self.was_queue_empty, is_empty) && is_empty
    }

    fn give_up(&mut self, error: &SlurmError, help: &str) -> Error {
        let (site, patience) = (&self.site.name, humantime::format_duration(self.site.patience));
        let error = Error::usage(format!("site {site} took no job for {patience}: {error}"), help);
        (self.given_up, self.next_try) = (Some(error.to_string()), Instant::now());
        error
    }
}

/// Slurm forgets a job some minutes after its end, but its log stays.
fn ids_if_heard(submission: &Submission, listing: &Listing) -> Option<Vec<String>> {
    let listed = |task| listing.find(submission.name, task).map(|(id, _)| id.clone());
    let ids = Vec::from_iter((0..submission.count).map(listed));
    let mut files = std::fs::read_dir(submission.folder).into_iter().flatten().flatten();
    let is_heard = ids.iter().any(Option::is_some)
        || files.any(|file| file.path().extension().is_some_and(|end| end == "log"));
    is_heard.then(|| ids.into_iter().map(|id| id.unwrap_or(UNKNOWN_ID.to_owned())).collect())
}

/// Should the controller take the jobs even later, Slurm cannot open their logs, and runs nothing.
fn withdraw(submission: &Submission) -> Result<Option<Vec<String>>, Error> {
    std::fs::remove_dir_all(submission.folder)?;
    Ok(None)
}

/// After Ctrl-C, for jobs that may or may not exist. A hang-up leaves them to `--resume`.
fn abandon(submission: &Submission) -> Result<Option<Vec<String>>, Error> {
    if signals::has_only_hung_up() || slurm::cancel_named(submission.name).is_err() {
        return Err(Error::Interrupted);
    }
    withdraw(submission)
}
