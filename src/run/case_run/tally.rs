//! Taking in what an attempt showed.

use indexmap::IndexMap;
use serde_json::Value;

use super::CaseRun;
use super::attempt::{Outcome, Void};
use crate::judge::Series;
use crate::manifest;
use crate::measure::{Measurement, Sample};
use crate::record::{AttemptRecord, CaseRecord, Evidence, Load, Started, Status};

impl<'m> CaseRun<'_, 'm> {
    pub fn take_in(&mut self, outcome: Outcome<'m>) {
        self.snapshot = self.snapshot.take().or(outcome.snapshot);
        match outcome.void {
            Some(Void::NotMade) => return,
            Some(Void::Suspended) => {
                self.suspensions += 1;
                return self.record.add_note("an attempt was suspended, and was made again".into());
            }
            None => self.suspensions = 0,
        }
        let Measurement {
            status, mut reasons, tail, samples, golden, captured, notes, power, ..
        } = outcome.measurement;
        if let Some((name, value)) = self.case.repeat_value(self.turn()) {
            let value = manifest::label(value);
            reasons.iter_mut().for_each(|reason| *reason = format!("{name}={value}: {reason}"));
        }
        notes.into_iter().for_each(|note| self.record.add_note(note));
        let is_warmup = self.is_warming_up() && outcome.kept_from.is_none();
        let dir = outcome.dir.to_string_lossy().into_owned();
        self.time += outcome.time;
        self.note_origin(outcome.kept_from);
        if status.is_failure() && !is_warmup && !outcome.is_too_large && self.can_excuse() {
            self.record.measured.command =
                self.record.measured.command.take().or(outcome.started.command);
            self.excuse(dir, outcome.params, &reasons);
            return self.advance_search(false);
        }
        let CaseRecord { measured, verdict, .. } = &mut self.record;
        (verdict.status, verdict.reasons) = (status, reasons);
        let Started { command, prepare, program, services } = outcome.started;
        (measured.command, measured.prepare, measured.program) = (command, prepare, program);
        (measured.tail, measured.power, measured.services) = (tail, power, services);
        measured.dir.clone_from(&dir);
        if let Some((machine, job)) = outcome.node.filter(|_| self.given_platforms.is_empty()) {
            (measured.machine, measured.job) = (Some(machine), Some(job));
        }
        if is_warmup && status == Status::Passed {
            self.warmups_done += 1;
            return;
        }
        measured.load = Load::joined(measured.load, outcome.load);
        self.evidence.push(Evidence { golden, captured, is_excused: false });
        if !is_warmup {
            self.count(AttemptRecord { dir, params: outcome.params, excused: None }, samples);
        }
        self.advance_search(outcome.is_too_large);
    }

    /// A case is kept if all its attempts are, and then it is from the run that made the latest.
    fn note_origin(&mut self, kept_from: Option<String>) {
        self.kept += usize::from(kept_from.is_some());
        self.has_made |= kept_from.is_none();
        self.kept_from = self.kept_from.take().max(kept_from);
    }

    /// Whether `run.may_fail` covers one more failure. At least one attempt has to count.
    pub(super) fn can_excuse(&self) -> bool {
        let excused = self.record.counted().map_or(0, |(some, all)| all - some);
        excused < self.may_fail.min(self.rounds.size - 1)
    }

    fn excuse(&mut self, dir: String, params: IndexMap<String, Value>, reasons: &[String]) {
        let why = reasons.iter().flat_map(|it| it.lines()).next().unwrap_or_default().to_owned();
        self.evidence.push(Evidence { is_excused: true, ..Evidence::default() });
        let number = self.attempts_done();
        self.record.add_note(format!("attempt {number} does not count (run.may_fail): {why}"));
        let attempts = self.record.measured.attempts.get_or_insert_default();
        attempts.each.push(AttemptRecord { dir, params, excused: Some(why) });
    }

    fn count(&mut self, attempt: AttemptRecord, samples: Vec<Sample<'m>>) {
        let attempts = self.record.measured.attempts.get_or_insert_default();
        let earlier =
            if self.may_fail == 0 { attempts.each.len() } else { attempts.counted().count() };
        attempts.each.push(attempt);
        for sample in samples {
            let entry = self.series.entry(sample.name());
            let known = match &entry {
                indexmap::map::Entry::Occupied(series) => series.get().samples.len(),
                indexmap::map::Entry::Vacant(_) => 0,
            };
            if known < earlier {
                let regular = attempts.counted().take(known).collect();
                attempts
                    .sampled
                    .entry(entry.key().clone())
                    .or_insert(regular)
                    .push(attempts.each.len());
            }
            let empty =
                || Series { metric: sample.metric, point: sample.point(), samples: Vec::new() };
            entry.or_insert_with(empty).samples.push(sample.value);
        }
    }
}
