//! Learners: an optimiser, and a way for ranks that see different samples to train one model.

mod block;
mod gradients;
mod on_device;
mod one_bit;

use xrun_engine::{DType, Engine, Graph, Options, StepId};
use xrun_mpi::World;
use xrun_nn::{Optimiser, OptimiserState, Update, Variable};

use crate::{Replication, State};
use block::Block;
pub use gradients::Gradients;
pub use on_device::UpdateConfig;
use one_bit::Quantiser;

/// Why a learner could not go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LearnerError {
    /// The engine failed.
    #[error(transparent)]
    Engine(#[from] xrun_engine::Error),
    /// MPI failed.
    #[error(transparent)]
    Mpi(#[from] xrun_mpi::Error),
    /// The ranks' shares do not add up to the minibatch.
    #[error("the ranks trained on {0} samples, not {1}; give them the same data and options")]
    Shares(usize, usize),
}

type Result<T> = std::result::Result<T, LearnerError>;

/// What ranks tell each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// Their gradients, after every minibatch.
    AllReduce,
    /// The signs of their gradients, after every minibatch.
    OneBit {
        /// The samples, over all ranks, for which whole gradients are sent first.
        after: u64,
    },
    /// How far their weights have moved, after every block.
    BlockMomentum {
        /// The samples in a block, over all ranks.
        block: u64,
    },
}

/// The samples in a minibatch.
#[derive(Clone, Copy, Debug)]
pub struct BatchSize {
    /// On this rank, which may have none.
    pub own: usize,
    /// On all ranks together.
    pub all: usize,
}

/// A [`Method`] with what it remembers.
enum Exchange {
    AllReduce,
    OneBit { after: u64, quantiser: Quantiser },
    BlockMomentum { size: u64, block: Block, begun_at: u64 },
    OnDevice { accumulation: u64, batches: u64 },
}

/// Turns each rank's gradients into changes of the weights. All ranks must make the same calls.
pub struct Learner {
    gradients: Gradients,
    /// None if the model's own step does it.
    update: Option<StepId>,
    optimiser: OptimiserState,
    exchange: Exchange,
    samples: u64,
}

impl Learner {
    /// A learner for the gradients of a graph that `engine` has compiled. The ranks exchange them
    /// through the host, by any method, and may have unequal shares of a minibatch.
    pub fn on_host(
        engine: &mut Engine,
        gradients: Gradients,
        (optimiser, rate): (Optimiser, f32),
        method: Method,
        options: &Options,
    ) -> Result<Learner> {
        let graph = Graph::new();
        let (_, parameters, sums) = gradients.declare(&graph, engine)?;
        let samples = graph.input(&gradients.part("samples"), DType::F32, &[]);
        let means: Vec<_> = sums.into_iter().map(|sum| sum / samples).collect();
        let update = Update::new(&graph, &gradients.name, false);
        let optimiser = update.apply(optimiser, graph.constant(rate), &parameters, &means, 1);
        let update = Some(engine.compile(&graph, options)?);

        let exchange = match method {
            Method::AllReduce => Exchange::AllReduce,
            Method::OneBit { after } => {
                let shapes = gradients.weights.iter().map(|weight| &weight.shape[..]);
                Exchange::OneBit { after, quantiser: Quantiser::new(shapes) }
            }
            Method::BlockMomentum { block: size } => {
                let block = Block::new(gradients.read_weights(engine)?);
                Exchange::BlockMomentum { size: size.max(1), block, begun_at: 0 }
            }
        };
        Ok(Learner { gradients, update, optimiser, exchange, samples: 0 })
    }

    /// The samples that all ranks together have learnt from.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// This rank's weights, tensor after tensor.
    pub fn weights(&self, engine: &mut Engine) -> Result<Vec<f32>> {
        Ok(self.gradients.read_weights(engine)?)
    }

    /// Learns from the gradients that the model's graph has just left.
    pub fn update(&mut self, engine: &mut Engine, world: &World, size: BatchSize) -> Result<()> {
        let (name, before) = (self.gradients.part("gradient"), self.samples);
        let counted = match &mut self.exchange {
            Exchange::OnDevice { batches, .. } => {
                *batches += 1;
                size.own * world.size()
            }
            Exchange::BlockMomentum { .. } => size.all,
            Exchange::OneBit { after, quantiser } if before >= *after => {
                rewrite(engine, &name, |gradient| sum_signs(world, quantiser, gradient, size.own))?
            }
            _ if world.size() == 1 => size.own,
            _ => rewrite(engine, &name, |gradient| sum_whole(world, gradient, size.own))?,
        };
        if counted != size.all {
            return Err(LearnerError::Shares(counted, size.all));
        }
        self.samples += counted as u64;

        let Some(update) = self.update else { return Ok(()) };
        match self.exchange {
            Exchange::OnDevice { accumulation, batches } if batches % accumulation > 0 => Ok(()),
            Exchange::OnDevice { .. } => {
                sum_in_place(engine, world, &name)?;
                Ok(engine.run(update)?)
            }
            Exchange::BlockMomentum { size: block, .. } => {
                self.apply(engine, update, size.own)?;
                let is_full = before / block < self.samples / block;
                if is_full { self.synchronise(engine, world) } else { Ok(()) }
            }
            Exchange::AllReduce | Exchange::OneBit { .. } => self.apply(engine, update, counted),
        }
    }

