//! Taking the cases of a run through Slurm's queue, a bounded number at a time.

mod pick_up;

use std::path::PathBuf;

use indexmap::IndexMap;

use super::remote::Remote;
use super::resources;
use super::watch::{Flight, Landing, Watch};
use crate::check::{JobRecord, Status};
use crate::execute::slurm::{self, Listing, Resources, State};
use crate::execute::{Source, signals};
use crate::plan::Case;
use crate::session::Error;
use crate::session::case_run::CaseRun;
use crate::session::finished::Finished;
use crate::session::inputs::Snapshot;
use crate::session::provenance::hash_of_text;
use crate::session::queue::Queue;
use crate::session::resume::{self, Found};
use crate::session::run::Context;
use crate::store::Inputs;
use crate::store::jobs::{self, Address, CaseReply, TICKET, Task, Ticket, Work};

/// Slurm's default `MaxArraySize` allows no more.
const LARGEST_ARRAY: usize = 1000;

/// A case whose job is in Slurm's hands.
struct Away<'a, 'm> {
    run: CaseRun<'a, 'm>,
    flight: Flight<CaseReply>,
    inputs: Option<Inputs>,
}

struct Dispatcher<'a, 'm> {
    context: &'a Context<'a>,
    remote: &'a Remote<'m>,
    cases: &'a [Case<'m>],
    queue: Queue<'a, 'm>,
    away: Vec<Away<'a, 'm>>,
    watch: Watch<'a>,
}

/// Runs the cases as jobs, and gives their results in the order of the plan.
pub fn dispatch<'a, 'm>(
    context: &'a Context,
    remote: &'a Remote<'m>,
    cases: &'a [Case<'m>],
    runs: Vec<CaseRun<'a, 'm>>,
    found: Found,
) -> Result<Vec<Finished<'a, 'm>>, Error> {
    let setup_failures = remote.run_setups(context, cases)?;
    let listing = (!found.jobs.is_empty()).then(Listing::take).transpose()?;
    let queue = Queue::new(context, runs, setup_failures, found.results);
    let watch = Watch::new(remote.site);
    let mut dispatcher = Dispatcher { context, remote, cases, queue, away: Vec::new(), watch };
    if let Some(listing) = listing {
        dispatcher.pick_up(found.jobs, &listing);
    }
    dispatcher.run();
    Ok(dispatcher.queue.into_finished())
}

impl<'a, 'm> Dispatcher<'a, 'm> {
    fn run(&mut self) {
        let mut has_withdrawn = false;
        while self.queue.peek().is_some() || !self.away.is_empty() {
            if signals::interrupted() {
                self.leave();
                continue;
            }
            if self.queue.is_failing_fast() && !std::mem::replace(&mut has_withdrawn, true) {
                self.withdraw_pending();
            }
            self.submit_more();
            if !self.away.is_empty() {
                self.watch.next_round();
                self.collect();
            }
        }
    }

    /// Waits for half of the places to be free, so that a long sweep goes in few, large arrays.
    fn submit_more(&mut self) {
        let most = self.context.options.jobs.unwrap_or(self.remote.site.max_jobs).get();
        let room = most.saturating_sub(self.away.len());
        if self.away.len() > most / 2 && self.queue.ready_count() > room {
            return;
        }
        let mut has_writer = self.away.iter().any(|away| away.run.case.shares_files);
        let runs = self.queue.take(room.min(LARGEST_ARRAY), |run| {
            !run.case.shares_files || !std::mem::replace(&mut has_writer, true)
        });
        let mut arrays = IndexMap::<_, Vec<_>>::new();
        for run in runs {
            let resources = resources::of_case(run.case, self.context.options.repeat);
            arrays.entry((&run.case.manifest().path, resources)).or_default().push(run);
        }
        for ((_, resources), runs) in arrays {
            if signals::interrupted() || self.queue.is_failing_fast() {
                runs.into_iter().for_each(|run| self.queue.enqueue(Box::new(run)));
            } else {
                self.submit(runs, resources);
            }
        }
    }

    fn submit(&mut self, runs: Vec<CaseRun<'a, 'm>>, resources: Resources) {
        let (context, manifest) = (self.context, runs[0].case.manifest());
        let first = Remote::address(&manifest.stem, context.folder.path());
        let tickets = runs.iter().enumerate().map(|(task, run)| Ticket {
            site: self.remote.site.name.clone(),
            address: Address { task, ..first.clone() },
            inputs: Snapshot::take(context, run).map(Snapshot::into_inputs),
        });
        let tickets = Vec::from_iter(tickets);
        let submitted = (|| {
            // Before the jobs exist, so that no kill leaves one that --resume would not know of.
            for (run, ticket) in runs.iter().zip(&tickets) {
                jobs::send(&self.ticket_path(run), ticket)?;
            }
            let work = Work::Cases(runs.iter().map(|run| self.task(run)).collect());
            let mut order = self.remote.order(work, context.folder.path(), Some(context))?;
            order.manifests = vec![manifest.path.clone()];
            self.remote.submit(&first, &order, resources)
        })();
        match submitted {
            Ok(ids) => {
                let more = if ids.len() > 1 {
                    format!(" and {} more", ids.len() - 1)
                } else {
                    String::new()
                };
                self.queue.say(&format!("submitted {}{more}: job {}", runs[0].case.name, ids[0]));
                for ((run, ticket), id) in runs.into_iter().zip(tickets).zip(ids) {
                    self.send_off(run, ticket, id);
                }
            }
            // The tickets stay, as an sbatch that timed out may have been heard.
            Err(error) => runs.into_iter().for_each(|mut run| {
                run.stop(Status::Failed, error.to_string());
                self.queue.finish(run);
            }),
        }
    }

