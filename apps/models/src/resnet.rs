//! Residual networks (He et al., 2016), with torchvision's names.

use xrun_engine::{Axis, Tensor, Window};

use crate::Scope;

/// ResNet-18 for small images such as CIFAR-10's: its stem is one 3×3 convolution, with no pool.
pub fn resnet18<'g>(net: &mut Scope<'g>, images: Tensor<'g>, classes: usize) -> Tensor<'g> {
    net.epsilon = 1e-5;
    let x = net.conv("conv1", images, 64, Window::square(3));
    let mut x = net.norm("bn1", x).relu();
    for (stage, width) in (1..).zip([64, 128, 256, 512]) {
        for block in 0..2 {
            let stride = if stage > 1 && block == 0 { 2 } else { 1 };
            x = net
                .within(&format!("layer{stage}.{block}"), |net| basic_block(net, x, width, stride));
        }
    }
    let pooled = x.mean(&[Axis::HEIGHT, Axis::WIDTH]);
    net.linear("fc", pooled.reshape(&[x.length(Axis::BATCH), 512]), classes)
}

fn basic_block<'g>(net: &mut Scope<'g>, x: Tensor<'g>, width: usize, stride: usize) -> Tensor<'g> {
    let y = net.conv("conv1", x, width, Window::square(3).stride(stride));
    let y = net.norm("bn1", y).relu();
    let y = net.conv("conv2", y, width, Window::square(3));
    let y = net.norm("bn2", y);
    (y + shortcut(net, x, width, stride)).relu()
}

/// `x` itself, unless a block changes its shape.
fn shortcut<'g>(net: &mut Scope<'g>, x: Tensor<'g>, width: usize, stride: usize) -> Tensor<'g> {
    if stride == 1 && x.length(Axis::CHANNEL) == width {
        return x;
    }
    let x = net.conv("downsample.0", x, width, Window::square(1).stride(stride));
    net.norm("downsample.1", x)
}
