//! The U-Net that finds the noise in a latent image (Ho et al., 2020), with transformers that attend
//! to a prompt (Rombach et al., 2022).

use serde::Deserialize;
use xrun_engine::{Axis, Init, Tensor, Window};
use xrun_nn::{Bias, Scope, split};

use super::layers::{GroupNorm, as_sequence, extent, residual_block, upsample};
use super::{ConfigError, check_divides, check_levels, require};

/// The transformers' norms take no notice of the config's `norm_eps`.
const GROUP_NORM_EPSILON: f32 = 1e-6;
const LAYER_NORM_EPSILON: f32 = 1e-5;
const LONGEST_PERIOD: f32 = 10_000.0;

/// The part of a `config.json` that shapes the network.
#[derive(Clone, Debug, Deserialize)]
#[non_exhaustive]
pub struct UnetConfig {
    /// The side of the latent images that it was trained on.
    pub sample_size: u16,
    /// The features of each token of a prompt.
    pub cross_attention_dim: usize,
    block_out_channels: Vec<usize>,
    down_block_types: Vec<Down>,
    up_block_types: Vec<Up>,
    layers_per_block: u8,
    /// Whatever its name says, this is how many heads there are.
    attention_head_dim: usize,
    norm_num_groups: usize,
    norm_eps: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
enum Down {
    CrossAttnDownBlock2D,
    DownBlock2D,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
enum Up {
    CrossAttnUpBlock2D,
    UpBlock2D,
}

impl UnetConfig {
    /// Whether the numbers make a network.
    pub fn check(&self) -> Result<(), ConfigError> {
        let widths = &self.block_out_channels;
        check_levels("down_block_types", self.down_block_types.len(), widths)?;
        check_levels("up_block_types", self.up_block_types.len(), widths)?;
        check_divides("norm_num_groups", self.norm_num_groups, widths)?;
        check_divides("attention_head_dim", self.attention_head_dim, widths)?;
        require(widths[0].is_multiple_of(2), "`block_out_channels` must start with an even number")
    }

