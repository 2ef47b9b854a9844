//! Specialises `flash.cu`.

use super::{FRAGMENT_SOURCE, WARP_QUERIES};
use crate::cuda::kernels::spec::{
    Chip, Defines, LaunchSpec, NOISE_SOURCE, Pass, TF32_SOURCE, pack_width,
};
use crate::device::DType;
use crate::kernel::{AttentionPass, FlashAttention, Kernel};

/// What the kernel declares for each column, beside its tiles.
const QUERY_BYTES: usize = 16;

pub fn spec(attention: FlashAttention, kernel: &Kernel, chip: Chip) -> LaunchSpec {
    let FlashAttention { pass, heads, key_heads, scale, dropout, math } = attention;
    // `dy`, `y`, the logs, the deltas and the result. What a pass lacks is another operand, unused.
    let [dy, y, logs, deltas, result] = match pass {
        AttentionPass::Forward => [0, 0, 6, 6, 5],
        AttentionPass::QueryGradient => [5, 7, 6, 9, 8],
        AttentionPass::KeyGradient => [5, 0, 6, 7, 8],
    };
    let views = Vec::from_iter(kernel.operands());
    let matrices = [0, 1, 2, dy, y, result]
        .map(|operand| views[operand].as_rows().expect("the kernel was validated"));
    let (batch, queries, keys) = (views[0].shape[0], views[0].shape[1], views[1].shape[1]);
    let (dtype, head) = (views[0].dtype, views[0].shape[2] / heads);

    let is_native = dtype.is_half() && chip.has_tf32();
    let depth = head.next_multiple_of(if is_native { 16 } else { 8 });
    // A thread's scores and sums must fit in its registers.
    let columns = if is_native && depth <= 64 { 64 } else { 32 };
    let own_tiles = if pass == AttentionPass::Forward { 1 } else { 2 };
    let bytes = |warps: usize| {
        let rows = 2 * columns + own_tiles * warps * WARP_QUERIES;
        rows * (depth * dtype.size() + 16)
    };
    let fits = |&warps: &usize| bytes(warps) + columns * QUERY_BYTES <= chip.shared_bytes;
    let warps = [4, 2].into_iter().find(fits).unwrap_or(1);
    let (owners, rows) =
        if pass == AttentionPass::KeyGradient { (key_heads, keys) } else { (heads, queries) };
    let blocks = batch * owners * rows.div_ceil(warps * WARP_QUERIES);

    let width = pack_width(&matrices.each_ref().map(|view| view.split_last(head)));
    let defines = Defines::new(width)
        .element(dtype)
        .with("HEAD", head)
        .with("DEPTH", depth)
        .with("COLUMNS", columns)
        .with("WARPS", warps)
        .with("DROPS", dropout != 0.0)
        .with("EXACT", chip.has_tf32() && !math.tf32 && !dtype.is_half())
        .with("FORWARD", pass == AttentionPass::Forward)
        .with("QUERY_GRADIENT", pass == AttentionPass::QueryGradient)
        .with("KEY_GRADIENT", pass == AttentionPass::KeyGradient);
    let half = if dtype == DType::F16 { r#""f16""# } else { r#""bf16""# };
    let (defines, products) = match is_native {
        true => (defines.with("HALF", half), include_str!("flash_half.cu")),
        false => (defines, include_str!("flash_tf32.cu")),
    };
    let source = defines.source(&[
        if chip.has_tf32() { TF32_SOURCE } else { include_str!("shuffles.cu") },
        NOISE_SOURCE,
        FRAGMENT_SOURCE,
        include_str!("flash_layout.cu"),
        products,
        include_str!("flash.cu"),
    ]);
    let launch = Pass::new("flash_attention", [blocks, 1, 1], [32 * warps, 1]);
    let [kept, boost] = attention.keeping();
    let numbers = [
        &matrices.map(|view| view.strides[0])[..],
        &[heads, key_heads, queries, keys],
        &[scale.0, kept, boost].map(|float| float.to_bits() as usize),
    ];
    let operands = [0, 1, 2, 3, 4, dy, y, logs, deltas, result];
    LaunchSpec::new(
        source,
        Pass { shared_bytes: bytes(warps), ..launch },
        &operands,
        &numbers.concat(),
    )
}
