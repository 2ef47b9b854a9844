//! Following jobs to their end, with one squeue for all of them.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use crate::execute::signals;
use crate::execute::slurm::{self, Listing, State};
use crate::manifest::Site;
use crate::measure::log_tail;
use crate::paths::shown;
use crate::record::Status;
use crate::store::jobs::{self, JobAddress};

const SECOND: Duration = Duration::from_secs(1);

/// A job whose reply will be a `T`.
pub struct SubmittedJob<T> {
    pub address: JobAddress,
    pub id: String,
    /// A listing from before this says nothing about the job.
    since: Instant,
    ended: Option<Instant>,
    reply: Option<T>,
}

/// How a job ended. Even one that was cut short may have replied.
pub struct JobResult<T> {
    pub reply: Option<T>,
    pub failure: Option<JobFailure>,
}

pub struct JobFailure {
    pub status: Status,
    pub reason: String,
    /// The job may still be in the queue.
    pub is_open: bool,
}

pub struct Poller<'a> {
    site: &'a Site,
    listing: Option<Listing>,
    last_poll: Instant,
    interval: Duration,
    /// A reply waits for Slurm's word on how its job ended.
    is_urgent: bool,
    /// Since when squeue has failed, and its message.
    outage: Option<(Instant, String)>,
    /// The files in each submission's folder, as of this round.
    files: HashMap<PathBuf, HashSet<PathBuf>>,
    told: HashSet<String>,
    /// What the user should hear.
    pub messages: Vec<String>,
}

impl<T> SubmittedJob<T> {
    pub fn new(address: JobAddress, id: String) -> Self {
        Self { address, id, since: Instant::now(), ended: None, reply: None }
    }

    pub fn state<'l>(&self, listing: &'l Listing) -> Option<&'l State> {
        listing.find(&self.address.name, self.address.task).map(|(_, state)| state)
    }
}

impl<'a> Poller<'a> {
    pub fn new(site: &'a Site) -> Self {
        Self {
            site,
            listing: None,
            last_poll: Instant::now(),
            interval: SECOND.min(site.poll),
            is_urgent: false,
            outage: None,
            files: HashMap::new(),
            told: HashSet::new(),
            messages: Vec::new(),
        }
    }

    /// Waits a moment, and asks Slurm if that is due: soon at first, then ever less often.
    pub fn next_round(&mut self) {
        let (start, brief) = (Instant::now(), self.site.poll / 10);
        while start.elapsed() < brief.min(SECOND) && !signals::interrupted() {
            std::thread::sleep(Duration::from_millis(25));
        }
        self.files.clear();
        let due = if self.is_urgent { brief.min(self.interval) } else { self.interval };
        if self.last_poll.elapsed() < due || signals::interrupted() {
            return;
        }
        match Listing::take() {
            Ok(listing) => (self.listing, self.outage) = (Some(listing), None),
            Err(_) if self.outage.is_some() => {}
            Err(error) => {
                self.messages.push(format!("warning: {error}"));
                self.outage = Some((Instant::now(), error.to_string()));
            }
        }
        self.interval = self.interval.saturating_mul(2).min(self.site.poll);
        (self.last_poll, self.is_urgent) = (Instant::now(), false);
    }

    /// `None` while the job may yet reply. A reply that `is_good` needs no word from Slurm; any
    /// other may be the doing of a time limit or of scancel.
    pub fn check<T: DeserializeOwned>(
        &mut self,
        job: &mut SubmittedJob<T>,
        is_good: impl Fn(&T) -> bool,
    ) -> Option<JobResult<T>> {
        let mut failure = None;
        if job.reply.is_none() && self.sees(job.address.reply()) {
            match jobs::receive(&job.address.reply()) {
                Ok(reply) => job.reply = reply,
                Err(error) => failure = Some(failed(format!("left a bad reply: {error}"))),
            }
        }
        if failure.is_none() && !job.reply.as_ref().is_some_and(is_good) {
            self.is_urgent |= job.reply.is_some();
            failure = self.ask_slurm(job)?;
        }
        if let Some(failure) = &mut failure {
            failure.reason = format!("Slurm job {} {}", job.id, failure.reason);
            let (log, reason) = (job.address.log(), &mut failure.reason);
            let lines = log_tail(&log).unwrap_or_default();
            reason.extend((!lines.is_empty()).then(|| format!("\n{}, last lines:", shown(&log))));
            reason.extend(lines.iter().map(|line| format!("\n  {line}")));
        }
        Some(JobResult { reply: job.reply.take(), failure })
    }

    /// Listing a folder is one request for all its jobs, and makes NFS forget that a file was missing.
    fn sees(&mut self, file: PathBuf) -> bool {
        let folder = self.files.entry(file.parent().unwrap_or(&file).to_owned());
        let files = folder.or_insert_with_key(|folder| {
            std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).collect()
        });
        files.contains(&file)
    }

    /// `None` to wait on; else what went wrong, if anything did.
    fn ask_slurm<T>(&mut self, job: &mut SubmittedJob<T>) -> Option<Option<JobFailure>> {
        let (patience, folder) = (self.site.patience, &job.address.folder);
        let waited = humantime::format_duration(patience);
        let outage = self.outage.as_ref().filter(|(since, _)| since.elapsed() > patience);
        if let Some((_, error)) = outage {
            let reason = format!(
                "is out of sight, as Slurm has not answered for {waited}; --resume picks it up\n{error}"
            );
            return Some(Some(JobFailure { is_open: true, ..failed(reason) }));
        }
        let listing = self.listing.as_ref().filter(|listing| listing.time > job.since)?;
        let state = job.state(listing).cloned();
        let advice = "--reports can name a shared folder";
        let unseen = || format!("the nodes must be able to write to {}; {advice}", shown(folder));
        let reason = match state {
            Some(State::Pending(reason)) => {
                if reason != "None" && self.told.insert(reason.clone()) {
                    self.messages.push(format!("job {} is pending ({reason})", job.id));
                }
                return None;
            }
            Some(State::Running) => return None,
            Some(State::Stuck(reason)) => {
                let cancelled = slurm::cancel(std::slice::from_ref(&job.id));
                self.messages.extend(cancelled.err().map(|error| format!("warning: {error}")));
                format!("could never start ({reason}), so xrun cancelled it")
            }
            Some(State::TimeLimit) => {
                let reason = "reached its time limit".to_owned();
                return Some(Some(JobFailure { status: Status::TimedOut, ..failed(reason) }));
            }
            Some(State::Cancelled) => "was cancelled".to_owned(),
            Some(State::Ended(state)) => format!("ended as {state}"),
            Some(State::NotLaunched) => format!("could not be launched: {}", unseen()),
            Some(State::Completed | State::Failed) | None if job.reply.is_some() => {
                return Some(None);
            }
            Some(State::Failed) if self.sees(job.address.log()) => "failed".to_owned(),
            // Its files may still be on their way.
            _ if job.ended.get_or_insert_with(Instant::now).elapsed() < patience => return None,
            None => "vanished from the queue without a result".to_owned(),
            Some(State::Completing) => format!("has been completing for {waited}"),
            Some(_) => format!("ended, but no result came within {waited}: {}", unseen()),
        };
        Some(Some(failed(reason)))
    }
}

fn failed(reason: String) -> JobFailure {
    JobFailure { status: Status::Failed, reason, is_open: false }
}
