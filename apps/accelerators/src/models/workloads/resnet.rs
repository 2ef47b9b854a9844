//! ResNet-50 on noisy images, each class of which has stripes of its own.

use xrun_cli::Precision;
use xrun_engine::{Axis, Graph, Init, Random, Tensor};
use xrun_models::resnet50;
use xrun_nn::{
    Exempt, Mixup, MomentForm, Optimiser, RateDecay, RateSchedule, Scope, one_hot,
    smoothed_cross_entropy,
};

use super::{Column, Defaults, Length, Part, Values, Workload, between, draws};

/// Generated images use only so many classes, so that a small set has several of each.
const CLASSES_SEEN: usize = 16;
const SMOOTHING: f32 = 0.1;
const MIXUP: f32 = 0.2;

pub struct Resnet {
    pub width: usize,
    pub side: usize,
    pub classes: usize,
}

impl Workload for Resnet {
    fn defaults(&self) -> Defaults {
        Defaults { precision: Precision::F16, batch: 256, samples: 320, streams: 1 }
    }

    fn columns(&self) -> Vec<Column> {
        let [height, width] = ["height", "width"].map(|name| Length::Named(name, self.side));
        vec![
            Column::new("images", &[height, width, Length::Fixed(3)], Values::Any),
            Column::new("labels", &[], Values::Classes(self.classes)),
        ]
    }

    fn generate(&self, rows: usize, part: Part, seed: u64) -> Vec<Vec<f32>> {
        let (mut random, mut labels) = (draws(part, seed), Vec::new());
        let mut images = Vec::with_capacity(rows * self.side * self.side * 3);
        for _ in 0..rows {
            let label = random.below(self.classes.min(CLASSES_SEEN));
            let mut class = Random::new(seed, &format!("class {label}"));
            let [pitch, tints @ ..] = [(); 4].map(|()| between(&mut class, -1.0, 1.0));
            let phase = between(&mut random, 0.0, 6.0);
            for row in 0..self.side {
                let colour = tints.map(|tint| tint * (1.0 + (phase + pitch * row as f32).sin()));
                for _ in 0..self.side {
                    images.extend(colour.map(|level| level + random.uniform() - 0.5));
                }
            }
            labels.push(label as f32);
        }
        vec![images, labels]
    }

    fn predict<'g>(&self, net: &mut Scope<'g>, batch: &[Tensor<'g>]) -> Vec<Tensor<'g>> {
        vec![resnet50(net, batch[0], self.width, self.classes)]
    }

    fn loss<'g>(&self, net: &mut Scope<'g>, batch: &[Tensor<'g>]) -> Tensor<'g> {
        let (graph, count) = (batch[0].graph(), batch[0].length(Axis::BATCH));
        // The set is shuffled, so a sample's opposite in the batch is as good as a random one.
        let partners = -graph.count_to(count) + (count - 1) as f32;
        let mixup = Mixup { partners, share: beta(graph) };
        let logits = resnet50(net, mixup.blend(batch[0]), self.width, self.classes);
        smoothed_cross_entropy(logits, mixup.blend(one_hot(batch[1], self.classes)), SMOOTHING)
    }

    /// The rate is 2.048 for 2048 samples, and the warm-up 8 epochs of 90.
    fn optimiser(&self, samples: usize) -> (Optimiser, RateSchedule) {
        let rate = samples as f32 * 1e-3;
        let schedule = RateSchedule {
            warm_up: 8.0 / 90.0,
            shortest_warm_up: 200,
            decay: RateDecay::Cosine,
            ..RateSchedule::constant(rate)
        };
        let sgd = Optimiser::momentum(0.875).form(MomentForm::Increment);
        (sgd.weight_decay(1.0 / 32768.0, Exempt::Norms), schedule)
    }
}

/// A new number in each step, from a table of draws from Beta(`MIXUP`, `MIXUP`) by Jöhnk's method.
fn beta(graph: &Graph) -> Tensor<'_> {
    const DRAWS: usize = 4096;
    let mut random = Random::new(0, "mixup");
    let pairs = std::iter::repeat_with(|| [(); 2].map(|()| random.uniform().powf(MIXUP.recip())));
    let draws = pairs.filter(|[a, b]| a + b <= 1.0 && a + b > 0.0).map(|[a, b]| a / (a + b));
    let table =
        graph.variable("mixup/shares", &[DRAWS, 1], Init::Values(draws.take(DRAWS).collect()));
    table.gather(graph.uniform(&[1]) * DRAWS as f32).reshape(&[1])
}
