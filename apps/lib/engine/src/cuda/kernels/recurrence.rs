//! Specialises `recurrence.cu`, for layers whose recurrent weights fit on the chip.

use super::spec::{Chip, Defines, LaunchSpec, MMA_SOURCE, Pass, THREADS};
use crate::kernel::Recurrence;

/// The cells of a block, and the terms of a chunk.
const CHUNK: usize = 16;
const WARPS: usize = THREADS / 32;
/// By the number of tiles of eight sequences: the chunks of weights, and of the state, that registers
/// have room for.
const IN_REGISTERS: [[usize; 2]; 4] = [[5, 4], [4, 2], [3, 1], [3, 1]];

/// None if the layer needs more blocks, or more memory in each, than can run at once.
pub fn spec(Recurrence { time, batch, cells }: Recurrence, chip: Chip) -> Option<LaunchSpec> {
    let is_indexable = (time * batch).checked_mul(4 * cells)? <= i32::MAX as usize;
    let across = cells / CHUNK;
    if !chip.has_tf32() || cells % CHUNK != 0 || across > chip.processors || !is_indexable {
        return None;
    }
    let tiles = batch.div_ceil(8 * (chip.processors / across));
    let grid = [across, batch.div_ceil(8 * tiles), 1];
    let chunks = across.div_ceil(WARPS);
    let [held, ring] = IN_REGISTERS.get(tiles - 1)?.map(|room| room.min(chunks));

    let chunk_bytes = 4 * CHUNK * CHUNK * size_of::<f32>();
    let partial_bytes = 4 * CHUNK * 8 * tiles * size_of::<f32>();
    let shared_bytes = WARPS * ((chunks - held) * chunk_bytes + partial_bytes);
    let pass = |function| Pass::new(function, grid, [THREADS, 1]);
    let defines = Defines::new(4).with("CELLS", cells).with("TILES", tiles);
    let defines = defines.with("HELD", held).with("RING", ring);
    let steps = Pass { shared_bytes, is_cooperative: true, ..pass("recurrence") };
    (shared_bytes <= chip.shared_bytes).then(|| LaunchSpec {
        source: defines.source(&[MMA_SOURCE, include_str!("recurrence.cu")]),
        passes: vec![pass("recurrence_start"), steps],
        operands: (0..6).collect(),
        numbers: vec![time, batch],
        workspace_bytes: 2 * grid[1] * 8 * tiles * cells * size_of::<f32>(),
    })
}
