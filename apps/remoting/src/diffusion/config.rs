//! A pipeline's four configs. One that asks for more than Stable Diffusion v1 does is refused.

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use xrun_models::diffusion::{ClipConfig, ConfigError, PndmConfig, UnetConfig, VaeConfig};

use crate::source::Source;

/// The keys of a U-Net's or a VAE's config that are read, or that change nothing in f32 inference.
/// Each other key switches on some variant, so it must be off or have v1's value.
const FREE_KEYS: [&str; 16] = [
    "addition_embed_type_num_heads",
    "attention_head_dim",
    "block_out_channels",
    "cross_attention_dim",
    "down_block_types",
    "dropout",
    "force_upcast",
    "latent_channels",
    "layers_per_block",
    "norm_eps",
    "norm_num_groups",
    "sample_size",
    "scaling_factor",
    "torch_dtype",
    "up_block_types",
    "upcast_attention",
];

pub struct Configs {
    pub text: ClipConfig,
    pub unet: UnetConfig,
    pub vae: VaeConfig,
    pub sampler: PndmConfig,
}

/// What to make of the keys of a config that have no fixed value.
#[derive(Clone, Copy, PartialEq)]
enum Others {
    Ignored,
    FreeOrOff,
}

impl Configs {
    pub fn read(source: &Source) -> Result<Configs> {
        let fixed = json!({
            "_class_name": "AutoencoderKL",
            "act_fn": "silu",
            "in_channels": 3,
            "mid_block_add_attention": true,
            "out_channels": 3,
            "use_post_quant_conv": true,
            "use_quant_conv": true,
        });
        let vae = read(source, "vae/config.json", &fixed, Others::FreeOrOff, VaeConfig::check)?;

        let fixed = json!({
            "_class_name": "UNet2DConditionModel",
            "act_fn": "silu",
            "attention_type": "default",
            "conv_in_kernel": 3,
            "conv_out_kernel": 3,
            "downsample_padding": 1,
            "flip_sin_to_cos": true,
            "freq_shift": 0,
            "in_channels": vae.latent_channels,
            "mid_block_scale_factor": 1,
            "mid_block_type": "UNetMidBlock2DCrossAttn",
            "out_channels": vae.latent_channels,
            "resnet_out_scale_factor": 1,
            "resnet_time_scale_shift": "default",
            "time_embedding_type": "positional",
            "transformer_layers_per_block": 1,
        });
        let unet = read(source, "unet/config.json", &fixed, Others::FreeOrOff, UnetConfig::check)?;

        let fixed = json!({ "model_type": "clip_text_model", "use_attention_mask": false });
        let text =
            read(source, "text_encoder/config.json", &fixed, Others::Ignored, ClipConfig::check)?;
        ensure!(
            text.hidden_size == unet.cross_attention_dim,
            "in {source}, the text encoder's `hidden_size` is {}, but the U-Net's `cross_attention_dim` is {}",
            text.hidden_size,
            unet.cross_attention_dim
        );

        let fixed = json!({
            "_class_name": "PNDMScheduler",
            "prediction_type": "epsilon",
            "timestep_spacing": "leading",
            "trained_betas": null,
        });
        let name = "scheduler/scheduler_config.json";
        let sampler = read(source, name, &fixed, Others::Ignored, PndmConfig::check)?;
        Ok(Configs { text, unet, vae, sampler })
    }
}

/// A key of `fixed` may be left out, as configs that are older than the key do.
fn read<T: DeserializeOwned>(
    source: &Source,
    name: &str,
    fixed: &Value,
    others: Others,
    check: fn(&T) -> Result<(), ConfigError>,
) -> Result<T> {
    let refusal = || format!("in {source}, {name} is not of a model like Stable Diffusion v1");
    let keys: Map<String, Value> = source.json(name)?;
    for (key, value) in &keys {
        check_key(key, value, fixed.get(key), others).with_context(refusal)?;
    }
    let config = source.json(name)?;
    check(&config).with_context(refusal)?;
    Ok(config)
}

fn check_key(key: &str, value: &Value, fixed: Option<&Value>, others: Others) -> Result<()> {
    let is_free = others == Others::Ignored || key.starts_with('_') || FREE_KEYS.contains(&key);
    match fixed {
        Some(fixed) if value == fixed => Ok(()),
        Some(fixed) if value.is_number() && value.as_f64() == fixed.as_f64() => Ok(()),
        Some(fixed) => bail!("`{key}` is {value}, and only {fixed} is built"),
        None if is_free || matches!(value, Value::Null | Value::Bool(false)) => Ok(()),
        None => bail!("`{key}` is {value}, which is not built"),
    }
}
