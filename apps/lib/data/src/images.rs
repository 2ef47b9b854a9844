//! Labelled images in memory.

/// The sets in IDX and in CIFAR-10's format all have ten.
pub(crate) const CLASSES: u8 = 10;

/// Images of one size, for training and for testing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ImageSet {
    /// What the data is, for a program to print.
    pub description: String,
    /// In pixels.
    pub height: usize,
    /// In pixels.
    pub width: usize,
    /// 1 for grey, 3 for red, green and blue.
    pub channels: usize,
    /// Every label is below this.
    pub classes: usize,
    /// Never empty.
    pub train: Images,
    /// Never empty.
    pub test: Images,
}

/// One split of an [`ImageSet`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Images {
    pub(crate) pixels: Vec<u8>,
    pub(crate) labels: Vec<u8>,
}

impl Images {
    /// How many images there are.
    pub fn len(&self) -> usize {
        self.labels.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    /// One image, as `[height, width, channels]`.
    pub fn image(&self, index: usize) -> &[u8] {
        let size = self.pixels.len() / self.len();
        &self.pixels[index * size..][..size]
    }

    /// The class of one image.
    pub fn label(&self, index: usize) -> u8 {
        self.labels[index]
    }
}
