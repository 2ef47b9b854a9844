//! A generator's images, as a picture and as two numbers. A GAN's loss says little about them.

use std::path::Path;

use anyhow::Result;
use xrun_data::Images;

const ACROSS: usize = 8;
pub const COUNT: usize = ACROSS * ACROSS;
const MOST_REAL_IMAGES: usize = 1000;

pub struct Samples {
    images: Vec<Vec<u8>>,
    height: usize,
    width: usize,
}

impl Samples {
    /// From [`COUNT`] images with values from -1 to 1.
    pub fn new(values: &[f32], height: usize, width: usize) -> Samples {
        let bytes = |image: &[f32]| {
            image.iter().map(|value| ((value + 1.0) * 127.5).round() as u8).collect()
        };
        Samples { images: values.chunks(height * width).map(bytes).collect(), height, width }
    }

    /// Writes them as a grid in a PNG file.
    pub fn draw(&self, path: &Path) -> Result<()> {
        let mut pixels = Vec::new();
        for row in self.images.chunks(ACROSS) {
            for line in 0..self.height {
                row.iter()
                    .for_each(|image| pixels.extend(&image[line * self.width..][..self.width]));
            }
        }
        let mut file = Vec::new();
        let [width, height] = [self.width, self.height].map(|side| (ACROSS * side) as u32);
        let mut writer = png::Encoder::new(&mut file, width, height).write_header()?;
        writer.write_image_data(&pixels)?;
        writer.finish()?;
        Ok(std::fs::write(path, file)?)
    }

    /// Noise is far from every real image, and a generator that has collapsed repeats itself.
    pub fn likeness(&self, real: &Images) -> String {
        let mean = |measure: &dyn Fn(&[u8]) -> f64| {
            self.images.iter().map(|image| measure(image)).sum::<f64>() / COUNT as f64
        };
        let nearest = mean(&|image| {
            let real = (0..real.len().min(MOST_REAL_IMAGES)).map(|index| real.image(index));
            real.map(|other| distance(image, other)).fold(f64::INFINITY, f64::min)
        });
        let spread = mean(&|image| {
            self.images.iter().map(|other| distance(image, other)).sum::<f64>() / (COUNT - 1) as f64
        });
        format!("{nearest:.3} from the nearest real image, {spread:.3} from each other")
    }
}

/// The root mean square difference, where black is 1 from white.
fn distance(a: &[u8], b: &[u8]) -> f64 {
    let squares: u64 = a.iter().zip(b).map(|(a, b)| u64::from(a.abs_diff(*b)).pow(2)).sum();
    (squares as f64 / a.len() as f64).sqrt() / 255.0
}
