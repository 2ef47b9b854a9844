//! The verdict on two programs that were measured in turns, and when it is clear enough to stop.

mod signs;
#[cfg(test)]
mod tests;

use signs::{Vote, first_shown, votes};

use crate::manifest::{Better, Tolerance};

/// The chance that a run regresses anywhere, if every comparison is exactly at its limit.
const FALSE_ALARM: f64 = 0.05;
/// The chance that one comparison passes, if it is barely past its limit.
const FALSE_PASS: f64 = 0.15;
/// Above 1, more of these risks is kept for the later looks, when a burst of load counts for less.
const THRIFT: f64 = 1.5;
/// These find a ratio to a millionth of the range of the pairs.
const HALVINGS: usize = 20;

/// Two samples that were taken one after the other.
#[derive(Clone, Copy)]
pub struct Pair {
    pub old: f64,
    pub new: f64,
}

/// What the new side must do to pass.
#[derive(Clone, Copy)]
pub enum Goal {
    /// Be no worse than this allows.
    Within(Tolerance),
    /// Reach this ratio.
    AtLeast(f64),
}

#[derive(Clone, Copy)]
pub struct PairedTest {
    pub better: Better,
    pub goal: Goal,
    pub fewest: usize,
    pub most: usize,
    /// How many tests in the run share the risk of a false alarm.
    pub comparisons: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Decision {
    Passed,
    Regressed,
    MorePairs,
    Inconclusive,
}

/// The figures behind a decision.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// Above 1 is better. There is none if most pairs have a zero or a change of sign.
    pub ratio: Option<f64>,
    /// The ratios below `low` and above `high` are ruled out, by the test that made the decision.
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub pairs: usize,
}

impl PairedTest {
    /// From the pairs in the order of measuring. A decision stands whatever pairs follow it.
    pub fn decide(&self, pairs: &[Pair]) -> Decision {
        let votes = self.votes(pairs, self.goal);
        match (self.first_within(&votes), self.first_over(&votes)) {
            (within, Some(over)) if within.is_none_or(|within| over < within) => {
                Decision::Regressed
            }
            (Some(_), _) => Decision::Passed,
            _ if pairs.len() < self.most.max(self.fewest) => Decision::MorePairs,
            _ => Decision::Inconclusive,
        }
    }

    /// This takes some fifty times as long as `decide`.
    pub fn judge(&self, pairs: &[Pair]) -> Estimate {
        let ratio = self.highest_ratio(pairs, |votes| {
            let signed = |vote: &Vote| vote.weight as isize * if vote.is_over { -1 } else { 1 };
            votes.iter().map(signed).sum::<isize>() >= 0
        });
        let low = self.highest_ratio(pairs, |votes| self.first_within(votes).is_some());
        let high = self.highest_ratio(pairs, |votes| self.first_over(votes).is_none());
        Estimate {
            ratio,
            low: low.zip(ratio).map(|(low, ratio)| low.min(ratio)),
            high: high.zip(ratio).map(|(high, ratio)| high.max(ratio)),
            pairs: pairs.len(),
        }
    }

    /// The least `most` with which a regression can be shown.
    pub fn pairs_needed(&self) -> usize {
        (self.comparisons.max(1) as f64 / FALSE_ALARM).log2() as usize + 1
    }

    fn first_over(&self, votes: &[Vote]) -> Option<usize> {
        let risk = FALSE_ALARM / self.comparisons.max(1) as f64;
        first_shown(votes, true, |count| risk * self.share_of_risk(count))
    }

    fn first_within(&self, votes: &[Vote]) -> Option<usize> {
        first_shown(votes, false, |count| FALSE_PASS * self.share_of_risk(count))
    }

    fn share_of_risk(&self, count: usize) -> f64 {
        let progress = count as f64 / self.most.max(self.fewest) as f64;
        if count < self.fewest { 0.0 } else { progress.min(1.0).powf(THRIFT) }
    }

    /// The old and the new value, signed so that lower is better.
    fn costs(&self, pair: &Pair) -> [f64; 2] {
        [pair.old, pair.new].map(|value| if self.better == Better::Lower { value } else { -value })
    }

    fn votes(&self, pairs: &[Pair], goal: Goal) -> Vec<Vote> {
        let limit = |old: f64| match goal {
            Goal::Within(Tolerance::Percent(percent)) => old + old.abs() * (percent / 100.0),
            Goal::Within(Tolerance::Absolute(amount)) => old + amount,
            Goal::AtLeast(ratio) if old > 0.0 => old / ratio,
            Goal::AtLeast(ratio) => old * ratio,
        };
        // Two zeros have the ratio 1, as any two equal values do.
        let costs = pairs.iter().map(|pair| match (self.costs(pair), goal) {
            ([0.0, 0.0], Goal::AtLeast(_)) => [f64::MIN_POSITIVE; 2],
            (costs, _) => costs,
        });
        votes(costs.map(|[old, new]| [new, limit(old)]))
    }

    fn ratio(&self, pair: &Pair) -> Option<f64> {
        let ratio = match self.costs(pair) {
            [old, new] if old == new => 1.0,
            [old, new] if old > 0.0 => old / new,
            [old, new] => new / old,
        };
        (ratio.is_finite() && ratio > 0.0).then_some(ratio)
    }

    /// Where `holds` turns false, as the votes are taken on ever higher ratios.
    fn highest_ratio(&self, pairs: &[Pair], holds: impl Fn(&[Vote]) -> bool) -> Option<f64> {
        let holds = |ratio| holds(&self.votes(pairs, Goal::AtLeast(ratio)));
        let ratios = Vec::from_iter(pairs.iter().filter_map(|pair| self.ratio(pair)));
        let mut low = ratios.iter().copied().reduce(f64::min)?;
        let mut high = ratios.iter().copied().reduce(f64::max)?;
        if 2 * ratios.len() <= pairs.len() || !holds(low) || holds(2.0 * high) {
            return None;
        }
        for _ in 0..HALVINGS {
            let middle = low * (high / low).sqrt();
            *(if holds(middle) { &mut low } else { &mut high }) = middle;
        }
        Some(low)
    }
}
