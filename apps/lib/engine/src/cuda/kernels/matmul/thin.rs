//! Specialises `thin.cu`, in a few shapes for the autotuner to choose from.

use crate::cuda::kernels::map::expression::{self, Expression};
use crate::cuda::kernels::spec::{
    Chip, Defines, FRAGMENT_SOURCE, LaunchSpec, MMA_SOURCE, Pass, pack_width,
};
use crate::device::View;
use crate::kernel::{Kernel, Matmul};

const SOURCE: &str = include_str!("thin.cu");

const MOST_LANE_ROWS: usize = 8;
/// With more, reading each factor straight from the cache costs too much.
const MOST_TILED_ROWS: usize = 128;
const MOST_WARPS: usize = 8;
/// No GPU's cache keeps more than about this from one use to the next.
const CACHED_BYTES: usize = 48 << 20;
/// What a kernel prefetches must leave room for the weights of the one before it.
const PREFETCHED_BYTES: usize = 16 << 20;

struct Layer {
    x: View,
    weights: View,
    expression: Expression,
    /// How many terms are loaded at a time.
    vector: usize,
    /// Whether the bare sum is the result, and has 16 bits.
    rounds: bool,
    is_exact: bool,
    chip: Chip,
}

/// For the matmul `first`, which is `kernel` or comes before its epilogue. None unless it is
/// [thin](Kernel::thin_factors).
pub fn specs(matmul: Matmul, first: &Kernel, kernel: &Kernel, chip: Chip) -> Vec<LaunchSpec> {
    let Some([x, weights]) = first.thin_factors(MOST_TILED_ROWS) else { return Vec::new() };
    let layer = Layer {
        expression: Expression::epilogue(kernel),
        vector: pack_width([&x, &weights]),
        rounds: first.outputs[0].dtype.is_half() && first.inputs.len() == 2,
        is_exact: !matmul.math.tf32 && !x.dtype.is_half(),
        x,
        weights,
        chip,
    };
    if layer.expression.reductions() > 0 {
        return Vec::new();
    }
    let (has_few_rows, is_half) = (layer.batch() <= MOST_LANE_ROWS, layer.x.dtype.is_half());
    let mut specs = Vec::new();
    if has_few_rows {
        // A warp's outputs, about how many loads of weights each thread makes, and how many at once.
        let shapes = [[1, 8, 8], [2, 6, 8], [2, 16, 8], [4, 12, 12], [4, 32, 8]];
        specs.extend(shapes.map(|shape| layer.by_lanes(shape)));
    }
    if chip.has_tf32() && layer.is_aligned() && (is_half || !has_few_rows) {
        specs.extend(layer.tiles().into_iter().map(|tile| layer.by_tiles(tile)));
    }
    specs.dedup_by(|a, b| a.source == b.source);
    specs
}

impl Layer {
    fn batch(&self) -> usize {
        self.x.shape[0]
    }

    fn outputs(&self) -> usize {
        self.weights.shape[0]
    }

    fn terms(&self) -> usize {
        self.weights.shape[1]
    }

    fn is_aligned(&self) -> bool {
        self.vector * self.x.dtype.size() == 16
    }

    fn by_lanes(&self, [outputs, loads, in_flight]: [usize; 3]) -> LaunchSpec {
        let steps = self.terms().div_ceil(32 * self.vector);
        let split = (outputs * steps).div_ceil(loads).next_power_of_two().min(MOST_WARPS);
        // Small blocks share a small layer evenly among the processors.
        let warps = split.max(4);
        let block_outputs = warps / split * outputs;
        let defines = self
            .defines(block_outputs)
            .with("BATCH", self.batch())
            .with("WARPS", warps)
            .with("WARP_OUTPUTS", outputs)
            .with("SPLIT", split)
            .with("UNROLL", steps.div_ceil(split).min(in_flight / outputs));
        let source = defines.source(&[expression::SOURCE, SOURCE, include_str!("thin_lanes.cu")]);
        self.spec(source, [block_outputs, 1], warps, 0)
    }

    /// The two shapes, as slabs and groups, in which the busiest processor reads least.
    fn tiles(&self) -> Vec<[usize; 2]> {
        let mut tiles =
            vec![[1, 1], [2, 1], [1, 2], [2, 2], [2, 3], [2, 4], [3, 3], [3, 4], [3, 5]];
        tiles.retain(|&[_, groups]| groups <= self.batch().div_ceil(8));
        tiles.sort_by_key(|&[slabs, groups]| {
            let blocks = self.outputs().div_ceil(16 * slabs) * self.batch().div_ceil(8 * groups);
            blocks.div_ceil(self.chip.processors) * (2 * slabs + groups)
        });
        tiles.truncate(2);
        tiles
    }

    fn by_tiles(&self, [slabs, groups]: [usize; 2]) -> LaunchSpec {
        let defines = self
            .defines(16 * slabs)
            .with("WARPS", MOST_WARPS)
            .with("SLABS", slabs)
            .with("GROUPS", groups)
            .with("STAGES", (24 / (2 * slabs + groups)).min(4))
            .with("EXACT", self.is_exact)
            .ptx_half(self.x.dtype);
        let body = include_str!("thin_tiles.cu");
        let source =
            defines.source(&[expression::SOURCE, MMA_SOURCE, FRAGMENT_SOURCE, SOURCE, body]);
        let shared_bytes = MOST_WARPS * 8 * groups * (16 * slabs + 4) * 4;
        self.spec(source, [16 * slabs, self.batch().div_ceil(8 * groups)], MOST_WARPS, shared_bytes)
    }

    fn defines(&self, block_outputs: usize) -> Defines {
        let is_streamed = self.is_aligned()
            && self.batch() <= MOST_LANE_ROWS
            && self.weights.byte_range().len() > CACHED_BYTES;
        (self.expression.defines(1).element(self.x.dtype))
            .with("VECTOR", self.vector)
            .with("BLOCK_OUTPUTS", block_outputs)
            .with("STREAMED", u8::from(is_streamed))
            .with("ROUNDS", self.rounds)
    }

    /// So many blocks in a row have the same outputs.
    fn spec(
        &self,
        source: String,
        [block_outputs, row_blocks]: [usize; 2],
        warps: usize,
        shared_bytes: usize,
    ) -> LaunchSpec {
        let blocks = self.outputs().div_ceil(block_outputs) * row_blocks;
        let pass = Pass::new("thin_matmul", [blocks, 1, 1], [32 * warps, 1]);
        let row_bytes = self.terms() * self.x.dtype.size();
        let own = [
            self.batch(),
            self.outputs(),
            self.terms(),
            self.x.strides[0],
            self.weights.strides[0],
            blocks.min(self.chip.processors),
            self.outputs().min(PREFETCHED_BYTES / row_bytes),
        ];
        LaunchSpec::new(
            source,
            Pass { shared_bytes, ..pass },
            &[&[0, 1], &self.expression.operands[..]].concat(),
            &[&self.expression.numbers()[..], &own].concat(),
        )
    }
}
