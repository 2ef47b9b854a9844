//! Comparing lines of text, with a tolerance for the numbers in them.

mod matching;
mod numbers;
mod show;
mod tree;
mod unordered;

use std::borrow::Cow;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use self::numbers::{numbers, outline};
use crate::manifest::Tolerance;

const SHOWN_DIFFERENCES: usize = 6;
/// Past this the diff is still right, but may be longer than it need be.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// A line that is missing, extra or changed.
struct Difference<'a> {
    /// The index among the expected lines.
    at: usize,
    expected: Option<&'a str>,
    seen: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub struct DiffOptions {
    pub tolerance: Option<Tolerance>,
    pub unordered: bool,
}

impl DiffOptions {
    /// A diff in which each line is called an `item`, or `None` if there is no difference.
    pub fn diff(self, expected: &[String], seen: &[String], item: &str) -> Option<String> {
        let differences = if self.unordered {
            unordered::differences(expected, seen, self.tolerance)
        } else {
            self.differences(expected, seen)
        };
        let mut diff = Vec::new();
        for difference in differences.iter().take(SHOWN_DIFFERENCES) {
            diff.push(format!("  {item} {}:", difference.at + 1));
            let lines = match (difference.expected, difference.seen) {
                (Some(expected), Some(seen)) => {
                    let at = self.first_difference(expected, seen).unwrap_or_default();
                    show::changed([expected, seen], at)
                }
                (Some(line), None) => vec![format!("- {}", show::visible(line))],
                (None, line) => vec![format!("+ {}", show::visible(line.unwrap_or_default()))],
            };
            diff.extend(lines.iter().map(|line| format!("    {line}")));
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
        expected == seen || self.first_difference(expected, seen).is_none()
    }

    /// Its offset in each of the lines.
    fn first_difference(self, expected: &str, seen: &str) -> Option<[usize; 2]> {
        let (mut old, mut new) = (0, 0);
        if let Some(tolerance) = self.tolerance {
            for ((old_place, old_value), (new_place, new_value)) in
                numbers(expected).zip(numbers(seen))
            {
                if expected[old..old_place.start] != seen[new..new_place.start] {
                    break;
                } else if !tolerance.allows(old_value, new_value) {
                    return Some([old_place.start, new_place.start]);
                }
                (old, new) = (old_place.end, new_place.end);
            }
        }
        let pairs = expected[old..].chars().zip(seen[new..].chars());
        let same: usize = pairs.take_while(|(a, b)| a == b).map(|(a, _)| a.len_utf8()).sum();
        (expected[old..] != seen[new..]).then_some([old + same, new + same])
    }

    /// What lines must have in common to be the same.
    fn outline(self, line: &str) -> Cow<'_, str> {
        self.tolerance.map_or(line.into(), |_| outline(line, &mut Vec::new()).into())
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
            let diff = DiffOptions { tolerance: None, unordered }.diff(&a, &b, "line");
            if unordered {
                a.sort();
                b.sort();
            }
            prop_assert_eq!(diff.is_none(), a == b);
        }
    }
}
