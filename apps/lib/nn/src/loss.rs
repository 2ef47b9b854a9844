//! How far a network's outputs are from their targets.

use xrun_engine::{Axis, Tensor};

/// What a classifier scores on each sample, as `[batch, 1]` tensors.
#[derive(Clone, Copy)]
pub struct SampleMetrics<'g> {
    /// The cross-entropy.
    pub loss: Tensor<'g>,
    /// 0 if the label has the largest logit, else 1. A tie counts as a guess among the tied.
    pub error: Tensor<'g>,
}

/// Scores `[batch, classes]` logits against `[batch]` class numbers.
pub fn sample_metrics<'g>(logits: Tensor<'g>, labels: Tensor<'g>) -> SampleMetrics<'g> {
    let one_hot = one_hot(labels, logits.length(Axis::CHANNEL));
    let shifted = shifted(logits);
    let loss = row_cross_entropy(shifted, one_hot);
    let chosen = shifted.equals(logits.graph().constant(0.0));
    let right = (chosen * one_hot).sum(&[Axis::CHANNEL]) / chosen.sum(&[Axis::CHANNEL]);
    SampleMetrics { loss, error: -right + 1.0 }
}

/// The mean cross-entropy of `[batch, classes]` logits against `[batch]` class numbers.
pub fn cross_entropy<'g>(logits: Tensor<'g>, labels: Tensor<'g>) -> Tensor<'g> {
    sample_metrics(logits, labels).loss.mean(&[Axis::BATCH])
}

/// PyTorch's mean cross-entropy with an `ignore_index`. The logits have any number of axes, with the
/// classes last, and there is a class number for each row. If all are `ignored`, the loss is zero.
pub fn cross_entropy_ignoring<'g>(
    logits: Tensor<'g>,
    labels: Tensor<'g>,
    ignored: f32,
) -> Tensor<'g> {
    let (graph, mut shape) = (logits.graph(), logits.shape());
    let classes = shape.last_mut().map_or(1, |last| std::mem::replace(last, 1));
    let (labels, shifted) = (labels.reshape(&shape), shifted(logits));
    // Not a product, as the logit of a class that is ruled out may be minus infinity.
    let chosen = shifted.when(labels.equals(graph.count_to(classes))).sum(&[Axis::CHANNEL]);
    let counts = -labels.equals(graph.constant(ignored)) + 1.0;
    let losses = shifted.exp().sum(&[Axis::CHANNEL]).log() - chosen;
    total(losses.when(counts)) / total(counts).clamp(1.0, f32::INFINITY)
}

/// `[batch]` class numbers as `[batch, classes]` probabilities.
pub fn one_hot(labels: Tensor<'_>, classes: usize) -> Tensor<'_> {
    labels.reshape(&[labels.elements(), 1]).equals(labels.graph().count_to(classes))
}

/// The mean cross-entropy of `[batch, classes]` logits against probabilities, of which a fraction of
/// `smoothing` is first spread evenly over the classes.
pub fn smoothed_cross_entropy<'g>(
    logits: Tensor<'g>,
    targets: Tensor<'g>,
    smoothing: f32,
) -> Tensor<'g> {
    let targets = targets * (1.0 - smoothing) + smoothing / logits.length(Axis::CHANNEL) as f32;
    row_cross_entropy(shifted(logits), targets).mean(&[Axis::BATCH])
}

/// Mixup (Zhang et al., 2018): a network learns from blends of two samples, whose targets are
/// blended alike.
#[derive(Clone, Copy)]
pub struct Mixup<'g> {
    /// `[batch]`: the number of the sample that each is blended with.
    pub partners: Tensor<'g>,
    /// One number, the paper's λ: the fraction of each blend that is the sample itself.
    #[doc(alias = "lambda")]
    pub share: Tensor<'g>,
}

impl<'g> Mixup<'g> {
    /// Blends samples, or their [`one_hot`] targets, along the first axis.
    pub fn blend(self, samples: Tensor<'g>) -> Tensor<'g> {
        let batch = samples.length(Axis::BATCH);
        let rows = samples.reshape(&[batch, samples.elements() / batch]);
        let others = rows.gather(self.partners).reshape(&samples.shape());
        others + (samples - others) * self.share
    }
}

/// BERT's loss: the weighted mean cross-entropy of the masked words, plus the mean cross-entropy of
/// the next sentence. Each pair is logits and class numbers. `weights` has one number for each word,
/// which is 0 where a text has fewer masked words than there is room for.
pub fn pretraining_loss<'g>(
    [word_logits, words]: [Tensor<'g>; 2],
    weights: Tensor<'g>,
    [sentence_logits, sentences]: [Tensor<'g>; 2],
) -> Tensor<'g> {
    let weights = weights.reshape(&[weights.elements(), 1]);
    let weighted =
        total(sample_metrics(word_logits, words).loss * weights) / (total(weights) + 1e-5);
    weighted + cross_entropy(sentence_logits, sentences)
}

/// One minus the overlap of predicted and true masks (Milletari et al., 2016), over the whole batch.
/// One is added above and below the line, so that empty masks agree.
pub fn dice_loss<'g>(probabilities: Tensor<'g>, masks: Tensor<'g>) -> Tensor<'g> {
    -((total(probabilities * masks) * 2.0 + 1.0) / (total(probabilities + masks) + 1.0)) + 1.0
}

/// The mean of the squared differences, over all elements.
pub fn mean_squared_error<'g>(outputs: Tensor<'g>, targets: Tensor<'g>) -> Tensor<'g> {
    let miss = outputs - targets;
    total(miss * miss) / miss.elements() as f32
}

/// Logits whose largest is zero, so that their powers do not overflow.
fn shifted(logits: Tensor) -> Tensor {
    logits - logits.detached_max(&[Axis::CHANNEL])
}

/// Each row's cross-entropy, for targets that add up to one.
fn row_cross_entropy<'g>(shifted: Tensor<'g>, targets: Tensor<'g>) -> Tensor<'g> {
    shifted.exp().sum(&[Axis::CHANNEL]).log() - (shifted * targets).sum(&[Axis::CHANNEL])
}

fn total(x: Tensor) -> Tensor {
    x.sum(&(0..).map(Axis).take(x.shape().len()).collect::<Vec<_>>())
}
