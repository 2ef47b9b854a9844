//! Judging a case against another that took turns with it: its old self, or a `[[compare]]`.

mod finding;

use std::collections::HashSet;

use indexmap::IndexMap;

use self::finding::Finding;
use super::finished::Finished;
use super::metric::{AllSeries, DEFAULT_TOLERANCE};
use super::paired::{Decision, Goal, Pair, PairedTest};
use crate::manifest::{Compare, Metric};
use crate::record::{Against, Compared, Gap, Paired, Status};

/// A curve may regress at thousands of points.
const MOST_REASONS: usize = 10;

/// A case's samples, each under the number of its attempt.
#[derive(Default)]
pub struct Timeline<'m>(IndexMap<String, (&'m Metric, IndexMap<usize, f64>)>);

impl<'m> Timeline<'m> {
    /// Takes the samples that `attempt` has added to the series.
    pub fn extend(&mut self, attempt: usize, all: &AllSeries<'m>) {
        for (name, series) in all {
            let (_, known) = self.0.entry(name.clone()).or_insert((series.metric, IndexMap::new()));
            known.extend(series.samples.get(known.len()).map(|sample| (attempt, *sample)));
        }
    }
}

pub enum Rule<'m> {
    /// With the hash of the old revision.
    Against(String),
    /// With its `min`.
    Compare(&'m Compare, Option<f64>),
}

pub struct Gate<'m> {
    pub rule: Rule<'m>,
    /// The other side, in words.
    pub other: String,
    pub fewest: usize,
    pub most: usize,
    /// How many gates share the run's risk of a false alarm.
    pub peers: usize,
}

