//! What the U-Net and the decoder are both made of.

use xrun_engine::{Axis, Init, Tensor, Window};

use crate::Scope;

/// Group normalisation (Wu and He, 2018), with a trained scale and shift.
#[derive(Clone, Copy)]
pub struct GroupNorm {
    pub groups: usize,
    pub epsilon: f32,
}

impl GroupNorm {
    /// Passes over the image keep its channels apart, as the engine does those fastest. Channels are
    /// then pooled: a group's variance is that within its channels plus that between their means.
    pub fn of<'g>(self, net: &mut Scope<'g>, name: &str, x: Tensor<'g>) -> Tensor<'g> {
        let (batch, channels) = (x.length(Axis::BATCH), x.length(Axis::CHANNEL));
        let groups = [self.groups, channels / self.groups];
        let scale = net.parameter(name, "weight", &[channels], Init::Fill(1.0)).reshape(&groups);
        let shift = net.parameter(name, "bias", &[channels], Init::Fill(0.0)).reshape(&groups);

        let pixels = [Axis::HEIGHT, Axis::WIDTH];
        let count = (x.length(Axis::HEIGHT) * x.length(Axis::WIDTH)) as f32;
        let sums = x.sum(&pixels);
        let centred = x - sums * count.recip();
        let [means, within] = [sums, (centred * centred).sum(&pixels)]
            .map(|sums| sums.reshape(&[batch, groups[0], groups[1]]) * count.recip());

        let mean = means.mean(&[Axis::CHANNEL]);
        let between = means - mean;
        let variance = (within + between * between).mean(&[Axis::CHANNEL]);
        let gain = scale * (variance + self.epsilon).rsqrt();
        let [gain, offset] =
            [gain, shift - mean * gain].map(|each| each.reshape(&[batch, 1, 1, channels]));
        x * gain + offset
    }
}

/// Two 3×3 convolutions beside a shortcut. Between them, the U-Net's are told the `time`.
pub fn residual_block<'g>(
    net: &mut Scope<'g>,
    norm: GroupNorm,
    x: Tensor<'g>,
    time: Option<Tensor<'g>>,
    width: usize,
) -> Tensor<'g> {
    let y = norm.of(net, "norm1", x).silu();
    let mut y = net.biased_conv("conv1", y, width, Window::square(3));
    if let Some(time) = time {
        y = y + net.linear("time_emb_proj", time, width);
    }
    let y = norm.of(net, "norm2", y).silu();
    let y = net.biased_conv("conv2", y, width, Window::square(3));
    if x.length(Axis::CHANNEL) == width {
        x + y
    } else {
        net.biased_conv("conv_shortcut", x, width, Window::square(1)) + y
    }
}

/// Repeats each pixel to fill `size`, which is twice the image's or one less, and smooths the result.
pub fn upsample<'g>(net: &mut Scope<'g>, x: Tensor<'g>, size: [usize; 2]) -> Tensor<'g> {
    let [batch, height, width, channels] =
        [Axis::BATCH, Axis::HEIGHT, Axis::WIDTH, Axis::CHANNEL].map(|axis| x.length(axis));
    let mut x = x
        .reshape(&[batch * height, 1, width, 1, channels])
        .broadcast(&[batch * height, 2, width, 2, channels])
        .reshape(&[batch, 2 * height, 2 * width, channels]);
    if size != extent(x) {
        x = x.narrow(Axis::HEIGHT, 0..size[0]).narrow(Axis::WIDTH, 0..size[1]);
    }
    net.biased_conv("upsamplers.0.conv", x, channels, Window::square(3))
}

/// An image's height and width.
pub fn extent(image: Tensor) -> [usize; 2] {
    [image.length(Axis::HEIGHT), image.length(Axis::WIDTH)]
}

/// An image as the sequence of its pixels.
pub fn as_sequence(image: Tensor) -> Tensor {
    let [height, width] = extent(image);
    image.reshape(&[image.length(Axis::BATCH), height * width, image.length(Axis::CHANNEL)])
}
