//! Cases that make their attempts in rounds, one each, until their gates are decided.

use std::path::Path;
use std::sync::atomic::Ordering;

use crate::execute::{Lease, signals};
use crate::judge::{Gate, Timeline};
use crate::paths::shown;
use crate::plan::{Case, Demand};
use crate::record::Status;
use crate::run::case_run::Outcome;
use crate::run::{CaseRun, Context, Queue};

pub struct Group<'a, 'm> {
    members: Vec<Member<'a, 'm>>,
    links: Vec<Link<'m>>,
    /// The members whose attempts come next, back to back.
    lined_up: Vec<usize>,
}

struct Member<'a, 'm> {
    run: CaseRun<'a, 'm>,
    context: &'a Context<'a>,
    timeline: Timeline<'m>,
    is_old: bool,
    /// It is in a round of `run.repeat` that it would make without any gate.
    has_own_round: bool,
}

/// A gate between two members.
struct Link<'m> {
    gate: Gate<'m>,
    new: usize,
    /// Or why there is none.
    old: Result<usize, String>,
    wants_pairs: bool,
}

impl<'a, 'm> Member<'a, 'm> {
    fn new(context: &'a Context<'a>, run: CaseRun<'a, 'm>, is_old: bool) -> Self {
        Self { run, context, timeline: Timeline::default(), is_old, has_own_round: !is_old }
    }

    fn status(&self) -> Status {
        self.run.record.verdict.status
    }

    /// All warm-ups come before the first measured attempt of any member.
    fn round(&self) -> Option<usize> {
        (!self.run.is_warming_up()).then(|| self.run.attempts_done())
    }

    /// Why its samples cannot be used, if that is so.
    fn problem(&self) -> Option<String> {
        let record = &self.run.record;
        let why = record.verdict.reasons.first().and_then(|reason| reason.lines().next());
        match (self.status(), why.unwrap_or_default()) {
            (Status::Passed, _) => None,
            (_, why) if !self.run.has_started() => Some(why.to_owned()),
            (_, why) => Some(format!("{why}; logs: {}/", shown(Path::new(&record.measured.dir)))),
        }
    }
}

impl<'a, 'm> Group<'a, 'm> {
    pub fn of(context: &'a Context<'a>, mut runs: Vec<CaseRun<'a, 'm>>) -> Self {
        runs.sort_by_key(|run| run.index);
        let members = runs.into_iter().map(|run| Member::new(context, run, false)).collect();
        Self { members, links: Vec::new(), lined_up: Vec::new() }
    }

    /// The member that is today's case at this place in the plan.
    pub fn member(&self, index: usize) -> Option<usize> {
        self.members.iter().position(|member| !member.is_old && member.run.index == index)
    }

    pub fn case(&self, member: usize) -> &'a Case<'m> {
        self.members[member].run.case
    }

    pub fn add_old(&mut self, context: &'a Context<'a>, run: CaseRun<'a, 'm>) -> usize {
        self.members.push(Member::new(context, run, true));
        self.members.len() - 1
    }

    pub fn add_gate(&mut self, gate: Gate<'m>, new: usize, old: Result<usize, String>) {
        let repeats = |member| {
            let case = self.case(member);
            Vec::from_iter((0..case.turns()).map(|turn| case.repeat_value(turn)))
        };
        let old = old.and_then(|old| match repeats(old) == repeats(new) {
            true => Ok(old),
            false => Err("it has other values of run.repeat_over".to_owned()),
        });
        self.links.push(Link { gate, new, old, wants_pairs: true });
    }

    /// Takes in the stored rounds, up to the first whose attempts were not made in turns or no
    /// longer hold. If there are such attempts, says why they will not do.
    pub fn catch_up(&mut self) -> Option<String> {
        while !signals::interrupted() {
            let mut due = self.due();
            let done = |member: &usize| self.members[*member].run.attempts_done();
            let round = due.iter().map(done).min()?;
            due.retain(|member| done(member) == round);
            let mut outcomes = Vec::new();
            for &member in &due {
                let Member { run, context, .. } = &mut self.members[member];
                match run.replay(context)? {
                    Ok(outcome) => outcomes.push(outcome),
                    Err(why) => return Some(format!("{}: {why}", run.case.name)),
                }
            }
            if !outcomes.iter().all(|outcome| outcome.took_turns_with(&outcomes[0])) {
                return Some("the stored attempts were not made in turns".to_owned());
            }
            self.lined_up = due;
            self.take_in(outcomes);
        }
        None
    }

