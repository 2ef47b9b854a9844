//! Rows that are chosen while a step runs: an embedding's gather, and a cache's scatter. Their numbers
//! pass through f32, which counts exactly to 2²⁴.

use super::rules::*;
use super::{KernelOp, Op};

const MOST_ROWS: usize = 1 << 24;

impl<'g> Tensor<'g> {
    /// The row of this matrix for each of `numbers`, as a new last axis. A number past either end
    /// means that end.
    #[doc(alias = "embedding")]
    pub fn gather(self, numbers: Tensor<'g>) -> Self {
        let [..=MOST_ROWS, width] = self.shape()[..] else {
            let shape = self.shape();
            return self.graph.fail(format!("gather: {shape:?} is no matrix of at most 2^24 rows"));
        };
        let count = numbers.elements();
        let operands = [self.float(), numbers.float().reshape(&[count])];
        let rows =
            self.graph.push(KernelOp::Embedding(Embedding::Gather), &operands, vec![count, width]);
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
            let fault = format!("scatter: {rows:?} at {count} positions does not fit {shape:?}");
            return self.graph.fail(fault);
        }
        let operands = [rows.float(), positions.float().reshape(&[count])];
        let stored = self.graph.push(KernelOp::Scatter(variable), &operands, shape);
        self.assign(stored);
        stored
    }
}

/// Each reads a matrix and then row numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Embedding {
    Gather,
    GatherGradient,
    Scatter,
}

impl OpRules for Embedding {
    fn signature(&self) -> Signature {
        Signature::new(&[ROWS, DENSE], ResultType::F32)
    }

    fn gradient<'g>(&self, back @ Backward { y, dy, .. }: Backward<'g>) -> Option<Tensor<'g>> {
        match self {
            Embedding::Gather if back.index > 0 => None,
            Embedding::Gather => {
                back.push(KernelOp::Embedding(Embedding::GatherGradient), &[dy, y.input(1)])
            }
            Embedding::GatherGradient => back.second_order(),
            Embedding::Scatter => Some(y.graph.fail("gradient: a scatter has none".into())),
        }
    }

    fn lower(&self, _: &mut [Operand], _: Math) -> Operation {
        match self {
            Embedding::Gather => Operation::Gather,
            Embedding::GatherGradient => Operation::GatherGradient,
            Embedding::Scatter => Operation::Scatter,
        }
    }
}

impl KernelRules for Embedding {
    fn check(&self, inputs: &[View], outputs: &[View]) -> Check {
        let ([from, numbers], [to]) = (inputs, outputs) else { return Err(MISCOUNTED) };
        match self {
            Embedding::Gather => check_rows::<2>([from, numbers, to]),
            Embedding::GatherGradient => check_rows::<2>([to, numbers, from]),
            Embedding::Scatter => check_rows::<3>([to, numbers, from]),
        }
    }

    fn kind(&self, _: &Kernel) -> String {
        match self {
            Embedding::Gather => "gather".into(),
            Embedding::GatherGradient => "gather, gradient".into(),
            Embedding::Scatter => "scatter".into(),
        }
    }

    fn operations(&self, _: &Kernel) -> usize {
        0
    }

    /// A gather or scatter touches only the chosen rows of its table.
    fn bytes(&self, kernel: &Kernel) -> usize {
        match self {
            Embedding::Gather => 2 * kernel.outputs[0].distinct_bytes(),
            Embedding::GatherGradient => kernel.operands().map(View::distinct_bytes).sum(),
            Embedding::Scatter => 2 * kernel.inputs[0].distinct_bytes(),
        }
    }
}

fn check_rows<const RANK: usize>([table, numbers, rows]: [&View; 3]) -> Check {
    require_floats([table, numbers, rows])?;
    let (mut wanted, [count]) = (shape::<RANK>(table)?, shape(numbers)?);
    wanted[RANK - 2] = count;
    require(rows.shape == wanted, "there must be one of the table's rows for each number")?;
    let laid_out = table.as_rows().and(rows.as_rows()).is_some() && numbers.is_dense();
    require(laid_out, "a table must have rows, and their numbers must be dense")
}
