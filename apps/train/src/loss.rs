//! How far a classifier is from its labels.

use xrun_engine::{Axis, Init, Tensor};

/// What a classifier scores on each sample, as `[batch, 1]` tensors.
#[derive(Clone, Copy)]
pub struct Marks<'g> {
    /// The cross-entropy.
    pub loss: Tensor<'g>,
    /// 0 if the label has the largest logit, else 1. A tie counts as a guess among the tied.
    pub error: Tensor<'g>,
}

/// Marks `[batch, classes]` logits against `[batch]` class numbers.
pub fn mark<'g>(logits: Tensor<'g>, labels: Tensor<'g>) -> Marks<'g> {
    let (graph, classes) = (logits.graph(), logits.length(Axis::CHANNEL));
    let numbers = Init::Values((0..classes).map(|class| class as f32).collect());
    let numbers = graph.variable("cross_entropy.classes", &[classes], numbers);
    let one_hot = labels.reshape(&[labels.elements(), 1]).equals(numbers);

    let shifted = logits - logits.detached_max(&[Axis::CHANNEL]);
    let log_total = shifted.exp().sum(&[Axis::CHANNEL]).log();
    let loss = log_total - (shifted * one_hot).sum(&[Axis::CHANNEL]);
    let chosen = shifted.equals(graph.constant(0.0));
    let right = (chosen * one_hot).sum(&[Axis::CHANNEL]) / chosen.sum(&[Axis::CHANNEL]);
    Marks { loss, error: -right + 1.0 }
}

/// The mean cross-entropy of `[batch, classes]` logits against `[batch]` class numbers.
pub fn cross_entropy<'g>(logits: Tensor<'g>, labels: Tensor<'g>) -> Tensor<'g> {
    mark(logits, labels).loss.mean(&[Axis::BATCH])
}
