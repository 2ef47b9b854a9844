//! For tests: folders of files, programs that run in them, comparisons of tensors, and stand-ins
//! for NVIDIA's libraries.

mod folder;
mod nvidia;
mod process;
mod tensors;

pub use {folder::*, nvidia::*, process::*, tensors::*};
