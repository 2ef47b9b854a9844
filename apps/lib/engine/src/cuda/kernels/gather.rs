//! Specialises `gather.cu`: an embedding's gather and its gradient, and a scatter.

use super::spec::{Defines, LaunchSpec, Pass, pack_width};
use crate::device::DType;
use crate::kernel::{Kernel, Operation};

/// The rows of the table that a block of the gradient takes, one for each bit of a word.
const ROWS_PER_BLOCK: usize = 32;
/// It takes fewer where the GPU would otherwise be left idle.
const LEAST_BLOCKS: usize = 512;
const SHORT_TABLE: usize = 32;

pub fn spec(kernel: &Kernel) -> LaunchSpec {
    let gathers = kernel.operation == Operation::Gather;
    let (operands, mut views) =
        (if gathers { [0, 1, 2] } else { [2, 1, 0] }, [&kernel.inputs[0], &kernel.outputs[0]]);
    views.rotate_left(usize::from(!gathers));
    let length = views[0].shape[views[0].shape.len() - 2];
    let [table, rows] = views.map(|view| view.as_rows().expect("the kernel was validated"));
    let width = pack_width([&table, &rows]);
    let (threads, count) = (rows.elements() / width, kernel.inputs[1].elements());
    let packs = rows.shape[1] / width;
    // A short table, as of token types, has few blocks with many rows to add.
    let warps = if length <= SHORT_TABLE { 32 } else { 8 };
    let pass = if kernel.operation == Operation::GatherGradient {
        let blocks = length.div_ceil(ROWS_PER_BLOCK).max(length.min(LEAST_BLOCKS));
        Pass::new("add_rows", [blocks.next_power_of_two(), packs.div_ceil(32), 1], [32, warps])
    } else {
        Pass::linear("copy_rows", threads)
    };
    let number = if kernel.inputs[1].dtype == DType::I32 { "int" } else { "float" };
    let defines = Defines::new(width).element(table.dtype).with("NUMBER", number);
    let source =
        defines.with("GATHERS", gathers).with("WARPS", warps).source(&[include_str!("gather.cu")]);
    let numbers = [threads, packs, count, length, table.strides[0], rows.strides[0]];
    LaunchSpec::new(source, pass, &operands, &numbers)
}
