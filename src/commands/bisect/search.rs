//! Which commits to compare, and when one may be blamed.
//!
//! Halving only finds a suspect, so a step may guess. What names a commit is a fresh comparison
//! with each of its parents.

use std::collections::HashSet;

use crate::error::Error;
use crate::revision::Commit;

/// How often a comparison that must be clear is made, and how often a failed search is.
const TRIES: usize = 3;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Finding {
    Slower,
    NotSlower,
    Inconclusive {
        seems_slower: bool,
    },
    /// One of the two does not build or run.
    Unmeasured,
}

pub enum Answer<'c> {
    Confirmed(&'c Commit),
    /// All but the last could not be measured.
    OneOf(Vec<&'c Commit>),
    /// The slow-down first shows here, but not against the parent.
    Unconfirmed(&'c Commit),
}

pub trait Compare {
    /// Measures both commits, which are given by their hashes.
    fn compare(&mut self, old: &str, new: &str) -> Result<Finding, Error>;

    fn compare_until_clear(&mut self, old: &str, new: &str) -> Result<Finding, Error> {
        for _ in 1..TRIES {
            match self.compare(old, new)? {
                Finding::Inconclusive { .. } => {}
                clear => return Ok(clear),
            }
        }
        self.compare(old, new)
    }
}

/// `commits` come after `good`, parents first. The last is known to be slower than `good`.
pub fn search<'c>(
    bench: &mut impl Compare,
    mut good: &'c str,
    commits: &'c [Commit],
) -> Result<Answer<'c>, Error> {
    let bad = &commits[commits.len() - 1].hash;
    let mut commits = Vec::from_iter(commits);
    let (mut skipped, mut doubted) = (HashSet::new(), Vec::new());
    loop {
        let left = halve(bench, good, commits.clone(), &mut skipped)?;
        let suspect = left[left.len() - 1];
        if is_slower_than_its_parents(bench, suspect)? {
            return Ok(Answer::Confirmed(suspect));
        }
        // Small steps, or a wrong guess, have led here. The real step may still lie ahead.
        if left.len() == 1
            && suspect.hash != *bad
            && bench.compare(&suspect.hash, bad)? == Finding::Slower
        {
            let passed = ancestry(&commits, suspect);
            commits.retain(|commit| !passed.contains(&*commit.hash));
            good = &suspect.hash;
        } else if doubted.contains(&&suspect.hash) || doubted.len() + 1 == TRIES {
            return Ok(if left.len() > 1 {
                Answer::OneOf(left)
            } else {
                Answer::Unconfirmed(suspect)
            });
        } else {
            doubted.push(&suspect.hash);
        }
    }
}

/// Leaves the first commit that seems slow, after those before it that could not be measured.
fn halve<'c>(
    bench: &mut impl Compare,
    good: &str,
    mut left: Vec<&'c Commit>,
    skipped: &mut HashSet<&'c str>,
) -> Result<Vec<&'c Commit>, Error> {
    loop {
        let open = (0..left.len() - 1).filter(|index| !skipped.contains(&*left[*index].hash));
        let Some(middle) = open.min_by_key(|index| (2 * index + 2).abs_diff(left.len())) else {
            return Ok(left);
        };
        let candidate = left[middle];
        let is_slow = match bench.compare(good, &candidate.hash)? {
            Finding::Slower => true,
            Finding::NotSlower => false,
            Finding::Inconclusive { seems_slower } => seems_slower,
            Finding::Unmeasured => {
                skipped.insert(&candidate.hash);
                continue;
            }
        };
        let ancestry = ancestry(&left, candidate);
        left.retain(|commit| ancestry.contains(&*commit.hash) == is_slow);
    }
}

/// A merge that only brings in a slow branch is not slower than that branch.
fn is_slower_than_its_parents(bench: &mut impl Compare, commit: &Commit) -> Result<bool, Error> {
    for parent in &commit.parents {
        if bench.compare_until_clear(parent, &commit.hash)? != Finding::Slower {
            return Ok(false);
        }
    }
    Ok(!commit.parents.is_empty())
}

/// The hashes of a commit and of its ancestors.
fn ancestry<'c>(commits: &[&'c Commit], of: &'c Commit) -> HashSet<&'c str> {
    let mut found = HashSet::from([&*of.hash]);
    for commit in commits.iter().rev() {
        if found.contains(&*commit.hash) {
            found.extend(commit.parents.iter().map(String::as_str));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Commits are named by their numbers. Comparisons with the good end mislead one time in ten.
    struct History {
        random: fastrand::Rng,
        is_slow: Vec<bool>,
        broken: usize,
    }

    impl Compare for History {
        fn compare(&mut self, old: &str, new: &str) -> Result<Finding, Error> {
            let [old, new] = [old, new].map(|hash| hash.parse::<usize>().unwrap());
            let is_slower = self.is_slow[new] && !self.is_slow[old];
            Ok(match is_slower {
                _ if [old, new].contains(&self.broken) => Finding::Unmeasured,
                _ if old == 0 && self.random.u32(..10) == 0 => {
                    Finding::Inconclusive { seems_slower: !is_slower }
                }
                true => Finding::Slower,
                false => Finding::NotSlower,
            })
        }
    }

    #[test]
    fn merges_a_broken_commit_and_wrong_guesses_never_blame_another_commit() {
        let mut found = 0;
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (culprit, broken) = (random.usize(1..=32), random.usize(1..32));
            let (mut commits, mut is_slow) = (Vec::new(), vec![false]);
            for number in 1..=32 {
                // Two branches take turns, and every fourth commit merges them.
                let parents = match number % 4 {
                    0 => vec![number - 1, number - 2],
                    1 => vec![number - 1],
                    _ => vec![number - 2],
                };
                is_slow.push(number == culprit || parents.iter().any(|parent| is_slow[*parent]));
                let parents = parents.iter().map(usize::to_string).collect();
                commits.push(Commit { hash: number.to_string(), subject: String::new(), parents });
            }
            let mut history = History { random, is_slow, broken };
            if let Answer::Confirmed(commit) = search(&mut history, "0", &commits).unwrap() {
                assert_eq!(commit.hash, culprit.to_string(), "seed {seed}");
                found += 1;
            }
        }
        assert!(found >= 425, "{found}");
    }
}
