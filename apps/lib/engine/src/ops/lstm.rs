//! The recurrence of an LSTM layer (Hochreiter and Schmidhuber, 1997), with the optional projection
//! of Sak et al. (2014). Gates come in PyTorch's order: input, forget, candidate, output.

use serde::{Deserialize, Serialize};

use super::rules::*;
use super::{KernelOp, Op};
use crate::graph::Graph;

/// What an LSTM layer carries from one time step to the next.
#[derive(Clone, Copy)]
pub struct LstmState<'g> {
    /// The last output, as `[batch, outputs]`.
    pub hidden: Tensor<'g>,
    /// `[batch, cells]`
    pub cell: Tensor<'g>,
}

impl<'g> LstmState<'g> {
    /// The state before any input.
    pub fn zeros(graph: &'g Graph, batch: usize, outputs: usize, cells: usize) -> LstmState<'g> {
        let [hidden, cell] =
            [outputs, cells].map(|width| graph.constant(0.0).expand(&[batch, width]));
        LstmState { hidden, cell }
    }
}

/// The weights that an LSTM layer applies at every time step.
#[derive(Clone, Copy)]
pub struct LstmWeights<'g> {
    /// From the last output to the gates, as `[4 * cells, outputs]`.
    pub recurrent: Tensor<'g>,
    /// From the cells to the output, as `[outputs, cells]`. Without it there is an output for each cell.
    pub projection: Option<Tensor<'g>>,
}

impl<'g> Tensor<'g> {
    /// Runs an LSTM over `[time, batch, 4 * cells]`, its input's term of the gates, and gives the
    /// `[time, batch, outputs]` outputs and the last state.
    ///
    /// The state is multiplied by `keep`, of `[time, batch, 1]`, before each step: a zero starts a
    /// new sequence there.
    pub fn lstm(
        self,
        weights: LstmWeights<'g>,
        state: LstmState<'g>,
        keep: Option<Tensor<'g>>,
    ) -> (Tensor<'g>, LstmState<'g>) {
        let (time, batch) = (self.length(Axis(0)), self.length(Axis(1)));
        let [outputs, cells] = [state.hidden, state.cell].map(|part| part.length(Axis::CHANNEL));
        let operands = [
            ("an input", Some(self), vec![time, batch, 4 * cells]),
            ("a hidden state", Some(state.hidden), vec![batch, outputs]),
            ("a cell state", Some(state.cell), vec![batch, cells]),
            ("a recurrent weight", Some(weights.recurrent), vec![4 * cells, outputs]),
            ("a projection", weights.projection, vec![outputs, cells]),
            ("a hidden state", weights.projection.xor(Some(state.hidden)), vec![batch, cells]),
            ("a mask", keep, vec![time, batch, 1]),
        ];
        for (role, operand, wanted) in operands {
            if let Some(shape) = operand.map(Tensor::shape).filter(|shape| *shape != wanted) {
                let message = format!("lstm: {role} of {shape:?} should be {wanted:?}");
                return (self.graph.fail(message), state);
            }
        }
        if keep.is_some() || weights.projection.is_some() || !weights.recurrent.is_variable() {
            return unroll(self, weights, state, keep);
        }
        // A device may have a kernel for this plain kind; a rewrite unrolls it otherwise.
        let op = KernelOp::Lstm(Recurrence { time, batch, cells });
        let operands = [self, weights.recurrent, state.hidden, state.cell].map(Tensor::float);
        let outputs = self.graph.push(op, &operands, vec![time, batch, cells]);
        let hidden = outputs.narrow(Axis(0), time - 1..time).reshape(&[batch, cells]);
        let cell = self.graph.push(Op::SecondResult, &[outputs], vec![batch, cells]);
        (outputs, LstmState { hidden, cell })
    }
}

