//! A folder in which the program runs, and what it prints.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// Each model at a size that takes no time.
pub const UNET: &str = "unet --width 4 --side 16 --batch 4";
pub const BERT: &str = "bert --width 64 --layers 1 --side 16 --classes 200 --batch 8";
pub const RESNET: &str = "resnet50 --width 4 --side 32 --classes 100 --batch 16";
pub const BRAGGNN: &str = "braggnn --width 8 --samples 1000";
pub const UNO: &str = "uno --width 16 --samples 200 --batch 8";

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Folder {
        Folder(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Writes `NAME.npy` with float32s, in which each element is a function of its number.
    pub fn array(&self, name: &str, shape: &[usize], element: impl Fn(usize) -> f32) -> &Folder {
        let lengths: String = shape.iter().map(|length| format!("{length}, ")).collect();
        let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({lengths})}}\n");
        let start = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()];
        let values = (0..shape.iter().product()).flat_map(|at| element(at).to_le_bytes());
        fs::write(self.path(&format!("{name}.npy")), [start.concat(), values.collect()].concat())
            .unwrap();
        self
    }

    /// The weights in a safetensors file.
    pub fn weights(&self, name: &str) -> Vec<f32> {
        let bytes = fs::read(self.path(name)).unwrap();
        let (length, rest) = bytes.split_first_chunk().unwrap();
        let data = &rest[u64::from_le_bytes(*length) as usize..];
        data.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
    }

    /// The exit status and all output, on the CPU unless the arguments name a device.
    fn finish(&self, launcher: &str, arguments: &str) -> (Option<i32>, String) {
        let mut command = Command::new("timeout");
        command.arg("300").args(launcher.split_whitespace()).current_dir(self.0.path());
        command.arg(env!("CARGO_BIN_EXE_xrun-accelerators")).args(arguments.split_whitespace());
        let ended = command.args((!arguments.contains("--device")).then_some("--device=cpu"));
        let ended = ended.output().unwrap();
        (ended.status.code(), String::from_utf8([ended.stdout, ended.stderr].concat()).unwrap())
    }

    pub fn launch(&self, launcher: &str, arguments: &str) -> String {
        let (status, output) = self.finish(launcher, arguments);
        assert_eq!(status, Some(0), "{arguments}\n{output}");
        output
    }

    pub fn run(&self, arguments: &str) -> String {
        self.launch("", arguments)
    }

    pub fn assert_refuses(&self, arguments: &str, message: &str) {
        let (status, output) = self.finish("", arguments);
        assert!(matches!(status, Some(1 | 2)) && output.contains(message), "{arguments}\n{output}");
    }
}

/// The number that follows some text.
pub fn number(output: &str, before: &str) -> f64 {
    let rest = output.split_once(before).unwrap_or_else(|| panic!("no `{before}` in\n{output}")).1;
    rest.split([' ', ',', '\n']).next().unwrap().parse().unwrap()
}

/// The last loss as a share of the first.
pub fn loss_left(output: &str) -> f64 {
    number(output, ", last ") / number(output, "loss: first ")
}
