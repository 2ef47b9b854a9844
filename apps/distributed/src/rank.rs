//! This process: its place among the ranks, and its device.

use anyhow::Result;
use xrun_cli::{DeviceSpec, say, say_once};
use xrun_engine::{Engine, Graph, Options, StepId};
use xrun_mpi::World;
use xrun_nn::Optimiser;
use xrun_train::{Gradients, Learner, Method};

use crate::arguments::Placement;

pub struct Rank<'w> {
    pub world: &'w World,
    pub engine: Engine,
    options: Options,
}

impl<'w> Rank<'w> {
    pub fn start(world: &'w World, placement: &Placement, seed: u64) -> Result<Rank<'w>> {
        let (hardware, ordinal) = placement.device;
        let mut spec = DeviceSpec::for_rank(hardware, world);
        spec.gpu = ordinal.or(spec.gpu);
        spec.threads = placement.threads.unwrap_or(spec.threads);
        spec.cpu_flag = "-device -1";
        spec.warn_if_shared(world)?;
        let device = spec.open()?;
        let note = spec.gpu.map(|ordinal| format!(" (GPU {ordinal})")).unwrap_or_default();
        let library = world.library().unwrap_or("no MPI");
        let (number, size) = (world.rank(), world.size());
        say(format!("rank {number} of {size}: {}{note}, {library}", device.name()))?;
        let mut options = placement.precision.options();
        // Exact resuming needs the same bits on every run.
        options.math.tuned = false;
        Ok(Rank { world, engine: Engine::new(device, seed), options })
    }

    /// Prints a line on the first rank.
    pub fn say(&self, line: impl std::fmt::Display) -> Result<()> {
        say_once(self.world, line)
    }

    pub fn compile(&mut self, graph: &Graph) -> Result<StepId> {
        Ok(self.engine.compile(graph, &self.options)?)
    }

    pub fn learner(
        &mut self,
        gradients: Gradients,
        optimiser: (Optimiser, f32),
        method: Method,
    ) -> Result<Learner> {
        Ok(Learner::on_host(&mut self.engine, gradients, optimiser, method, &self.options)?)
    }

    /// The most that one rank gets of so many things.
    pub fn room_for(&self, all: usize) -> usize {
        all.div_ceil(self.world.size())
    }

    /// Which of so many things are this rank's, when they are dealt out in turn.
    pub fn dealt(&self, all: usize) -> impl ExactSizeIterator<Item = usize> + use<> {
        (self.world.rank()..all).step_by(self.world.size())
    }
}
