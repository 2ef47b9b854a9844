//! Specialises `flash.cu`, in up to three shapes for the autotuner to choose from.

use super::{POWER_SOURCE, WARP_QUERIES};
use crate::cuda::kernels::spec::{
    Chip, Defines, FRAGMENT_SOURCE, LaunchSpec, MMA_SOURCE, Pass, pack_width,
};
use crate::device::DType;
use crate::kernel::{AttentionPass, FlashAttention, Kernel};
use crate::ops::Dropout;

/// What a kernel declares beside its tiles, at most, for each row of one.
const STATIC_BYTES: usize = 32;
const PROCESSOR_REGISTERS: usize = 64 << 10;
/// What a thread needs for addresses, fragments on their way, and what it knows of its rows.
const OTHER_REGISTERS: usize = 40;

/// How a block divides its work, in the terms of `flash.cu`.
#[derive(Clone, Copy)]
struct Shape {
    warps: usize,
    teams: usize,
    slabs: usize,
    tile: usize,
    columns: usize,
    is_held: bool,
}

/// What decides the shapes.
#[derive(Clone, Copy)]
struct Problem {
    pass: AttentionPass,
    dtype: DType,
    /// Whether the tensor cores take that type.
    is_native: bool,
    /// A head's width, padded to whole products.
    depth: usize,
}

pub fn specs(attention: FlashAttention, kernel: &Kernel, chip: Chip) -> Vec<LaunchSpec> {
    let q = &kernel.inputs[0];
    let is_native = q.dtype.is_half() && chip.has_tf32();
    let depth = (q.shape[2] / attention.heads).next_multiple_of(if is_native { 16 } else { 8 });
    let problem = Problem { pass: attention.pass, dtype: q.dtype, is_native, depth };
    problem
        .shapes(chip)
        .into_iter()
        .map(|shape| spec(attention, kernel, problem, shape, chip))
        .collect()
}

impl Problem {
    /// With one slab more warps fit, and hide each other's waits. With two, what a warp reads from
    /// shared memory serves twice as many products.
    fn shapes(self, chip: Chip) -> Vec<Shape> {
        let shape = |slabs, columns, is_held| Shape {
            warps: 4,
            teams: 1,
            slabs,
            tile: 64,
            columns,
            is_held,
        };
        let mut shapes = match (self.pass, self.depth) {
            _ if !self.is_native => vec![Shape { tile: 32, ..shape(1, 32, false) }],
            (AttentionPass::Forward, ..=64) => vec![shape(1, 64, true), shape(2, 64, true)],
            (AttentionPass::Forward, ..=128) => vec![shape(1, 64, true), shape(2, 32, false)],
            (AttentionPass::Forward, _) => vec![shape(1, 32, true)],
            (AttentionPass::QueryGradient, ..=64) => vec![shape(1, 32, true), shape(2, 32, true)],
            (AttentionPass::QueryGradient, _) => vec![shape(1, 32, self.depth <= 128)],
            (AttentionPass::KeyGradient, ..=64) => vec![
                shape(1, 32, true),
                shape(2, 32, false),
                Shape { teams: 2, ..shape(1, 32, true) },
            ],
            (AttentionPass::KeyGradient, ..=128) => vec![shape(1, 32, false)],
            (AttentionPass::KeyGradient, _) => vec![shape(1, 16, false)],
        };
        let (first, fits) =
            (shapes[0], |shape: &Shape| self.all_bytes(*shape) <= chip.shared_bytes);
        shapes.retain(fits);
        let smaller = [(4, 32), (4, 16), (2, 16), (1, 16)].map(|(warps, tile)| Shape {
            warps,
            tile,
            columns: first.columns.min(tile),
            ..first
        });
        if shapes.is_empty() {
            shapes.push(smaller.into_iter().find(fits).unwrap_or(smaller[3]));
        }
        shapes
    }

    /// How many tiles a block owns, and how many sets of scores it computes.
    fn sides(self) -> usize {
        if self.pass == AttentionPass::Forward { 1 } else { 2 }
    }

    fn tile_bytes(self, shape: Shape) -> usize {
        (4 * shape.tile + self.sides() * shape.rows()) * (self.depth * self.dtype.size() + 16)
    }

    fn all_bytes(self, shape: Shape) -> usize {
        self.tile_bytes(shape) + shape.tile * STATIC_BYTES
    }

