//! Convolutions by way of cuBLAS's products, where cuDNN's channels-last kernels reach only about half
//! of their rate: in full f32, and for the gradients of wide filters in TF32.

use super::recipe::{Defines, Pass, Recipe, THREADS, pack_width};
use super::stages::{Place, Stages, Work};
use super::winograd;
use crate::device::{ConvPass, Convolution, DType, Kernel, Matmul, Operation, View, Window};

const MOST_STAGED_BYTES: usize = 2 << 30;
/// With fewer, tensor cores finish the product sooner than its patches can be written.
const FEWEST_TF32_FILTERS: usize = 512;

/// The ways that suit a kernel, if it is such a convolution.
pub fn detours(kernel: &Kernel) -> Vec<Stages> {
    let Operation::Convolution(convolution @ Convolution { pass, depthwise: false, math, .. }) =
        kernel.operation
    else {
        return Vec::new();
    };
    let views = pass.roles([&kernel.inputs[0], &kernel.inputs[1], &kernel.outputs[0]]);
    let suits_tf32 = pass == ConvPass::WeightGradient && views[1].shape[0] >= FEWEST_TF32_FILTERS;
    if kernel.inputs[0].dtype != DType::F32 || math.tf32 && !suits_tf32 {
        return Vec::new();
    }
    // Winograd's transforms would magnify TF32's rounding.
    let winograd = winograd::stages(convolution, views).filter(|_| !math.tf32);
    let all = winograd.into_iter().chain([unfolded(convolution, views)]);
    all.filter(|stages| stages.bytes <= MOST_STAGED_BYTES).collect()
}

pub fn floats(shape: &[usize]) -> View {
    View::dense(DType::F32, shape)
}

fn unfolded(Convolution { pass, window, math, .. }: Convolution, [x, w, y]: [&View; 3]) -> Stages {
    let (outputs, positions) = (y.shape[3], y.elements() / y.shape[3]);
    let terms = w.elements() / outputs;
    let matrix = |view: &View, shape: [usize; 2]| View { offset: view.offset, ..floats(&shape) };
    let (patches, weights, results) =
        (floats(&[positions, terms]), matrix(w, [outputs, terms]), matrix(y, [positions, outputs]));
    let mut stages = Stages::default();
    let (staged, [at_x, at_w, at_y]) =
        (stages.room(&patches), pass.roles([0, 1, 2].map(Place::Operand)));
    let product = |a, b, c| {
        let operation =
            Operation::Product(Matmul { bias: false, addend: false, relu: false, math });
        Work::Library(Kernel { operation, inputs: vec![a, b], outputs: vec![c] })
    };
    let fold = |function, written: &View| folding(function, window, [x, y], written.elements());
    if pass == ConvPass::InputGradient {
        stages.add(product(results, weights, patches), &[at_y, at_w, staged]);
        stages.add(fold("fold", x), &[staged, at_x]);
        return stages;
    }
    stages.add(fold("unfold", &patches), &[at_x, staged]);
    match pass {
        ConvPass::Forward => {
            stages.add(product(patches, weights.permute(&[1, 0]), results), &[staged, at_w, at_y])
        }
        _ => stages.add(product(results.permute(&[1, 0]), patches, weights), &[at_y, staged, at_w]),
    }
    stages
}

fn folding(function: &'static str, window: Window, [x, y]: [&View; 2], written: usize) -> Work {
    let width = pack_width([x]);
    Work::Own(Recipe {
        source: Defines::new(width).window(window).source(&[include_str!("kernels/unfold.cu")]),
        passes: vec![Pass::new(
            function,
            [(written / width).div_ceil(THREADS), 1, 1],
            [THREADS, 1],
        )],
        operands: vec![0, 1],
        numbers: vec![
            written / width,
            x.shape[3] / width,
            x.shape[1],
            x.shape[2],
            y.shape[1],
            y.shape[2],
        ],
        workspace_bytes: 0,
    })
}
