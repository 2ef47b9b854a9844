//! Attention with grouped key heads, masks, a scale of its own and a bias, and the choice of its kernels.

use super::rules::*;
use super::{Attention, AttentionPass, Elementwise, FlashAttention, KernelOp, Op, ViewOp};
use crate::graph::Graph;
use crate::graph::node::Node;

/// Noise counts rows and keys in f32.
const MOST_DROPPED: usize = 1 << 24;
/// In f32, flash attention is there to save memory.
const MOST_STORED_F32_SCORES: usize = 1 << 28;
/// With fewer, as in decoding, most of flash attention's tiles would be empty.
const FEWEST_FLASH_QUERIES: usize = 16;

/// How [`Tensor::attend_with`] attends.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct AttentionSettings<'g> {
    /// How many heads lie side by side in a query.
    pub heads: usize,
    /// The same for keys and values. Each serves `heads / key_heads` neighbouring heads.
    pub key_heads: usize,
    /// What a query's product with a key is multiplied by; by default, `1 / √width`.
    pub scale: Option<f32>,
    /// How many of the first keys each query sees. It broadcasts to `[batch, queries]`.
    pub limits: Option<Tensor<'g>>,
    /// Whether the first query sees only the first key, the second two, and so on. That is faster
    /// than `limits` that say the same.
    pub is_causal: bool,
    /// Zero for a key that no query sees, such as padding. It broadcasts to `[batch, keys]`.
    pub key_mask: Option<Tensor<'g>>,
    /// Added to the scaled scores. It broadcasts to `[batch, heads, queries, keys]`, and minus
    /// infinity hides a key.
    pub bias: Option<Tensor<'g>>,
    /// The rate of [dropout](Tensor::dropout) of the weights that queries give to keys.
    pub dropout: f32,
    /// With more scores than this, a training step stores none and computes them again for its
    /// gradients. That takes heads of one width, at most 160, a positive scale and no bias. The default
    /// is zero in a [mixed](crate::Graph::mixed) graph, and otherwise 2²⁸.
    pub most_stored_scores: Option<usize>,
}

impl AttentionSettings<'_> {
    /// Plain attention with so many heads. Its fields can then be set.
    pub fn new(heads: usize) -> Self {
        AttentionSettings {
            heads,
            key_heads: heads,
            scale: None,
            limits: None,
            is_causal: false,
            key_mask: None,
            bias: None,
            dropout: 0.0,
            most_stored_scores: None,
        }
    }
}

