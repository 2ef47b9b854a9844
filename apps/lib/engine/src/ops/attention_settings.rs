//! Attention with grouped key heads, a scale of its own and a bias.

use super::rules::*;
use super::{Attention, AttentionPass, Elementwise, FlashAttention, KernelOp};

/// Noise counts rows and keys in f32.
const MOST_DROPPED: usize = 1 << 24;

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
    /// Added to the scaled scores. It broadcasts to `[batch, heads, queries, keys]`, and minus
    /// infinity hides a key.
    pub bias: Option<Tensor<'g>>,
    /// The rate of [dropout](Tensor::dropout) of the weights that queries give to keys.
    pub dropout: f32,
    /// With more scores than this, 2²⁸ by default, a training step stores none and computes them again
    /// for its gradients. That takes heads of one width, at most 160, and no bias.
    pub most_stored_scores: usize,
}

impl AttentionSettings<'_> {
    /// Plain attention with so many heads. Its fields can then be set.
    pub fn new(heads: usize) -> Self {
        let (scale, limits, bias) = (None, None, None);
        let (key_heads, dropout, most_stored_scores) = (heads, 0.0, 1 << 28);
        AttentionSettings { heads, key_heads, scale, limits, bias, dropout, most_stored_scores }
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
        for (role, given, wanted) in
            [("limits", with.limits, &[batch, queries][..]), ("a bias", with.bias, &scores)]
        {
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
        let seeds = (rate != 0.0).then(|| self.graph.row_seeds(&scores[..3]));
        let fits = |most_width| with.bias.is_none() && width == value_width && width <= most_width;
        let are_many = rows.saturating_mul(length) > with.most_stored_scores;
        let trained = if are_many && fits(FlashAttention::MOST_WIDTH) {
            sizes.flash(operands, seeds, with)
        } else {
            sizes.decompose(operands, seeds, with)
        };
        if seeds.is_some() || !fits(Attention::MOST_WIDTH) {
            return trained;
        }
        let choices = [trained, sizes.fuse(operands, with)];
        self.graph.push(Elementwise::IfTrained, &choices, trained.shape())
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

    /// With [`Tensor::attend`], to which the heads of a group are more queries of one head. So no
    /// key or value is copied, and each is read once for its whole group.
    fn fuse<'g>(self, [q, k, v]: [Tensor<'g>; 3], with: AttentionSettings<'g>) -> Tensor<'g> {
        let Sizes { batch, queries, key_heads, group, width, .. } = self;
        let factor = with.scale.map_or(1.0, |scale| scale / self.usual_scale());
        let q = if (factor - 1.0).abs() <= 2.0 * f32::EPSILON { q } else { q * factor };
        let limits = with
            .limits
            .map(|limits| limits.broadcast(&[batch, queries]).reshape(&[batch, queries, 1]));
        let y = if group == 1 {
            q.attend([k, v], key_heads, with.limits)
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
        limits.map_or(y, |limits| y.when(-limits.less(y.graph.constant(1.0)) + 1.0))
    }

    /// As one kernel that has gradients. `seeds` are for dropout, as `[batch, heads, queries, 1]`.
    fn flash<'g>(
        self,
        [q, k, v]: [Tensor<'g>; 3],
        seeds: Option<Tensor<'g>>,
        with: AttentionSettings<'g>,
    ) -> Tensor<'g> {
        let (Sizes { batch, queries, key_heads, .. }, graph, heads) = (self, q.graph, with.heads);
        let limits = with.limits.unwrap_or(graph.constant(f32::INFINITY));
        let seeds = seeds.map_or(graph.constant(0.0), |seeds| {
            seeds.reshape(&[batch, heads, queries]).permute(&[0, 2, 1])
        });
        let lists = [limits.expand(&[batch, queries]), seeds.expand(&[batch, queries, heads])];
        let (pass, scale) = (AttentionPass::Forward, with.scale.unwrap_or(self.usual_scale()));
        let op =
            FlashAttention::new(pass, [heads, key_heads], scale, with.dropout, Math::default());
        let operands = [&[q, k, v].map(Tensor::float)[..], &lists].concat();
        graph.push(KernelOp::FlashAttention(op), &operands, q.shape())
    }

    /// As matmuls and a softmax, whose scores are stored.
    fn decompose<'g>(
        self,
        [q, k, v]: [Tensor<'g>; 3],
        seeds: Option<Tensor<'g>>,
        with: AttentionSettings<'g>,
    ) -> Tensor<'g> {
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
        if let Some(limits) = with.limits {
            let limits = limits.broadcast(&[batch, queries]).reshape(&[batch, 1, queries, 1]);
            let is_hidden = limits.less(graph.count_to(length) + 1.0);
            scores = is_hidden.select(graph.constant(f32::NEG_INFINITY), scores);
        }
        let mut weights = scores.masked_softmax();
        if let Some(seeds) = seeds {
            weights = weights.dropout_by(seeds.noise(length), with.dropout);
        }
        let y = weights.reshape(&[matrices, group * queries, length]).matmul(v);
        let y = y.reshape(&[batch, heads, queries, value_width]).permute(&[0, 2, 1, 3]);
        y.reshape(&[batch, queries, heads * value_width])
    }
}
