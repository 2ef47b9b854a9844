//! What the pairs of one metric, or of one point, show.

use crate::judge::metric::{rejudge, summarise_against};
use crate::judge::paired::{Decision, Estimate, Goal, Pair, PairedTest};
use crate::manifest::Metric;
use crate::record::{MetricRecord, Paired, Status};

pub struct Finding<'a> {
    pub name: &'a str,
    metric: &'a Metric,
    pub test: PairedTest,
    pub pairs: Vec<Pair>,
    pub decision: Decision,
}

impl<'a> Finding<'a> {
    pub fn new(name: &'a str, metric: &'a Metric, test: PairedTest, pairs: Vec<Pair>) -> Self {
        let finding = Self { name, metric, test, decision: test.decide(&pairs), pairs };
        Self { decision: finding.as_portable().unwrap_or(finding.decision), ..finding }
    }

    /// The machine's noise does not reach a portable metric. So it passes as against a baseline,
    /// and a loss that repeats exactly needs no test.
    fn as_portable(&self) -> Option<Decision> {
        let is_open = matches!(self.decision, Decision::MorePairs | Decision::Inconclusive);
        if !(self.metric.portable && is_open && matches!(self.test.goal, Goal::Within(_))) {
            return None;
        }
        let (judged, first) = (self.as_with_baseline(), self.pairs[0]);
        let is_exact = self.pairs.len() >= self.test.most.min(2)
            && self.pairs.iter().all(|pair| (pair.old, pair.new) == (first.old, first.new));
        let decision = if judged.regressed { Decision::Regressed } else { Decision::Passed };
        (is_exact || !judged.is_suspect()).then_some(decision)
    }

    pub fn status(&self) -> Status {
        match self.decision {
            Decision::Passed => Status::Passed,
            Decision::Regressed => Status::Regressed,
            Decision::MorePairs | Decision::Inconclusive => Status::Inconclusive,
        }
    }

    /// Also whether it is better by more than the tolerance.
    pub fn figures(&self) -> (Paired, bool) {
        let Estimate { ratio, low, high, pairs, .. } = self.test.judge(&self.pairs);
        let (low, high) =
            (low.or_else(|| self.extreme(f64::min)), high.or_else(|| self.extreme(f64::max)));
        let MetricRecord { value, samples, .. } = self.side(|pair| pair.old);
        let is_sure = match (self.test.goal, low) {
            (Goal::Within(tolerance), Some(low)) => {
                low > 1.0 && !tolerance.allows(value, value * low)
            }
            _ => self.metric.portable,
        };
        let status = self.status();
        let has_improved = is_sure && status == Status::Passed && self.as_with_baseline().improved;
        (Paired { ratio, low, high, pairs, status, value, samples }, has_improved)
    }

    /// A decision may come before the test can bound the other end. All pairs then lie within it.
    fn extreme(&self, pick: fn(f64, f64) -> f64) -> Option<f64> {
        let ratios = self.pairs.iter().map(|pair| self.test.judge(&[*pair]).ratio);
        let extreme = ratios.reduce(|a, b| Some(pick(a?, b?)))?;
        extreme.filter(|_| self.status() != Status::Inconclusive)
    }

    pub fn side(&self, value: fn(&Pair) -> f64) -> MetricRecord {
        summarise_against(self.metric, None, self.pairs.iter().map(value).collect(), None)
    }

    /// The new side as it would be judged with the old one for its baseline.
    fn as_with_baseline(&self) -> MetricRecord {
        rejudge(&self.metric.name, &self.side(|pair| pair.new), &self.side(|pair| pair.old))
    }

    /// Whether a time has fallen to zero or less.
    pub fn is_void(&self) -> bool {
        self.as_with_baseline().is_void_time(&self.metric.name)
    }
}
