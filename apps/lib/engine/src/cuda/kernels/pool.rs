//! Specialises `pool.cu`.

use super::spec::{Defines, LaunchSpec, Pass, pack_width};
use crate::device::View;
use crate::kernel::{Kernel, Window};

pub fn spec(window: Window, is_gradient: bool, kernel: &Kernel) -> LaunchSpec {
    let (input, output) = (&kernel.inputs[0].shape, &kernel.outputs[0].shape);
    let function = if is_gradient { "max_pool_gradient" } else { "max_pool" };
    let (image, pooled) = if is_gradient { (output, input) } else { (input, output) };
    let rows: Vec<View> = kernel.operands().filter_map(View::as_rows).collect();
    let width = pack_width(&rows);
    let threads = kernel.outputs[0].elements() / width;
    let geometry = [threads, image[3] / width, image[1], image[2], pooled[1], pooled[2]];
    let defines = Defines::new(width).element(rows[0].dtype).window(window);
    let source = defines.source(&[include_str!("pool.cu")]);
    let numbers = Vec::from_iter(rows.iter().map(|view| view.strides[0]).chain(geometry));
    LaunchSpec::new(source, Pass::linear(function, threads), &[0, 1, 2], &numbers)
}
