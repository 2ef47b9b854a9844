//! Classifying images with the convolutional net.

use anyhow::{Result, ensure};
use xrun_data::{ImageSet, Images, cifar, idx};
use xrun_engine::{DType, Engine, Tensor};
use xrun_models::{ConvnetSize, convnet};
use xrun_mpi::World;
use xrun_train::{BatchSize, Learner, Shuffle};

use crate::arguments::{Format, Training};
use crate::classifier::{Classifier, Phase};
use crate::rank::Rank;
use crate::score::Score;
use crate::training::{self, Experiment, Place, Task};

const PIXELS: &str = "pixels";

pub fn run(
    world: &World,
    name: &str,
    options: &Training,
    format: Format,
    size: &ConvnetSize,
) -> Result<()> {
    let method = options.method()?;
    let set = match format {
        Format::Idx => idx::read(&options.datadir)?,
        Format::Cifar => cifar::read(&options.datadir)?,
    };
    let (height, width, side) = (set.height, set.width, size.smallest_image());
    ensure!(
        side <= height.min(width),
        "this net needs images of {side}×{side}, not {height}×{width}; give fewer --channels or --convolutions"
    );
    let mut rank = Rank::start(world, &options.placement, options.seed)?;
    let batch = options.minibatch;
    let classifier = Classifier::new(&mut rank, options, method, |graph, net, _| {
        let pixels = graph.input(PIXELS, DType::U8, &[batch, height, width, set.channels]);
        convnet(net, centred(pixels), size, set.classes)
    })?;
    let order = Shuffle::new(set.train.len(), options.seed);
    let mut task = Classify { set: &set, order, batch, classifier };

    let ConvnetSize { channels, convolutions, dense } = size;
    let experiment = Experiment {
        name,
        model: format!("convnet (channels {channels:?} × {convolutions}, dense {dense:?})"),
        data: &set.description,
        data_checksum: checksum(&set.train),
        training_samples: set.train.len(),
        minibatch: batch * world.size(),
    };
    training::run(&mut rank, &mut task, &experiment, options).map(drop)
}

/// Bytes as numbers from -1 to 1.
pub fn centred(pixels: Tensor<'_>) -> Tensor<'_> {
    pixels / 127.5 - 1.0
}

/// The chosen images one after another, then blank ones up to `batch`.
pub fn gather(images: &Images, chosen: &[usize], batch: usize) -> Vec<u8> {
    let mut pixels = chosen.iter().map(|&index| images.image(index)).collect::<Vec<_>>().concat();
    pixels.resize(batch * images.image(0).len(), 0);
    pixels
}

pub fn checksum(images: &Images) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    for index in 0..images.len() {
        hasher.update(images.image(index));
        hasher.update(&[images.label(index)]);
    }
    hasher.finalize()
}

struct Classify<'a> {
    set: &'a ImageSet,
    order: Shuffle,
    /// On each rank.
    batch: usize,
    classifier: Classifier,
}

impl Classify<'_> {
    fn run(&self, engine: &mut Engine, phase: Phase, chosen: &[usize]) -> Result<Score> {
        let images = if phase == Phase::Train { &self.set.train } else { &self.set.test };
        engine.write(PIXELS, &gather(images, chosen, self.batch))?;
        let label = |slot| chosen.get(slot).map(|&index| images.label(index).into());
        self.classifier.run(engine, phase, &(0..self.batch).map(label).collect::<Vec<_>>())
    }
}

impl Task for Classify<'_> {
    fn learners(&mut self) -> &mut [Learner] {
        std::slice::from_mut(&mut self.classifier.learner)
    }

    fn train(&mut self, rank: &mut Rank, place: Place, samples: usize) -> Result<Score> {
        let chosen: Vec<_> =
            rank.dealt(samples).map(|at| self.order.at(place.samples + at as u64)).collect();
        let score = self.run(&mut rank.engine, Phase::Train, &chosen)?;
        let size = BatchSize { own: chosen.len(), all: samples };
        self.classifier.learner.update(&mut rank.engine, rank.world, size)?;
        Ok(score)
    }

    fn evaluate(&mut self, rank: &mut Rank) -> Result<Option<Score>> {
        let mut score = Score::default();
        for chosen in rank.dealt(self.set.test.len()).collect::<Vec<_>>().chunks(self.batch) {
            score += self.run(&mut rank.engine, Phase::Test, chosen)?;
        }
        Ok(Some(score))
    }
}
