//! The engine's own kernels, described without a GPU: source, launch shapes and arguments.

use std::fmt::{self, Display};

use crate::device::{DType, View};
use crate::kernel::Window;

/// The threads of a block, as most of the `.cu` files assume.
pub const THREADS: usize = 256;

pub const MMA_SOURCE: &str = include_str!("mma.cu");
pub const FRAGMENT_SOURCE: &str = include_str!("fragment.cu");

/// The first generation that has TF32 and bf16.
pub const AMPERE: usize = 80;

/// What launch specs need to know of a GPU.
#[derive(Clone, Copy, Hash)]
pub struct Chip {
    /// The compute capability, such as 90.
    pub generation: usize,
    pub processors: usize,
    /// The most shared memory that a block can have.
    pub shared_bytes: usize,
}

impl Chip {
    /// Whether it has TF32 tensor cores, and so asynchronous copies too.
    pub fn has_tf32(self) -> bool {
        self.generation >= AMPERE
    }

    /// Whether it has `wgmma`, which no generation after Hopper kept.
    pub fn has_warpgroups(self) -> bool {
        self.generation == 90
    }

    /// How many blocks a processor has shared memory for.
    pub fn blocks_with(self, shared_bytes: usize) -> usize {
        // The driver keeps some for each block.
        const RESERVED_BYTES: usize = 1 << 10;
        (self.shared_bytes + RESERVED_BYTES) / (shared_bytes + RESERVED_BYTES)
    }

    /// What NVRTC compiles for.
    pub fn architecture(self) -> String {
        format!("sm_{}{}", self.generation, if self.has_warpgroups() { "a" } else { "" })
    }
}

/// How to run an operation with functions from one source.
///
/// Each function takes one struct: the operands' addresses, the stream's scratch, then the numbers.
#[derive(Clone, Hash)]
pub struct LaunchSpec {
    pub source: String,
    /// Launched in order, all with the same arguments.
    pub passes: Vec<Pass>,
    /// Indices into the kernel's operands.
    pub operands: Vec<usize>,
    pub numbers: Vec<usize>,
    pub workspace_bytes: usize,
}

impl LaunchSpec {
    /// One pass, with no workspace.
    pub fn new(source: String, pass: Pass, operands: &[usize], numbers: &[usize]) -> LaunchSpec {
        let (operands, numbers) = (operands.into(), numbers.into());
        LaunchSpec { source, passes: vec![pass], operands, numbers, workspace_bytes: 0 }
    }
}

/// All but the text of its files.
impl Display for LaunchSpec {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let defines = self.source.lines().map_while(|line| line.strip_prefix("#define "));
        write!(out, "{:?} with {:?} and {:?}", self.passes, self.numbers, Vec::from_iter(defines))
    }
}

#[derive(Clone, Debug, Hash)]
pub struct Pass {
    pub function: &'static str,
    pub grid: [usize; 3],
    pub block: [usize; 2],
    pub shared_bytes: usize,
    /// Whether its blocks wait for each other, so that all must run at once.
    pub is_cooperative: bool,
    /// Its second argument, if it takes one.
    pub tensor_maps: [Option<TensorMap>; 2],
}

/// An operand as Hopper's tensor copy engine needs it described.
#[derive(Clone, Debug, Hash)]
pub struct TensorMap {
    /// Its index among the kernel's operands.
    pub operand: usize,
    pub view: View,
    /// The shape of what one copy fetches.
    pub piece: Vec<usize>,
    /// If so, a piece's rows have 32, 64 or 128 bytes.
    pub is_swizzled: bool,
}

impl Pass {
    pub fn new(function: &'static str, grid: [usize; 3], block: [usize; 2]) -> Pass {
        let tensor_maps = [None, None];
        Pass { function, grid, block, shared_bytes: 0, is_cooperative: false, tensor_maps }
    }

    /// At least so many threads, in a row.
    pub fn linear(function: &'static str, threads: usize) -> Pass {
        Pass::new(function, [threads.div_ceil(THREADS), 1, 1], [THREADS, 1])
    }
}

/// The macros that specialise a `.cu` file. Sizes are arguments instead, so that few variants
/// have to be compiled.
#[derive(Clone)]
pub struct Defines(String);

impl Defines {
    pub fn new(width: usize) -> Defines {
        Defines(String::new()).with("WIDTH", width)
    }

    pub fn with(self, name: &str, value: impl Display) -> Defines {
        Defines(format!("{}#define {name} {value}\n", self.0))
    }

    /// `ELEMENT`, for a kernel whose operands have one float type.
    pub fn element(self, dtype: DType) -> Defines {
        self.float_type("ELEMENT", dtype)
    }

    pub fn float_type(self, alias: &str, dtype: DType) -> Defines {
        self.with(alias, type_name(dtype))
    }

    /// `HALF`, which is PTX's name for the type, if it has 16 bits.
    pub fn ptx_half(self, dtype: DType) -> Defines {
        match dtype {
            DType::F16 => self.with("HALF", r#""f16""#),
            DType::Bf16 => self.with("HALF", r#""bf16""#),
            DType::F32 | DType::I32 | DType::U8 => self,
        }
    }

    pub fn window(self, window: Window) -> Defines {
        self.with("SIZE", window.size).with("STRIDE", window.stride).with("PADDING", window.padding)
    }

    pub fn source(self, files: &[&str]) -> String {
        [&[&self.0, include_str!("pack.cu"), include_str!("half.cu")], files].concat().concat()
    }
}

/// How `half.cu` names a float type.
pub fn type_name(dtype: DType) -> &'static str {
    match dtype {
        DType::F16 => "F16",
        DType::Bf16 => "Bf16",
        DType::F32 | DType::I32 | DType::U8 => "float",
    }
}

/// How `expression.cu` names a type.
pub fn type_letter(dtype: DType) -> char {
    match dtype {
        DType::F32 => 'f',
        DType::I32 => 'i',
        DType::U8 => 'u',
        DType::F16 => 'h',
        DType::Bf16 => 'b',
    }
}

/// How many elements of their last axis these views can be walked at a time: four, two or one, or
/// eight if some have 16 bits.
pub fn pack_width<'a>(views: impl IntoIterator<Item = &'a View>) -> usize {
    let steps = |view: &View| {
        let last = view.shape.len() - 1;
        let starts = view.strides[..last].iter().fold(view.offset, |bits, stride| bits | stride);
        view.shape[last] | if view.strides[last] == 1 { starts } else { 0 }
    };
    let add = |(bits, most), view: &View| {
        (bits | steps(view), if view.dtype.is_half() { 8 } else { most })
    };
    let (bits, most) = views.into_iter().fold((0, 4), add);
    1 << (bits | most).trailing_zeros()
}
