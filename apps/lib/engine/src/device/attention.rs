//! Scaled dot-product attention (Vaswani et al., 2017) as one kernel, which never stores its scores.

use serde::{Deserialize, Serialize};

use super::Math;

/// For each head, `softmax(q · kᵀ / √width) · v`.
///
/// It reads `q` as `[batch, queries, heads * width]`, then `k` and `v` as `[batch, keys, heads * width]`,
/// and writes a result like `q`. Each has [rows](super::View::as_rows), and is finite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Attention {
    /// How many heads lie side by side in a row.
    pub heads: usize,
    /// Whether a fourth input, a dense `[batch, queries]`, says how many of the first keys each query
    /// sees. It sees at least one.
    pub limited: bool,
    /// What a back end may trade for speed.
    pub math: Math,
}

impl Attention {
    /// The widest head.
    pub const MOST_WIDTH: usize = 1024;
}