    /// How many blocks a processor can hold at once, if none is to spill a register.
    fn resident(self, shape: Shape, chip: Chip) -> usize {
        let sums =
            if self.pass == AttentionPass::KeyGradient { self.depth } else { self.depth / 2 };
        let held = if shape.is_held { self.depth / 4 } else { 0 };
        let registers =
            shape.slabs * (sums + self.sides() * (held + shape.columns / 2)) + OTHER_REGISTERS;
        let by_registers = PROCESSOR_REGISTERS / (shape.threads() * registers);
        let by_memory = chip.shared_bytes / self.all_bytes(shape);
        if self.is_native { by_registers.min(by_memory).clamp(1, 4) } else { 1 }
    }
}

impl Shape {
    fn threads(self) -> usize {
        32 * self.warps * self.teams
    }

    fn rows(self) -> usize {
        self.warps * self.slabs * WARP_QUERIES
    }
}

fn spec(
    attention: FlashAttention,
    kernel: &Kernel,
    problem @ Problem { pass, dtype, is_native, depth }: Problem,
    shape: Shape,
    chip: Chip,
) -> LaunchSpec {
    let FlashAttention { heads, key_heads, scale, math, .. } = attention;
    // What a pass lacks is its first operand, unused.
    let result = kernel.inputs.len();
    let [dy, y, logs, deltas] = match pass {
        AttentionPass::Forward => [0, 0, result + 1, 0],
        AttentionPass::QueryGradient => [3, 5, 4, result + 1],
        AttentionPass::KeyGradient => [3, 0, 4, 5],
    };
    let [limits, mask, seeds] = attention.lists().map(|place| place.unwrap_or(0));
    let views = Vec::from_iter(kernel.operands());
    let matrices = [0, 1, 2, dy, y, result]
        .map(|operand| views[operand].as_rows().expect("the kernel was validated"));
    let (batch, queries, keys) = (views[0].shape[0], views[0].shape[1], views[1].shape[1]);
    let (head, threads) = (views[0].shape[2] / heads, shape.threads());

    let width = pack_width(&matrices.each_ref().map(|view| view.split_last(head)));
    let defines = Defines::new(width)
        .element(dtype)
        .with("HEAD", head)
        .with("DEPTH", depth)
        .with("WARPS", shape.warps)
        .with("TEAMS", shape.teams)
        .with("SLABS", shape.slabs)
        .with("TILE", shape.tile)
        .with("COLUMNS", shape.columns)
        .with("HELD", shape.is_held)
        .with("RESIDENT", problem.resident(shape, chip))
        .with("ASYNC", chip.has_tf32() && width * dtype.size() == 16 && depth / width <= threads)
        .with("EXACT", chip.has_tf32() && !math.tf32 && !dtype.is_half())
        .with("FORWARD", pass == AttentionPass::Forward)
        .with("CAUSAL", attention.causal)
        .with("LIMITED", attention.limited)
        .with("MASKED", attention.masked)
        .with("DROPS", attention.dropout != 0.0)
        .with("SCRAMBLER", format!("{}u", Dropout::SCRAMBLER))
        .with("MULTIPLIER", format!("{}u", Dropout::MULTIPLIER));
    let (defines, products) = match is_native {
        true => (defines.ptx_half(dtype), include_str!("flash_half.cu")),
        false => (defines, include_str!("flash_tf32.cu")),
    };
    let (owners, rows, body) = match pass == AttentionPass::KeyGradient {
        true => (key_heads, keys, include_str!("flash_keys.cu")),
        false => (heads, queries, include_str!("flash_queries.cu")),
    };
    let source = defines.source(&[
        if chip.has_tf32() { MMA_SOURCE } else { include_str!("shuffles.cu") },
        FRAGMENT_SOURCE,
        POWER_SOURCE,
        include_str!("flash_layout.cu"),
        products,
        include_str!("flash.cu"),
        body,
    ]);
    let blocks = batch * owners * rows.div_ceil(shape.rows());
    let launch = Pass::new("flash_attention", [blocks, 1, 1], [threads, 1]);
    let Dropout { threshold, boost } = Dropout::new(attention.dropout.0);
    let numbers = [
        &matrices.map(|view| view.strides[0])[..],
        &[heads, key_heads, queries, keys],
        &[threshold, scale.0.to_bits(), boost.to_bits()].map(|word| word as usize),
    ];
    LaunchSpec::new(
        source,
        Pass { shared_bytes: problem.tile_bytes(shape), ..launch },
        &[0, 1, 2, dy, y, logs, deltas, limits, mask, seeds, result],
        &numbers.concat(),
    )
}
