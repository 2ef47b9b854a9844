//! Depthwise convolutions, and dense ones by GEMM. Those by implicit GEMM are in `matmul`.

pub mod depthwise;
mod im2col;
mod winograd;

use super::stages::Stages;
use crate::device::{DType, View};
use crate::kernel::{ConvPass, Convolution, Kernel};

const MOST_STAGED_BYTES: usize = 2 << 30;
/// With fewer, tensor cores finish the matmul sooner than its patches can be written.
const FEWEST_TF32_FILTERS: usize = 512;

/// A dense convolution through cuBLAS's matmuls, where cuDNN's channels-last kernels reach only about
/// half of their rate: in full f32, and for the gradients of wide filters in TF32.
pub fn by_gemm(convolution: Convolution, kernel: &Kernel) -> Vec<Stages> {
    let Convolution { pass, math, .. } = convolution;
    let views = pass.views(kernel);
    let suits_tf32 = pass == ConvPass::WeightGradient && views[1].shape[0] >= FEWEST_TF32_FILTERS;
    if kernel.inputs[0].dtype != DType::F32 || math.tf32 && !suits_tf32 {
        return Vec::new();
    }
    // Winograd's transforms would magnify TF32's rounding.
    let winograd = winograd::stages(convolution, views).filter(|_| !math.tf32);
    let all = winograd.into_iter().chain([im2col::stages(convolution, views)]);
    all.filter(|stages| stages.bytes <= MOST_STAGED_BYTES).collect()
}

fn floats(shape: &[usize]) -> View {
    View::dense(DType::F32, shape)
}
