//! The paper's networks, trained with plain SGD.

mod batches;

use anyhow::Result;
use xrun_cli::{Precision, say, spelling};
use xrun_engine::{Axis, DType, Graph, Tensor};
use xrun_models::{densenet, mobilenet_v3};
use xrun_nn::{Initialiser, Optimiser, Scope, Variance, sample_metrics};

use crate::arguments::{Arguments, DIGITS, DISCARD, Network, Norm, STEPS};
use crate::benchmark::Benchmark;
use crate::step::Training;
use batches::Batches;

const IMAGES: &str = "images";
const LABELS: &str = "labels";
const ERRORS: &str = "step/errors";
const CHANNELS: usize = 3;
const CLASSES: usize = 1000;

pub fn run(arguments: &Arguments, network: Network) -> Result<()> {
    let steps = arguments.steps.map_or(STEPS, |steps| steps as usize);
    let discard = arguments.discard(steps, DISCARD)?;
    let mut bench = Benchmark::start(arguments, None)?;
    let graph = bench.precision.graph();
    let (net, loss) = build(&graph, arguments, network, bench.precision);
    let training =
        Training::new(loss, net.parameters(), Optimiser::SGD, arguments.rate, bench.precision);
    let step = bench.compile(&graph, put_off(network, &training.weights))?;

    let model = match network {
        Network::Densenet { growth } => format!("DenseNet-121, growth {growth}"),
        Network::MobilenetV3 { alpha } => format!("MobileNetV3, alpha {alpha:?}"),
    };
    let (model, mut batches) =
        (format!("{model}, {} norms", spelling(arguments.norm)), Batches::new(arguments));
    bench.say_ready(step, &model, net.parameter_count(), &batches.description())?;
    let (scored, mut errors) = (steps.div_ceil(4), Vec::<f32>::new());
    let timed = bench.train(step, &training, &mut batches, steps, |engine, number| {
        if is_scored(arguments) && number + scored > steps {
            errors.extend(engine.read::<f32>(ERRORS)?);
        }
        Ok(())
    })?;
    if !errors.is_empty() {
        let (wrong, count) = (errors.iter().sum::<f32>(), errors.len());
        let percent = 100.0 * (1.0 - wrong / count as f32);
        say(format!("accuracy: {percent:.1}% of the last {count} images, each before its update"))?;
    }
    bench.report(&timed, discard, arguments.batch as usize, "images")?;
    bench.trace(step)?;
    bench.say_floor(step)
}

/// The network and its loss.
fn build<'g>(
    graph: &'g Graph,
    arguments: &Arguments,
    network: Network,
    precision: Precision,
) -> (Scope<'g>, Tensor<'g>) {
    let (batch, side) = (arguments.batch as usize, arguments.image as usize);
    let images = graph.input(IMAGES, DType::F32, &[batch, side, side, CHANNELS]);
    let labels = graph.input(LABELS, DType::I32, &[batch]);
    let norm = match arguments.norm {
        Norm::Frozen => xrun_nn::Norm::Frozen,
        Norm::Batch => xrun_nn::Norm::Batch,
    };
    let mut net = Scope::new(graph, norm);
    // The digits that one pass loses matter less than the rounding to TF32 or 16 bits.
    net.variance = if precision == Precision::F32 { Variance::TwoPass } else { Variance::Moments };
    if let Some(scale) = arguments.init_scale {
        net.initialiser = Initialiser::VarianceScaling(scale as f32);
    }
    let logits = match network {
        Network::Densenet { growth } => densenet(&mut net, images, growth as usize, CLASSES),
        Network::MobilenetV3 { alpha } => mobilenet_v3(&mut net, images, alpha, CLASSES),
    };
    let metrics = sample_metrics(logits, labels);
    if is_scored(arguments) {
        graph.output(ERRORS, metrics.error);
    }
    (net, metrics.loss.mean(&[Axis::BATCH]))
}

fn is_scored(arguments: &Arguments) -> bool {
    arguments.data.as_os_str() == DIGITS
}

/// In the paper's order DenseNet's fourth block waits: it is the first in the backward pass and the
/// last in the forward pass, so its weight gradients have most time.
fn put_off(network: Network, weights: &[String]) -> Vec<String> {
    let waits =
        |name: &&String| matches!(network, Network::Densenet { .. }) && name.starts_with("block4.");
    weights.iter().filter(waits).cloned().collect()
}
