//! DenseNet-121 (Huang et al., 2017) as the out-of-order backprop paper runs it: a ReLU follows
//! each convolution, transitions pool by the maximum, and the head sees a small map, not its mean.

use xrun_engine::{Axis, Tensor, Window};
use xrun_nn::Scope;

const LAYERS_PER_BLOCK: [usize; 4] = [6, 12, 24, 16];

/// The logits for a batch of images, from a network whose layers each add `growth` channels.
pub fn densenet<'g>(
    net: &mut Scope<'g>,
    images: Tensor<'g>,
    growth: usize,
    classes: usize,
) -> Tensor<'g> {
    let mut x = net.conv("stem", images, 2 * growth, Window::square(7).stride(2)).relu();
    x = x.max_pool(Window::square(3).stride(2));
    for (block, layers) in (1..).zip(LAYERS_PER_BLOCK) {
        for layer in 1..=layers {
            x = net
                .within(&format!("block{block}.layer{layer}"), |net| dense_layer(net, x, growth));
        }
        if block < LAYERS_PER_BLOCK.len() {
            x = net.within(&format!("transition{block}"), |net| transition(net, x));
        }
    }
    // Small images leave less than 3×3 to pool.
    let side = x.length(Axis::HEIGHT).min(x.length(Axis::WIDTH)).min(3);
    let features = x.relu().max_pool(Window::square(side).stride(2).unpadded());
    net.linear("classifier", features.flatten(), classes)
}

/// A 1×1 bottleneck, then a 3×3 convolution that adds `growth` channels.
fn dense_layer<'g>(net: &mut Scope<'g>, x: Tensor<'g>, growth: usize) -> Tensor<'g> {
    let y = net.norm("norm1", x);
    let y = net.conv("conv1", y, 4 * growth, Window::square(1)).relu();
    let y = net.norm("norm2", y);
    let y = net.conv("conv2", y, growth, Window::square(3)).relu();
    Tensor::concat(&[x, y], Axis::CHANNEL)
}

/// Halves the channels, the height and the width.
fn transition<'g>(net: &mut Scope<'g>, x: Tensor<'g>) -> Tensor<'g> {
    let y = net.norm("norm", x).relu();
    let y = net.conv("conv", y, x.length(Axis::CHANNEL) / 2, Window::square(1)).relu();
    y.max_pool(Window::square(2).stride(2).unpadded())
}
