//! Max pooling. Its second result, the winner of each window, is what its gradient reads.

use super::rules::*;
use super::{KernelOp, Op, Window};
use crate::graph::node::Node;

/// A winner's place in its window is stored in one byte.
const LARGEST_POOL: usize = 16;

impl Tensor<'_> {
    /// The largest value in each window.
    pub fn max_pool(self, window: Window) -> Self {
        match window.slide(self, self.length(Axis::CHANNEL)) {
            Some(shape) if window.size <= LARGEST_POOL => {
                let op = KernelOp::MaxPool(MaxPool { window, is_gradient: false });
                self.graph.push(op, &[self.float()], shape)
            }
            _ => self.graph.fail(format!("max_pool: {window:?} does not fit {:?}", self.shape())),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MaxPool {
    pub window: Window,
    pub is_gradient: bool,
}

impl OpRules for MaxPool {
    fn signature(&self) -> Signature {
        Signature {
            // The gradient's second input is the winners.
            inputs: &[ROWS, (Layout::Rows, InputType::Any)],
            result: ResultType::LikeInput,
            second_result: (!self.is_gradient).then_some((DType::U8, 0..)),
            in_place: if self.is_gradient { &[] } else { &[InPlace::Concat] },
            is_weight_gradient: false,
        }
    }

    fn gradient<'g>(&self, back @ Backward { y, dy, .. }: Backward<'g>) -> Option<Tensor<'g>> {
        if self.is_gradient {
            return back.second_order();
        }
        let (op, inputs) = (Op::SecondResult, vec![y.id]);
        let winners = y.graph.insert(Node { op, inputs, shape: y.shape(), dtype: DType::U8 });
        back.push(KernelOp::MaxPool(MaxPool { is_gradient: true, ..*self }), &[dy, winners])
    }

    fn lower(&self, _: &mut [Operand], _: Math) -> Operation {
        let pool = if self.is_gradient { Operation::MaxPoolGradient } else { Operation::MaxPool };
        pool(self.window)
    }
}

impl KernelRules for MaxPool {
    fn check(&self, inputs: &[View], outputs: &[View]) -> Check {
        let forward = if self.is_gradient { (outputs, inputs) } else { (inputs, outputs) };
        let ([x], [y, winners]) = forward else { return Err(MISCOUNTED) };
        require_one_float_type([x, y])?;
        require(winners.dtype == DType::U8, "the winners must be u8")?;
        require(self.window.size <= LARGEST_POOL, "a pool's window is at most 16 by 16")?;
        self.window.check(x, y)?;
        let fit = winners.shape == y.shape && x.shape[3] == y.shape[3];
        require(fit, "a pool has one winner for each result and keeps the channels")?;
        let rows = [x, y, winners].iter().all(|view| view.as_rows().is_some());
        require(rows, "a pool's operands must have rows")
    }

    fn kind(&self, _: &Kernel) -> String {
        if self.is_gradient { "max pool, gradient" } else { "max pool" }.into()
    }

    fn operations(&self, _: &Kernel) -> usize {
        0
    }
}
