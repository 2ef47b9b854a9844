//! The end that the image and speech networks share: labels in, a score out.

use anyhow::Result;
use xrun_engine::{Axis, DType, Engine, Graph, StepId, Tensor};
use xrun_nn::{Norm, Scope};
use xrun_train::{Gradients, Learner, Method};

use crate::arguments::Training;
use crate::rank::Rank;
use crate::score::Score;

const MOMENTUM: f32 = 0.9;

/// What a graph is for. Each has its own inputs and its own carried state.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Train,
    Test,
}

impl Phase {
    pub fn name(self, variable: &str) -> String {
        format!("{}/{variable}", if self == Phase::Train { "train" } else { "test" })
    }

    /// The summed loss of `[samples, classes]` logits.
    fn loss(self, logits: Tensor<'_>) -> Tensor<'_> {
        let (graph, samples) = (logits.graph(), logits.length(Axis::BATCH));
        let labels = graph.input(&self.name("labels"), DType::I32, &[samples]);
        let counted = graph.input(&self.name("counted"), DType::F32, &[samples, 1]);
        Score::record(&self.name("score"), xrun_nn::sample_metrics(logits, labels), counted)
    }
}

/// A network that is compiled for each phase, and its learner.
pub struct Classifier {
    steps: [StepId; 2],
    pub learner: Learner,
}

impl Classifier {
    /// `logits` adds the network to a graph.
    pub fn new(
        rank: &mut Rank,
        options: &Training,
        method: Method,
        logits: impl for<'g> Fn(&'g Graph, &mut Scope<'g>, Phase) -> Tensor<'g>,
    ) -> Result<Classifier> {
        let (train, test) = (Graph::new(), Graph::new());
        let mut net = Scope::new(&train, Norm::Frozen);
        let loss = Phase::Train.loss(logits(&train, &mut net, Phase::Train));
        let gradients = Gradients::of("learner", loss, net.parameters());
        Phase::Test.loss(logits(&test, &mut Scope::new(&test, Norm::Frozen), Phase::Test));
        let steps = [rank.compile(&train)?, rank.compile(&test)?];
        let learner = rank.learner(gradients, options.optimiser(MOMENTUM), method)?;
        Ok(Classifier { steps, learner })
    }

    /// Runs a phase's graph on the inputs that it was given. A sample with no label does not count.
    pub fn run(&self, engine: &mut Engine, phase: Phase, labels: &[Option<i32>]) -> Result<Score> {
        let (numbers, counted): (Vec<i32>, Vec<f32>) =
            labels.iter().map(|label| (label.unwrap_or(0), f32::from(label.is_some()))).unzip();
        engine.write(&phase.name("labels"), &numbers)?;
        engine.write(&phase.name("counted"), &counted)?;
        engine.run(self.steps[phase as usize])?;
        Score::read(engine, &phase.name("score"))
    }
}
