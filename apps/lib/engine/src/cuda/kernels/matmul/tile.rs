//! Specialises `tile.cu` and the files under it.

use super::problem::{Factor, Form, Problem};
use crate::cuda::kernels::spec::{Chip, Defines, MMA_SOURCE, Pass, TensorMap};
use crate::device::DType;

/// The 16-bit elements in one swizzled row of 128 bytes.
pub const SLAB: usize = 64;

pub const BULK_SOURCE: &str = include_str!("bulk.cu");

#[derive(Clone, Copy, PartialEq)]
pub struct Tile {
    /// Rows, columns and terms.
    pub size: [usize; 3],
    /// The warps along each of those.
    warps: [usize; 3],
    pub stages: usize,
    uses_warpgroups: bool,
    pub is_persistent: bool,
}

impl Tile {
    /// For `mma.sync`.
    pub fn of_warps(size: [usize; 3], warps: [usize; 3], stages: usize) -> Tile {
        Tile { size, warps, stages, uses_warpgroups: false, is_persistent: false }
    }

    /// For `wgmma`. The rows are a multiple of a slab, and so are the columns if the second factor is deep.
    pub fn of_warpgroups(size: [usize; 3], stages: usize) -> Tile {
        let tile = Tile::of_warps(size, [size[0] / 16, 1, 1], stages);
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

    /// `handed` is the type that sums are rounded to before anything else reads them.
    pub fn defines(self, problem: &Problem, defines: Defines, handed: DType) -> Defines {
        let defines = problem
            .defines(defines)
            .float_type("STAGED", self.staged(handed))
            .float_type("HANDED", handed)
            .with("STAGES", self.stages);
        ["M", "N", "K"].into_iter().enumerate().fold(defines, |defines, (axis, name)| {
            defines
                .with(&format!("TILE_{name}"), self.size[axis])
                .with(&format!("WARPS_{name}"), self.warps[axis])
        })
    }

    /// The instruction, with a register for each of a thread's sums. In TF32 no factor can be deep.
    pub fn with_wgmma(self, defines: Defines, dtype: DType, are_deep: [bool; 2]) -> Defines {
        let columns = self.size[1];
        let list = |each: &dyn Fn(usize) -> String| Vec::from_iter((0..columns / 2).map(each));
        let registers = list(&|sum| format!("%{}", sum + 2)).join(", ");
        let sums = list(&|sum| format!(r#""+f"(s[{}][{}])"#, sum / 4, sum % 4)).join(", ");
        let [a, b] = are_deep.map(u8::from);
        let (kind, layouts) = match dtype.is_half() {
            true => (r#"k16.f32." HALF "." HALF ""#, format!(", {a}, {b}")),
            false => ("k8.f32.tf32.tf32", String::new()),
        };
        // The three ones: add to the sums, and negate neither factor.
        let operands = format!("{{{registers}}}, %0, %1, 1, 1, 1{layouts}");
        let text = format!("wgmma.mma_async.sync.aligned.m64n{columns}{kind} {operands};");
        let statement = format!(r#"asm volatile("{text}" : "+l"(a), "+l"(b), {sums})"#);
        defines.with("MULTIPLY(a, b, s)", statement)
    }

    /// What every kernel with such a tile is built on.
    pub fn files(self) -> Vec<&'static str> {
        let hopper = self.uses_warpgroups.then_some([BULK_SOURCE, include_str!("wgmma.cu")]);
        let common = [MMA_SOURCE, Problem::SOURCE, include_str!("result.cu")];
        common.into_iter().chain(hopper.into_iter().flatten()).collect()
    }

    /// As `result.cu` lays it out.
    pub fn result_bytes(self, handed: DType) -> usize {
        self.warps[2] * self.size[0] * (self.size[1] + 8) * self.staged(handed).size()
    }

    /// Parts of a sum are added in f32.
    fn staged(self, handed: DType) -> DType {
        if self.warps[2] == 1 { handed } else { DType::F32 }
    }
}

/// A tile at work on a problem.
#[derive(Clone, Copy)]
pub struct Tiling<'a> {
    pub tile: Tile,
    pub problem: &'a Problem,
    /// See [`Tile::defines`].
    pub handed: DType,
    /// What the kernel needs once its last tile is done, at the start of shared memory.
    pub final_bytes: usize,
    pub chip: Chip,
}

impl Tiling<'_> {
    /// How many blocks a processor should hold at once, if each thread may have 128 registers.
    pub fn resident(&self) -> usize {
        self.chip.blocks_with(self.shared_bytes()).clamp(1, 512 / self.tile.threads())
    }

    pub fn pass(&self, function: &'static str, blocks: usize, splits: usize) -> Pass {
        let pass = Pass::new(function, [blocks, splits, 1], [self.tile.threads(), 1]);
        Pass { shared_bytes: self.shared_bytes(), tensor_maps: self.tensor_maps(), ..pass }
    }

    /// With the files that hold a kernel's own functions: one before the tile's, and one after.
    pub fn source(&self, defines: Defines, [before, after]: [&str; 2]) -> String {
        let Tiling { tile, problem, .. } = *self;
        let mut defines = tile
            .defines(problem, defines, self.handed)
            .with("TEAM", "THREADS")
            .with("RESIDENT", self.resident())
            .with("PERSISTENT", tile.is_persistent)
            .with("SWIZZLED", tile.uses_warpgroups)
            .with("RESULT_AT", self.result_start())
            .with("EXTRA_AT", self.extra_start());
        let mut multiplier = include_str!("warps.cu");
        if tile.uses_warpgroups {
            let [a, b] = self.tensor_maps().map(|map| map.is_some());
            multiplier = include_str!("warpgroups.cu");
            defines = defines.with("A_BULK", a).with("B_BULK", b);
            defines = tile.with_wgmma(defines, problem.dtype, problem.factors.map(|it| it.deep));
        }
        let (pieces, own) = (include_str!("pieces.cu"), include_str!("tile.cu"));
        defines.source(&[&[before][..], &tile.files(), &[pieces, multiplier, own, after]].concat())
    }

    fn tensor_maps(&self) -> [Option<TensorMap>; 2] {
        let (Problem { m, n, k, factors, dtype, .. }, size) = (self.problem, self.tile.size);
        [(0, *m), (1, *n)].map(|(axis, length)| {
            let factor @ Factor { form, deep, is_aligned, .. } = factors[axis];
            let (shape, rows) =
                if deep { ([*k, length], SLAB) } else { ([length, *k], size[axis]) };
            let is_bulk = self.tile.uses_warpgroups && form == Form::Plain && is_aligned;
            is_bulk.then(|| factor.tensor_map(*dtype, &shape, &[rows, size[2]]))
        })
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
        let result = self.tile.result_bytes(self.handed);
        (self.result_start() + result).max(self.stages_bytes()).max(self.final_bytes)
    }

    fn shared_bytes(&self) -> usize {
        let barriers = if self.tile.uses_warpgroups { 8 * self.tile.stages } else { 0 };
        let zeros = if self.problem.halo > 0 { self.tile.size[2] } else { 0 };
        self.extra_start() + barriers + zeros * self.problem.dtype.size()
    }
}