impl Gate<'_> {
    /// Whether more pairs could still decide something.
    pub fn is_undecided(&self, new: &Timeline, old: &Timeline) -> bool {
        self.findings(new, old).any(|finding| finding.decision == Decision::MorePairs)
    }

    /// Gives the case its verdict. `old` says why there is nothing to compare with, if that is so.
    pub fn judge(&self, finished: &mut Finished, new: &Timeline, old: Result<&Timeline, &str>) {
        // A case that only runs before others has an old self too.
        let is_judged = finished.case.is_judged || matches!(self.rule, Rule::Compare(..));
        if !is_judged || !finished.record.verdict.status.is_sound() {
            return;
        }
        let old = match old {
            Ok(old) => old,
            Err(why) => return self.not_compared(finished, why),
        };
        let findings = Vec::from_iter(self.findings(new, old));
        findings.iter().for_each(|finding| self.record(finished, finding));
        for status in [Status::Regressed, Status::Inconclusive] {
            let alike = Vec::from_iter(findings.iter().filter(|it| it.status() == status));
            self.blame(finished, status, &alike);
        }
        if let Some(why) = self.unguarded(&findings, new, old) {
            self.not_compared(finished, &why);
        }
    }

    /// For a case that could make no pairs.
    pub fn forgo(&self, finished: &mut Finished, why: &str) {
        self.judge(finished, &Timeline::default(), Err(why));
    }

    /// `None` if the gate does not judge this metric. It judges `series` in all.
    fn test(&self, metric: &Metric, series: usize) -> Option<PairedTest> {
        let (better, min) = match self.rule {
            Rule::Against(_) => (metric.better?, None),
            Rule::Compare(rule, min) => {
                (rule.metric == metric.name).then_some((rule.better, min))?
            }
        };
        let within = Goal::Within(metric.tolerance.unwrap_or(DEFAULT_TOLERANCE));
        let (goal, comparisons) = (min.map_or(within, Goal::AtLeast), self.peers * series);
        Some(PairedTest { better, goal, fewest: self.fewest, most: self.most, comparisons })
    }

    fn judged<'a>(&self, side: &'a Timeline) -> impl Iterator<Item = &'a String> {
        let judged = side.0.iter().filter(|(_, (metric, _))| self.test(metric, 1).is_some());
        judged.map(|(name, _)| name)
    }

    fn findings<'a>(&self, new: &'a Timeline, old: &Timeline) -> impl Iterator<Item = Finding<'a>> {
        let series = self.judged(new).count();
        new.0.iter().filter_map(move |(name, (metric, ours))| {
            let (test, (_, theirs)) = (self.test(metric, series)?, old.0.get(name)?);
            let pair = |(attempt, &new)| Some(Pair { old: *theirs.get::<usize>(attempt)?, new });
            let pairs = Vec::from_iter(ours.iter().filter_map(pair).take(self.most));
            (!pairs.is_empty()).then(|| Finding::new(name, metric, test, pairs))
        })
    }

    fn record(&self, finished: &mut Finished, finding: &Finding) {
        let Some(metric) = finished.record.verdict.metrics.get_mut(finding.name) else { return };
        let (paired, has_improved) = finding.figures();
        metric.regressed |= paired.status == Status::Regressed;
        match &self.rule {
            Rule::Against(commit) => {
                metric.improved = has_improved;
                metric.against = Some(Box::new(Against { commit: commit.clone(), paired }));
            }
            &Rule::Compare(_, min) => {
                metric.compared.push(Compared { to: self.other.clone(), min, paired })
            }
        }
    }

    /// Gives the case the `status` of these findings, unless it has a worse one.
    fn blame(&self, finished: &mut Finished, status: Status, findings: &[&Finding]) {
        let verdict = &mut finished.record.verdict;
        let Some(first) = findings.first().filter(|_| verdict.status.is_sound()) else { return };
        if verdict.status != Status::Regressed {
            verdict.status = status;
        }
        let (named, more) = findings.split_at(findings.len().min(MOST_REASONS));
        verdict.reasons.extend(named.iter().map(|finding| self.reason(finding)));
        verdict.reasons.extend((!more.is_empty()).then(|| format!("and {} more", more.len())));
        if verdict.status == Status::Inconclusive {
            verdict.reasons.push(match first.test.pairs_needed() {
                needed if needed > self.most => {
                    format!("help: raise run.max_repeat from {} to {needed} or more", self.most)
                }
                _ => format!(
                    "help: raise run.max_repeat from {}, use a quieter machine, or allow a wider margin",
                    self.most
                ),
            });
        }
    }

    fn reason(&self, finding: &Finding) -> String {
        let (other, (Paired { ratio, low, high, value, .. }, _)) = (&self.other, finding.figures());
        let goal = match finding.test.goal {
            Goal::Within(tolerance) => format!("no worse than {other} by more than {tolerance}"),
            Goal::AtLeast(min) => format!("at least {min} times as good as {other}"),
        };
        let place = match self.rule {
            Rule::Against(_) => String::new(),
            Rule::Compare(rule, _) => format!(" ({})", rule.place),
        };
        let found = match (ratio, low.zip(high)) {
            (Some(ratio), Some((low, high))) => {
                format!("a ratio of {ratio:.3} [{low:.3}, {high:.3}]")
            }
            (Some(ratio), None) => format!("a ratio of {ratio:.3}"),
            (None, _) => format!("{} against {value}", finding.side(|pair| pair.new).value),
        };
        let doubt = match finding.status() {
            Status::Inconclusive => ", which neither shows nor rules that out",
            _ => "",
        };
        let (name, count) = (finding.name, finding.pairs.len());
        let pairs = if count == 1 { "1 pair".to_owned() } else { format!("{count} pairs") };
        format!("{name}: expected {goal}{place}, found {found} in {pairs}{doubt}")
    }

    /// Why a value that should have been judged was not, if there is one.
    fn unguarded(&self, findings: &[Finding], new: &Timeline, old: &Timeline) -> Option<String> {
        if let Some(Finding { name, .. }) = findings.iter().find(|finding| finding.is_void()) {
            return Some(format!("{name} is zero or less, and such a time is no improvement"));
        }
        let paired = HashSet::<_>::from_iter(findings.iter().map(|it| it.name));
        let mut names = self.judged(new).chain(self.judged(old));
        match names.find(|name| !paired.contains(name.as_str())) {
            Some(name) if new.0.contains_key(name) => Some(format!("it gave no {name}")),
            Some(name) => Some(format!("only it gave {name}")),
            None => findings.is_empty().then(|| "neither gave the metric".to_owned()),
        }
    }

    fn not_compared(&self, finished: &mut Finished, why: &str) {
        finished.record.add_note(format!("not compared with {}: {why}", self.other));
        finished.add_gap(Gap::NotCompared, &format!("with {}, {why}", self.other));
    }
}
