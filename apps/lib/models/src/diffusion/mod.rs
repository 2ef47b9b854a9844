//! Stable Diffusion v1 (Rombach et al., 2022): a text encoder, a U-Net that finds the noise in a small
//! latent image, a sampler that takes it out, and a decoder from latents to pixels.
//!
//! The three networks' weights have no name in common, so one engine can hold them all.

mod clip;
mod layers;
mod pndm;
mod unet;
mod vae;

pub use clip::{ClipConfig, clip, clip_name};
pub use pndm::{Pndm, PndmConfig};
pub use unet::{Prompt, UnetConfig, unet};
pub use vae::{VaeConfig, vae_decoder, vae_name};

/// A config whose numbers do not make a network. The text names the key.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

fn require(holds: bool, problem: &str) -> Result<(), ConfigError> {
    if holds { Ok(()) } else { Err(ConfigError(problem.into())) }
}

/// Refuses widths that `parts`, the value of `key`, does not divide.
fn check_divides(key: &str, parts: usize, widths: &[usize]) -> Result<(), ConfigError> {
    widths.iter().try_for_each(|width| {
        let problem = format!("`{key}` is {parts}, which cannot share {width} channels evenly");
        require(width.checked_rem(parts) == Some(0), &problem)
    })
}

/// Refuses a list of blocks that has not one for each of `widths`, the `block_out_channels`.
fn check_levels(key: &str, blocks: usize, widths: &[usize]) -> Result<(), ConfigError> {
    const MOST_LEVELS: usize = 8;
    const WIDEST: usize = 1 << 16;
    let levels = widths.len();
    let is_sane = (1..=MOST_LEVELS).contains(&levels)
        && widths.iter().all(|width| (1..=WIDEST).contains(width));
    let sane = format!("1 to {MOST_LEVELS} numbers from 1 to {WIDEST}");
    require(is_sane, &format!("`block_out_channels` must be {sane}"))?;
    let problem = format!("`{key}` has {blocks} entries, where `block_out_channels` has {levels}");
    require(blocks == levels, &problem)
}
