//! `--resume` within a case: a stored attempt that still holds takes the place of a new one.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{Arc, Once};

use super::stored::{NotedPorts, revive};
use super::{CaseRun, Outcome};
use crate::execute::{Ending, signals};
use crate::manifest::Result;
use crate::measure::{Measurement, Power};
use crate::output::warn;
use crate::plan::{Recipe, SOME_DIR};
use crate::record::{AttemptInputs, Inputs, Platform, Slot, Stock, StoredAttempt};
use crate::resume::{Shelf, Snapshot, Watch, attempt_inputs};
use crate::run::Context;
use crate::store;

impl<'m> CaseRun<'_, 'm> {
    pub fn offer(&mut self, stock: Stock) {
        self.shelf = Shelf::new(stock);
    }

    pub fn stock(&self) -> &Stock {
        &self.shelf.stock
    }

    /// Takes in stored attempts until the case ends or one has to be made. If a stored one would
    /// not do, says why. A case that takes turns leaves this to its group.
    pub fn catch_up(&mut self, context: &Context) -> Option<String> {
        while !self.stock().attempts.is_empty()
            && self.group.is_none()
            && self.wants_attempt(context)
            && !signals::interrupted()
        {
            match self.replay(context)? {
                Ok(outcome) => self.take_in(outcome),
                Err(why) => return Some(why),
            }
        }
        None
    }

    /// For `xrun list`: how many attempts would be kept, and for each of the others, why it would
    /// not. A search is followed only as far as it is known, and a group speaks for its cases.
    pub fn foresee(&mut self, context: &Context) -> (usize, Vec<(String, Option<String>)>) {
        let mut missing = Vec::new();
        while self.group.is_none() {
            let why = self.catch_up(context);
            if !self.wants_attempt(context) {
                break;
            }
            missing.push((self.describe_attempt(), why));
            if self.search.is_some() {
                break;
            }
            self.warmups_done = self.case.warmup;
            let number = (self.attempts_done() + 1).to_string();
            let dir = self.own_folder(context).join(number);
            self.take_in(Outcome { dir, ..Outcome::default() });
        }
        // Followers are only told the names of these folders.
        self.settle_folder(context, |_, _| Ok(()));
        (self.kept, missing)
    }

    pub fn inputs_so_far(&mut self) -> Option<Inputs> {
        self.snapshot.take().map(Snapshot::into_inputs)
    }

    pub(super) fn slot(&self) -> Slot {
        let value = self.case.repeat_value(self.turn()).map(|(_, value)| value.to_string());
        Slot { tried: self.tried(), value, repeat: self.attempts_done() / self.case.turns() }
    }

    /// For each turn, what the login node of a site sees. Its jobs go by that.
    pub fn platforms(&self, context: &Context) -> Result<Vec<Platform>> {
        (0..self.case.turns()).map(|turn| self.first_platform(context, turn)).collect()
    }

    fn first_platform(&self, context: &Context, turn: usize) -> Result<Platform> {
        let recipe = self.recipe_at(turn, None, Path::new(SOME_DIR), None)?;
        Ok(context.environment.platform(self.case, &recipe))
    }

    /// Of the attempt that is due, whose recipe is `planned`.
    pub(super) fn platform(&self, context: &Context, planned: &Recipe) -> Result<Platform> {
        match self.given_platforms.get(self.turn()) {
            Some(given) => Ok(given.clone()),
            None if context.environment.site.is_some() => self.first_platform(context, self.turn()),
            None => Ok(context.environment.platform(self.case, planned)),
        }
    }

    /// The recipe of the attempt that is due, with placeholders, and its files as they are now.
    pub(super) fn watch(&self, context: &Context) -> Result<(Recipe<'m>, Watch)> {
        let planned = self.recipe(self.turn(), Path::new(SOME_DIR), None)?;
        let watch =
            Watch::of(&context.environment.hashes, self.case, std::slice::from_ref(&planned));
        Ok((planned, watch))
    }

    pub(super) fn inputs(
        &self,
        context: &Context,
        planned: &Recipe,
        watch: &Watch,
    ) -> Result<AttemptInputs> {
        let setup = self.case.setup(self.turn(), Path::new(SOME_DIR))?;
        let after = self.case.targets(self.turn()).map(|target| self.folder_of(target));
        let platform = self.platform(context, planned)?;
        Ok(attempt_inputs(planned, setup.as_ref(), &BTreeSet::from_iter(after), platform, watch))
    }

    /// The stored attempt that is due, or why none will do. `None` if it was never finished.
    pub fn replay(
        &mut self,
        context: &Context,
    ) -> Option<std::result::Result<Outcome<'m>, String>> {
        let slot = self.slot();
        self.shelf.candidates(&slot).next()?;
        let (planned, watch) = self.watch(context).ok()?;
        let now = self.inputs(context, &planned, &watch).ok()?;
        let mut outcomes = self.shelf.candidates(&slot).map(|stored| {
            self.shelf.check(stored, &now, &watch)?;
            self.read_again(context, stored)
        });
        let latest = outcomes.next()?;
        let outcome = latest.or_else(|why| outcomes.flatten().next().ok_or(why));
        if let Ok(Outcome { kept_from: Some(run), .. }) = &outcome {
            self.snapshot = self.snapshot.take().or_else(|| self.snapshot(context));
            self.snapshot.iter_mut().for_each(|it| it.add_outputs(self.shelf.outputs_in(run)));
        }
        Some(outcome)
    }

    fn read_again(
        &self,
        context: &Context,
        stored: &StoredAttempt,
    ) -> std::result::Result<Outcome<'m>, String> {
        let ports = Arc::new(NotedPorts::of(stored));
        let recipe =
            self.recipe(self.turn(), &stored.dir, Some(ports)).map_err(|it| it.to_string())?;
        let attempt = revive(stored, &recipe)?;
        let measurement = if stored.is_warmup {
            Measurement::of_warmup(&recipe, &attempt)
        } else if self.case.spec().power.is_some() {
            let trace = store::load_trace(&stored.dir).ok_or("it has no readings for [power]")?;
            let power = Power::of(&recipe, &attempt, trace);
            Measurement::of_stored(&recipe, &attempt, Some(&power), &stored.copies)
        } else {
            Measurement::of_stored(&recipe, &attempt, None, &stored.copies)
        };
        let outcome = self.outcome(context, &recipe, &attempt, measurement, stored.started.clone());
        let has_ended_well = attempt.fault.is_none()
            && matches!(attempt.ending, Ending::Exited(code) if recipe.exit.allows(code));
        if outcome.is_too_large || (!stored.is_warmup && (has_ended_well || self.can_excuse())) {
            if stored.had_company && self.case.demand.exclusive {
                warn_of_company(&self.case.name);
            }
            Ok(Outcome {
                kept_from: Some(stored.run.clone()),
                group: stored.group,
                node: stored.node.clone(),
                ..outcome
            })
        } else if attempt.ending == Ending::TimedOut {
            Err("it timed out".to_owned())
        } else {
            Err("it crashed".to_owned())
        }
    }

    /// A case that was finished gets no further round for being judged again, but for those it had.
    pub(super) fn may_remeasure(&self) -> bool {
        let Some(run) = self.kept_from.as_ref().filter(|_| !self.has_made) else { return true };
        self.stock().cut_short.contains(run) || self.shelf.candidates(&self.slot()).next().is_some()
    }
}

/// Of the first such case only, as a whole sweep has the same cause.
fn warn_of_company(case: &str) {
    static WARNED: Once = Once::new();
    WARNED.call_once(|| {
        warn(format_args!(
            "{case} is now exclusive, but its kept attempts may have run beside other cases; \
             to time it alone, drop --resume"
        ))
    });
}