impl<'g> Tensor<'g> {
    /// What these `[batch, queries, heads * width]` queries draw from `values`. The keys are
    /// `[batch, keys, key_heads * width]`, and so are the values, whose width may be another.
    /// A query that sees no key draws zeros.
    #[doc(alias = "scaled_dot_product_attention", alias = "gqa")]
    pub fn attend_with(self, [keys, values]: [Tensor<'g>; 2], with: AttentionSettings<'g>) -> Self {
        let operands = [self, keys, values];
        let Some(sizes) = Sizes::new(operands, with) else {
            let ([q, k, v], AttentionSettings { heads, key_heads, .. }) =
                (operands.map(Tensor::shape), with);
            return self.graph.fail(format!(
                "attend_with: queries of {q:?}, keys of {k:?} and values of {v:?} do not make \
                 {heads} heads and {key_heads} key heads"
            ));
        };
        let Sizes { batch, queries, length, width, value_width, .. } = sizes;
        let scores = [batch, with.heads, queries, length];
        for (role, given, wanted) in [
            ("limits", with.limits, &[batch, queries][..]),
            ("a mask", with.key_mask, &[batch, length]),
            ("a bias", with.bias, &scores),
        ] {
            if let Some(given) = given.filter(|given| !given.broadcasts_to(wanted)) {
                let own = given.shape();
                let fault = format!("attend_with: {role} of {own:?} cannot fill {wanted:?}");
                return self.graph.fail(fault);
            }
        }
        let (rows, rate) = (batch * with.heads * queries, with.dropout);
        if rate != 0.0 && !((0.0..1.0).contains(&rate) && rows.max(length) <= MOST_DROPPED) {
            return self.graph.fail(format!(
                "attend_with: scores of {scores:?} cannot drop out at a rate of {rate}; that must be \
                 from 0 up to 1, with at most 2^24 rows and keys"
            ));
        }
        let fits = |most_width| with.bias.is_none() && width == value_width && width <= most_width;
        let usual_most =
            if self.graph.operand_type().is_half() { 0 } else { MOST_STORED_F32_SCORES };
        let is_flash = rows.saturating_mul(length) > with.most_stored_scores.unwrap_or(usual_most)
            && fits(FlashAttention::MOST_WIDTH)
            && with.scale.is_none_or(|scale| scale > 0.0);
        let trained =
            if is_flash { sizes.flash(operands, with) } else { sizes.decompose(operands, with) };
        let is_fusable = rate == 0.0 && with.key_mask.is_none() && fits(Attention::MOST_WIDTH);
        if !is_fusable || (is_flash && self.prefers_flash_attention(with.heads)) {
            return trained;
        }
        let choices = [trained, sizes.fuse(operands, with)];
        self.graph.push(Elementwise::IfTrained, &choices, trained.shape())
    }

    /// Whether these queries take flash attention in inference too. It alone has 16-bit products.
    pub(super) fn prefers_flash_attention(self, heads: usize) -> bool {
        self.graph.operand_type().is_half()
            && self.length(Axis(1)) >= FEWEST_FLASH_QUERIES
            && self.length(Axis::CHANNEL) / heads <= FlashAttention::MOST_WIDTH
    }

    /// The sequences of which these are some columns, and where those start.
    fn as_columns(self) -> Option<(Tensor<'g>, usize)> {
        let part = self.before_reshapes();
        let Node { op: Op::View(ViewOp::Slice { axis, start }), shape, .. } = part.node() else {
            return None;
        };
        if shape[axis..] != self.shape()[2..] {
            return None;
        }
        let shape = [&self.shape()[..2], &[part.input(0).length(Axis::CHANNEL)]].concat();
        let whole = part.input(0).before_reshapes();
        let (op, inputs, dtype) = (Op::View(ViewOp::Reshape), vec![whole.id], whole.dtype());
        let fits = whole.shape() == shape;
        Some((
            if fits { whole } else { self.graph.shared(Node { op, inputs, shape, dtype }) },
            start,
        ))
    }

    fn before_reshapes(self) -> Self {
        let is_reshaped = self.node().op == Op::View(ViewOp::Reshape);
        if is_reshaped { self.input(0).before_reshapes() } else { self }
    }
}

/// Queries, keys and values that are columns of one projection, as plain slices of it, with one slice
/// for both keys and values. Their gradients are then written straight into the projection's.
fn in_projection(operands @ [q, k, v]: [Tensor; 3]) -> [Tensor; 3] {
    let [queries, keys, values] = operands.map(Tensor::as_columns);
    let slice = |(whole, start), width| Tensor::narrow(whole, Axis::CHANNEL, start..start + width);
    let q = queries.map_or(q, |queries| slice(queries, q.length(Axis::CHANNEL)));
    let width = k.length(Axis::CHANNEL);
    match (keys, values) {
        (Some(keys), Some(values)) if (keys.0.id, keys.1 + width) == (values.0.id, values.1) => {
            let both = slice(keys, 2 * width);
            [q, both, both]
        }
        _ => [q, k, v],
    }
}

#[derive(Clone, Copy)]
struct Sizes {
    batch: usize,
    queries: usize,
    /// How many keys there are.
    length: usize,
    key_heads: usize,
    /// The heads that share a key head.
    group: usize,
    width: usize,
    value_width: usize,
}

impl Sizes {
    fn new(operands: [Tensor; 3], with: AttentionSettings) -> Option<Sizes> {
        let [q, k, v] = operands.map(|operand| <[usize; 3]>::try_from(operand.shape()).ok());
        let ([batch, queries, features], k, v, key_heads) = (q?, k?, v?, with.key_heads);
        let part = |all: usize, parts| (all.checked_rem(parts)? == 0).then(|| all / parts);
        let (width, value_width) = (part(features, with.heads)?, part(v[2], key_heads)?);
        let (group, length) = (part(with.heads, key_heads)?, k[1]);
        (k == [batch, length, key_heads * width] && v[..2] == k[..2]).then_some(Sizes {
            batch,
            queries,
            length,
            key_heads,
            group,
            width,
            value_width,
        })
    }

    fn usual_scale(self) -> f32 {
        (self.width as f32).sqrt().recip()
    }

    /// How many of the first keys each query sees, for the forms that know no other way to be causal.
    fn limits<'g>(self, graph: &'g Graph, with: AttentionSettings<'g>) -> Option<Tensor<'g>> {
        let causal = with.is_causal.then(|| graph.count_to(self.queries) + 1.0);
        with.limits.into_iter().chain(causal).reduce(Tensor::minimum)
    }