/// The recurrence as a matmul and an element-wise expression for each time step.
fn unroll<'g>(
    inputs: Tensor<'g>,
    weights: LstmWeights<'g>,
    mut state: LstmState<'g>,
    keep: Option<Tensor<'g>>,
) -> (Tensor<'g>, LstmState<'g>) {
    let (time, batch) = (inputs.length(Axis(0)), inputs.length(Axis(1)));
    let as_rows = |x: Tensor<'g>| x.reshape(&[time * batch, x.length(Axis::CHANNEL)]);
    let (inputs, keep) = (as_rows(inputs), keep.map(as_rows));
    let mut outputs = Vec::new();
    for step in 0..time {
        let now = |x: Tensor<'g>| x.narrow(Axis(0), step * batch..(step + 1) * batch);
        if let Some(keep) = keep.map(now) {
            state = LstmState { hidden: state.hidden * keep, cell: state.cell * keep };
        }
        let input = now(inputs);
        state = advance(state.hidden.linear(weights.recurrent) + input, state.cell, weights);
        outputs.push(state.hidden);
    }
    let shape = [time, batch, state.hidden.length(Axis::CHANNEL)];
    (inputs.graph.join(&outputs, Axis(0)).reshape(&shape), state)
}

fn advance<'g>(gates: Tensor<'g>, cell: Tensor<'g>, weights: LstmWeights<'g>) -> LstmState<'g> {
    let cells = cell.length(Axis::CHANNEL);
    let [input, forget, candidate, output] =
        [0, 1, 2, 3].map(|gate| gates.narrow(Axis::CHANNEL, gate * cells..(gate + 1) * cells));
    let cell = forget.sigmoid() * cell + input.sigmoid() * candidate.tanh();
    let hidden = output.sigmoid() * cell.tanh();
    LstmState { hidden: weights.projection.map_or(hidden, |weight| hidden.linear(weight)), cell }
}

/// The outputs and last cell of a [`Recurrence`] with these inputs, step by step.
pub fn decompose<'g>(inputs: &[Tensor<'g>]) -> Vec<Tensor<'g>> {
    let [gates, recurrent, hidden, cell] = [0, 1, 2, 3].map(|index| inputs[index]);
    let weights = LstmWeights { recurrent, projection: None };
    let (outputs, last) = unroll(gates, weights, LstmState { hidden, cell }, None);
    vec![outputs, last.cell]
}

/// [`Tensor::lstm`] with no projection or mask, and with TF32 matmuls.
///
/// It reads `[gates, recurrent weights, hidden, cell]` and writes `[outputs, last cell]`. All are
/// dense, and the weights start at a multiple of 16 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Recurrence {
    /// The number of steps.
    pub time: usize,
    /// The number of sequences.
    pub batch: usize,
    /// The width of the state.
    pub cells: usize,
}

impl OpRules for Recurrence {
    fn signature(&self) -> Signature {
        let second_result = Some((DType::F32, SecondShape::From(1)));
        Signature { second_result, ..Signature::new(&[DENSE; 4], ResultType::F32) }
    }

    fn gradient<'g>(&self, _: Backward<'g>) -> Option<Tensor<'g>> {
        unreachable!("an LSTM that is trained is decomposed")
    }

    fn lower(&self, _: &mut [Operand], _: Math) -> Operation {
        Operation::Recurrence(*self)
    }
}

impl KernelRules for Recurrence {
    fn check(&self, inputs: &[View], outputs: &[View]) -> Check {
        require(inputs.len() == 4 && outputs.len() == 2, MISCOUNTED)?;
        let (Recurrence { time, batch, cells }, views) = (*self, inputs.iter().chain(outputs));
        require_floats(views.clone())?;
        let (gates, state) = (cells.saturating_mul(4), [batch, cells]);
        let shapes: [&[usize]; 6] =
            [&[time, batch, gates], &[gates, cells], &state, &state, &[time, batch, cells], &state];
        let fit = views.zip(shapes).all(|(view, shape)| view.shape == shape && view.is_dense());
        require(fit, "a recurrence's operands must be dense and of its sizes")?;
        require(inputs[1].alignment() >= 16, "a recurrence's weights must be aligned")
    }

    fn kind(&self, _: &Kernel) -> String {
        "LSTM recurrence".into()
    }

    fn operations(&self, kernel: &Kernel) -> usize {
        2 * kernel.inputs[0].elements() * self.cells
    }
}
