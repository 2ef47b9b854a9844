//! The end that the image and speech networks share: labels in, a score out.

use anyhow::Result;
use xrun_engine::{Axis, DType, Engine, StepId, Tensor};

use crate::score::Score;

/// What a graph is for. Each has its own inputs and its own carried state.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Train,
    Test,
}

impl Phase {
    pub fn name(self, variable: &str) -> String {
        match self {
            Phase::Train => format!("train/{variable}"),
            Phase::Test => format!("test/{variable}"),
        }
    }

    /// The summed loss of `[samples, classes]` logits.
    pub fn loss(self, logits: Tensor<'_>) -> Tensor<'_> {
        let (graph, samples) = (logits.graph(), logits.length(Axis::BATCH));
        let labels = graph.input(&self.name("labels"), DType::I32, &[samples]);
        let counted = graph.input(&self.name("counted"), DType::F32, &[samples, 1]);
        Score::record(&self.name("score"), xrun_nn::sample_metrics(logits, labels), counted)
    }

    /// Runs a graph that ends in [`Phase::loss`]. A sample with no label does not count.
    pub fn run(self, engine: &mut Engine, step: StepId, labels: &[Option<i32>]) -> Result<Score> {
        let (numbers, counted): (Vec<i32>, Vec<f32>) =
            labels.iter().map(|label| (label.unwrap_or(0), f32::from(label.is_some()))).unzip();
        engine.write(&self.name("labels"), &numbers)?;
        engine.write(&self.name("counted"), &counted)?;
        engine.run(step)?;
        Score::read(engine, &self.name("score"))
    }
}
