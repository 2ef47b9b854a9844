//! Convolutions of `[batch, height, width, channels]` images.

use xrun_engine::{Axis, Tensor, Window};

use super::Scope;

impl<'g> Scope<'g> {
    /// A convolution with no bias.
    pub fn conv(
        &mut self,
        name: &str,
        x: Tensor<'g>,
        outputs: usize,
        window: Window,
    ) -> Tensor<'g> {
        let shape = [outputs, window.size, window.size, x.length(Axis::CHANNEL)];
        x.conv(self.weight(name, &shape), window)
    }

    /// A convolution with a bias.
    pub fn biased_conv(
        &mut self,
        name: &str,
        x: Tensor<'g>,
        outputs: usize,
        window: Window,
    ) -> Tensor<'g> {
        let shape = [outputs, window.size, window.size, x.length(Axis::CHANNEL)];
        x.conv(self.weight(name, &shape), window) + self.bias(name, &shape)
    }

    /// A convolution of each channel by itself, with no bias.
    pub fn depthwise_conv(&mut self, name: &str, x: Tensor<'g>, window: Window) -> Tensor<'g> {
        let shape = [x.length(Axis::CHANNEL), window.size, window.size, 1];
        x.depthwise_conv(self.weight(name, &shape), window)
    }
}
