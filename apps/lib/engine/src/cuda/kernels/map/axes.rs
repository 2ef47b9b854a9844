//! Sorts a map's axes into outer axes, rows and columns. A thread goes down the rows, and loads and
//! computes once whatever does not change along them.

use crate::cuda::kernels::spec::pack_width;
use crate::device::View;
use crate::kernel::{Kernel, Map};

/// An outer position has blocks of its own, so it should have this many elements and rows.
const LEAST_ELEMENTS: usize = 4096;
const LEAST_ROWS: usize = 32;
/// One block adds up the totals of all groups, and a stream has only so many counters.
const MOST_GROUPS: usize = 1024;
const MOST_GROUPED_COLUMNS: usize = 1 << 14;

pub struct Axes {
    /// The kernel's operands, with their axes in that order.
    pub views: Vec<View>,
    pub outer_rank: usize,
    /// How many neighbouring outer positions each reduction combines.
    pub groups: usize,
}

impl Axes {
    pub fn arrange(map: &Map, kernel: &Kernel, widest: usize) -> Axes {
        let views = kernel.operands().cloned().collect();
        let mut axes = Axes { views, outer_rank: 0, groups: 1 };
        let reduced = map.results.iter().position(|result| result.reduction.is_some());
        let reduced = reduced.map(|output| kernel.inputs.len() + output);
        let last = axes.last();
        let goes_along_last = match reduced {
            Some(reduced) => axes.views[reduced].strides[last] == 0,
            None => !map.spans_rows() && axes.length(last) >= LEAST_ELEMENTS && axes.repeats(last),
        };
        if goes_along_last {
            let width = pack_width(&axes.views).min(widest);
            axes.views = axes.views.iter().map(|view| view.split_last(width)).collect();
        }
        if let Some(reduced) = reduced {
            axes.put_kept_axes_first(reduced);
        }
        if !map.spans_rows() {
            axes.keep_innermost_rows(reduced.is_some());
        }
        axes
    }

    fn put_kept_axes_first(&mut self, reduced: usize) {
        let (strides, last) = (&self.views[reduced].strides, self.last());
        let (kept, rows): (Vec<usize>, Vec<usize>) =
            (0..last).partition(|&axis| strides[axis] != 0);
        let order = [&kept[..], &rows, &[last]].concat();
        self.views = self.views.iter().map(|view| view.permute(&order)).collect();
        self.outer_rank = kept.len();
    }

    /// Makes all axes of rows but the last outer ones, if some input then has only one row: a
    /// squeeze-and-excitation gate has one for each image.
    fn keep_innermost_rows(&mut self, reduces: bool) {
        let last = self.last();
        if last < self.outer_rank + 2 {
            return;
        }
        let [rows, columns] = [last - 1, last].map(|axis| self.length(axis));
        let groups = self.views[0].shape[self.outer_rank..last - 1].iter().product();
        let can_combine =
            self.outer_rank == 0 && groups <= MOST_GROUPS && columns <= MOST_GROUPED_COLUMNS;
        let is_large = rows >= LEAST_ROWS && rows * columns >= LEAST_ELEMENTS;
        if is_large && self.repeats(last - 1) && (!reduces || can_combine) {
            (self.outer_rank, self.groups) = (last - 1, if reduces { groups } else { 1 });
        }
    }

    /// Whether some operand stays the same along an axis, but not along the rows before it.
    fn repeats(&self, axis: usize) -> bool {
        let moves = |strides: &[usize]| strides.iter().any(|&stride| stride != 0);
        let mut all = self.views.iter().map(|view| &view.strides);
        all.any(|strides| strides[axis] == 0 && moves(&strides[self.outer_rank..axis]))
    }

    fn length(&self, axis: usize) -> usize {
        self.views[0].shape[axis]
    }

    fn last(&self) -> usize {
        self.views[0].shape.len() - 1
    }
}
