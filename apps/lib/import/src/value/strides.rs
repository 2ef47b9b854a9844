//! Where the elements of a value lie in memory.

/// A stretch of evenly spaced elements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Run {
    pub length: usize,
    pub stride: usize,
}

/// Nested runs, the outermost first, that visit a value's elements in PyTorch's order. They know
/// nothing of its axes, so a reshape never changes them.
#[derive(Clone, Debug, PartialEq)]
pub struct Strides(Vec<Run>);

impl Strides {
    /// Runs are joined where they can be, so that equal orders compare equal.
    pub fn new(runs: impl IntoIterator<Item = Run>) -> Strides {
        let mut joined: Vec<Run> = Vec::new();
        for run in runs.into_iter().filter(|run| run.length > 1) {
            match joined.last_mut() {
                Some(outer) if Some(outer.stride) == run.stride.checked_mul(run.length) => {
                    *outer = Run { length: outer.length * run.length, ..run };
                }
                _ => joined.push(run),
            }
        }
        Strides(joined)
    }

    pub fn of(shape: &[usize], strides: &[usize]) -> Strides {
        Strides::new(shape.iter().zip(strides).map(|(&length, &stride)| Run { length, stride }))
    }

    /// Those of a value whose axes lie in memory in this order, the outermost first.
    pub fn in_order(shape: &[usize], order: &[usize]) -> Strides {
        let (mut strides, mut stride) = (vec![0; shape.len()], 1);
        for &axis in order.iter().rev() {
            strides[axis] = stride;
            stride *= shape[axis];
        }
        Strides::of(shape, &strides)
    }

    pub fn runs(&self) -> &[Run] {
        &self.0
    }

    pub fn is_row_major(&self) -> bool {
        self.0.len() <= 1
    }

    /// The runs of each axis, unless an axis ends partway through one of their steps.
    pub fn by_axis(&self, shape: &[usize]) -> Option<Vec<Vec<Run>>> {
        let (mut left, mut axes) = (self.0.clone(), vec![Vec::new(); shape.len()]);
        for (runs, &(mut length)) in axes.iter_mut().zip(shape).rev() {
            while length > 1 {
                let run = left.pop()?;
                let taken = run.length.min(length);
                if !run.length.max(length).is_multiple_of(taken) {
                    return None;
                }
                if taken < run.length {
                    left.push(Run { length: run.length / taken, stride: run.stride * taken });
                }
                runs.insert(0, Run { length: taken, ..run });
                length /= taken;
            }
        }
        Some(axes)
    }

    pub fn permute(&self, shape: &[usize], order: &[usize]) -> Option<Strides> {
        let axes = self.by_axis(shape)?;
        Some(Strides::new(order.iter().flat_map(|&axis| axes[axis].clone())))
    }

    /// If each `width` elements lie side by side, the strides of those rows.
    pub fn rows(&self, width: usize) -> Option<Strides> {
        let Some((last, outer)) = self.0.split_last().filter(|_| width > 1) else {
            return Some(self.clone());
        };
        let outer = outer.iter().map(|&run| Run { stride: run.stride / width, ..run });
        let last = (last.stride == 1 && last.length.is_multiple_of(width))
            .then_some(Run { length: last.length / width, stride: 1 })?;
        Some(Strides::new(outer.chain([last])))
    }

    /// The strides of the elements of these rows.
    pub fn elements(&self, width: usize) -> Strides {
        let rows = self.0.iter().map(|&run| Run { stride: run.stride * width, ..run });
        Strides::new(rows.chain([Run { length: width, stride: 1 }]))
    }
}
