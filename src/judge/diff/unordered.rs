//! Comparing lines whatever their order.

use std::borrow::Cow;
use std::collections::HashMap;

use super::matching::singles;
use super::numbers::outline;
use super::{Difference, SHOWN_DIFFERENCES};
use crate::manifest::Tolerance;

/// Lines with the same text around their numbers.
#[derive(Default)]
struct Group {
    lines: Vec<usize>,
    /// Those of all its lines, in a row.
    numbers: Vec<f64>,
}

impl Group {
    fn points(&self) -> Vec<&[f64]> {
        let width = self.numbers.len() / self.lines.len().max(1);
        (0..self.lines.len()).map(|line| &self.numbers[line * width..][..width]).collect()
    }
}

pub(super) fn differences<'a>(
    expected: &'a [String],
    seen: &'a [String],
    tolerance: Option<Tolerance>,
) -> Vec<Difference<'a>> {
    let [missing, extra] = unpaired([expected, seen], tolerance);
    let mut extra = Vec::from_iter(extra.into_iter().rev().map(|line| seen[line].as_str()));
    let mut differences = Vec::new();
    for at in missing {
        let line = expected[at].as_str();
        // Each line that is shown stands beside the one that most likely took its place.
        let first = if differences.len() < SHOWN_DIFFERENCES { 0 } else { extra.len().max(1) - 1 };
        let twin = (first..extra.len()).max_by_key(|other| likeness(line, extra[*other]));
        let seen = twin.map(|twin| extra.remove(twin));
        differences.push(Difference { at, expected: Some(line), seen });
    }
    let at = expected.len();
    let extra = extra.into_iter().rev();
    differences.extend(extra.map(|line| Difference { at, expected: None, seen: Some(line) }));
    differences
}

/// For each side, the indices of the lines that have no partner on the other.
fn unpaired(sides: [&[String]; 2], tolerance: Option<Tolerance>) -> [Vec<usize>; 2] {
    let (mut groups, mut numbers) = (HashMap::<Cow<str>, [Group; 2]>::new(), Vec::new());
    for (side, lines) in sides.into_iter().enumerate() {
        for (at, line) in lines.iter().enumerate() {
            let key = tolerance.map_or(line.into(), |_| outline(line, &mut numbers).into());
            let group = &mut groups.entry(key).or_default()[side];
            group.lines.push(at);
            group.numbers.append(&mut numbers);
        }
    }
    let mut unpaired = [Vec::new(), Vec::new()];
    for sides in groups.into_values() {
        let tolerance = tolerance.unwrap_or(Tolerance::Absolute(0.0));
        let singles = singles(&sides[0].points(), &sides[1].points(), tolerance);
        for ((unpaired, group), singles) in unpaired.iter_mut().zip(&sides).zip(singles) {
            unpaired.extend(singles.into_iter().map(|single| group.lines[single]));
        }
    }
    unpaired.iter_mut().for_each(|lines| lines.sort_unstable());
    unpaired
}

/// How many bytes at their starts and ends the lines have in common.
fn likeness(a: &str, b: &str) -> usize {
    let start = a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count();
    start + a.bytes().rev().zip(b.bytes().rev()).take_while(|(a, b)| a == b).count()
}
