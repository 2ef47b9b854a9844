//! For the suites' tests: folders of files, programs that run in them, and comparisons of tensors.

mod folder;
mod process;
mod tensors;

pub use {folder::*, process::*, tensors::*};
