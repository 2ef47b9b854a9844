//! Specialises `outputs.cu`.

use super::{SIDE, span};
use crate::cuda::kernels::map::expression;
use crate::cuda::kernels::matmul::epilogue::Epilogue;
use crate::cuda::kernels::matmul::problem::{Images, Problem};
use crate::cuda::kernels::matmul::tile::Tile;
use crate::cuda::kernels::spec::{Chip, LaunchSpec, Pass};

const WARPGROUP: usize = 128;
/// With more, too few warpgroups would have room for their results.
const MOST_COLUMNS: usize = 64;
/// With more, a matmul is bound by arithmetic, which so few columns are slow at.
const MOST_MATMUL_TERMS: usize = 256;

/// A block at work on a problem. Its tile has a square for each warpgroup.
#[derive(Clone, Copy)]
struct Block<'a> {
    tile: Tile,
    problem: &'a Problem,
    images: &'a Images,
    epilogue: &'a Epilogue,
}

pub fn specs(problem: &Problem, epilogue: &Epilogue, chip: Chip) -> Vec<LaunchSpec> {
    let as_image = problem.as_image(SIDE);
    let (problem, size) = as_image.as_ref().map_or((problem, 3), |image| (image, 1));
    let images = super::images(problem, size, chip);
    let Some(images) = images.filter(|images| may_win(problem, images, chip)) else {
        return Vec::new();
    };

    let fitting = |columns| Block::largest(problem, images, epilogue, columns, chip);
    let widest = problem.n.div_ceil(problem.n.div_ceil(MOST_COLUMNS)).next_multiple_of(8);
    let Some(wide) = fitting(widest) else { return Vec::new() };
    // With few squares, fetching the filters takes most of the time, so more blocks should share that.
    let a_third = (problem.n / 3 / 8 * 8).clamp(8, MOST_COLUMNS / 2);
    let is_small = size > 1 && super::count(images) < 2 * chip.processors;
    let narrow = fitting(a_third).filter(|_| is_small && a_third < widest);
    [wide].into_iter().chain(narrow).map(|block| block.spec(chip)).collect()
}

/// A block fills a processor's shared memory, so on few squares tiles are kinder to other streams.
fn may_win(problem: &Problem, images: &Images, chip: Chip) -> bool {
    let (is_half, rounds) = (problem.dtype.is_half(), super::count(images) / chip.processors);
    match images.window.size {
        // In TF32 a deep factor can reach `wgmma` only through registers, as filters do here.
        1 => !is_half && problem.factors[1].deep && problem.k <= MOST_MATMUL_TERMS && rounds > 0,
        _ => problem.n <= 2 * MOST_COLUMNS && (!is_half || rounds >= 4),
    }
}

impl<'a> Block<'a> {
    /// With as many warpgroups as fit beside the filters of so many columns, and then as many stages.
    fn largest(
        problem: &'a Problem,
        images: &'a Images,
        epilogue: &'a Epilogue,
        columns: usize,
        chip: Chip,
    ) -> Option<Block<'a>> {
        // An instruction takes 32 bytes of a pixel. A piece takes them all, or else an even share that
        // makes a swizzled row.
        let bytes = (images.source[3] * problem.dtype.size()).next_multiple_of(32);
        let share = [128, 64, 32].into_iter().find(|&row| bytes.is_multiple_of(row))?;
        let piece = if bytes <= 128 { bytes } else { share };
        let (terms, pieces) = (piece / problem.dtype.size(), bytes / piece);
        let with_groups = |groups: usize| {
            let size = [groups * SIDE * SIDE, columns, terms];
            (pieces.min(2)..=(pieces + 1).min(4)).rev().map(move |it| Tile::of_warpgroups(size, it))
        };
        let tiles = [4, 3, 2].into_iter().flat_map(with_groups);
        let mut blocks = tiles.map(|tile| Block { tile, problem, images, epilogue });
        blocks.find(|block| block.shared_bytes() <= chip.shared_bytes)
    }

    fn groups(&self) -> usize {
        self.tile.threads() / WARPGROUP
    }

    fn row_bytes(&self) -> usize {
        (self.tile.size[2] * self.problem.dtype.size()).next_power_of_two()
    }

    /// After the pieces and the filters.
    fn result_start(&self) -> usize {
        let Tile { size: [_, columns, terms], stages, .. } = self.tile;
        let pieces = self.groups()
            * stages
            * span(self.images).pow(2).next_multiple_of(8)
            * self.row_bytes();
        let filter = self.images.window.size.pow(2) * self.images.source[3].next_multiple_of(terms);
        pieces + columns * filter * self.problem.dtype.size()
    }

    fn barriers_start(&self) -> usize {
        let end = self.result_start() + self.tile.result_bytes(self.epilogue.handed);
        end.max(self.epilogue.final_bytes(self.tile))
    }

    fn shared_bytes(&self) -> usize {
        self.barriers_start() + 8 * self.groups() * self.tile.stages
    }

    fn spec(&self, chip: Chip) -> LaunchSpec {
        let Block { tile, problem, images, epilogue } = *self;
        let defines = tile
            .defines(problem, epilogue.defines(), epilogue.handed)
            .with("TEAM", WARPGROUP)
            .with("ROW_BYTES", self.row_bytes())
            .with("RESULT_AT", self.result_start())
            .with("EXTRA_AT", self.barriers_start());
        let own = [include_str!("../epilogue.cu"), super::SOURCE, include_str!("outputs.cu")];
        let files = [&[expression::SOURCE][..], &tile.files(), &own].concat();
        let source = tile.with_wgmma(defines, problem.dtype, [false; 2]).source(&files);

        let column_tiles = tile.counts(problem)[1];
        let row_blocks = (chip.processors / column_tiles).clamp(1, super::count(images));
        let piece = [1, span(images), span(images), self.row_bytes() / problem.dtype.size()];
        let pass = Pass {
            shared_bytes: self.shared_bytes(),
            tensor_maps: [
                Some(problem.factors[0].tensor_map(problem.dtype, &images.source, &piece)),
                None,
            ],
            ..Pass::new("matmul", [row_blocks * column_tiles, 1, 1], [tile.threads(), 1])
        };
        epilogue.spec(source, pass, problem, row_blocks)
    }
}
