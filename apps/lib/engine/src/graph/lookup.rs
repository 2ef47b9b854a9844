//! Rows that are chosen while a step runs. Their numbers pass through f32, which counts exactly to 2²⁴.

use super::node::Op;
use super::{Axis, Tensor};

const MOST_ROWS: usize = 1 << 24;

impl<'g> Tensor<'g> {
    /// The row of this matrix for each of `numbers`, as a new last axis. A number past either end
    /// means that end.
    pub fn gather(self, numbers: Tensor<'g>) -> Self {
        let [..=MOST_ROWS, width] = self.shape()[..] else {
            let shape = self.shape();
            return self.graph.fail(format!("gather: {shape:?} is no matrix of at most 2^24 rows"));
        };
        let count = numbers.elements();
        let operands = [self.float(), numbers.float().reshape(&[count])];
        let rows = self.graph.push(Op::Gather, &operands, vec![count, width]);
        rows.reshape(&[&numbers.shape()[..], &[width]].concat())
    }

    /// Stores `[batch, m, width]` rows at `[m]` distinct positions of this `[batch, n, width]`
    /// variable, and gives its new value. Nothing else in the graph may use the variable, which is
    /// never copied.
    pub fn scatter(self, positions: Tensor<'g>, rows: Tensor<'g>) -> Self {
        let (shape, count) = (self.shape(), positions.elements());
        let (Op::Variable(variable), &[batch, ..=MOST_ROWS, width]) = (self.node().op, &shape[..])
        else {
            return self.graph.fail("scatter: the target is not a variable with three axes".into());
        };
        if rows.shape() != [batch, count, width] {
            let rows = rows.shape();
            return self
                .graph
                .fail(format!("scatter: {rows:?} at {count} positions does not fit {shape:?}"));
        }
        let operands = [rows.float(), positions.float().reshape(&[count])];
        let stored = self.graph.push(Op::Scatter(variable), &operands, shape);
        self.assign(stored);
        stored
    }

    /// Where along the last axis, which is kept with length one, the first of the largest values is.
    /// A row of NaNs gives its length.
    pub fn argmax(self) -> Self {
        let count = self.length(Axis::CHANNEL);
        let is_largest = self.equals(self.detached_max(&[Axis::CHANNEL]));
        let from_end = -self.graph.count_to(count) + count as f32;
        -(is_largest * from_end).detached_max(&[Axis::CHANNEL]) + count as f32
    }
}
