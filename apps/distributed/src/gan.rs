//! Training a generator and a discriminator against each other, a step of each in turn.

use anyhow::{Context, Result, ensure};
use xrun_cli::say;
use xrun_data::{Images, idx};
use xrun_engine::{Axis, DType, Graph, Random, StepId, Tensor};
use xrun_models::{discriminator, generator};
use xrun_mpi::World;
use xrun_nn::{Norm, SampleMetrics, Scope};
use xrun_train::{BatchSize, Gradients, Learner, Shuffle};

use crate::arguments::Training;
use crate::images::{centred, checksum, gather};
use crate::rank::Rank;
use crate::samples::{self, Samples};
use crate::score::Score;
use crate::training::{self, Experiment, Place, Task};

const NOISE_LENGTH: usize = 100;
const HIDDEN: usize = 128;
/// With more, the two networks chase each other in circles.
const MOMENTUM: f32 = 0.5;

const NOISE: &str = "noise";
const PIXELS: &str = "pixels";
const COUNTED: &str = "counted";
const SCORE: &str = "score";

pub fn run(world: &World, options: &Training) -> Result<()> {
    let (method, minibatch, ranks) = (options.method()?, options.minibatch, world.size());
    ensure!(options.cvfreq.is_none(), "a GAN has no test set to evaluate on; drop -cvfreq");
    ensure!(minibatch >= ranks, "-m {minibatch} leaves a rank no sample; raise it to {ranks}");
    let set = idx::read(&options.datadir)?;
    let mut rank = Rank::start(world, &options.placement, options.seed)?;
    let (batch, pixels) = (rank.room_for(minibatch), set.height * set.width);

    let optimiser = options.optimiser(MOMENTUM);
    let mut compile = |build: fn(&Graph, usize, usize) -> Gradients| {
        let graph = Graph::new();
        let gradients = build(&graph, batch, pixels);
        anyhow::Ok((rank.compile(&graph)?, rank.learner(gradients, optimiser, method)?))
    };
    let (first, second) = (compile(discriminator_step)?, compile(generator_step)?);
    let mut task = Contest {
        images: &set.train,
        order: Shuffle::new(set.train.len(), options.seed),
        seed: options.seed,
        batch,
        steps: [first.0, second.0],
        learners: [first.1, second.1],
    };
    let experiment = Experiment {
        name: "gan",
        model: format!("GAN {NOISE_LENGTH}-{HIDDEN}-{pixels} and {pixels}-{HIDDEN}-1"),
        data: &set.description,
        data_checksum: checksum(&set.train),
        training_samples: set.train.len(),
        minibatch,
    };
    let totals = training::run(&mut rank, &mut task, &experiment, options)?;
    if let Some(score) = totals.last {
        let (rank, loss, seconds) = (world.rank(), score.mean_loss(), totals.time.as_secs());
        say(format!(
            "Training loss of the generator at worker: {{{rank}}} is: {{{loss:.6}}}, time taken is: {{{seconds}}} seconds"
        ))?;
    }
    if world.rank() > 0 {
        return Ok(());
    }
    let samples = Samples::new(&generate(&mut rank, options.seed, pixels)?, set.height, set.width);
    let path = options.outputdir.join("gan.png");
    samples.draw(&path).with_context(|| format!("cannot write {}", path.display()))?;
    say(format!("samples: {}", samples.likeness(&set.train)))?;
    say(format!("picture: {}", path.display()))
}

/// The generator's images from the noise of this name, and its weights.
fn fakes<'g>(graph: &'g Graph, name: &str, batch: usize, pixels: usize) -> (Tensor<'g>, Scope<'g>) {
    let noise = graph.input(name, DType::F32, &[batch, NOISE_LENGTH]);
    let mut net = Scope::new(graph, Norm::Frozen);
    (generator(&mut net, noise, HIDDEN, pixels), net)
}

/// The loss is `-ln D(real) - ln (1 - D(fake))`.
fn discriminator_step(graph: &Graph, batch: usize, pixels: usize) -> Gradients {
    let real = centred(graph.input(PIXELS, DType::U8, &[batch, pixels]));
    let (fake, _) = fakes(graph, NOISE, batch, pixels);
    let mut net = Scope::new(graph, Norm::Frozen);
    let odds = discriminator(&mut net, Tensor::concat(&[real, fake], Axis::BATCH), HIDDEN);
    let [real, fake] = [0..batch, batch..2 * batch].map(|rows| odds.narrow(Axis::BATCH, rows));
    let losses =
        ((-real).softplus() + fake.softplus()) * graph.input(COUNTED, DType::F32, &[batch, 1]);
    Gradients::of("discriminator", losses.sum(&[Axis::BATCH]), net.parameters())
}

/// The loss is `-ln D(fake)`, and the error is how sure the discriminator is of a fake.
fn generator_step(graph: &Graph, batch: usize, pixels: usize) -> Gradients {
    let (fake, net) = fakes(graph, NOISE, batch, pixels);
    let against = -discriminator(&mut Scope::new(graph, Norm::Frozen), fake, HIDDEN);
    let metrics = SampleMetrics { loss: against.softplus(), error: against.sigmoid() };
    let loss = Score::record(SCORE, metrics, graph.input(COUNTED, DType::F32, &[batch, 1]));
    Gradients::of("generator", loss, net.parameters())
}

fn noise(seed: u64, purpose: &str) -> [f32; NOISE_LENGTH] {
    let mut random = Random::new(seed, purpose);
    std::array::from_fn(|_| 2.0 * random.uniform() - 1.0)
}

fn generate(rank: &mut Rank, seed: u64, pixels: usize) -> Result<Vec<f32>> {
    let graph = Graph::new();
    graph.output("samples", fakes(&graph, "samples/noise", samples::COUNT, pixels).0);
    let step = rank.compile(&graph)?;
    let noise = (0..samples::COUNT).flat_map(|number| noise(seed, &format!("picture {number}")));
    rank.engine.write("samples/noise", &noise.collect::<Vec<_>>())?;
    rank.engine.run(step)?;
    Ok(rank.engine.read("samples")?)
}

struct Contest<'a> {
    images: &'a Images,
    order: Shuffle,
    seed: u64,
    /// On each rank.
    batch: usize,
    /// The discriminator's, then the generator's.
    steps: [StepId; 2],
    learners: [Learner; 2],
}

impl Task for Contest<'_> {
    fn learners(&mut self) -> &mut [Learner] {
        &mut self.learners
    }

    fn train(&mut self, rank: &mut Rank, place: Place, samples: usize) -> Result<Score> {
        let positions: Vec<u64> = rank.dealt(samples).map(|at| place.samples + at as u64).collect();
        let chosen: Vec<usize> = positions.iter().map(|&at| self.order.at(at)).collect();
        let counted: Vec<f32> =
            (0..self.batch).map(|slot| f32::from(slot < chosen.len())).collect();
        // Noise goes by a sample's position, so that it does not depend on the number of ranks.
        let mut noises: Vec<_> =
            positions.iter().map(|at| noise(self.seed, &format!("noise {at}"))).collect();
        noises.resize(self.batch, [0.0; NOISE_LENGTH]);

        let engine = &mut rank.engine;
        engine.write(PIXELS, &gather(self.images, &chosen, self.batch))?;
        engine.write(NOISE, noises.as_flattened())?;
        engine.write(COUNTED, &counted)?;
        for (&step, learner) in self.steps.iter().zip(&mut self.learners) {
            engine.run(step)?;
            learner.update(engine, rank.world, BatchSize { own: chosen.len(), all: samples })?;
        }
        Score::read(engine, SCORE)
    }
}
