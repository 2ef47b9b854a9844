//! Rows that are chosen while a step runs: an embedding's gather, and a cache's scatter. Rows keep
//! the type of their table.

use super::rules::*;
use super::{KernelOp, Op};

/// The most that f32 can count.
const MOST_ROWS: usize = 1 << 24;

impl<'g> Tensor<'g> {
    /// The row of this matrix for each of `numbers`, as a new last axis. A number past either end
    /// means that end. Only i32 numbers can choose among more than 2²⁴ rows.
    #[doc(alias = "embedding")]
    pub fn gather(self, numbers: Tensor<'g>) -> Self {
        let (shape, count) = (self.shape(), numbers.elements());
        let table = if self.dtype() == DType::U8 { self.float() } else { self };
        let (&[_, width], Some(list)) = (&shape[..], numbers.row_numbers(self.length(Axis(0))))
        else {
            return self.graph.fail(format!("gather: {shape:?} is no matrix of at most 2^24 rows"));
        };
        let op = KernelOp::Embedding(Embedding::Gather);
        let rows = self.graph.push_as(table.dtype(), op, &[table, list], vec![count, width]);
        rows.reshape(&[&numbers.shape()[..], &[width]].concat())
    }

    /// Stores `[batch, m, width]` rows at `[m]` distinct positions of this `[batch, n, width]`
    /// variable, and gives its new value. Nothing else in the graph may use the variable, which is
    /// never copied.
    pub fn scatter(self, positions: Tensor<'g>, rows: Tensor<'g>) -> Self {
        let (shape, count) = (self.shape(), positions.elements());
        let (Op::Variable(variable), &[batch, length, width]) = (self.node().op, &shape[..]) else {
            return self.graph.fail("scatter: the target is not a variable with three axes".into());
        };
        if rows.shape() != [batch, count, width] {
            let rows = rows.shape();
            let fault = format!("scatter: {rows:?} at {count} positions does not fit {shape:?}");
            return self.graph.fail(fault);
        }
        let rows = if self.dtype() == DType::I32 { rows.to_integers() } else { rows.float() };
        let Some(list) = positions.row_numbers(length) else {
            return self.graph.fail(format!("scatter: {shape:?} has more than 2^24 positions"));
        };
        let op = KernelOp::Scatter(variable);
        let stored = self.graph.push_as(self.dtype(), op, &[rows, list], shape);
        self.assign(stored);
        stored
    }

    /// These numbers as a list in a type that can count so many rows, if they have one.
    fn row_numbers(self, rows: usize) -> Option<Self> {
        let is_exact =
            self.dtype() == DType::I32 && (rows > MOST_ROWS || self.graph.is_simplified());
        let numbers = if is_exact { self } else { self.float() };
        (is_exact || rows <= MOST_ROWS).then(|| numbers.reshape(&[self.elements()]))
    }
}

/// Each reads a matrix and then row numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Embedding {
    Gather,
    GatherGradient,
    Scatter,
}

impl OpRules for Embedding {
    fn signature(&self) -> Signature {
        Signature::new(&[ROWS, (Layout::Dense, InputType::Index)], ResultType::Declared)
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
            Embedding::GatherGradient => {
                require_floats([to]).and(check_rows::<2>([to, numbers, from]))
            }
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
    let alike = table.dtype == rows.dtype && table.dtype != DType::U8;
    require(alike, "a table and its rows must have one type, other than u8")?;
    require(matches!(numbers.dtype, DType::F32 | DType::I32), "row numbers must be f32 or i32")?;
    let (mut wanted, [count]) = (shape::<RANK>(table)?, shape(numbers)?);
    wanted[RANK - 2] = count;
    require(rows.shape == wanted, "there must be one of the table's rows for each number")?;
    let laid_out = table.as_rows().and(rows.as_rows()).is_some() && numbers.is_dense();
    require(laid_out, "a table must have rows, and their numbers must be dense")
}
