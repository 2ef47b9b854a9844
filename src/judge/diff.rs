//! Comparing lines of text, with a tolerance for the numbers in them.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use regex::{Regex, regex};
use similar::{Algorithm, DiffTag};

use crate::manifest::Tolerance;
use crate::measure::{clipped, parse_number};

const SHOWN_DIFFERENCES: usize = 6;
/// Past this the diff is still right, but may be longer than it need be.
const DIFF_TIME: Duration = Duration::from_secs(1);

fn number() -> &'static Regex {
    regex!(r"[-+]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eEdD][-+]?[0-9]+)?")
}

/// A line that is missing, extra or changed.
struct Difference<'a> {
    /// The index among the expected lines.
    at: usize,
    expected: Option<&'a str>,
    seen: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub struct Comparison {
    pub tolerance: Option<Tolerance>,
    pub unordered: bool,
}

impl Comparison {
    /// A diff in which each line is called an `item`, or `None` if there is no difference.
    pub fn diff(self, expected: &[String], seen: &[String], item: &str) -> Option<String> {
        let differences = if self.unordered {
            self.unordered_differences(expected, seen)
        } else {
            self.differences(expected, seen)
        };
        let mut diff = Vec::new();
        for difference in differences.iter().take(SHOWN_DIFFERENCES) {
            diff.push(format!("  {item} {}:", difference.at + 1));
            diff.extend(difference.expected.map(|line| format!("    - {}", quote(line))));
            diff.extend(difference.seen.map(|line| format!("    + {}", quote(line))));
        }
        if differences.len() > SHOWN_DIFFERENCES {
            diff.push(format!("  and {} more", differences.len() - SHOWN_DIFFERENCES));
        }
        (!diff.is_empty()).then(|| diff.join("\n"))
    }

    /// Goes after "differs" in a message.
    pub fn margin(self) -> String {
        self.tolerance.map_or_else(String::new, |tolerance| format!(" by more than {tolerance}"))
    }

    fn is_same(self, expected: &str, seen: &str) -> bool {
        let is_close = |tolerance: Tolerance| {
            number().split(expected).eq(number().split(seen))
                && numbers(expected)
                    .zip(numbers(seen))
                    .all(|(expected, seen)| expected == seen || tolerance.allows(expected, seen))
        };
        expected == seen || self.tolerance.is_some_and(is_close)
    }

    /// What lines must have in common to be the same.
    fn outline(self, line: &str) -> Cow<'_, str> {
        if self.tolerance.is_some() { number().replace_all(line, "0") } else { line.into() }
    }

    fn differences<'a>(self, expected: &'a [String], seen: &'a [String]) -> Vec<Difference<'a>> {
        let pair_up = |old: std::ops::Range<usize>, new: std::ops::Range<usize>| {
            let pairs = (0..old.len().max(new.len())).map(move |offset| Difference {
                at: (old.start + offset).min(old.end),
                expected: expected[old.clone()].get(offset).map(String::as_str),
                seen: seen[new.clone()].get(offset).map(String::as_str),
            });
            pairs
                .filter(move |it| it.expected.zip(it.seen).is_none_or(|(a, b)| !self.is_same(a, b)))
        };
        if pair_up(0..expected.len(), 0..seen.len()).next().is_none() {
            return Vec::new();
        }
        let outlines =
            |lines: &'a [String]| Vec::from_iter(lines.iter().map(|line| self.outline(line)));
        let deadline = Some(Instant::now() + DIFF_TIME);
        let (old, new) = (outlines(expected), outlines(seen));
        let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
        let ranges = steps.iter().map(|step| step.as_tag_tuple());
        let ranges = ranges.filter(|(tag, ..)| *tag != DiffTag::Equal || self.tolerance.is_some());
        ranges.flat_map(|(_, old, new)| pair_up(old, new)).collect()
    }

    /// Walks both sides in sorted order, where lines that are the same stand close together.
    fn unordered_differences<'a>(
        self,
        expected: &'a [String],
        seen: &'a [String],
    ) -> Vec<Difference<'a>> {
        /// Lines that differ within the tolerance in one number may sort apart by this many places.
        const REACH: usize = 256;
        let sorted = |lines: &'a [String]| {
            let mut lines = Vec::from_iter(lines.iter().enumerate().map(|(at, line)| {
                ((self.outline(line), Vec::from_iter(numbers(line))), at, line.as_str())
            }));
            lines.sort_by(|a, b| a.0.partial_cmp(&b.0).unwrap_or(std::cmp::Ordering::Equal));
            lines
        };
        let mut unmatched = std::collections::VecDeque::from(sorted(seen));
        let (mut differences, mut extra) = (Vec::new(), Vec::new());
        for ((outline, _), at, line) in sorted(expected) {
            while unmatched.front().is_some_and(|((other, _), ..)| *other < outline) {
                extra.extend(unmatched.pop_front());
            }
            match unmatched.iter().take(REACH).position(|(.., other)| self.is_same(line, other)) {
                Some(twin) => drop(unmatched.remove(twin)),
                None => differences.push(Difference { at, expected: Some(line), seen: None }),
            }
        }
        differences.sort_by_key(|difference| difference.at);
        let mut extra = extra.into_iter().chain(unmatched).map(|(.., line)| line);
        differences.iter_mut().for_each(|difference| difference.seen = extra.next());
        let at = expected.len();
        differences.extend(extra.map(|line| Difference { at, expected: None, seen: Some(line) }));
        differences
    }
}

fn numbers(line: &str) -> impl Iterator<Item = f64> {
    number().find_iter(line).filter_map(|found| parse_number(found.as_str(), None).ok())
}

/// Quotes show a difference that is only white space.
fn quote(line: &str) -> String {
    let ends_in_text = line.ends_with(|c: char| !c.is_whitespace());
    if ends_in_text { clipped(line) } else { format!("{:?}", clipped(line)) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn exact_comparison_finds_a_difference_just_when_there_is_one(
            mut a in prop::collection::vec("[a1]{0,1}", 0..4),
            mut b in prop::collection::vec("[a1]{0,1}", 0..4),
            unordered: bool,
        ) {
            let diff = Comparison { tolerance: None, unordered }.diff(&a, &b, "line");
            if unordered {
                a.sort();
                b.sort();
            }
            prop_assert_eq!(diff.is_none(), a == b);
        }
    }
}