    /// Gives all ranks the same weights, by ending a block early if one is under way.
    pub fn synchronise(&mut self, engine: &mut Engine, world: &World) -> Result<()> {
        if let Exchange::BlockMomentum { block, begun_at, .. } = &mut self.exchange
            && *begun_at < self.samples
        {
            let mut gradient = block.gradient(self.gradients.read_weights(engine)?);
            world.all_reduce_sum(&mut gradient)?;
            block.advance(&gradient, world.size());
            *begun_at = self.samples;

            self.gradients.write_weights(engine, &block.start)?;
            for variable in self.optimiser.variables() {
                engine.write(&variable.name, &vec![0.0_f32; variable.elements()])?;
            }
        }
        Ok(())
    }

    /// Adds the weights, and all else that later updates depend on, to `state`.
    pub fn save(&self, engine: &mut Engine, state: &mut State) -> Result<()> {
        let part = |name| self.gradients.part(name);
        let mut vector = |name, values: &[f32], replication| {
            state.put(&part(name), &[values.len()], values.into(), replication)
        };
        let replication = match &self.exchange {
            Exchange::AllReduce => Replication::AllRanks,
            Exchange::OnDevice { accumulation, batches } => {
                if *accumulation > 1 {
                    vector("gradient", &engine.read(&part("gradient"))?, Replication::EachRank);
                }
                state.put_count(&part("batches"), *batches);
                Replication::AllRanks
            }
            Exchange::OneBit { quantiser, .. } => {
                vector("residual", &quantiser.residual, Replication::EachRank);
                Replication::AllRanks
            }
            Exchange::BlockMomentum { block, begun_at, .. } => {
                vector("block_start", &block.start, Replication::AllRanks);
                vector("block_gradient", &block.smoothed, Replication::AllRanks);
                state.put_count(&part("block_begun_at"), *begun_at);
                Replication::EachRank
            }
        };
        for Variable { name, shape, .. } in self.variables() {
            state.put(name, shape, engine.read(name)?, replication);
        }
        state.put_count(&part("samples"), self.samples);
        Ok(())
    }

    /// Goes back to a state that [`Learner::save`] added to, and that a checkpoint has since filled.
    pub fn restore(&mut self, engine: &mut Engine, state: &State) -> Result<()> {
        let part = |name| self.gradients.part(name);
        match &mut self.exchange {
            Exchange::AllReduce => {}
            Exchange::OnDevice { accumulation, batches } => {
                if *accumulation > 1 {
                    engine.write(&part("gradient"), state.values(&part("gradient")))?;
                }
                *batches = state.count(&part("batches"));
            }
            Exchange::OneBit { quantiser, .. } => {
                quantiser.residual = state.values(&part("residual")).into();
            }
            Exchange::BlockMomentum { block, begun_at, .. } => {
                block.start = state.values(&part("block_start")).into();
                block.smoothed = state.values(&part("block_gradient")).into();
                *begun_at = state.count(&part("block_begun_at"));
            }
        }
        for Variable { name, .. } in self.variables() {
            engine.write(name, state.values(name))?;
        }
        self.samples = state.count(&part("samples"));
        Ok(())
    }

    fn variables(&self) -> impl Iterator<Item = &Variable> {
        self.gradients.weights.iter().chain(self.optimiser.variables())
    }

    /// One step of the optimiser, with a gradient that is a sum over so many samples.
    fn apply(&self, engine: &mut Engine, update: StepId, samples: usize) -> Result<()> {
        if samples > 0 {
            engine.write(&self.gradients.part("samples"), &[samples as f32])?;
            engine.run(update)?;
        }
        Ok(())
    }
}

/// Changes a variable on the host.
fn rewrite<T>(
    engine: &mut Engine,
    name: &str,
    change: impl FnOnce(&mut Vec<f32>) -> Result<T>,
) -> Result<T> {
    let mut values = engine.read(name)?;
    let result = change(&mut values)?;
    engine.write(name, &values)?;
    Ok(result)
}

/// Adds up the ranks' gradients, on their devices if those are joined.
fn sum_in_place(engine: &mut Engine, world: &World, name: &str) -> Result<()> {
    if engine.device().is_joined() {
        engine.all_reduce(name, name)?;
    } else if world.size() > 1 {
        rewrite(engine, name, |gradient| Ok(world.all_reduce_sum(gradient)?))?;
    }
    Ok(())
}

/// Adds up the ranks' gradients and their samples, which ride along to save a collective.
fn sum_whole(world: &World, gradient: &mut Vec<f32>, samples: usize) -> Result<usize> {
    gradient.push(samples as f32);
    world.all_reduce_sum(gradient)?;
    Ok(gradient.pop().unwrap_or_default() as usize)
}

/// The same from packed bits. Every rank adds the packets in one order, and so gets the same sum.
fn sum_signs(
    world: &World,
    quantiser: &mut Quantiser,
    gradient: &mut [f32],
    samples: usize,
) -> Result<usize> {
    let mut own = quantiser.pack(gradient);
    let packed = own.len();
    own.extend((samples as u32).to_ne_bytes());
    let mut all = vec![0; own.len() * world.size()];
    world.all_gather(&own, &mut all)?;

    gradient.fill(0.0);
    let mut counted = 0;
    for (packet, samples) in all.chunks(own.len()).map(|message| message.split_at(packed)) {
        quantiser.unpack(packet, gradient);
        counted += bytemuck::pod_read_unaligned::<u32>(samples) as usize;
    }
    Ok(counted)
}
