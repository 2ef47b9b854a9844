//! The shapes of tile that are worth trying on a problem.

use super::problem::{Factor, Form, Problem};
use super::tile::{SLAB, Tile};
use crate::cuda::kernels::spec::Chip;

const SIDES: [usize; 6] = [16, 32, 48, 64, 96, 128];
const NARROW_SIDES: [usize; 4] = [16, 32, 48, 64];

/// The side, of those offered, that covers `length` at least cost. Each tile also costs something,
/// as the other operand is read again for it.
fn fitting(length: usize, sides: &[usize]) -> usize {
    let cost = |&side: &usize| length.div_ceil(side) * (side + 24);
    sides.iter().copied().min_by_key(cost).expect("there are sides to choose from")
}

/// The warps along a side.
fn halves(side: usize) -> usize {
    if side >= 64 { 2 } else { 1 }
}

fn suits_warpgroups(problem: &Problem, chip: Chip) -> bool {
    let suits = |factor: &Factor| match problem.dtype.is_half() {
        true => factor.width == 8 || factor.is_aligned,
        // `wgmma` would truncate f32, so the copy engine must round it on the way.
        false => factor.is_aligned && factor.form == Form::Plain && !factor.deep,
    };
    chip.has_warpgroups() && problem.factors.iter().all(suits)
}

/// For blocks that each sum all the terms.
pub fn whole(problem: &Problem, chip: Chip) -> Vec<Tile> {
    let blocks = |tile: &Tile| tile.counts(problem).iter().product::<usize>();
    let [mut tiles, persistent, small] = match suits_warpgroups(problem, chip) {
        _ if problem.halo > 0 => whole_with_halo(problem),
        true => whole_for_warpgroups(problem),
        false => whole_for_warps(problem),
    };
    tiles.retain(|tile| 2 * blocks(tile) >= chip.processors);
    // The places of patches would have to be worked out again at every step.
    let goes_far =
        |tile: &Tile| problem.factors[0].form == Form::Plain && blocks(tile) >= 4 * chip.processors;
    tiles.extend(persistent.into_iter().filter(goes_far).map(Tile::persistent));
    // Small problems need every processor, and a short way through their terms.
    let is_small = |tile: &Tile| blocks(tile) <= tile.size[0] / 8 * chip.processors;
    tiles.extend(small.into_iter().filter(is_small));
    tiles.dedup();
    tiles
}

/// Tiles for large problems, for persistent blocks, and for small problems.
fn whole_for_warps(&Problem { n, k, dtype, .. }: &Problem) -> [Vec<Tile>; 3] {
    let (wide, narrow) = (fitting(n, &SIDES), fitting(n, &NARROW_SIDES));
    // The terms in 64 bytes.
    let unit = 64 / dtype.size();
    let (terms, stages) = if k < 6 * unit { (unit, 3) } else { (2 * unit, 2) };
    let tile = Tile::of_warps;
    let large = vec![
        tile([128, wide, terms], [4, halves(wide), 1], 3),
        tile([128, narrow, terms], [4, 1, 1], stages),
        tile([64, wide, terms], [4 / halves(wide), halves(wide), 1], 3),
    ];
    [large, vec![narrow_persistent(narrow, k, unit)], small_for_warps(narrow, unit)]
}

fn whole_with_halo(&Problem { n, k, dtype, halo, .. }: &Problem) -> [Vec<Tile>; 3] {
    // Wider layers are bound by arithmetic, and wider images would leave a tile mostly halo.
    if n * k > 64 * 64 || halo > 128 {
        return Default::default();
    }
    // The terms of one instruction.
    let unit = 32 / dtype.size();
    let terms = if k <= 4 * unit { k.next_multiple_of(unit) } else { 2 * unit };
    let (narrow, tile) = (fitting(n, &NARROW_SIDES), Tile::of_warps);
    let large = [8, 4].map(|warps| tile([32 * warps, narrow, terms], [warps, 1, 1], 2));
    let small = (halo <= 32).then(|| tile([64, narrow.min(32), terms], [4, 1, 3], 3));
    [large.into(), Vec::new(), small.into_iter().collect()]
}

fn narrow_persistent(columns: usize, k: usize, unit: usize) -> Tile {
    let terms = k.next_power_of_two().clamp(unit / 2, unit);
    Tile::of_warps([128, columns, terms], [4, halves(columns), 1], 4)
}

fn small_for_warps(columns: usize, unit: usize) -> Vec<Tile> {
    vec![
        Tile::of_warps([64, columns, 2 * unit], [2, halves(columns), 2], 4),
        Tile::of_warps([32, columns.min(32), 4 * unit], [2, 1, 4], 3),
    ]
}

fn whole_for_warpgroups(&Problem { n, k, factors, dtype, .. }: &Problem) -> [Vec<Tile>; 3] {
    let [wide, narrow] = match factors[1].deep {
        true => [fitting(n, &[SLAB, 2 * SLAB]), SLAB],
        false => [fitting(n, &SIDES), fitting(n, &NARROW_SIDES)],
    };
    // The terms in 64 bytes.
    let unit = 64 / dtype.size();
    let tile = |[rows, columns]: [usize; 2], stages| {
        Tile::of_warpgroups([rows, columns, 2 * unit], stages)
    };
    let steps = k.div_ceil(2 * unit);
    let mut large = vec![tile([128, wide], steps.clamp(2, 3))];
    let columns = fitting(n, &NARROW_SIDES);
    if factors[0].form != Form::Plain && k < 2 * SLAB {
        large.push(Tile::of_warps([128, columns, SLAB], [4, 1, 1], 3));
    }
    // If the steps divide the stages, the second factor's pieces stay where they are.
    let stages = if steps <= 2 { 2 } else { 3 };
    let mut persistent = vec![tile([64, wide], stages)];
    persistent.extend((!dtype.is_half()).then(|| tile([128, narrow], stages)));
    if k.min(n) > 4 * SLAB {
        // Such a layer is bound by arithmetic, which these small tiles are slow at.
        persistent.clear();
    } else if k < 2 * unit || n < SLAB {
        persistent.push(narrow_persistent(columns, k, unit));
    }
    let small = vec![tile([64, narrow], steps.clamp(2, 4)), small_for_warps(columns, unit)[1]];
    [large, persistent, small]
}

/// For blocks that share out the terms.
pub fn split(problem: &Problem, chip: Chip) -> Vec<Tile> {
    let Problem { m, n, dtype, .. } = *problem;
    let size = |sides: &[usize]| [fitting(m, sides), fitting(n, sides)];
    let of_warps = |[rows, columns]: [usize; 2]| {
        let across = halves(columns) * if (rows, columns) == (128, 128) { 2 } else { 1 };
        let deep = (4 / (halves(rows) * across)).max(1);
        Tile::of_warps([rows, columns, 128 / dtype.size()], [halves(rows), across, deep], 3)
    };
    let mut tiles = vec![of_warps(size(&SIDES)), of_warps(size(&NARROW_SIDES))];
    if suits_warpgroups(problem, chip) {
        tiles.truncate(usize::from(m.min(n) < SLAB));
        let [rows, columns] = size(&[SLAB, 2 * SLAB]);
        tiles.push(Tile::of_warpgroups([rows, columns, SLAB], 3));
    }
    tiles.dedup();
    tiles
}
