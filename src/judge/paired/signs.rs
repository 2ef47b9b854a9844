//! A weighted sign test that may be looked at after every pair.
//!
//! If two values are alike, either is as likely to be the larger. A pair's weight does not depend
//! on which is, so the sum of the signed weights is a fair random walk. Its exact distribution is
//! followed from pair to pair, and each look spends some of the risk on the paths that are highest.

/// Weights are whole numbers, with this many steps to a factor of e between two ranks.
const STEPS: f64 = 8.0;

/// Which way one pair points, and how much that counts.
#[derive(Clone, Copy)]
pub struct Vote {
    pub is_over: bool,
    pub weight: usize,
}

/// From each pair's cost and the limit of that cost. The weights are log-rank scores among the
/// values so far: load only ever adds to a cost, so the order of the lowest says the most.
pub fn votes(pairs: impl Iterator<Item = [f64; 2]>) -> Vec<Vote> {
    let mut sorted = Vec::new();
    let vote = |[cost, limit]: [f64; 2]| {
        for value in [cost, limit] {
            sorted.insert(sorted.partition_point(|other| *other < value), value);
        }
        let rank = |value| {
            let below = sorted.partition_point(|other| *other < value);
            (below + sorted.partition_point(|other| *other <= value) + 1) as f64
        };
        // Rounding must not put a cost that is at its limit over it.
        let is_over = cost - limit > 1e-12 * limit.abs();
        let weight = (STEPS * (rank(cost) / rank(limit)).ln().abs()).ceil().max(1.0) as usize;
        Vote { is_over, weight }
    };
    pairs.map(vote).collect()
}

/// The first count of votes that shows costs to be over their limits, or with `is_over` false,
/// within them. `risk` gives the chance of error that may have been taken by each count.
pub fn first_shown(votes: &[Vote], is_over: bool, risk: impl Fn(usize) -> f64) -> Option<usize> {
    // By the weight in favour: the chance of the fair walks that have not been stopped.
    let mut chances = vec![1.0];
    let (mut in_favour, mut spent) = (0, 0.0);
    for (count, vote) in (1..).zip(votes) {
        in_favour += if vote.is_over == is_over { vote.weight } else { 0 };
        chances.resize(chances.len() + vote.weight, 0.0);
        for sum in (0..chances.len()).rev() {
            let stepped = sum.checked_sub(vote.weight).map_or(0.0, |from| chances[from]);
            chances[sum] = (chances[sum] + stepped) / 2.0;
        }
        let allowed = risk(count);
        while let Some(highest) = chances.last().filter(|it| spent + **it < allowed) {
            spent += highest;
            chances.pop();
        }
        if in_favour >= chances.len() {
            return Some(count);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_all_the_ways_that_signs_can_fall_just_under_the_risk_are_shown() {
        let weights = [6, 1, 9, 3, 3, 14, 2, 1, 5, 8, 1, 4];
        let is_shown = |signs: &u32| {
            let vote = |(index, weight)| Vote { is_over: signs >> index & 1 == 1, weight };
            let votes = Vec::from_iter(weights.into_iter().enumerate().map(vote));
            first_shown(&votes, true, |count| 0.05 * count as f64 / 12.0).is_some()
        };
        let share = (0..4096).filter(is_shown).count() as f64 / 4096.0;
        assert!((0.04..=0.05).contains(&share), "{share}");
    }
}
