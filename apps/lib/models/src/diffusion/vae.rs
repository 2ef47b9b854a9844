//! The decoder of the autoencoder (Esser et al., 2021; Rombach et al., 2022).

use serde::Deserialize;
use xrun_engine::{Axis, Tensor, Window};
use xrun_nn::{Bias, Scope};

use super::layers::{GroupNorm, as_sequence, extent, residual_block, upsample};
use super::{ConfigError, check_divides, check_levels};

/// The part of a `config.json` that shapes the decoder.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct VaeConfig {
    /// The channels of a latent image.
    #[serde(deserialize_with = "crate::sizes::width")]
    pub latent_channels: usize,
    block_out_channels: Vec<usize>,
    up_block_types: Vec<Block>,
    layers_per_block: u8,
    /// The first checkpoints leave out this and the next.
    norm_num_groups: Option<usize>,
    scaling_factor: Option<f32>,
}

#[derive(Clone, Debug, Deserialize)]
enum Block {
    UpDecoderBlock2D,
}

impl VaeConfig {
    /// Whether the numbers make a network.
    pub fn check(&self) -> Result<(), ConfigError> {
        check_levels("up_block_types", self.up_block_types.len(), &self.block_out_channels)?;
        check_divides("norm_num_groups", self.norm().groups, &self.block_out_channels)
    }

    /// The side, in pixels, of what one pixel of a latent image becomes.
    pub fn magnification(&self) -> usize {
        1 << (self.block_out_channels.len() - 1)
    }

    fn norm(&self) -> GroupNorm {
        GroupNorm { groups: self.norm_num_groups.unwrap_or(32), epsilon: 1e-6 }
    }
}

/// The RGB images, from 0 to 1, that latent images stand for.
pub fn vae_decoder<'g>(net: &mut Scope<'g>, config: &VaeConfig, latents: Tensor<'g>) -> Tensor<'g> {
    let (norm, widths) = (config.norm(), &config.block_out_channels);
    let x = latents / config.scaling_factor.unwrap_or(0.18215);
    let x = net.biased_conv("post_quant_conv", x, config.latent_channels, Window::square(1));
    net.within("decoder", |net| {
        let block = |net: &mut Scope<'g>, layer: usize, x, width| {
            net.within(&format!("resnets.{layer}"), |net| residual_block(net, norm, x, None, width))
        };
        let widest = widths[widths.len() - 1];
        let mut x = net.biased_conv("conv_in", x, widest, Window::square(3));
        net.within("mid_block", |net| {
            x = block(net, 0, x, widest);
            x = net.within("attentions.0", |net| attention(net, norm, x));
            x = block(net, 1, x, widest);
        });
        for (level, &width) in widths.iter().rev().enumerate() {
            net.within(&format!("up_blocks.{level}"), |net| {
                for layer in 0..=config.layers_per_block.into() {
                    x = block(net, layer, x, width);
                }
                if level + 1 < widths.len() {
                    x = upsample(net, x, extent(x).map(|side| 2 * side));
                }
            });
        }
        let x = norm.of(net, "conv_norm_out", x).silu();
        (net.biased_conv("conv_out", x, 3, Window::square(3)) * 0.5 + 0.5).clamp(0.0, 1.0)
    })
}

/// Each pixel attends to all, with one head.
fn attention<'g>(net: &mut Scope<'g>, norm: GroupNorm, x: Tensor<'g>) -> Tensor<'g> {
    let width = x.length(Axis::CHANNEL);
    let y = as_sequence(norm.of(net, "group_norm", x));
    let y = net.self_attention(["to_q", "to_k", "to_v"], y, Bias::With, 1, None, 0.0);
    x + net.linear("to_out.0", y.reshape(&x.shape()), width)
}

/// Our name for a tensor of a checkpoint. The first ones have other names for the attention's layers.
pub fn vae_name(stored: &str) -> String {
    stored
        .replace(".query.", ".to_q.")
        .replace(".key.", ".to_k.")
        .replace(".value.", ".to_v.")
        .replace(".proj_attn.", ".to_out.0.")
}
