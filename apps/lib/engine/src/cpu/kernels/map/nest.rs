//! Lays a map's axes out as four nested loops, and cuts those into tasks and tiles.

use std::ops::Range;

use crate::cpu::workers::{Cut, task_count};
use crate::device::View;

/// The most elements in a tile, unless a row that is combined has more. A few tiles fit in the
/// first-level cache.
const TILE: usize = 1024;

/// The loops from the outermost inwards. The last axis gives the columns and the one before it the
/// rows; the others are flattened into those that reductions keep and those that they combine.
pub const COLUMNS: usize = 0;
pub const KEPT: usize = 1;
pub const COMBINED: usize = 2;
pub const ROWS: usize = 3;

/// One axis, or several that every operand walks as one.
struct Axis {
    length: usize,
    /// One for each operand.
    strides: Vec<usize>,
}

pub struct Loop {
    /// Fastest first.
    axes: Vec<Axis>,
    /// Whether reductions combine along it.
    pub reduced: bool,
    /// How tasks share it.
    pub cut: Cut,
    /// How much of it a tile covers.
    pub tile: usize,
}

impl Loop {
    /// Elements between neighbours in an operand, for a loop that has at most one axis.
    #[inline(always)]
    pub fn stride(&self, operand: usize) -> usize {
        self.axes.first().map_or(0, |axis| axis.strides[operand])
    }

    /// Elements from an operand's start to this index.
    #[inline(always)]
    pub fn offset(&self, operand: usize, mut index: usize) -> usize {
        let Some((slowest, faster)) = self.axes.split_last() else { return 0 };
        let mut offset = 0;
        for axis in faster {
            offset += index % axis.length * axis.strides[operand];
            index /= axis.length;
        }
        offset + index * slowest.strides[operand]
    }

    pub fn moves(&self, operand: usize) -> bool {
        self.axes.iter().any(|axis| axis.strides[operand] != 0)
    }

    /// Its length in a reduction's output.
    pub fn kept_length(&self) -> usize {
        if self.reduced { 1 } else { self.cut.length }
    }
}

pub struct Nest(pub [Loop; 4]);

impl Nest {
    /// `reduction` is an operand that is reduced into, and `cost` the work for each element.
    pub fn new(views: &[&View], reduction: Option<usize>, keeps_last: bool, cost: usize) -> Nest {
        let reduced = |axis: &Axis| reduction.is_some_and(|output| axis.strides[output] == 0);
        let mut groups: [Vec<Axis>; 4] = Default::default();
        for (depth, axis) in merged_axes(views, keeps_last).into_iter().enumerate() {
            let group = match depth {
                0 => COLUMNS,
                1 => ROWS,
                _ if reduced(&axis) => COMBINED,
                _ => KEPT,
            };
            groups[group].push(axis);
        }
        let mut loops = groups.map(|axes| Loop {
            reduced: axes.iter().any(reduced),
            cut: Cut::new(axes.iter().map(|axis| axis.length).product(), 1, 1),
            tile: 1,
            axes,
        });
        let (rows, columns) = (loops[ROWS].cut.length, loops[COLUMNS].cut.length);
        let pieces = if keeps_last { 1 } else { columns.div_ceil(TILE) };
        loops[COLUMNS].tile = Cut::new(columns, pieces, 16).piece;
        loops[ROWS].tile = (TILE / loops[COLUMNS].tile).clamp(1, rows);

        let mut wanted = task_count(views[0].elements().saturating_mul(cost), 1 << 18);
        for number in [KEPT, COMBINED, ROWS, COLUMNS] {
            let Loop { cut, tile, .. } = &mut loops[number];
            *cut = Cut::new(cut.length, wanted, *tile);
            wanted /= cut.count();
        }
        Nest(loops)
    }

    /// Floats between registers. The extra cache line keeps them out of each other's cache sets.
    pub fn register(&self) -> usize {
        self.0[COLUMNS].tile.next_multiple_of(TILE) + 16
    }

    pub fn tasks(&self) -> usize {
        self.0.iter().map(|each| each.cut.count()).product()
    }

    /// How many tasks contribute to each element of a reduction, each through a partial result.
    pub fn parts(&self) -> usize {
        let reduced = self.0.iter().filter(|each| each.reduced);
        reduced.map(|each| each.cut.count()).product()
    }

    /// The number of elements in a reduction's output.
    pub fn kept_elements(&self) -> usize {
        self.0.iter().map(Loop::kept_length).product()
    }

    /// A task's share of each loop, and which partial result it contributes to.
    pub fn task(&self, mut number: usize) -> ([Range<usize>; 4], usize) {
        let mut part = 0;
        let ranges = self.0.each_ref().map(|Loop { cut, reduced, .. }| {
            let piece = number % cut.count();
            number /= cut.count();
            if *reduced {
                part = part * cut.count() + piece;
            }
            cut.range(piece)
        });
        (ranges, part)
    }
}

/// The axes with more than one element, fastest first, with neighbours merged where possible.
fn merged_axes(views: &[&View], keeps_last: bool) -> Vec<Axis> {
    let mut axes: Vec<Axis> = Vec::new();
    for (number, &length) in views[0].shape.iter().enumerate().rev() {
        let strides: Vec<_> = views.iter().map(|view| view.strides[number]).collect();
        let may_merge = !keeps_last || axes.len() > 1;
        let continues =
            |inner: &Axis| inner.strides.iter().zip(&strides).all(|(a, &b)| a * inner.length == b);
        match axes.last_mut().filter(|_| may_merge) {
            _ if length == 1 => {}
            Some(inner) if continues(inner) => inner.length *= length,
            _ => axes.push(Axis { length, strides }),
        }
    }
    axes
}
