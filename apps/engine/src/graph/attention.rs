//! Attention between sequences, which are `[batch, length, features]`.

use super::Tensor;
use super::node::Op;
use crate::device::Attention;

impl<'g> Tensor<'g> {
    /// What these queries draw from `values`, with the features shared among `heads`.
    ///
    /// `limits` broadcasts to `[batch, queries]`, and says how many of the first keys each query sees:
    /// 1, 2, 3 and so on for a causal mask, or the length of a sequence that is padded at its end.
    pub fn attend(
        self,
        [keys, values]: [Tensor<'g>; 2],
        heads: usize,
        limits: Option<Tensor<'g>>,
    ) -> Self {
        let (shape, others) = (self.shape(), keys.shape());
        let (&[batch, queries, features], &[_, length, _]) = (&shape[..], &others[..]) else {
            return self.graph.fail(format!("attend: {shape:?} or {others:?} is no sequence"));
        };
        if others != [batch, length, features] || values.shape() != others {
            let values = values.shape();
            return self.graph.fail(format!(
                "attend: keys of {others:?} and values of {values:?} do not fit queries of {shape:?}"
            ));
        }
        if features.checked_rem(heads) != Some(0) || features / heads > Attention::MOST_WIDTH {
            let most = Attention::MOST_WIDTH;
            return self.graph.fail(format!(
                "attend: {features} features do not make {heads} heads of at most {most}"
            ));
        }
        let mut operands = [self, keys, values].map(Tensor::float).to_vec();
        operands.extend(limits.map(|limits| limits.broadcast(&[batch, queries]).float()));
        self.graph.push(Op::Attention { heads }, &operands, shape)
    }
}
