//! Specialises `tiles.cu` or, where that does not fit, `rows.cu`.

pub mod flash;

use super::spec::{
    Chip, Defines, FRAGMENT_SOURCE, LaunchSpec, MMA_SOURCE, Pass, THREADS, pack_width,
};
use crate::kernel::{Attention, Kernel};

/// A warp keeps its queries and results in registers.
const WIDEST_TILED_HEAD: usize = 160;
/// With fewer queries, most of a tile would be empty.
const FEWEST_TILED_QUERIES: usize = 5;
const WARP_QUERIES: usize = 16;
const POWER_SOURCE: &str = include_str!("../power.cu");

pub fn spec(attention: Attention, kernel: &Kernel, chip: Chip) -> LaunchSpec {
    let Attention { heads, limited, math } = attention;
    let (inputs, last) = (&kernel.inputs, kernel.inputs.len());
    let views = [&inputs[0], &inputs[1], &inputs[2], &kernel.outputs[0]]
        .map(|view| view.as_rows().expect("the kernel was validated"));
    let (batch, queries, keys) = (inputs[0].shape[0], inputs[0].shape[1], inputs[1].shape[1]);
    let dtype = views[0].dtype;
    let head = views[0].shape[1] / heads;
    let defines = Defines::new(2).element(dtype).with("HEAD", head).with("LIMITED", limited);
    let shared = include_str!("attention.cu");

    let tile_keys = if head <= 64 { 64 } else { 32 };
    let shared_bytes = 4 * tile_keys * (head * dtype.size() + 16);
    let tiles_fit = chip.has_tf32()
        && head % 8 == 0
        && head <= WIDEST_TILED_HEAD
        && pack_width(&views) * dtype.size() == 16
        && shared_bytes <= chip.shared_bytes;
    let (source, pass) = if tiles_fit && queries >= FEWEST_TILED_QUERIES {
        let blocks = |warps: usize| batch * heads * queries.div_ceil(warps * WARP_QUERIES);
        let warps = if blocks(8) >= 2 * chip.processors { 8 } else { 4 };
        let defines = defines
            .with("KEYS", tile_keys)
            .with("WARPS", warps)
            .with("EXACT", !math.tf32 && !dtype.is_half());
        let pass = Pass::new("attention", [blocks(warps), 1, 1], [32 * warps, 1]);
        let files = [MMA_SOURCE, shared, FRAGMENT_SOURCE, POWER_SOURCE, include_str!("tiles.cu")];
        (defines.source(&files), Pass { shared_bytes, ..pass })
    } else {
        let pass = Pass::new("attention", [batch * heads * queries, 1, 1], [THREADS, 1]);
        (defines.source(&[shared, include_str!("rows.cu")]), pass)
    };
    let numbers = [&[heads, queries, keys][..], &views.map(|view| view.strides[0])].concat();
    LaunchSpec::new(source, pass, &[0, 1, 2, last - 1, last], &numbers)
}
