//! BraggNN (Liu et al., 2022), which finds the centre of an X-ray diffraction peak, with its
//! authors' names.

use xrun_engine::{Axis, Tensor, Window};
use xrun_nn::Scope;

const DENSE: [usize; 4] = [16, 8, 4, 2];
const LEAK: f32 = 0.01;

/// The `[batch, 2]` centres of the peaks in `[batch, side, side, 1]` patches.
///
/// The first convolution has `channels` outputs, which is 64 at full size, where the side is 11.
pub fn braggnn<'g>(net: &mut Scope<'g>, patches: Tensor<'g>, channels: usize) -> Tensor<'g> {
    let window = Window::square(3).unpadded();
    let x = net.biased_conv("cnn_layers.0", patches, channels, window);
    let x = leaky_relu(net.within("nlb", |net| non_local_block(net, x)));
    let x = leaky_relu(net.biased_conv("cnn_layers.2", x, channels / 2, window));
    let mut x = leaky_relu(net.biased_conv("cnn_layers.4", x, channels / 8, window)).flatten();
    for (layer, width) in DENSE.into_iter().enumerate() {
        x = leaky_relu(net.linear(&format!("dense_layers.{}", 2 * layer), x, width));
    }
    net.linear(&format!("dense_layers.{}", 2 * DENSE.len()), x, 2)
}

/// Attention of each pixel to all, with scores that are not scaled.
fn non_local_block<'g>(net: &mut Scope<'g>, x: Tensor<'g>) -> Tensor<'g> {
    let [batch, height, width, channels] =
        [Axis::BATCH, Axis::HEIGHT, Axis::WIDTH, Axis::CHANNEL].map(|axis| x.length(axis));
    let inner = channels / 2;
    let [queries, keys, values] = ["theta_layer", "phi_layer", "g_layer"].map(|name| {
        net.biased_conv(name, x, inner, Window::square(1)).reshape(&[batch, height * width, inner])
    });
    let y = queries.matmul_transposed(keys).softmax().matmul(values);
    let y = y.reshape(&[batch, height, width, inner]);
    net.biased_conv("out_cnn", y, channels, Window::square(1)) + x
}

fn leaky_relu(x: Tensor) -> Tensor {
    x.relu() * (1.0 - LEAK) + x * LEAK
}
