//! What the U-Net and the decoder are both made of.

use xrun_engine::{Axis, Tensor, Window};
use xrun_nn::Scope;

/// The settings that a network's group norms have in common.
#[derive(Clone, Copy)]
pub struct GroupNorm {
    pub groups: usize,
    pub epsilon: f32,
}

impl GroupNorm {
    pub fn of<'g>(self, net: &mut Scope<'g>, name: &str, x: Tensor<'g>) -> Tensor<'g> {
        net.group_norm(name, x, self.groups, self.epsilon)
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
