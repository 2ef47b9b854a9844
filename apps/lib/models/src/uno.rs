//! CANDLE Uno (Xia et al., 2022), which predicts how a tumour's cells respond to a drug, in its
//! configuration for the area under the dose-response curve.

use xrun_engine::{Axis, Tensor};
use xrun_nn::Scope;

/// The `[batch, 1]` responses for the `[batch, features]` of cell lines and of drugs.
///
/// At full size they have 942 and 5270 features, `width` is 1000, and `dropout` is 0.1, in inference
/// too. Weights start with the variance of Keras's Glorot-normal, but are uniform.
pub fn uno<'g>(
    net: &mut Scope<'g>,
    [cells, drugs]: [Tensor<'g>; 2],
    width: usize,
    dropout: f32,
) -> Tensor<'g> {
    let mut tower = |name: &str, x: Tensor<'g>, layers: usize| {
        (0..layers).fold(x, |x, layer| {
            net.linear(&format!("{name}.{layer}"), x, width).relu().dropout(dropout)
        })
    };
    let joined = Tensor::concat(&[tower("cell", cells, 3), tower("drug", drugs, 3)], Axis::CHANNEL);
    let x = tower("joint", joined, 5);
    net.linear("response", x, 1)
}
