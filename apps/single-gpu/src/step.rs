//! One step of training: its graph, and how each schedule compiles it.

use xrun_engine::{DType, Engine, Error, Graph, Init, Math, Options, Order, StepId};
use xrun_models::{densenet, mobilenet_v3};
use xrun_nn::{Initialiser, Optimiser, Scope, cross_entropy};

use crate::arguments::{Arguments, Network, Norm, Schedule};

pub const IMAGES: &str = "images";
pub const LABELS: &str = "labels";
pub const LOSS: &str = "loss";
pub const CHANNELS: usize = 3;
pub const CLASSES: usize = 1000;

pub struct Step {
    pub id: StepId,
    /// The names of the trained tensors.
    pub weights: Vec<String>,
    pub parameters: usize,
}

pub fn compile(engine: &mut Engine, arguments: &Arguments, math: Math) -> Result<Step, Error> {
    let (batch, side) = (arguments.batch as usize, arguments.image as usize);
    let graph = Graph::new();
    let images = graph.input(IMAGES, DType::F32, &[batch, side, side, CHANNELS]);
    let labels = graph.input(LABELS, DType::I32, &[batch]);
    let norm = match arguments.norm {
        Norm::Frozen => xrun_nn::Norm::Frozen,
        Norm::Batch => xrun_nn::Norm::Batch,
    };
    let mut net = Scope::new(&graph, norm);
    if let Some(scale) = arguments.init_scale {
        net.initialiser = Initialiser::VarianceScaling(scale as f32);
    }
    let logits = match arguments.network {
        Network::Densenet { growth } => densenet(&mut net, images, growth as usize, CLASSES),
        Network::MobilenetV3 { alpha } => mobilenet_v3(&mut net, images, alpha, CLASSES),
    };
    let loss = cross_entropy(logits, labels);
    graph.output(LOSS, loss);
    let rate = graph.variable("rate", &[], Init::Fill(arguments.rate as f32));
    Optimiser::SGD.minimise(loss, net.parameters(), rate);

    let weights: Vec<String> =
        net.parameters().iter().map(|parameter| parameter.name.clone()).collect();
    let options = Options {
        math,
        order: order(arguments, &weights),
        replay: arguments.schedule != Schedule::Base,
        ..Options::default()
    };
    Ok(Step { id: engine.compile(&graph, &options)?, weights, parameters: net.parameter_count() })
}

/// In the paper's order DenseNet's fourth block waits: it is the first in the backward pass and the
/// last in the forward pass, so its weight gradients have most time.
fn order(arguments: &Arguments, weights: &[String]) -> Order {
    let waits = |name: &&String| {
        matches!(arguments.network, Network::Densenet { .. }) && name.starts_with("block4.")
    };
    match arguments.schedule {
        Schedule::Base | Schedule::Graph => Order::Usual,
        Schedule::Ooo => Order::Profiled { memory_cap: arguments.memory_cap },
        Schedule::OooFixed => {
            Order::TwoStreams { put_off: weights.iter().filter(waits).cloned().collect() }
        }
    }
}
