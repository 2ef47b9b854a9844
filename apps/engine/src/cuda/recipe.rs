//! The engine's own kernels, described without a GPU: source, launch shapes and arguments.

use std::fmt::Display;

use crate::device::{View, Window};

/// The threads of a block, as the `.cu` files assume.
pub const THREADS: usize = 256;

/// How to run an operation with functions from one source.
pub struct Recipe {
    pub source: String,
    /// Launched in order, all with the same arguments.
    pub passes: Vec<Pass>,
    /// Each function takes one struct: the operands' addresses, the stream's scratch, then these.
    pub numbers: Vec<usize>,
    pub workspace_bytes: usize,
}

pub struct Pass {
    pub function: &'static str,
    pub grid: [usize; 3],
    pub block: [usize; 2],
}

/// The macros that specialise a `.cu` file. Sizes are arguments instead, so that few variants
/// have to be compiled.
pub struct Defines(String);

impl Defines {
    pub fn new(width: usize) -> Defines {
        Defines(String::new()).with("WIDTH", width)
    }

    pub fn with(self, name: &str, value: impl Display) -> Defines {
        Defines(format!("{}#define {name} {value}\n", self.0))
    }

    pub fn window(self, window: Window) -> Defines {
        self.with("SIZE", window.size).with("STRIDE", window.stride).with("PADDING", window.padding)
    }

    pub fn source(self, file: &str) -> String {
        [&self.0, include_str!("kernels/pack.cu"), file].concat()
    }
}

/// Four if these views can be walked four elements of their last axis at a time, else one.
pub fn pack_width<'a>(views: impl IntoIterator<Item = &'a View>) -> usize {
    let aligned = |view: &View| {
        let last = view.shape.len() - 1;
        let steps = view.strides[..last].iter().chain([&view.offset]);
        let steps_align = view.strides[last] != 1 || steps.into_iter().all(|step| step % 4 == 0);
        view.shape[last].is_multiple_of(4) && steps_align
    };
    if views.into_iter().all(aligned) { 4 } else { 1 }
}
