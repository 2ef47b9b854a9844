//! Specialises `sparse.cu`.

use super::spec::{Defines, LaunchSpec, Pass, pack_width};
use crate::kernel::Kernel;

pub fn spec(kernel: &Kernel) -> LaunchSpec {
    let (x, entries, y) = (&kernel.inputs[0], &kernel.inputs[2], &kernel.outputs[0]);
    let width = pack_width(&[x, y].map(|view| view.as_rows().expect("the kernel was validated")));
    let threads = y.elements() / width;
    let source = Defines::new(width).element(x.dtype).source(&[include_str!("sparse.cu")]);
    let numbers = [threads, y.shape[2] / width, y.shape[1], x.shape[1], entries.shape[0]];
    LaunchSpec::new(source, Pass::linear("sparse_matmul", threads), &[0, 1, 2, 3], &numbers)
}
