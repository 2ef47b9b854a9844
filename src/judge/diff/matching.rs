//! Pairing lines that differ only in their numbers, each with one within the tolerance.
//!
//! Taking the first line that fits may leave none for another, so this is a bipartite matching.
//! Quick guesses find most pairs. Augmenting paths find the rest, with trees in the place of the
//! edges, of which there may be billions.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use super::tree::{Tree, apart, fits, widest_axis};
use crate::manifest::Tolerance;

/// Once some line is sure to stay single, rounds go on only until they have covered this many
/// lines. The verdict stands, and the diff may be longer than it need be.
const PATIENCE: usize = 200_000;

/// The indices of the expected and of the seen lines that have no partner. A line is its numbers.
pub fn singles(expected: &[&[f64]], seen: &[&[f64]], tolerance: Tolerance) -> [Vec<usize>; 2] {
    let unpaired = || Matching { expected, seen, tolerance, partners: vec![None; seen.len()] };
    let mut matching = unpaired();
    let mut singles = matching.pair_in_order();
    if !singles.is_empty() && matching.free().next().is_some() {
        let (mut halved, mut others) = (unpaired(), Vec::new());
        let [mut lines, mut twins] = [expected, seen].map(|side| Vec::from_iter(0..side.len()));
        halved.pair_by_halves(&mut lines, &mut twins, &mut others);
        if others.len() < singles.len() {
            (matching, singles) = (halved, others);
        }
        matching.pair_with_nearest(&mut singles);
    }
    let (mut all, mut patience) = (None, PATIENCE);
    while !singles.is_empty() && matching.free().next().is_some() && patience > 0 {
        let all = all.get_or_insert_with(|| matching.tree(0..seen.len()));
        let (mut unreached, mut free) = (all.clone(), matching.tree(matching.free()));
        let (first, count) = (singles[0], singles.len());
        singles.retain(|line| !matching.augment(*line, &mut unreached, &mut free));
        if singles.is_empty() || singles.len() == count {
            break;
        }
        let is_stray = |twin: usize| !expected.iter().any(|line| fits(tolerance, line, seen[twin]));
        // No earlier search stood in the way of the first.
        if singles[0] == first
            || expected.len() != seen.len()
            || matching.free().take(100).any(is_stray)
        {
            patience = patience.saturating_sub(seen.len());
            singles.rotate_left(1);
        }
    }
    [singles, matching.free().collect()]
}

struct Matching<'a> {
    expected: &'a [&'a [f64]],
    seen: &'a [&'a [f64]],
    tolerance: Tolerance,
    /// For each seen line, the expected one that it is paired with.
    partners: Vec<Option<usize>>,
}

impl<'a> Matching<'a> {
    /// The seen lines that have no partner.
    fn free(&self) -> impl Iterator<Item = usize> {
        (0..self.seen.len()).filter(|line| self.partners[*line].is_none())
    }