    /// Today's cases, each with whether it has attempts left to make.
    pub fn into_runs(self) -> impl Iterator<Item = (CaseRun<'a, 'm>, bool)> {
        let due = self.due();
        self.members
            .into_iter()
            .enumerate()
            .map(move |(it, member)| (member.run, due.contains(&it)))
    }

    /// Chooses the next attempts, and gives what they need. `None` when the group has ended.
    pub fn line_up(&mut self, queue: &Queue) -> Option<Demand> {
        for member in self.due() {
            let run = &mut self.members[member].run;
            if let Some((status, reason)) = queue.obstacle(run) {
                run.stop(status, reason);
            }
        }
        let mut due = self.due();
        let round = due.iter().map(|&member| self.members[member].round()).min()?;
        due.retain(|&member| self.members[member].round() == round);
        // The Thue–Morse order, AB BA BA AB, cancels drift and keeps out of step with any period.
        if round.unwrap_or(0).count_ones().is_multiple_of(2) {
            due.reverse();
        }
        // Those that need the same share one lease, and so one GPU.
        let demand = self.members[due[0]].run.demand();
        let alike = due.into_iter().take_while(|&it| self.members[it].run.demand() == demand);
        self.lined_up = alike.collect();
        Some(demand)
    }

    fn due(&self) -> Vec<usize> {
        let is_going = |member: usize| self.members[member].status() == Status::Passed;
        let mut is_due = Vec::from_iter(self.members.iter().map(|member| member.has_own_round));
        for link in self.links.iter().filter(|link| link.wants_pairs && is_going(link.new)) {
            // A side that was interrupted takes the other with it.
            if let Ok(old) = link.old
                && (is_going(old) || self.members[old].status() == Status::Interrupted)
            {
                (is_due[link.new], is_due[old]) = (true, true);
            }
        }
        (0..is_due.len()).filter(|&member| is_due[member] && is_going(member)).collect()
    }

    /// For the progress bar.
    pub fn title(&self) -> String {
        let run = &self.members[self.lined_up[0]].run;
        format!("{} (pair {})", run.case.name, run.attempts_done() + 1)
    }

    pub fn attempt(&self, lease: &Lease) -> Vec<Outcome<'m>> {
        let members = self.lined_up.iter().map(|&member| &self.members[member]);
        let outcomes = members.take_while(|_| !signals::interrupted()).map(|member| {
            let outcome = member.run.attempt(member.context, lease);
            // `run.pause` comes between the sides too.
            self.members
                .iter()
                .for_each(|it| it.context.has_attempted.store(true, Ordering::Relaxed));
            outcome
        });
        outcomes.collect()
    }

    pub fn take_in(&mut self, outcomes: Vec<Outcome<'m>>) {
        for (&member, outcome) in self.lined_up.iter().zip(outcomes) {
            let Member { run, context, timeline, is_old, has_own_round } =
                &mut self.members[member];
            let attempt = run.attempts_done();
            run.take_in(outcome);
            timeline.extend(attempt, run.series());
            if !*is_old && run.attempts_done().is_multiple_of(run.rounds.size) {
                *has_own_round = run.wants_attempt(context);
            }
        }
        for Link { gate, new, old, wants_pairs } in &mut self.links {
            let Ok(old) = old else { continue };
            let (new, old) = (&self.members[*new], &self.members[*old]);
            let done = new.run.attempts_done().min(old.run.attempts_done());
            if *wants_pairs && done >= gate.fewest && done.is_multiple_of(new.run.case.turns()) {
                *wants_pairs = done < gate.most && gate.is_undecided(&new.timeline, &old.timeline);
            }
        }
    }

    /// Hands today's cases back to the queue with their verdicts, and gives the old ones.
    pub fn finish(self, queue: &mut Queue<'a, 'm>) -> Vec<CaseRun<'a, 'm>> {
        let problems = Vec::from_iter(self.members.iter().map(Member::problem));
        let (runs, timelines): (Vec<_>, Vec<_>) =
            self.members.into_iter().map(|it| ((it.run, it.is_old), it.timeline)).unzip();
        let mut old_runs = Vec::new();
        for (member, (run, is_old)) in runs.into_iter().enumerate() {
            if is_old {
                old_runs.push(run);
                continue;
            }
            queue.finish_with(run, |finished| {
                for Link { gate, old, .. } in self.links.iter().filter(|link| link.new == member) {
                    let old = old.as_ref().map_err(String::as_str);
                    let old =
                        old.and_then(|&it| problems[it].as_deref().map_or(Ok(&timelines[it]), Err));
                    gate.judge(finished, &timelines[member], old);
                }
            });
        }
        old_runs
    }
}
