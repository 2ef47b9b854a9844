//! A fixed sparse matrix that multiplies one axis. It does all that picks or mixes places along an
//! axis, such as resampling, and its gradient is the same kernel with the transpose.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::rules::*;
use super::{KernelOp, Op};
use crate::graph::Init;

/// Columns and counts are stored as f32, which is exact up to here.
pub const MOST_ENTRIES: usize = 1 << 24;

/// The columns and weights in one row of a sparse matrix.
pub type Row = Vec<(usize, f32)>;

impl Tensor<'_> {
    /// The elements at these places along `axis`, in this order and as often as they are named.
    #[doc(alias = "index_select", alias = "flip", alias = "roll")]
    pub fn take(self, axis: Axis, places: &[usize]) -> Self {
        let (shape, length) = (self.shape(), self.length(axis));
        match (axis.index(shape.len()), places.iter().find(|&&place| place >= length)) {
            (None, _) => self.graph.fail(format!("take: {shape:?} has no axis {}", axis.0)),
            (_, Some(place)) => {
                self.graph.fail(format!("take: axis {} of {shape:?} has no place {place}", axis.0))
            }
            (Some(axis), None) => {
                self.sparse_matmul("take", axis, places.iter().map(|&place| vec![(place, 1.0)]))
            }
        }
    }

    /// Each place along `axis` becomes the weighted sum that its row gives. `op` is blamed for a
    /// matrix of the wrong size.
    pub(super) fn sparse_matmul(
        self,
        op: &str,
        axis: usize,
        rows: impl ExactSizeIterator<Item = Row>,
    ) -> Self {
        let (graph, mut shape) = (self.graph, self.shape());
        let length = rows.len();
        let refuse = || {
            let (own, rule) = (self.shape(), "lengths and terms must be from 1 to 2^24");
            graph.fail(format!("{op}: axis {axis} of {own:?} cannot become {length} long; {rule}"))
        };
        if length == 0 || length.max(shape[axis]) > MOST_ENTRIES {
            return refuse();
        }
        shape[axis] = length;
        let (mut starts, mut entries) = (vec![0.0], Vec::new());
        for row in rows {
            entries.extend(row.into_iter().map(|(column, weight)| [column as f32, weight]));
            if entries.len() > MOST_ENTRIES {
                return refuse();
            }
            starts.push(entries.len() as f32);
        }
        // No tensor is empty.
        entries.resize(entries.len().max(1), [0.0; 2]);
        let table = |shape: &[usize], values: Vec<f32>| {
            let mut hasher = DefaultHasher::new();
            (shape, bytemuck::cast_slice::<f32, u32>(&values)).hash(&mut hasher);
            let name = format!("sparse.{:016x}", hasher.finish());
            graph.find(&name).unwrap_or_else(|| graph.variable(&name, shape, Init::Values(values)))
        };
        let starts = table(&[starts.len()], starts);
        let entries = table(&[entries.len(), 2], entries.into_flattened());
        graph.push(KernelOp::Sparse(SparseMatmul { axis }), &[self.float(), starts, entries], shape)
    }

    /// The numbers of a table that [`Tensor::sparse_matmul`] made.
    fn table(self) -> Vec<f32> {
        let Op::Variable(variable) = self.node().op else { unreachable!("a table is a variable") };
        let Init::Values(values) = &self.graph.ir.borrow().variables[variable].init else {
            unreachable!("a table is declared with its values")
        };
        values.clone()
    }
}

/// It reads a tensor, and then the matrix as [`Operation::SparseMatmul`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SparseMatmul {
    pub axis: usize,
}

impl OpRules for SparseMatmul {
    fn signature(&self) -> Signature {
        const TABLE: (Layout, InputType) = (Layout::Dense, InputType::F32);
        Signature::new(&[DENSE, TABLE, TABLE], ResultType::LikeInput).writing(&[InPlace::Variable])
    }

    fn gradient<'g>(&self, Backward { x, y, dy, .. }: Backward<'g>) -> Option<Tensor<'g>> {
        let [starts, entries] = [1, 2].map(|input| y.input(input).table());
        let mut transpose = vec![Row::new(); x.shape()[self.axis]];
        for (row, bounds) in starts.windows(2).enumerate() {
            for entry in entries[2 * bounds[0] as usize..2 * bounds[1] as usize].chunks(2) {
                transpose[entry[0] as usize].push((row, entry[1]));
            }
        }
        Some(dy.sparse_matmul("gradient", self.axis, transpose.into_iter()))
    }

    fn lower(&self, operands: &mut [Operand], _: Math) -> Operation {
        for operand in [0, 3] {
            let view = &mut operands[operand].1;
            let (outer, rest) = view.shape.split_at(self.axis);
            let shape = [outer.iter().product(), rest[0], rest[1..].iter().product()];
            *view = View { offset: view.offset, ..View::dense(view.dtype, &shape) };
        }
        Operation::SparseMatmul
    }
}

/// A lowered [`SparseMatmul`], whose axis is the middle one of three.
pub struct SparseMatmulKernel;

impl KernelRules for SparseMatmulKernel {
    fn check(&self, inputs: &[View], outputs: &[View]) -> Check {
        let ([x, starts, entries], [y]) = (inputs, outputs) else { return Err(MISCOUNTED) };
        require_one_float_type([x, y]).and(require_floats([starts, entries]))?;
        let dense = [x, starts, entries, y].iter().all(|view| view.is_dense());
        require(dense, "a sparse matmul's operands must be dense")?;
        let ([outer, _, inner], [bounds], [_, pair]) = (shape(x)?, shape(starts)?, shape(entries)?);
        let fit = y.shape == [outer, bounds - 1, inner] && pair == 2;
        require(fit, "a sparse matrix needs a start for each row, an end, and pairs as entries")
    }

    fn kind(&self, _: &Kernel) -> String {
        "sparse matmul".into()
    }

    fn operations(&self, _: &Kernel) -> usize {
        0
    }
}
