//! Following jobs to their end, with one squeue for all of them.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use crate::execute::signals;
use crate::execute::slurm::{self, Backoff, Listing, Obstacle, Outlook, SlurmError, State};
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
    /// See [`slurm::Resources::has_second_chance`].
    has_second_chance: Option<bool>,
    /// A listing from before this says nothing about the job.
    since: Instant,
    ended: Option<Instant>,
    /// The time of the first of the listings in a row that say it cannot start.
    stuck: Option<Instant>,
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
    backoff: Backoff,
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
    pub fn new(address: JobAddress, id: String, has_second_chance: Option<bool>) -> Self {
        Self {
            address,
            id,
            has_second_chance,
            since: Instant::now(),
            ended: None,
            stuck: None,
            reply: None,
        }
    }

    pub fn state<'l>(&self, listing: &'l Listing) -> Option<&'l State> {
        listing.find(&self.address.name, self.address.task).map(|(_, state)| state)
    }
}

impl<'a> Poller<'a> {
    pub fn new(site: &'a Site) -> Self {
        let mut backoff = Backoff::new(site);
        Self {
            site,
            listing: None,
            last_poll: Instant::now(),
            interval: backoff.pause(),
            backoff,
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
            Err(SlurmError::Interrupted) => {}
            Err(_) if self.outage.is_some() => {}
            Err(error) => {
                self.messages.push(format!("warning: {error}"));
                self.outage = Some((Instant::now(), error.to_string()));
            }
        }
        self.interval = self.backoff.pause();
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
        let patience = self.site.patience;
        let waited = humantime::format_duration(patience);
        let outage = self.outage.as_ref().filter(|(since, _)| since.elapsed() > patience);
        if let Some((_, error)) = outage {
            let reason = format!(
                "is out of sight, as Slurm has not answered for {waited}; --resume picks it up\n{error}"
            );
            return Some(Some(JobFailure { is_open: true, ..failed(reason) }));
        }
        let listing = self.listing.as_ref().filter(|listing| listing.time > job.since)?;
        let (state, time) = (job.state(listing).cloned(), listing.time);
        let stuck = job.stuck.take();
        let advice = "--reports can name a shared folder";
        let folder = &job.address.folder;
        let unseen = || format!("the nodes must be able to write to {}; {advice}", shown(folder));
        let reason = match state {
            Some(State::Pending { reason, outlook }) => {
                if self.will_start(job, &reason, outlook) {
                    return None;
                }
                // An administrator may be at work, or Slurm may not have tried all partitions yet.
                if time - *job.stuck.insert(stuck.unwrap_or(time)) < patience {
                    return None;
                }
                format!("could never start ({reason}), {}", self.cancel(&job.id)?)
            }
            Some(State::Running) => return None,
            Some(State::Suspended) => {
                self.tell(&job.id, "is suspended".to_owned());
                return None;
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

    /// Whether a pending job may start as it is. Tells the user what it waits for.
    fn will_start<T>(&mut self, job: &SubmittedJob<T>, reason: &str, outlook: Outlook) -> bool {
        let id = &job.id;
        let news = match outlook {
            Outlook::Queued if reason == "None" => return true,
            Outlook::Queued => format!("is pending ({reason})"),
            Outlook::Held => format!("is held ({reason}), and waits for `scontrol release`"),
            Outlook::Unfit { has_other_partitions }
                if job.has_second_chance.unwrap_or(has_other_partitions) =>
            {
                format!("cannot start in one of its partitions ({reason}), and waits for another")
            }
            Outlook::Unfit { .. } | Outlook::Stuck => {
                let patience = humantime::format_duration(self.site.patience);
                let plan = format!("xrun cancels it if that lasts for {patience}");
                self.tell(id, format!("cannot start ({reason}); {plan}"));
                return false;
            }
        };
        self.tell(id, news);
        true
    }

    /// Only of the first job that it is true of.
    fn tell(&mut self, id: &str, news: String) {
        if !self.told.contains(&news) {
            self.messages.push(format!("job {id} {news}"));
            self.told.insert(news);
        }
    }

    /// Says what came of it. `None` if that must wait until the controller answers again.
    fn cancel(&mut self, id: &str) -> Option<String> {
        match slurm::cancel(&[id.to_owned()]) {
            Ok(()) => Some("so xrun cancelled it".to_owned()),
            Err(error) if error.obstacle() == Some(Obstacle::Silence) => {
                self.listing = None;
                self.tell(id, "is still to be cancelled, as scancel got no answer".to_owned());
                None
            }
            Err(error) => Some(format!("but {error}")),
        }
    }
}

fn failed(reason: String) -> JobFailure {
    JobFailure { status: Status::Failed, reason, is_open: false }
}
