//! Chooses the tiles of `tiles.cu`.

use super::Problem;
use crate::cuda::kernels::spec::{AMPERE, LaunchSpec, Pass, THREADS, pack_width};
use crate::kernel::{ConvPass, Window};

/// All taps are unrolled, and the weight gradient keeps a sum for each in registers.
const LARGEST_WINDOW: usize = 7;
/// About how many sums a thread makes for each tile.
const SUMS: usize = 32;
/// What a block needs of shared memory beside its stages: for weights, and to add up reductions.
const OTHER_SHARED_BYTES: usize = 16 << 10;

/// None if the operands cannot be copied asynchronously, 16 bytes at a time.
pub fn specs(problem: &Problem) -> Vec<LaunchSpec> {
    let Problem { pass, window, x, y, chip, .. } = *problem;
    let is_aligned = pack_width([x, y]) * x.dtype.size() >= 16;
    if chip.generation < AMPERE || !is_aligned || window.size > LARGEST_WINDOW || window.stride > 2
    {
        return Vec::new();
    }
    // Wider packs take fewer instructions to move, and narrower ones leave registers for more pixels.
    let widths: &[usize] = match (pass, window.size) {
        (ConvPass::WeightGradient, 6..) => &[1],
        (ConvPass::InputGradient, ..6) if window.stride > 1 => &[2, 4],
        _ => &[2],
    };
    let is_allowed =
        |&&width: &&usize| pass == ConvPass::WeightGradient || width <= problem.expression.width();
    let tilings =
        widths.iter().filter(is_allowed).filter_map(|&width| Tiling::best(problem, width));
    tilings.map(|tiling| tiling.spec()).collect()
}

#[derive(Clone, Copy)]
struct Tiling<'p> {
    problem: &'p Problem<'p>,
    width: usize,
    /// The channels of a block.
    channels: usize,
    /// The images, rows and columns of a thread's pixels, and of a tile's cells.
    cell: [usize; 3],
    cells: [usize; 3],
}

impl<'p> Tiling<'p> {
    fn best(problem: &'p Problem, width: usize) -> Option<Tiling<'p>> {
        let channels = if problem.channels() > 16 { 32 } else { 16 };
        let most_cells = THREADS * width.max(2) / channels;
        let (cell, walked) = (cell(problem, width), problem.walked());
        let [images, down, across] = [0, 1, 2].map(|axis| walked[axis].div_ceil(cell[axis]));
        let mut all = Vec::new();
        for columns in 1..=across.min(most_cells) {
            for rows in 1..=down.min(most_cells / columns) {
                let is_image = [rows, columns] == [down, across];
                let most = if is_image { images.min(most_cells / (rows * columns)) } else { 1 };
                let cells = (1..=most).map(|images| [images, rows, columns]);
                all.extend(cells.map(|cells| Tiling { problem, width, channels, cell, cells }));
            }
        }
        let room = |tiling: &Tiling| problem.chip.shared_bytes / tiling.resident();
        all.retain(|tiling| tiling.shared_bytes() + OTHER_SHARED_BYTES <= room(tiling));
        all.into_iter().min_by_key(|tiling| tiling.cost(most_cells))
    }

    /// About the instructions for one channel. A tile with idle threads takes as long as a full one.
    fn cost(&self, most_cells: usize) -> usize {
        let per_pixel = self.problem.window.size.pow(2) + if self.is_whole() { 12 } else { 16 };
        let sums = most_cells * self.cell.iter().product::<usize>() * per_pixel;
        self.tiles() * (sums + 4 * self.staged_pixels())
    }

    fn tile(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.cell[axis] * self.cells[axis])
    }

    fn tiles(&self) -> usize {
        self.problem.walked().iter().zip(self.tile()).map(|(all, own)| all.div_ceil(own)).product()
    }

    fn is_whole(&self) -> bool {
        (1..3).all(|axis| self.problem.walked()[axis].is_multiple_of(self.tile()[axis]))
    }

    fn is_weight_gradient(&self) -> bool {
        self.problem.pass == ConvPass::WeightGradient
    }

    fn staged_pixels(&self) -> usize {
        let (Window { size, stride, padding }, [images, rows, columns]) =
            (self.problem.window, self.tile());
        let reach = |run: usize| match self.problem.pass {
            ConvPass::InputGradient => {
                (size - 1 - padding) / stride + (run - 1 + padding) / stride + 1
            }
            ConvPass::Forward | ConvPass::WeightGradient => (run - 1) * stride + size,
        };
        images
            * (reach(rows) * reach(columns)
                + if self.is_weight_gradient() { rows * columns } else { 0 })
    }

    /// Two stages, or what the weight gradient adds up in their place.
    fn shared_bytes(&self) -> usize {
        let stages = 2 * self.staged_pixels() * self.problem.x.dtype.size();
        let sums =
            self.cells.iter().product::<usize>() * self.problem.window.size * size_of::<f32>();
        self.channels * if self.is_weight_gradient() { stages.max(sums) } else { stages }
    }

    /// The blocks on each processor. Two leave 128 registers for each of 256 threads.
    fn resident(&self) -> usize {
        let has_many_sums = self.is_weight_gradient() && self.problem.window.size > 5;
        if has_many_sums { 1 } else { 2 }
    }

    fn spec(&self) -> LaunchSpec {
        let Tiling { problem, width, channels, cell: [_, rows, columns], cells } = *self;
        let (lanes, channel_tiles) = (channels / width, problem.channels().div_ceil(channels));
        let most_splits = (problem.chip.processors * self.resident() / channel_tiles).max(1);
        let splits = self.tiles().div_ceil(self.tiles().div_ceil(most_splits));
        let pass =
            Pass::new("depthwise", [channel_tiles, splits, 1], [lanes, cells.iter().product()]);
        let waiting = rows * columns * problem.expression.loaded_registers(width);
        let loads_early = waiting + problem.expression.held_registers(width) <= 40;

        let defines = problem.defines(width, lanes).with("RESIDENT", self.resident());
        let defines = defines.with("CELL_ROWS", rows).with("CELL_COLUMNS", columns);
        let defines =
            defines.with("IMAGES", cells[0]).with("DOWN", cells[1]).with("ACROSS", cells[2]);
        let defines = defines.with("IS_WHOLE", self.is_whole()).with("LOADS_EARLY", loads_early);
        let pass = Pass { shared_bytes: self.shared_bytes(), ..pass };
        problem.spec(defines, include_str!("tiles.cu"), pass, width)
    }
}

/// A thread's pixels: seven columns or four, whichever leaves fewer past the edge.
fn cell(problem: &Problem, width: usize) -> [usize; 3] {
    let ([_, height, length], stride) = (problem.walked(), problem.window.stride);
    let unit = if problem.pass == ConvPass::InputGradient { stride } else { 1 };
    let takes_seven = unit == 1 && length.next_multiple_of(7) <= length.next_multiple_of(4) * 9 / 8;
    let columns = if takes_seven { 7 } else { 4 };
    // With a stride, a patch of x is four times as large as its tile.
    let mut rows = if stride > unit { 1 } else { SUMS / width.max(2) / columns };
    while rows > unit && 8 * height.next_multiple_of(rows) > 9 * height {
        rows /= 2;
    }
    [1, rows, columns]
}
