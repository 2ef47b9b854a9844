//! U-Net (Ronneberger et al., 2015) as Buda et al. (2019) built it for brain scans, with their names.

use xrun_engine::{Axis, Tensor, Window};
use xrun_nn::{Initialiser, Scope, Variance};

const LEVELS: usize = 4;

/// For each pixel, the probability that it is of the mask: `[batch, height, width, 1]`.
///
/// The top level has `features` channels, which is 32 at full size. An image's sides must be
/// multiples of 16.
pub fn unet<'g>(net: &mut Scope<'g>, images: Tensor<'g>, features: usize) -> Tensor<'g> {
    (net.norm_epsilon, net.variance, net.initialiser) =
        (1e-5, Variance::OnePass, Initialiser::PyTorch);
    let (mut x, mut skips) = (images, Vec::new());
    for level in 1..=LEVELS {
        let skip = block(net, &format!("encoder{level}.enc{level}"), x, features << (level - 1));
        x = skip.max_pool(Window::square(2).stride(2).unpadded());
        skips.push((level, skip));
    }
    x = block(net, "bottleneck.bottleneck", x, features << LEVELS);
    for (level, skip) in skips.into_iter().rev() {
        let channels = skip.length(Axis::CHANNEL);
        let up = up_conv(net, &format!("upconv{level}"), x, channels);
        let joined = Tensor::concat(&[up, skip], Axis::CHANNEL);
        x = block(net, &format!("decoder{level}.dec{level}"), joined, channels);
    }
    net.biased_conv("conv", x, 1, Window::square(1)).sigmoid()
}

fn block<'g>(net: &mut Scope<'g>, name: &str, x: Tensor<'g>, channels: usize) -> Tensor<'g> {
    (1..=2).fold(x, |x, layer| {
        let x = net.conv(&format!("{name}conv{layer}"), x, channels, Window::square(3));
        net.norm(&format!("{name}norm{layer}"), x).relu()
    })
}

/// A transposed 2×2 convolution of stride 2. Its windows do not overlap, so it is a linear layer
/// from each pixel to four, which then move to their places.
fn up_conv<'g>(net: &mut Scope<'g>, name: &str, x: Tensor<'g>, outputs: usize) -> Tensor<'g> {
    let [batch, height, width, inputs] =
        [Axis::BATCH, Axis::HEIGHT, Axis::WIDTH, Axis::CHANNEL].map(|axis| x.length(axis));
    let shape = [inputs, 2, 2, outputs];
    let weight = net.weight(name, &shape).reshape(&[inputs, 4 * outputs]).permute(&[1, 0]);
    let squares = x.linear(weight).reshape(&[batch * height, width, 2, 2, outputs]);
    let bias = net.parameter(name, "bias", &[outputs], net.initialiser.bias(&shape));
    (squares.permute(&[0, 2, 1, 3, 4]) + bias).reshape(&[batch, 2 * height, 2 * width, outputs])
}