    /// With [`Tensor::attend`], to which the heads of a group are more queries of one head. So no
    /// key or value is copied, and each is read once for its whole group.
    fn fuse<'g>(self, [q, k, v]: [Tensor<'g>; 3], with: AttentionSettings<'g>) -> Tensor<'g> {
        let Sizes { batch, queries, key_heads, group, width, .. } = self;
        let factor = with.scale.map_or(1.0, |scale| scale / self.usual_scale());
        let q = if (factor - 1.0).abs() <= 2.0 * f32::EPSILON { q } else { q * factor };
        let given = self.limits(q.graph, with);
        let limits =
            given.map(|limits| limits.broadcast(&[batch, queries]).reshape(&[batch, queries, 1]));
        let y = if group == 1 {
            q.attend([k, v], key_heads, given)
        } else {
            let swap = |x: Tensor<'g>, [outer, inner]: [usize; 2], shape: &[usize]| {
                let x = x.reshape(&[batch, queries, outer, inner, width]);
                x.permute(&[0, 1, 3, 2, 4]).reshape(shape)
            };
            let limits = limits.map(|limits| {
                limits.broadcast(&[batch, queries, group]).reshape(&[batch, queries * group])
            });
            let folded = swap(q, [key_heads, group], &[batch, queries * group, key_heads * width]);
            swap(folded.attend([k, v], key_heads, limits), [group, key_heads], &q.shape())
        };
        // That kernel shows every query at least one key.
        with.limits
            .and(limits)
            .map_or(y, |limits| y.when(-limits.less(y.graph.constant(1.0)) + 1.0))
    }

    /// As one kernel that has gradients.
    fn flash<'g>(self, operands: [Tensor<'g>; 3], with: AttentionSettings<'g>) -> Tensor<'g> {
        let (Sizes { batch, queries, length, key_heads, .. }, heads) = (self, with.heads);
        let (graph, scale) = (operands[0].graph, with.scale.unwrap_or(self.usual_scale()));
        let list = |list: Tensor<'g>, shape: &[usize]| {
            if list.shape() == shape { list.float() } else { list.expand(shape).once() }
        };
        let rows = [batch, queries, heads];
        let lists = [
            with.limits.map(|limits| list(limits, &[batch, queries])),
            with.key_mask.map(|mask| list(mask, &[batch, length])),
            (with.dropout != 0.0).then(|| graph.row_seeds(&rows).reshape(&rows)),
        ];
        let (pass, math) = (AttentionPass::Forward, Math::default());
        let op = FlashAttention {
            causal: with.is_causal,
            limited: with.limits.is_some(),
            masked: with.key_mask.is_some(),
            ..FlashAttention::new(pass, [heads, key_heads], scale, with.dropout, math)
        };
        let matrices = in_projection(operands.map(Tensor::float));
        let inputs = Vec::from_iter(matrices.into_iter().chain(lists.into_iter().flatten()));
        graph.push(KernelOp::FlashAttention(op), &inputs, operands[0].shape())
    }

    /// As matmuls and a softmax, whose scores are stored.
    fn decompose<'g>(self, [q, k, v]: [Tensor<'g>; 3], with: AttentionSettings<'g>) -> Tensor<'g> {
        let Sizes { batch, queries, length, key_heads, group, value_width, .. } = self;
        let (graph, heads, matrices) = (q.graph, with.heads, batch * key_heads);
        let by_head = |x: Tensor<'g>, heads: usize, rows: usize| {
            let x = x.split_last_axis(heads).permute(&[0, 2, 1, 3]);
            x.reshape(&[matrices, rows, x.length(Axis::CHANNEL)])
        };
        let [k, v] = [k, v].map(|x| by_head(x, key_heads, length));
        let products = by_head(q, heads, group * queries).matmul_transposed(k);
        let scale = with.scale.unwrap_or(self.usual_scale());
        let mut scores = products.reshape(&[batch, heads, queries, length]) * scale;
        scores = with.bias.map_or(scores, |bias| scores + bias);
        if let Some(limits) = self.limits(graph, with) {
            let limits = limits.broadcast(&[batch, queries]).reshape(&[batch, 1, queries, 1]);
            let is_hidden = limits.less(graph.count_to(length) + 1.0);
            scores = is_hidden.select(graph.constant(f32::NEG_INFINITY), scores);
        }
        if let Some(mask) = with.key_mask {
            let mask = mask.float().broadcast(&[batch, length]).reshape(&[batch, 1, 1, length]);
            scores = mask.select(scores, graph.constant(f32::NEG_INFINITY));
        }
        let weights = scores.masked_softmax().dropout(with.dropout);
        let y = weights.reshape(&[matrices, group * queries, length]).matmul(v);
        let y = y.reshape(&[batch, heads, queries, value_width]).permute(&[0, 2, 1, 3]);
        y.reshape(&[batch, queries, heads * value_width])
    }
}
