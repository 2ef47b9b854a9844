//! A plain convolutional classifier, as in CNTK's CIFAR-10 example but with no dropout or padding.

use xrun_engine::{Tensor, Window};
use xrun_nn::Scope;

/// The sizes of a [`convnet`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConvnetSize {
    /// The channels of each stage. A stage ends by pooling, which halves the image.
    pub channels: Vec<usize>,
    /// The 3×3 convolutions in a stage.
    pub convolutions: usize,
    /// The width of each hidden dense layer.
    pub dense: Vec<usize>,
}

impl ConvnetSize {
    /// The side of the smallest image of which the last stage leaves a pixel.
    pub fn smallest_image(&self) -> usize {
        let before_stage =
            |side: usize| side.saturating_add(self.convolutions).saturating_mul(2) | 1;
        self.channels.iter().fold(1, |side, _| before_stage(side))
    }
}

/// The logits for a batch of images.
pub fn convnet<'g>(
    net: &mut Scope<'g>,
    images: Tensor<'g>,
    size: &ConvnetSize,
    classes: usize,
) -> Tensor<'g> {
    let mut x = images;
    for (stage, &channels) in (1..).zip(&size.channels) {
        for layer in 1..=size.convolutions {
            let name = format!("stage{stage}.conv{layer}");
            x = net.biased_conv(&name, x, channels, Window::square(3).unpadded()).relu();
        }
        x = x.max_pool(Window::square(3).stride(2).unpadded());
    }
    x = x.flatten();
    for (layer, &width) in (1..).zip(&size.dense) {
        x = net.linear(&format!("dense{layer}"), x, width).relu();
    }
    net.linear("classifier", x, classes)
}
