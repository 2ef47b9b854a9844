//! Element-wise ops, whose result lies in memory as their largest operand does.

use std::cmp::Reverse;

use xrun_engine::Tensor;

use super::{Value, reshaped};

impl<'g> Value<'g> {
    pub fn map(&self, op: impl Fn(Tensor<'g>) -> Tensor<'g>) -> Self {
        Value::pointwise([self], |[x]| op(x))
    }

    pub fn zip(&self, other: &Self, op: impl Fn(Tensor<'g>, Tensor<'g>) -> Tensor<'g>) -> Self {
        Value::pointwise([self, other], |[a, b]| op(a, b))
    }

    /// The operands broadcast as in PyTorch.
    pub fn pointwise<const N: usize>(
        operands: [&Self; N],
        op: impl Fn([Tensor<'g>; N]) -> Tensor<'g>,
    ) -> Self {
        let shape = Value::broadcast_shape(&operands.map(Value::shape));
        let Some(wide) = operands.iter().find_map(|it| Some(&it.spread.as_ref()?.shape)) else {
            return combine(operands, &shape, &op);
        };
        let spread =
            operands.map(|it| it.spread.as_deref().filter(|it| it.shape == *wide).unwrap_or(it));
        if shape == *wide {
            return combine(spread, &shape, &op);
        }
        let can_spread = spread.iter().all(|it| it.shape == *wide || it.elements() == 1);
        let spread =
            (can_spread && shape.len() == wide.len()).then(|| combine(spread, wide, &op).into());
        Value { spread, ..combine(operands, &shape, &op) }
    }

    /// Shapes that do not fit each other are left for the graph to refuse.
    pub fn broadcast_shape(shapes: &[&[usize]]) -> Vec<usize> {
        let rank = shapes.iter().map(|shape| shape.len()).max().unwrap_or(0);
        let length = |back| shapes.iter().filter_map(|shape| shape.iter().rev().nth(back)).max();
        (0..rank).rev().map(|back| length(back).copied().unwrap_or(1)).collect()
    }
}

fn combine<'g, const N: usize>(
    operands: [&Value<'g>; N],
    shape: &[usize],
    op: impl Fn([Tensor<'g>; N]) -> Tensor<'g>,
) -> Value<'g> {
    let operands = operands.map(|operand| operand.with_rank(shape.len()));
    let largest = (0..N).min_by_key(|&at| Reverse(operands[at].elements())).unwrap_or(0);
    let leader = &operands[largest];
    let is_alike = |it: &Value| it.shape == shape && it.strides == leader.strides;
    if operands.iter().all(|it| is_alike(it) || it.elements() == 1) {
        let own = leader.tensor.shape();
        let fitted = |it: &Value<'g>| reshaped(it.tensor, if is_alike(it) { &own } else { &[] });
        let tensor = op(operands.each_ref().map(fitted));
        return Value { tensor, spread: None, ..leader.clone() };
    }
    let order = leader.order();
    let tensors = operands.each_ref().map(|operand| {
        let arranged = operand.permute(&order);
        // The engine's rewrites know a bias or a scale by its having one axis.
        let ones = arranged.shape.iter().take_while(|&&length| length == 1).count();
        arranged.reshape(&arranged.shape[if operand.shape == shape { 0 } else { ones }..]).plain()
    });
    Value::laid_out(op(tensors), shape, &order)
}
