//! Exact cases, and simulated runs on a busy machine. `--nocapture` shows the rates.

use super::Decision::*;
use super::*;

const DEFAULT: PairedTest = PairedTest {
    better: Better::Lower,
    goal: Goal::Within(Tolerance::Percent(5.0)),
    fewest: 1,
    most: 40,
    comparisons: 1,
};

/// Adds pairs as a run does.
fn run(test: PairedTest, mut measure: impl FnMut(usize) -> Pair) -> Vec<Pair> {
    let mut pairs = Vec::new();
    while test.decide(&pairs) == MorePairs {
        pairs.push(measure(pairs.len()));
    }
    pairs
}

#[test]
fn steady_values_are_judged_exactly_whatever_their_sign() {
    use Better::{Higher, Lower};
    let (percent, amount) =
        (|it| Goal::Within(Tolerance::Percent(it)), |it| Goal::Within(Tolerance::Absolute(it)));
    for (better, goal, old, new, decision, ratio) in [
        (Lower, percent(0.0), 3.0, 3.0, Passed, Some(1.0)),
        (Lower, percent(25.0), 4.0, 5.0, Passed, Some(0.8)),
        (Lower, percent(24.0), 4.0, 5.0, Regressed, Some(0.8)),
        (Higher, percent(5.0), 4.0, 2.0, Regressed, Some(0.5)),
        (Higher, amount(0.1), 0.8, 0.7, Passed, Some(0.7 / 0.8)),
        (Lower, percent(5.0), 0.0, 0.0, Passed, Some(1.0)),
        (Lower, percent(5.0), 0.0, 1.0, Regressed, None),
        (Lower, amount(2.0), 0.0, 1.0, Passed, None),
        (Higher, percent(5.0), -2.0, -4.0, Regressed, Some(0.5)),
        (Lower, percent(5.0), -2.0, -4.0, Passed, Some(2.0)),
        (Higher, percent(5.0), 1.0, -1.0, Regressed, None),
        (Higher, Goal::AtLeast(1.1), 100.0, 110.0, Passed, Some(1.1)),
        (Lower, Goal::AtLeast(1.5), 5.0, 4.0, Regressed, Some(1.25)),
        (Higher, Goal::AtLeast(1.1), 0.0, 0.0, Regressed, Some(1.0)),
    ] {
        let test = PairedTest { better, goal, ..DEFAULT };
        let pairs = run(test, |_| Pair { old, new });
        assert_eq!(
            (test.decide(&pairs), test.judge(&pairs).ratio),
            (decision, ratio),
            "{old} to {new}"
        );
        assert!(pairs.len() <= 8);
    }
}

#[test]
fn the_fewest_and_most_pairs_are_kept_to() {
    let slower = |_| Pair { old: 1.0, new: 2.0 };
    assert_eq!(run(PairedTest { fewest: 12, ..DEFAULT }, slower).len(), 12);
    for comparisons in [1, 7, 100] {
        let needed = PairedTest { comparisons, ..DEFAULT }.pairs_needed();
        for (most, decision) in [(needed - 1, Inconclusive), (needed, Regressed)] {
            let test = PairedTest { most, comparisons, ..DEFAULT };
            assert_eq!(test.decide(&run(test, slower)), decision);
        }
    }
}

/// Its speed drifts by a fifth. For half of the time, in bursts, work takes up to twice as long.
struct Machine {
    random: fastrand::Rng,
    now: f64,
    is_loaded: bool,
    until: f64,
}

impl Machine {
    fn new() -> Self {
        Self { random: fastrand::Rng::with_seed(1), now: 0.0, is_loaded: false, until: 0.0 }
    }

    fn time(&mut self, work: f64) -> f64 {
        let (start, crowding) = (self.now, 1.0 + self.random.f64());
        let drift = 1.0 + 0.1 * (self.now / 20.0).sin();
        let mut left = work * drift * (1.0 + 0.04 * self.random.f64());
        loop {
            let slowness = if self.is_loaded { crowding } else { 1.0 };
            if self.now + left * slowness <= self.until {
                self.now += left * slowness;
                return self.now - start;
            }
            left -= (self.until - self.now) / slowness;
            (self.now, self.is_loaded) = (self.until, !self.is_loaded);
            self.until += 0.2 + 1.6 * self.random.f64();
        }
    }

    fn pairs(&mut self, test: PairedTest, factor: f64) -> Vec<Pair> {
        run(test, |index| match index % 2 {
            0 => Pair { old: self.time(0.2), new: self.time(0.2 * factor) },
            _ => Pair { new: self.time(0.2 * factor), old: self.time(0.2) },
        })
    }
}

/// How many cases pass and how many regress, in `runs` runs of `cases` cases.
fn simulate(runs: usize, cases: usize, factor: f64) -> (usize, usize) {
    let (test, mut machine) = (PairedTest { comparisons: cases, ..DEFAULT }, Machine::new());
    let all = Vec::from_iter((0..runs * cases).map(|_| test.decide(&machine.pairs(test, factor))));
    let count = |decision| all.iter().filter(|it| **it == decision).count();
    let (passed, regressed) = (count(Passed), count(Regressed));
    println!("{runs} runs of {cases} at {factor}: {passed} passed, {regressed} regressed");
    (passed, regressed)
}

#[test]
fn a_hundred_unchanged_cases_raise_no_alarm_under_drift_and_bursts() {
    let (passed, regressed) = simulate(3, 100, 1.0);
    assert!(regressed == 0 && passed >= 282);
}

#[test]
fn fifteen_percent_more_work_is_caught_and_never_passes() {
    let (passed, regressed) = simulate(100, 1, 1.15);
    assert!(passed == 0 && regressed >= 94);
    let (passed, regressed) = simulate(1, 100, 1.15);
    assert!(passed == 0 && regressed >= 80);
}

#[test]
fn a_hundred_cases_at_the_very_tolerance_share_one_risk() {
    let (passed, regressed) = simulate(1, 100, 1.05);
    assert!(regressed == 0 && passed <= 25);
}

#[test]
fn the_interval_mostly_holds_the_true_ratio_and_agrees_with_the_decision() {
    let mut machine = Machine::new();
    let mut holds = |factor: f64| {
        let pairs = machine.pairs(DEFAULT, factor);
        let (decision, verdict) = (DEFAULT.decide(&pairs), DEFAULT.judge(&pairs));
        let (low, high) = (verdict.low.unwrap_or(0.0), verdict.high.unwrap_or(f64::INFINITY));
        assert_eq!(decision == Passed, low >= 1.0 / 1.05, "{verdict:?}");
        assert_eq!(decision == Regressed, high < 1.0 / 1.05, "{verdict:?}");
        (low..=high).contains(&factor.recip())
    };
    assert!([1.0, 1.15].repeat(25).into_iter().filter(|factor| holds(*factor)).count() >= 40);
}
