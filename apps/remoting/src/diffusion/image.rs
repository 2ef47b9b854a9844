//! The size of an image, and the image as a PNG file.

use std::fs;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

pub const LONGEST_SIDE: usize = 8192;

/// In pixels.
#[derive(Clone, Copy)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Size, String> {
        let (width, height) = text.split_once(['x', 'X', '×']).unwrap_or((text, text));
        match [width, height].map(str::parse) {
            [Ok(width @ 1..=LONGEST_SIDE), Ok(height @ 1..=LONGEST_SIDE)] => {
                Ok(Size { width, height })
            }
            _ => Err(format!("a size is like 512 or 768x512, with sides from 1 to {LONGEST_SIDE}")),
        }
    }
}

/// Rounds RGB pixels from 0 to 1 to bytes, writes them, and gives the bytes' SHA-256.
pub fn save(path: &Path, size: Size, pixels: &[f32]) -> Result<String> {
    let bytes: Vec<u8> =
        pixels.iter().map(|pixel| (pixel * 255.0).round_ties_even() as u8).collect();
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, size.width.try_into()?, size.height.try_into()?);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&bytes)?;
    writer.finish()?;
    fs::write(path, file).with_context(|| format!("cannot write {}", path.display()))?;
    Ok(format!("{:x}", Sha256::digest(&bytes)))
}
