//! The smallest kind of GAN (Goodfellow et al., 2014): two networks with one hidden layer each.

use xrun_engine::Tensor;
use xrun_nn::Scope;

/// Turns `[batch, noise]` random numbers into `[batch, pixels]` values from -1 to 1.
pub fn generator<'g>(
    net: &mut Scope<'g>,
    noise: Tensor<'g>,
    hidden: usize,
    pixels: usize,
) -> Tensor<'g> {
    net.within("generator", |net| {
        let x = net.linear("hidden", noise, hidden).relu();
        net.linear("output", x, pixels).tanh()
    })
}

/// The `[batch, 1]` log-odds that each of `[batch, pixels]` images is real.
pub fn discriminator<'g>(net: &mut Scope<'g>, images: Tensor<'g>, hidden: usize) -> Tensor<'g> {
    net.within("discriminator", |net| {
        let x = net.linear("hidden", images, hidden).relu();
        net.linear("output", x, 1)
    })
}
