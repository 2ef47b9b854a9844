//! Depthwise convolutions: by tiles in shared memory where the operands allow, or else by strips.

mod strips;
mod tiles;

use crate::cuda::kernels::map::expression::{self, Expression};
use crate::cuda::kernels::spec::{Chip, Defines, LaunchSpec, Pass};
use crate::device::{DType, View};
use crate::kernel::{ConvPass, Convolution, Kernel, Operation, Window};

/// For a depthwise convolution `first`, which is `kernel` or comes before its epilogue. The first is
/// the one to take without tuning.
pub fn specs(
    convolution: Convolution,
    first: &Kernel,
    kernel: &Kernel,
    chip: Chip,
) -> Vec<LaunchSpec> {
    let Convolution { pass, window, math, .. } = convolution;
    let [x, _, y] = pass.views(first);
    let is_fused = matches!(kernel.operation, Operation::Pair(_));
    let (second, expression) = (first.inputs[1].dtype, Expression::epilogue(kernel));
    let problem = Problem { pass, window, x, y, second, is_fused, expression, chip };
    let mut specs = tiles::specs(&problem);
    // Strips are never the faster.
    if specs.is_empty() || !math.tuned {
        specs.insert(if x.dtype.is_half() { specs.len() } else { 0 }, strips::spec(&problem));
    }
    specs
}

struct Problem<'k> {
    pass: ConvPass,
    window: Window,
    x: &'k View,
    y: &'k View,
    /// The type of the kernel's second input.
    second: DType,
    is_fused: bool,
    expression: Expression,
    chip: Chip,
}

impl Problem<'_> {
    fn channels(&self) -> usize {
        self.x.shape[3]
    }

    /// The images, rows and columns of the tensor that the threads walk: dx for the input gradient, else y.
    fn walked(&self) -> [usize; 3] {
        let view = if self.pass == ConvPass::InputGradient { self.x } else { self.y };
        [0, 1, 2].map(|axis| view.shape[axis])
    }

    /// What `filters.cu` needs, for blocks of `lanes` packs.
    fn defines(&self, width: usize, lanes: usize) -> Defines {
        let section = match self.pass {
            ConvPass::Forward => "FORWARD",
            ConvPass::InputGradient => "INPUT_GRADIENT",
            ConvPass::WeightGradient => "WEIGHT_GRADIENT",
        };
        // An epilogue must see the result as it would be stored.
        let handed = if self.is_fused { self.x.dtype } else { DType::F32 };
        let defines = self.expression.defines(width).window(self.window).element(self.x.dtype);
        let defines = defines.float_type("SECOND", self.second).float_type("HANDED", handed);
        defines.with("LANES", lanes).with(section, 1)
    }

    /// For a pass whose grid is [channels, splits of the pixels], and whose blocks are [packs, pixels].
    fn spec(&self, defines: Defines, file: &str, pass: Pass, width: usize) -> LaunchSpec {
        let ([channel_tiles, splits, _], (x, y)) = (pass.grid, (&self.x.shape, &self.y.shape));
        let mut partial_sums = channel_tiles * pass.block[0] * width * self.expression.reductions();
        let mut passes = vec![pass];
        if self.pass == ConvPass::WeightGradient {
            partial_sums = self.channels() * self.window.size.pow(2);
            let (grid, warps) = ([partial_sums.div_ceil(32), 1, 1], splits.div_ceil(4).min(32));
            passes.push(Pass::new("depthwise_weight_sum", grid, [32, warps]));
        }
        let files =
            [expression::SOURCE, include_str!("filters.cu"), file, include_str!("weight_sum.cu")];
        let sizes = [x[3], x[0], x[1], x[2], y[1], y[2], splits];
        LaunchSpec {
            source: defines.source(&files),
            passes,
            operands: [&[0, 1], &self.expression.operands[..]].concat(),
            numbers: [&self.expression.numbers()[..], &sizes].concat(),
            workspace_bytes: splits * partial_sums * size_of::<f32>(),
        }
    }
}
