//! Specialises `tile.cu` and the files under it.

use super::problem::{Factor, Form, Problem};
use crate::cuda::kernels::spec::{Chip, Defines, MMA_SOURCE, Pass, TensorMap};
use crate::device::DType;

/// The elements in one swizzled row of 128 bytes, and so the terms of a piece for `wgmma`.
pub const SLAB: usize = 64;
/// What the driver keeps of a processor's shared memory for each block.
const RESERVED_BYTES: usize = 1 << 10;

#[derive(Clone, Copy, PartialEq)]
pub struct Tile {
    /// Rows, columns and terms.
    pub size: [usize; 3],
    /// The warps along each of those.
    warps: [usize; 3],
    stages: usize,
    uses_warpgroups: bool,
    pub is_persistent: bool,
}

impl Tile {
    /// For `mma.sync`.
    pub fn of_warps(size: [usize; 3], warps: [usize; 3], stages: usize) -> Tile {
        Tile { size, warps, stages, uses_warpgroups: false, is_persistent: false }
    }

    /// For `wgmma`. The rows are a multiple of a slab, and so are the columns if the second factor is deep.
    pub fn of_warpgroups([rows, columns]: [usize; 2], stages: usize) -> Tile {
        let tile = Tile::of_warps([rows, columns, SLAB], [rows / 16, 1, 1], stages);
        Tile { uses_warpgroups: true, ..tile }
    }

    pub fn persistent(self) -> Tile {
        Tile { is_persistent: true, ..self }
    }

    pub fn threads(self) -> usize {
        32 * self.warps.iter().product::<usize>()
    }

    /// How many it takes to cover the rows, and the columns.
    pub fn counts(self, problem: &Problem) -> [usize; 2] {
        [problem.m.div_ceil(self.size[0]), problem.n.div_ceil(self.size[1])]
    }
}

/// A tile at work on a problem.
#[derive(Clone, Copy)]
pub struct Tiling<'a> {
    pub tile: Tile,
    pub problem: &'a Problem,
    /// The type that sums are rounded to before anything else reads them.
    pub handed: DType,
    /// What the kernel needs once its last tile is done, at the start of shared memory.
    pub final_bytes: usize,
    pub chip: Chip,
}

impl Tiling<'_> {
    /// How many blocks a processor should hold at once, if each thread may have 128 registers.
    pub fn resident(&self) -> usize {
        let room = self.chip.shared_bytes + RESERVED_BYTES;
        (room / (self.shared_bytes() + RESERVED_BYTES)).clamp(1, 512 / self.tile.threads())
    }

    pub fn pass(&self, function: &'static str, blocks: usize, splits: usize) -> Pass {
        let pass = Pass::new(function, [blocks, splits, 1], [self.tile.threads(), 1]);
        Pass { shared_bytes: self.shared_bytes(), tensor_maps: self.tensor_maps(), ..pass }
    }

    /// With the files that hold a kernel's own functions: one before the tile's, and one after.
    pub fn source(&self, defines: Defines, [before, after]: [&str; 2]) -> String {
        let Tiling { tile, problem, .. } = *self;
        let mut defines = problem
            .defines(defines)
            .float_type("STAGED", self.staged())
            .float_type("HANDED", self.handed)
            .with("STAGES", tile.stages)
            .with("RESIDENT", self.resident())
            .with("PERSISTENT", tile.is_persistent)
            .with("SWIZZLED", tile.uses_warpgroups)
            .with("RESULT_AT", self.result_start())
            .with("EXTRA_AT", self.extra_start());
        for (axis, name) in ["M", "N", "K"].into_iter().enumerate() {
            defines = defines.with(&format!("TILE_{name}"), tile.size[axis]);
            defines = defines.with(&format!("WARPS_{name}"), tile.warps[axis]);
        }
        let mut multiplier = include_str!("warps.cu");
        if tile.uses_warpgroups {
            let [a, b] = self.tensor_maps().map(|map| map.is_some());
            multiplier = include_str!("warpgroups.cu");
            defines = defines.with("A_BULK", a).with("B_BULK", b);
            defines = defines.with("MULTIPLY(a, b, s)", self.wgmma());
        }
        let (pieces, tile) = (include_str!("pieces.cu"), include_str!("tile.cu"));
        defines.source(&[before, MMA_SOURCE, pieces, multiplier, tile, after])
    }

    /// The instruction, with a register for each of a thread's sums.
    fn wgmma(&self) -> String {
        let columns = self.tile.size[1];
        let list = |each: &dyn Fn(usize) -> String| Vec::from_iter((0..columns / 2).map(each));
        let registers = list(&|sum| format!("%{}", sum + 2)).join(", ");
        let sums = list(&|sum| format!(r#""+f"(s[{}][{}])"#, sum / 4, sum % 4)).join(", ");
        let [a, b] = self.problem.factors.map(|factor| u8::from(factor.deep));
        let name =
            format!(r#"wgmma.mma_async.sync.aligned.m64n{columns}k16.f32." HALF "." HALF ""#);
        // The three ones: add to the sums, and negate neither factor.
        let text = format!("{name} {{{registers}}}, %0, %1, 1, 1, 1, {a}, {b};");
        format!(r#"asm volatile("{text}" : "+l"(a), "+l"(b), {sums})"#)
    }

    fn tensor_maps(&self) -> [Option<TensorMap>; 2] {
        let Problem { m, n, k, factors, .. } = *self.problem;
        [(0, m), (1, n)].map(|(axis, length)| {
            let Factor { operand, form, deep, pitch, is_aligned, .. } = factors[axis];
            let (shape, rows) =
                if deep { ([k, length], SLAB) } else { ([length, k], self.tile.size[axis]) };
            let map = TensorMap { operand, shape, pitch, piece: [rows, SLAB] };
            (self.tile.uses_warpgroups && form == Form::Plain && is_aligned).then_some(map)
        })
    }

    /// Parts of a sum are added in f32.
    fn staged(&self) -> DType {
        if self.tile.warps[2] == 1 { self.handed } else { DType::F32 }
    }

    /// As `pieces.cu` lays them out.
    fn stages_bytes(&self) -> usize {
        let Tile { size: [rows, columns, terms], stages, uses_warpgroups, .. } = self.tile;
        let Problem { k, dtype, factors: [a, b], halo, .. } = *self.problem;
        let piece = |factor: Factor, length: usize| match factor.deep {
            _ if uses_warpgroups => length * terms,
            true => terms * (length + 8),
            false => length * (terms + 16 / dtype.size()),
        };
        let stage = piece(a, rows + 2 * halo) + self.problem.taps() * piece(b, columns);
        let used = if halo > 0 { stages.min(k.div_ceil(terms)) } else { stages };
        used * stage * dtype.size()
    }

    fn result_start(&self) -> usize {
        if self.tile.is_persistent { self.stages_bytes() } else { 0 }
    }

    /// Where the barriers lie, or a halo's row of zeros.
    fn extra_start(&self) -> usize {
        let Tile { size: [rows, columns, _], warps, .. } = self.tile;
        let result = warps[2] * rows * (columns + 8) * self.staged().size();
        (self.result_start() + result).max(self.stages_bytes()).max(self.final_bytes)
    }

    fn shared_bytes(&self) -> usize {
        let barriers = if self.tile.uses_warpgroups { 8 * self.tile.stages } else { 0 };
        let zeros = if self.problem.halo > 0 { self.tile.size[2] } else { 0 };
        self.extra_start() + barriers + zeros * self.problem.dtype.size()
    }
}