    fn tree(&self, lines: impl Iterator<Item = usize>) -> Tree<'a> {
        Tree::new(lines.map(|line| (line, self.seen[line])).collect(), self.tolerance)
    }

    /// Walks both sides in sorted order, and gives the expected lines that stay single.
    fn pair_in_order(&mut self) -> Vec<usize> {
        let (expected, seen, axes) = (self.expected, self.seen, self.axes());
        let order = |a: &[f64], b: &[f64]| {
            let mut orders = axes.iter().map(|axis| a[*axis].total_cmp(&b[*axis]));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        };
        let sorted = |lines: &[&[f64]]| {
            let mut indices = Vec::from_iter(0..lines.len());
            indices.sort_by(|a, b| order(lines[*a], lines[*b]));
            indices
        };
        let (mut others, mut singles) = (sorted(seen).into_iter().peekable(), Vec::new());
        for line in sorted(expected) {
            let is_twin = |other: &usize| fits(self.tolerance, expected[line], seen[*other]);
            let is_passed = |it: &usize| !is_twin(it) && order(seen[*it], expected[line]).is_lt();
            while others.next_if(is_passed).is_some() {}
            match others.next_if(is_twin) {
                Some(twin) => self.partners[twin] = Some(line),
                None => singles.push(line),
            }
        }
        singles
    }

    /// Halves both sides alike until single lines face each other. That keeps lines in their
    /// places when many are within the tolerance of each other on several axes.
    fn pair_by_halves(
        &mut self,
        lines: &mut [usize],
        twins: &mut [usize],
        singles: &mut Vec<usize>,
    ) {
        let (expected, seen) = (self.expected, self.seen);
        if lines.len() < 2 || twins.is_empty() {
            for &line in &*lines {
                match twins.iter().find(|twin| fits(self.tolerance, expected[line], seen[**twin])) {
                    Some(twin) => self.partners[*twin] = Some(line),
                    None => singles.push(line),
                }
            }
            return;
        }
        let mut bounds = vec![[0.0; 2]; expected[0].len()];
        let axis =
            widest_axis(lines.iter().map(|line| expected[*line]), &mut bounds, self.tolerance);
        let (half, twins_half) = (lines.len() / 2, twins.len() * (lines.len() / 2) / lines.len());
        lines
            .select_nth_unstable_by(half, |a, b| expected[*a][axis].total_cmp(&expected[*b][axis]));
        twins.select_nth_unstable_by(twins_half, |a, b| seen[*a][axis].total_cmp(&seen[*b][axis]));
        self.pair_by_halves(&mut lines[..half], &mut twins[..twins_half], singles);
        self.pair_by_halves(&mut lines[half..], &mut twins[twins_half..], singles);
    }

    fn pair_with_nearest(&mut self, singles: &mut Vec<usize>) {
        let mut free = self.tree(self.free());
        singles.retain(|&line| {
            let twin = free.take_one(self.expected[line]);
            twin.inspect(|twin| self.partners[*twin] = Some(line)).is_none()
        });
    }

    /// Those of whole numbers come first: a step or a rank tends to be the same on both sides.
    fn axes(&self) -> Vec<usize> {
        let mut axes = Vec::from_iter(0..self.expected.first().map_or(0, |line| line.len()));
        axes.sort_by_cached_key(|axis| self.expected.iter().any(|line| line[*axis].fract() != 0.0));
        axes
    }

    /// Searches for a free line, heading for a near one, and passes the partners along the way there.
    fn augment(&mut self, single: usize, unreached: &mut Tree, free: &mut Tree) -> bool {
        let Some(goal) = free.near(self.expected[single]) else { return false };
        // Each expected line that was reached, with its partner and the step that wants that.
        let (mut steps, mut twins) = (vec![(single, None)], Vec::new());
        let mut queue = BinaryHeap::from([(Reverse(0), 0)]);
        let mut found = None;
        while let Some((_, step)) = queue.pop() {
            let line = self.expected[steps[step].0];
            found = free.take_one(line).map(|twin| (twin, step));
            if found.is_some() {
                break;
            }
            unreached.take_all(line, &mut twins);
            for (twin, partner) in twins.drain(..).filter_map(|it| Some((it, self.partners[it]?))) {
                let distance = apart(self.tolerance, self.expected[partner], goal);
                queue.push((Reverse(distance.to_bits()), steps.len()));
                steps.push((partner, Some((twin, step))));
            }
        }
        let mut change = found;
        while let Some((twin, step)) = change {
            self.partners[twin] = Some(steps[step].0);
            change = steps[step].1;
        }
        found.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tries every way to find the line a partner.
    fn place(
        line: usize,
        edges: &[Vec<usize>],
        partners: &mut [Option<usize>],
        tried: &mut [bool],
    ) -> bool {
        edges[line].iter().any(|&twin| {
            let is_found = !std::mem::replace(&mut tried[twin], true)
                && partners[twin].is_none_or(|other| place(other, edges, partners, tried));
            if is_found {
                partners[twin] = Some(line);
            }
            is_found
        })
    }

    #[test]
    fn as_many_lines_are_paired_as_by_trying_every_pair() {
        let (mut random, mut perfect) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..1500 {
            let tolerances =
                [Tolerance::Absolute(1.0), Tolerance::Percent(30.0), Tolerance::Percent(150.0)];
            let (tolerance, width) = (tolerances[random.usize(..3)], random.usize(1..4));
            let (count, span, noise) = (random.usize(1..60), random.i32(1..12), random.i32(1..4));
            let mut halves = |most: i32| f64::from(random.i32(-most..=most)) / 2.0;
            let expected = Vec::from_iter((0..count * width).map(|_| halves(span)));
            let seen = Vec::from_iter(expected.iter().map(|value| value + halves(noise)));
            let expected = Vec::from_iter(expected.chunks(width).skip(random.usize(..8) / 7));
            let seen = Vec::from_iter(seen.chunks(width).skip(random.usize(..8) / 7));

            let twins =
                |line| (0..seen.len()).filter(|it| fits(tolerance, line, seen[*it])).collect();
            let edges = Vec::from_iter(expected.iter().copied().map(twins));
            let mut partners = vec![None; seen.len()];
            let is_placed =
                |line: &usize| place(*line, &edges, &mut partners, &mut vec![false; count]);
            let pairs = (0..expected.len()).filter(is_placed).count();
            let found = singles(&expected, &seen, tolerance).map(|singles| singles.len());
            assert_eq!(
                found,
                [expected.len() - pairs, seen.len() - pairs],
                "{expected:?} {seen:?}"
            );
            perfect += usize::from(found == [0, 0]);
        }
        assert!((200..1300).contains(&perfect), "{perfect}");
    }
}
