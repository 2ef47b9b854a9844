//! A k-d tree that hands out the points within a tolerance of another, each of them once.

use std::ops::Range;

use crate::manifest::Tolerance;

const LEAF: usize = 8;

#[derive(Clone)]
pub struct Tree<'a> {
    tolerance: Tolerance,
    width: usize,
    /// The caller's number for each point, and its coordinates. A node has a range of them.
    points: Vec<(usize, &'a [f64])>,
    /// The children of node `n` are `2n` and `2n + 1`, and the root is 1.
    nodes: Vec<Node>,
    /// For each node, the least and greatest coordinate on each axis.
    bounds: Vec<[f64; 2]>,
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// How many of its points have not been taken. In a leaf, those come first.
    left: usize,
    axis: usize,
}

impl<'a> Tree<'a> {
    /// The points all have the same number of coordinates.
    pub fn new(points: Vec<(usize, &'a [f64])>, tolerance: Tolerance) -> Self {
        let width = points.first().map_or(0, |(_, point)| point.len());
        let count = 2 * points.len().div_ceil(LEAF).next_power_of_two();
        let (nodes, bounds) = (vec![Node::default(); count], vec![[0.0; 2]; count * width]);
        let mut tree = Self { tolerance, width, points, nodes, bounds };
        tree.build(1, 0..tree.points.len());
        tree
    }

    fn build(&mut self, node: usize, range: Range<usize>) {
        let points = &mut self.points[range.clone()];
        let bounds = &mut self.bounds[node * self.width..][..self.width];
        let axis = widest_axis(points.iter().map(|(_, point)| *point), bounds, self.tolerance);
        self.nodes[node] = Node { left: points.len(), axis };
        if points.len() > LEAF {
            points.select_nth_unstable_by(range.len() / 2, |a, b| a.1[axis].total_cmp(&b.1[axis]));
            let middle = range.start + range.len() / 2;
            self.build(2 * node, range.start..middle);
            self.build(2 * node + 1, middle..range.end);
        }
    }

    /// One that is near, though it may not be the nearest.
    pub fn take_one(&mut self, expected: &[f64]) -> Option<usize> {
        let mut taken = None;
        self.take(1, 0..self.points.len(), expected, 1, &mut |number| taken = Some(number));
        taken
    }

    pub fn take_all(&mut self, expected: &[f64], taken: &mut Vec<usize>) {
        self.take(1, 0..self.points.len(), expected, usize::MAX, &mut |number| taken.push(number));
    }

    /// A point that is left, from the part of the tree that is closest to `point`.
    pub fn near(&self, point: &[f64]) -> Option<&'a [f64]> {
        let (mut node, mut range) = (1, 0..self.points.len());
        while range.len() > LEAF {
            let (middle, axis) = (range.start + range.len() / 2, self.nodes[node].axis);
            let is_above = point[axis] > self.bounds[2 * node * self.width + axis][1];
            (node, range) = match [2 * node, 2 * node + 1].map(|child| self.nodes[child].left) {
                [low, high] if low == 0 || (is_above && high > 0) => {
                    (2 * node + 1, middle..range.end)
                }
                _ => (2 * node, range.start..middle),
            };
        }
        let left = self.points[range].iter().take(self.nodes[node].left).map(|(_, it)| *it);
        left.min_by(|a, b| {
            apart(self.tolerance, a, point).total_cmp(&apart(self.tolerance, b, point))
        })
    }

    /// Gives how many it took.
    fn take(
        &mut self,
        node: usize,
        range: Range<usize>,
        expected: &[f64],
        most: usize,
        visit: &mut impl FnMut(usize),
    ) -> usize {
        let (Node { left, axis }, tolerance) = (self.nodes[node], self.tolerance);
        let mut bounds = self.bounds[node * self.width..][..self.width].iter().zip(expected);
        if left == 0
            || !bounds
                .all(|([low, high], value)| tolerance.allows(*value, value.clamp(*low, *high)))
        {
            return 0;
        }
        let mut taken = 0;
        if range.len() <= LEAF {
            let points = &mut self.points[range];
            while taken < most
                && let Some(at) = nearest(&points[..left - taken], expected, tolerance)
            {
                visit(points[at].0);
                taken += 1;
                points.swap(at, left - taken);
            }
        } else {
            let middle = range.start + range.len() / 2;
            let mut children = [(2 * node, range.start..middle), (2 * node + 1, middle..range.end)];
            if expected[axis] > self.bounds[2 * node * self.width + axis][1] {
                children.reverse();
            }
            for (child, range) in children {
                if taken < most {
                    taken += self.take(child, range, expected, most - taken, visit);
                }
            }
        }
        self.nodes[node].left -= taken;
        taken
    }
}

/// The axis along which the points spread furthest. It sets their `bounds` on every axis.
pub fn widest_axis<'a>(
    points: impl Iterator<Item = &'a [f64]>,
    bounds: &mut [[f64; 2]],
    tolerance: Tolerance,
) -> usize {
    bounds.fill([f64::INFINITY, f64::NEG_INFINITY]);
    for point in points {
        for ([low, high], value) in bounds.iter_mut().zip(point) {
            (*low, *high) = (low.min(*value), high.max(*value));
        }
    }
    let spread = |axis: &usize| distance(tolerance, bounds[*axis][0], bounds[*axis][1]);
    (0..bounds.len()).max_by(|a, b| spread(a).total_cmp(&spread(b))).unwrap_or(0)
}

pub fn fits(tolerance: Tolerance, expected: &[f64], seen: &[f64]) -> bool {
    expected.iter().zip(seen).all(|(expected, seen)| tolerance.allows(*expected, *seen))
}

/// The index of the nearest point that fits.
fn nearest(points: &[(usize, &[f64])], expected: &[f64], tolerance: Tolerance) -> Option<usize> {
    let fitting = points.iter().enumerate().filter(|(_, (_, it))| fits(tolerance, expected, it));
    let distances = fitting.map(|(index, (_, point))| (index, apart(tolerance, expected, point)));
    distances.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
}

/// In a measure that is the same for all axes. It only guides the search.
fn distance(tolerance: Tolerance, a: f64, b: f64) -> f64 {
    match tolerance {
        Tolerance::Percent(_) => (a - b).abs() / (a.abs() + b.abs() + f64::MIN_POSITIVE),
        Tolerance::Absolute(_) => (a - b).abs(),
    }
}

/// The square of the distance over all axes.
pub fn apart(tolerance: Tolerance, a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| distance(tolerance, *a, *b).powi(2)).sum()
}
