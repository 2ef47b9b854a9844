//! The program, run in a folder, and the arrays that it reads there.

use std::process::Command;

use xrun_testing::{Folder, fail, launch, succeed};

/// Each model at a size that takes no time.
pub const UNET: &str = "unet --width 4 --side 16 --batch 4";
pub const BERT: &str = "bert --width 64 --layers 1 --side 16 --classes 200 --batch 8";
pub const RESNET: &str = "resnet50 --width 4 --side 32 --classes 100 --batch 16";
pub const BRAGGNN: &str = "braggnn --width 8 --samples 1000";
pub const UNO: &str = "uno --width 16 --samples 200 --batch 8";

/// On the CPU unless the arguments name a device.
pub fn program(folder: &Folder, launcher: &str, arguments: &str) -> Command {
    let mut command = launch(launcher);
    command.arg(env!("CARGO_BIN_EXE_xrun-accelerators")).args(arguments.split_whitespace());
    command.args((!arguments.contains("--device")).then_some("--device=cpu"));
    command.current_dir(folder.root());
    command
}

pub fn run(folder: &Folder, arguments: &str) -> String {
    succeed(&mut program(folder, "", arguments))
}

pub fn refuses(folder: &Folder, arguments: &str, message: &str) {
    fail(&mut program(folder, "", arguments), &[1, 2], &[message]);
}

/// Writes `NAME.npy` with float32s, in which each element is a function of its number.
pub fn array(folder: &Folder, name: &str, shape: &[usize], element: impl Fn(usize) -> f32) {
    let lengths: String = shape.iter().map(|length| format!("{length}, ")).collect();
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({lengths})}}\n");
    let start = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()];
    let values = (0..shape.iter().product()).flat_map(|at| element(at).to_le_bytes());
    folder.write(&format!("{name}.npy"), [start.concat(), values.collect()].concat());
}
