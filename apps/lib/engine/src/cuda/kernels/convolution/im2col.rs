//! A convolution as one matmul, over the matrix of patches that `im2col.cu` writes out.

use super::floats;
use crate::cuda::kernels::spec::{Defines, LaunchSpec, Pass, pack_width};
use crate::cuda::kernels::stages::{Place, Stages, Work};
use crate::device::View;
use crate::kernel::{ConvPass, Convolution, Kernel, Matmul, Operation, Window};

pub fn stages(Convolution { pass, window, math, .. }: Convolution, views: [&View; 3]) -> Stages {
    let [x, w, y] = views;
    let (outputs, positions) = (y.shape[3], y.elements() / y.shape[3]);
    let terms = w.elements() / outputs;
    let matrix = |view: &View, shape: [usize; 2]| View { offset: view.offset, ..floats(&shape) };
    let (patches, weights, results) =
        (floats(&[positions, terms]), matrix(w, [outputs, terms]), matrix(y, [positions, outputs]));
    let mut stages = Stages::default();
    let (staged, [at_x, at_w, at_y]) =
        (stages.room(&patches), pass.roles([0, 1, 2].map(Place::Operand)));
    let matmul = |a, b, c| {
        let operation = Operation::Product(Matmul::plain(math));
        Work::Library(Kernel { operation, inputs: vec![a, b], outputs: vec![c] })
    };
    let copy = |function, written: &View| patch_copy(function, window, [x, y], written.elements());
    if pass == ConvPass::InputGradient {
        stages.add(matmul(results, weights, patches), &[at_y, at_w, staged]);
        stages.add(copy("col2im", x), &[staged, at_x]);
        return stages;
    }
    stages.add(copy("im2col", &patches), &[at_x, staged]);
    if pass == ConvPass::Forward {
        stages.add(matmul(patches, weights.permute(&[1, 0]), results), &[staged, at_w, at_y]);
    } else {
        stages.add(matmul(results.permute(&[1, 0]), patches, weights), &[at_y, staged, at_w]);
    }
    stages
}

fn patch_copy(function: &'static str, window: Window, [x, y]: [&View; 2], written: usize) -> Work {
    let width = pack_width([x]);
    let source = Defines::new(width).window(window).source(&[include_str!("im2col.cu")]);
    let (threads, packs) = (written / width, x.shape[3] / width);
    let numbers = [threads, packs, x.shape[1], x.shape[2], y.shape[1], y.shape[2]];
    Work::Own(LaunchSpec::new(source, Pass::linear(function, threads), &[0, 1], &numbers))
}