    fn send_off(&mut self, mut run: CaseRun<'a, 'm>, ticket: Ticket, id: String) {
        run.record.job = Some(JobRecord { site: ticket.site, id: id.clone(), node: None });
        self.away.push(Away {
            run,
            flight: Flight::new(ticket.address, id),
            inputs: ticket.inputs,
        });
    }

    fn task(&self, run: &CaseRun) -> Task {
        let after =
            run.after.iter().map(|(index, dir)| (resume::key(&self.cases[*index]), dir.clone()));
        Task {
            key: resume::key(run.case),
            index: run.index,
            name: run.case.name.clone(),
            params: run.case.name[run.case.sweep.name.len()..].to_owned(),
            definition: hash_of_text(&run.case.spec().text),
            after: after.collect(),
        }
    }

    fn ticket_path(&self, run: &CaseRun) -> PathBuf {
        self.context.folder.case_dir(run.index, &run.case.name).join(TICKET)
    }

    fn collect(&mut self) {
        for mut away in std::mem::take(&mut self.away) {
            match self.watch.check(&mut away.flight, |reply| reply.record.status.is_sound()) {
                Some(landing) => self.land(away, landing),
                None => self.away.push(away),
            }
        }
        self.watch.news.drain(..).for_each(|news| self.queue.say(&news));
    }

    fn land(
        &mut self,
        Away { mut run, flight, inputs }: Away<'a, 'm>,
        landing: Landing<CaseReply>,
    ) {
        if self.context.options.verbose {
            let log = std::fs::read(flight.address.log()).unwrap_or_default();
            String::from_utf8_lossy(&log).lines().for_each(|line| self.queue.say(line));
        }
        if let Some(reply) = landing.reply {
            run.take_over(reply, inputs);
        }
        let is_open = landing.mishap.as_ref().is_some_and(|mishap| mishap.is_open);
        match landing.mishap {
            Some(mishap) => run.stop(mishap.status, mishap.reason),
            None if run.record.status == Status::Interrupted => {
                run.stop(Status::Failed, format!("Slurm job {} was ended by a signal", flight.id));
            }
            None => {}
        }
        self.finish(run, is_open);
    }

    fn finish(&mut self, run: CaseRun<'a, 'm>, keeps_ticket: bool) {
        let ticket = self.ticket_path(&run);
        self.queue.finish(run);
        if !keeps_ticket {
            // One that stays only makes --resume look for the job.
            let _ = std::fs::remove_file(ticket);
        }
    }

    /// `--fail-fast`. Jobs that have started run to their end, as cases do on one machine.
    fn withdraw_pending(&mut self) {
        let withdrawn = Listing::take().and_then(|before| {
            let was_pending = |away: &Away| matches!(state(&before, away), Some(State::Pending(_)));
            let ids = Vec::from_iter(
                self.away.iter().filter(|it| was_pending(it)).map(|it| it.flight.id.clone()),
            );
            slurm::cancel_if_pending(&ids)?;
            let after = Listing::take()?;
            let is_gone =
                |away: &mut Away| matches!(state(&after, away), None | Some(State::Cancelled));
            Ok(Vec::from_iter(
                self.away.extract_if(.., |away| ids.contains(&away.flight.id) && is_gone(away)),
            ))
        });
        match withdrawn {
            Ok(withdrawn) => withdrawn.into_iter().for_each(|Away { mut run, .. }| {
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
            && self.cancel(&Vec::from_iter(self.away.iter().map(|away| away.flight.id.clone())));
        if !are_cancelled && !self.away.is_empty() {
            self.queue.say("the jobs go on; --resume picks them up");
        }
        for Away { mut run, flight, .. } in std::mem::take(&mut self.away) {
            let fate =
                if are_cancelled { "was cancelled" } else { "goes on; --resume picks it up" };
            run.stop(Status::Interrupted, format!("interrupted: Slurm job {} {fate}", flight.id));
            self.finish(run, !are_cancelled);
        }
    }

    fn cancel(&mut self, ids: &[String]) -> bool {
        slurm::cancel(ids).map_err(|error| self.queue.say(&format!("warning: {error}"))).is_ok()
    }
}

fn state<'l>(listing: &'l Listing, away: &Away) -> Option<&'l State> {
    let Address { name, task, .. } = &away.flight.address;
    listing.find(name, *task).map(|(_, state)| state)
}
