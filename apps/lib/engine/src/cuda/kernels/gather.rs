//! Specialises `gather.cu`: an embedding's gather and its gradient, and a scatter.

use super::spec::{Defines, LaunchSpec, Pass, THREADS, pack_width};
use crate::device::DType;
use crate::kernel::{Kernel, Operation};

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
    let pass = if kernel.operation == Operation::GatherGradient {
        Pass::new("add_rows", [length, packs.div_ceil(THREADS), 1], [THREADS, 1])
    } else {
        Pass::linear("copy_rows", threads)
    };
    let number = if kernel.inputs[1].dtype == DType::I32 { "int" } else { "float" };
    let defines = Defines::new(width).element(table.dtype).with("NUMBER", number);
    let source = defines.with("GATHERS", gathers).source(&[include_str!("gather.cu")]);
    let numbers = [threads, packs, count, length, table.strides[0], rows.strides[0]];
    LaunchSpec::new(source, pass, &operands, &numbers)
}
