//! Batches of images, from their files to the device.

use std::path::Path;

use anyhow::Result;
use xrun_data::{ImageSet, Images, cifar, prepare};
use xrun_engine::{DType, Engine, Graph, Init, Tensor};
use xrun_train::Shuffle;

const PIXELS: &str = "pixels";
/// Of CIFAR-10's red, green and blue, from 0 to 1.
const MEANS: [f32; 3] = [0.4914, 0.4822, 0.4465];
const DEVIATIONS: [f32; 3] = [0.2470, 0.2435, 0.2616];

/// The set in a folder or, with none, the embedded digits by way of the same format.
pub fn read(folder: Option<&Path>) -> Result<ImageSet> {
    if let Some(folder) = folder {
        return Ok(cifar::read(folder)?);
    }
    let scratch = tempfile::tempdir()?;
    prepare::cifar(scratch.path())?;
    Ok(cifar::read(scratch.path())?)
}

/// The images travel as bytes, and are normalised on the device.
pub fn images<'g>(graph: &'g Graph, set: &ImageSet, batch: usize) -> Tensor<'g> {
    let pixels = graph.input(PIXELS, DType::U8, &[batch, set.height, set.width, set.channels]);
    let [means, deviations] = [("means", MEANS), ("deviations", DEVIATIONS)]
        .map(|(name, values)| graph.variable(name, &[values.len()], Init::Values(values.into())));
    (pixels / 255.0 - means) / deviations
}

/// Goes round a set for ever.
pub struct Feed<'a> {
    images: &'a Images,
    batch: usize,
    shuffle: Option<Shuffle>,
    taken: usize,
}

impl Feed<'_> {
    /// With no `shuffle`, it takes the images in their order.
    pub fn new(images: &Images, batch: usize, shuffle: Option<Shuffle>) -> Feed<'_> {
        Feed { images, batch, shuffle, taken: 0 }
    }

    /// Writes the next images to the device, and gives their labels.
    pub fn write_next(&mut self, engine: &mut Engine) -> Result<Vec<u8>> {
        let (images, places) = (self.images, self.taken..self.taken + self.batch);
        self.taken = places.end;
        let chosen: Vec<usize> = match &mut self.shuffle {
            Some(shuffle) => places.map(|place| shuffle.at(place as u64)).collect(),
            None => places.map(|place| place % images.len()).collect(),
        };
        let pixels: Vec<_> = chosen.iter().map(|&index| images.image(index)).collect();
        engine.write(PIXELS, &pixels.concat())?;
        Ok(chosen.iter().map(|&index| images.label(index)).collect())
    }
}