    /// How the network is told a timestep: its cosines, then its sines, at falling frequencies.
    pub fn sinusoids(&self, timestep: usize) -> Vec<f32> {
        let count = self.block_out_channels[0] / 2;
        let frequency = |index| (-LONGEST_PERIOD.ln() * index as f32 / count as f32).exp();
        let angles = (0..count).map(|index| timestep as f32 * frequency(index));
        angles.clone().map(f32::cos).chain(angles.map(f32::sin)).collect()
    }
}

/// An encoded prompt, in a graph that runs once for each image. The U-Net adds to that graph the keys
/// and values that it wants of the prompt, since they are the same in every pass.
pub struct Prompt<'t> {
    /// The U-Net's layers in that graph, whose weights must be loaded too.
    pub net: Scope<'t>,
    text: Tensor<'t>,
}

impl<'t> Prompt<'t> {
    /// A prompt from what the text encoder gives.
    pub fn new(text: Tensor<'t>) -> Prompt<'t> {
        Prompt { net: Scope::pretrained(text.graph()), text }
    }

    /// The keys and values of the attention layer of this full name, for these queries.
    fn keys_and_values<'g>(&mut self, layer: &str, queries: Tensor<'g>) -> [Tensor<'g>; 2] {
        let width = queries.length(Axis::CHANNEL);
        let [keys, values] = self
            .net
            .within(layer, |net| net.linears(["to_k", "to_v"], self.text, width, Bias::Without));
        [("keys", keys), ("values", values)].map(|(part, tensor)| {
            let name = format!("{layer}.{part}");
            tensor.graph().output(&name, tensor);
            queries.graph().variable(&name, &tensor.shape(), Init::Fill(0.0))
        })
    }
}

/// The noise in `latents`, at the timestep of these `[1, width]` [`UnetConfig::sinusoids`].
pub fn unet<'g>(
    net: &mut Scope<'g>,
    config: &UnetConfig,
    [latents, sinusoids]: [Tensor<'g>; 2],
    prompt: &mut Prompt,
) -> Tensor<'g> {
    let (widths, layers) = (&config.block_out_channels, usize::from(config.layers_per_block));
    let norm = GroupNorm { groups: config.norm_num_groups, epsilon: config.norm_eps };
    let time = net.linear("time_embedding.linear_1", sinusoids, 4 * widths[0]).silu();
    let time = net.linear("time_embedding.linear_2", time, 4 * widths[0]).silu();
    let mut block = |net: &mut Scope<'g>, layer: usize, x, width, attends: bool| {
        let x = net.within(&format!("resnets.{layer}"), |net| {
            residual_block(net, norm, x, Some(time), width)
        });
        if !attends {
            return x;
        }
        net.within(&format!("attentions.{layer}"), |net| transformer(net, config, x, prompt))
    };

    let mut x = net.biased_conv("conv_in", latents, widths[0], Window::square(3));
    let mut skips = vec![x];
    for (level, (&width, &kind)) in widths.iter().zip(&config.down_block_types).enumerate() {
        net.within(&format!("down_blocks.{level}"), |net| {
            for layer in 0..layers {
                x = block(net, layer, x, width, kind == Down::CrossAttnDownBlock2D);
                skips.push(x);
            }
            if level + 1 < widths.len() {
                x = net.biased_conv("downsamplers.0.conv", x, width, Window::square(3).stride(2));
                skips.push(x);
            }
        });
    }

    net.within("mid_block", |net| {
        let width = widths[widths.len() - 1];
        x = block(net, 0, x, width, true);
        x = block(net, 1, x, width, false);
    });

    for (level, (&width, &kind)) in widths.iter().rev().zip(&config.up_block_types).enumerate() {
        net.within(&format!("up_blocks.{level}"), |net| {
            for (layer, skip) in skips.drain(skips.len() - layers - 1..).rev().enumerate() {
                let joined = Tensor::concat(&[x, skip], Axis::CHANNEL);
                x = block(net, layer, joined, width, kind == Up::CrossAttnUpBlock2D);
            }
            if let Some(&next) = skips.last() {
                x = upsample(net, x, extent(next));
            }
        });
    }
    let x = norm.of(net, "conv_norm_out", x).silu();
    net.biased_conv("conv_out", x, latents.length(Axis::CHANNEL), Window::square(3))
}

/// The pixels attend to each other, then to the prompt, then pass a gated feed-forward layer.
fn transformer<'g>(
    net: &mut Scope<'g>,
    config: &UnetConfig,
    image: Tensor<'g>,
    prompt: &mut Prompt,
) -> Tensor<'g> {
    let (width, heads) = (image.length(Axis::CHANNEL), config.attention_head_dim);
    let x = net.group_norm("norm", image, config.norm_num_groups, GROUP_NORM_EPSILON);
    let x = as_sequence(net.biased_conv("proj_in", x, width, Window::square(1)));
    let x = net.within("transformer_blocks.0", |net| {
        let y = net.layer_norm("norm1", x, LAYER_NORM_EPSILON);
        let y = net.within("attn1", |net| {
            net.self_attention(["to_q", "to_k", "to_v"], y, Bias::Without, heads, None, 0.0)
        });
        let x = x + net.linear("attn1.to_out.0", y, width);

        let y = net.layer_norm("norm2", x, LAYER_NORM_EPSILON);
        let queries = y.linear(net.weight("attn2.to_q", &[width, width]));
        let text = prompt.keys_and_values(&net.path("attn2"), queries);
        let x = x + net.linear("attn2.to_out.0", queries.attend(text, heads, None), width);

        let y = net.layer_norm("norm3", x, LAYER_NORM_EPSILON);
        let [y, gate] = split(net.linear("ff.net.0.proj", y, 8 * width));
        x + net.linear("ff.net.2", y * gate.gelu(), width)
    });
    image + net.biased_conv("proj_out", x.reshape(&image.shape()), width, Window::square(1))
}
