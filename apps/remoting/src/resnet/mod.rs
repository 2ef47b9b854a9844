//! ResNet-18 on CIFAR-10's files: training, and inference from the checkpoint that it writes.

mod checkpoint;
mod feed;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use xrun_cli::say;
use xrun_engine::{DType, Graph};
use xrun_models::resnet18;
use xrun_nn::{Exempt, Norm, Optimiser, Scope, cross_entropy};
use xrun_train::Shuffle;

use crate::benchmark::{Benchmark, Common};
use crate::source::Source;
use feed::Feed;

const SEED: u64 = 1;
const OPTIMISER: Optimiser = Optimiser::momentum(0.9).weight_decay(5e-4, Exempt::Nothing);
const LABELS: &str = "labels";
const RESULT: &str = "result";

#[derive(clap::Args)]
#[command(mut_arg("model_path", |path| path.help("The checkpoint's folder [default: resnet18]")))]
pub struct Arguments {
    #[command(flatten)]
    common: Common,
    /// A folder with CIFAR-10's binary batches [default: handwritten digits in that format]
    #[arg(long, value_name = "FOLDER")]
    data: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Training {
    #[command(flatten)]
    arguments: Arguments,
    /// The learning rate
    #[arg(long, default_value_t = 0.1, value_parser = xrun_cli::rate, allow_negative_numbers = true)]
    rate: f32,
}

impl Arguments {
    fn folder(&self) -> &Path {
        self.common.model_path.as_deref().unwrap_or("resnet18".as_ref())
    }
}

pub fn train(Training { arguments, rate }: &Training) -> Result<()> {
    let (set, batch) = (feed::read(arguments.data.as_deref())?, arguments.common.batch);
    let writer = checkpoint::writer(arguments.folder())?;
    let graph = Graph::new();
    let mut net = Scope::new(&graph, Norm::Batch);
    let logits = resnet18(&mut net, feed::images(&graph, &set, batch), set.classes);
    let loss = cross_entropy(logits, graph.input(LABELS, DType::U8, &[batch]));
    OPTIMISER.minimise(loss, net.parameters(), graph.constant(*rate));
    graph.output(RESULT, loss);

    let mut bench = Benchmark::start(&arguments.common, SEED)?;
    say(format_args!("Data: {}", set.description))?;
    let step = bench.compile(&graph)?;
    let order = Some(Shuffle::new(set.train.len(), SEED));
    let (mut feed, mut losses) = (Feed::new(&set.train, batch, order), Vec::new());
    bench.time(|engine| {
        let labels = feed.write_next(engine)?;
        engine.write(LABELS, &labels)?;
        engine.run(step)?;
        losses.extend(engine.read::<f32>(RESULT)?);
        Ok(())
    })?;

    let (steps, last) = (losses.len(), losses[losses.len() - 1]);
    say(format_args!("Loss: {:.6} at the first step, {last:.6} at step {steps}", losses[0]))?;
    ensure!(last.is_finite(), "training diverged, so no checkpoint is written; lower --rate");
    writer.write(&net, &mut bench.engine)?;
    say(format_args!("Checkpoint: {}", writer.path().display()))?;
    say(serde_json::to_string(&losses)?)
}

pub fn infer(arguments: &Arguments) -> Result<()> {
    let (set, batch) = (feed::read(arguments.data.as_deref())?, arguments.common.batch);
    let graph = Graph::new();
    let mut net = Scope::pretrained(&graph);
    let logits = resnet18(&mut net, feed::images(&graph, &set, batch), set.classes);
    graph.output(RESULT, logits.argmax());
    let weights = checkpoint::open(arguments.folder())?;
    weights.check(&net)?;

    let mut bench = Benchmark::start(&arguments.common, SEED)?;
    say(format_args!("Data: {}", set.description))?;
    let step = bench.compile(&graph)?;
    weights.load(&net, &mut bench.engine)?;
    let (mut feed, mut hits) = (Feed::new(&set.test, batch, None), Vec::new());
    let classes = bench.time(|engine| {
        let labels = feed.write_next(engine)?;
        engine.run(step)?;
        let classes: Vec<_> =
            engine.read::<f32>(RESULT)?.iter().map(|&class| class as u8).collect();
        hits.extend(classes.iter().zip(labels).map(|(&class, label)| class == label));
        Ok(classes)
    })?;

    let choices = classes.iter().map(|&class| class.into());
    Source::Folder(arguments.folder().into()).check_choices(choices, set.classes)?;
    // An image that came round again counts once.
    hits.truncate(set.test.len());
    let accuracy =
        100.0 * hits.iter().filter(|&&is_right| is_right).count() as f64 / hits.len() as f64;
    say(format_args!("Accuracy: {accuracy:.2}% of {} test images", hits.len()))?;
    say(serde_json::to_string(&classes)?)
}
