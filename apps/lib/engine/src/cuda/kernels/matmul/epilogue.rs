//! Specialises `epilogue.cu`, and completes the launch of a kernel that ends with it.

use super::column_sums;
use super::problem::Problem;
use super::tile::Tile;
use crate::cuda::kernels::map::expression::Expression;
use crate::cuda::kernels::spec::{Defines, LaunchSpec, Pass};
use crate::device::DType;
use crate::kernel::Kernel;

pub struct Epilogue {
    expression: Expression,
    /// See [`Tile::defines`].
    pub handed: DType,
}

impl Epilogue {
    /// What follows the sums of `first`, which is `kernel` or the start of it.
    pub fn new(first: &Kernel, kernel: &Kernel) -> Epilogue {
        // A bias or an addend joins the sum before it is rounded.
        let handed = if first.inputs.len() == 2 { first.outputs[0].dtype } else { DType::F32 };
        Epilogue { expression: Expression::epilogue(kernel), handed }
    }

    pub fn defines(&self) -> Defines {
        let width = self.expression.width_in_tile();
        self.expression.defines(width).with("ROWS_IN_FLIGHT", (16 / width).min(4))
    }

    /// What it needs at the start of shared memory, once a block's last tile is done.
    pub fn final_bytes(&self, tile: Tile) -> usize {
        tile.threads() * self.expression.width_in_tile() * self.expression.reductions() * 4
    }

    /// In `pass`, so many blocks share each column of tiles.
    pub fn spec(
        &self,
        source: String,
        pass: Pass,
        problem: &Problem,
        row_blocks: usize,
    ) -> LaunchSpec {
        let sums = self.expression.reductions() * problem.n;
        let totals = (sums > 0).then(|| column_sums("matmul_sums", row_blocks, sums));
        let factors = problem.factors.map(|factor| factor.operand);
        LaunchSpec {
            source,
            passes: [pass].into_iter().chain(totals).collect(),
            operands: [&factors[..], &self.expression.operands].concat(),
            numbers: [self.expression.numbers(), problem.numbers(), vec![row_blocks]].concat(),
            workspace_bytes: row_blocks * sums * 4,
        }
    }
}
