//! Utterances with a label for each frame, in memory.

/// Utterances for training and for testing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SpeechSet {
    /// What the data is, for a program to print.
    pub description: String,
    /// Features in a frame.
    pub dimension: usize,
    /// Every label is below this.
    pub classes: usize,
    /// Never empty.
    pub train: Vec<Utterance>,
    /// Empty if the set has no test list.
    pub test: Vec<Utterance>,
}

/// A recording of at least one frame.
#[derive(Clone, Debug, PartialEq)]
pub struct Utterance {
    pub(crate) name: String,
    pub(crate) features: Vec<f32>,
    pub(crate) labels: Vec<u32>,
}

impl SpeechSet {
    /// Shifts and scales each feature, in both splits, to mean 0 and variance 1 over the training frames.
    pub fn normalize(&mut self) {
        let dimension = self.dimension;
        let frames = self.train.iter().map(Utterance::frames).sum::<usize>() as f64;
        let average = |term: &dyn Fn(usize, f64) -> f64| {
            let mut sums = vec![0.0; dimension];
            for frame in self.train.iter().flat_map(|spoken| spoken.features.chunks(dimension)) {
                for (feature, &value) in frame.iter().enumerate() {
                    sums[feature] += term(feature, value.into());
                }
            }
            sums.into_iter().map(|sum| sum / frames).collect::<Vec<f64>>()
        };
        let means = average(&|_, value| value);
        let variances = average(&|feature, value| (value - means[feature]).powi(2));
        let scales: Vec<f64> =
            variances.iter().map(|&v| if v > 0.0 { v.sqrt().recip() } else { 1.0 }).collect();
        for spoken in self.train.iter_mut().chain(&mut self.test) {
            for (value, feature) in spoken.features.iter_mut().zip((0..dimension).cycle()) {
                *value = ((f64::from(*value) - means[feature]) * scales[feature]) as f32;
            }
        }
    }
}

impl Utterance {
    /// Its name in the set's list, without an extension.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many frames it has.
    pub fn frames(&self) -> usize {
        self.labels.len()
    }

    /// The class of each frame.
    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    /// `[frames, dimension]`.
    pub fn features(&self) -> &[f32] {
        &self.features
    }

    /// Each frame between its neighbours, as `[frames, 2 * each_side + 1, dimension]`. The first and last frame stand in for those beyond them.
    pub fn with_context(&self, each_side: usize) -> Vec<f32> {
        let dimension = self.features.len() / self.frames();
        let mut stacked = Vec::with_capacity(self.features.len() * (2 * each_side + 1));
        for shifted in (0..self.frames()).flat_map(|frame| frame..=frame + 2 * each_side) {
            let frame = shifted.saturating_sub(each_side).min(self.frames() - 1);
            stacked.extend_from_slice(&self.features[frame * dimension..][..dimension]);
        }
        stacked
    }
}
