//! Specialises `thin.cu`, in a few shapes for the autotuner to choose from.

use crate::cuda::kernels::spec::{Defines, LaunchSpec, Pass, THREADS, pack_width};
use crate::kernel::{Kernel, Operation};

const MOST_ROWS: usize = 8;
const WARPS: usize = THREADS / 32;
/// No GPU's cache keeps more than about this from one use to the next.
const CACHED_BYTES: usize = 48 << 20;

/// None unless the kernel is a [thin matmul](Kernel::thin_factors).
pub fn specs(kernel: &Kernel) -> Vec<LaunchSpec> {
    let Operation::Product(matmul) = &kernel.operation else { return Vec::new() };
    let Some([x, weights]) = kernel.thin_factors(MOST_ROWS) else { return Vec::new() };
    let (batch, outputs, terms) = (x.shape[0], weights.shape[0], weights.shape[1]);
    let width = pack_width([&x, &weights]);
    let last = kernel.inputs.len();
    let addend = if matmul.addend { &kernel.inputs[last - 1] } else { &kernel.outputs[0] };
    let pitches = [&x, &weights, addend, &kernel.outputs[0]].map(|view| view.strides[0]);

    let spec = |(rows, loads): (usize, usize)| {
        let split = (rows * terms).div_ceil(32 * width * loads).next_power_of_two().min(WARPS);
        let defines = Defines::new(width)
            .with("BATCH", batch)
            .with("ROWS", rows)
            .with("SPLIT", split)
            .with("STREAMED", weights.byte_range().len() > CACHED_BYTES)
            .with("BIAS", matmul.bias)
            .with("ADDEND", matmul.addend)
            .with("RELU", matmul.relu);
        let blocks = outputs.div_ceil(WARPS / split * rows);
        let source = defines.source(&[include_str!("thin.cu")]);
        let pass = Pass::new("thin_matmul", [blocks, 1, 1], [THREADS, 1]);
        let numbers = [&[outputs, terms], &pitches[..]].concat();
        LaunchSpec::new(source, pass, &[0, 1, 2, last - 1, last], &numbers)
    };
    // The rows of a warp, and about how many loads of weights each thread makes.
    [(1, 8), (2, 16), (4, 32)].map(spec).into()
}
