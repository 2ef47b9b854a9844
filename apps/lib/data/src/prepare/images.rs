//! The embedded digits, in the shapes and formats of MNIST and CIFAR-10.

use fastrand::Rng;

use crate::digits::{self, Digit};
use crate::note::Content;
use crate::{cifar, idx};

/// The rest are for testing.
const TRAINING: usize = 1500;
const MNIST_SIDE: usize = 28;

pub(super) fn mnist() -> Vec<Content> {
    let digits = digits::load();
    let splits = [&digits[..TRAINING], &digits[TRAINING..]];
    let files = |(split, [images_name, labels_name]): (&[Digit], [&'static str; 2])| {
        let ink = split.iter().flat_map(|digit| digit.smooth(MNIST_SIDE));
        let pixels: Vec<u8> = ink.map(|ink| (255.0 * ink).round() as u8).collect();
        let labels: Vec<u8> = split.iter().map(|digit| digit.label).collect();
        [
            (images_name, idx::encode(&[split.len(), MNIST_SIDE, MNIST_SIDE], &pixels)),
            (labels_name, idx::encode(&[split.len()], &labels)),
        ]
    };
    splits.into_iter().zip(idx::FILES).flat_map(files).collect()
}

pub(super) fn cifar() -> Vec<Content> {
    let (digits, mut random) = (digits::load(), Rng::with_seed(1));
    let (train, test) = digits.split_at(TRAINING);
    let batches =
        cifar::TRAIN_FILES.into_iter().zip(train.chunks(TRAINING / cifar::TRAIN_FILES.len()));
    let file = |(name, batch): (&'static str, &[Digit])| {
        let mut records = Vec::new();
        for digit in batch {
            records.push(digit.label);
            let ink: Vec<f32> = digit.smooth(cifar::SIDE).collect();
            // Colours are drawn at random, so only the shape tells the class.
            for _channel in 0..3 {
                let (paper, contrast) =
                    (f32::from(random.u8(..64)), f32::from(random.u8(128..192)));
                records.extend(ink.iter().map(|ink| (paper + contrast * ink) as u8));
            }
        }
        (name, records)
    };
    batches.chain([(cifar::TEST_FILE, test)]).map(file).collect()
}
