//! Losses and optimisers, as functions that add to a graph.

use xrun_engine::{Axis, Init, Tensor};

/// The mean cross-entropy of `[batch, classes]` logits against `[batch]` class numbers.
pub fn cross_entropy<'g>(logits: Tensor<'g>, labels: Tensor<'g>) -> Tensor<'g> {
    let classes = logits.length(Axis::CHANNEL);
    let numbers = Init::Values((0..classes).map(|class| class as f32).collect());
    let numbers = logits.graph().variable("cross_entropy.classes", &[classes], numbers);
    let one_hot = labels.reshape(&[labels.elements(), 1]).equals(numbers);

    let shifted = logits - logits.detached_max(&[Axis::CHANNEL]);
    let log_total = shifted.exp().sum(&[Axis::CHANNEL]).log();
    (log_total - (shifted * one_hot).sum(&[Axis::CHANNEL])).mean(&[Axis::BATCH])
}

/// Moves each weight against its gradient, by `rate` times that gradient.
pub fn sgd<'g>(loss: Tensor<'g>, weights: impl IntoIterator<Item = Tensor<'g>>, rate: Tensor<'g>) {
    for weight in weights {
        weight.assign(weight - rate * loss.gradient(weight));
    }
}
