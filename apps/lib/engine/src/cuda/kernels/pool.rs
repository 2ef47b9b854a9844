//! Specialises `pool.cu`.

use super::spec::{Defines, LaunchSpec, Pass, pack_width};
use crate::device::{Kernel, Operation, View, Window};

pub fn spec(window: Window, kernel: &Kernel) -> LaunchSpec {
    let (input, output) = (&kernel.inputs[0].shape, &kernel.outputs[0].shape);
    let (function, image, pooled) = match kernel.operation {
        Operation::MaxPool(_) => ("max_pool", input, output),
        _ => ("max_pool_gradient", output, input),
    };
    let rows: Vec<View> =
        kernel.inputs.iter().chain(&kernel.outputs).filter_map(View::as_rows).collect();
    let width = pack_width(&rows);
    let threads = kernel.outputs[0].elements() / width;
    let geometry = [threads, image[3] / width, image[1], image[2], pooled[1], pooled[2]];
    LaunchSpec {
        source: Defines::new(width)
            .element(rows[0].dtype)
            .window(window)
            .source(&[include_str!("pool.cu")]),
        passes: vec![Pass::linear(function, threads)],
        operands: vec![0, 1, 2],
        numbers: rows.iter().map(|view| view.strides[0]).chain(geometry).collect(),
        workspace_bytes: 0,
    }
}
