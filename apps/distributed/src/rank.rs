//! This process: its place among the ranks, its device and its output.

use anyhow::Result;
use xrun_cli::{Hardware, cpu_for_rank, open_gpu, say};
use xrun_engine::device;
use xrun_engine::{Engine, Graph, Options, StepId, cpu::Cpu};
use xrun_mpi::World;
use xrun_train::{Gradients, Learner, Method, Optimiser};

use crate::arguments::{Device, Placement};

pub struct Rank<'w> {
    pub world: &'w World,
    pub engine: Engine,
    options: Options,
}

impl<'w> Rank<'w> {
    pub fn start(world: &'w World, placement: &Placement, seed: u64) -> Result<Rank<'w>> {
        let (device, note) = open(world, placement)?;
        let library = world.library().unwrap_or("no MPI");
        let (number, size) = (world.rank(), world.size());
        say(format!("rank {number} of {size}: {}{note}, {library}", device.name()))?;
        // The default arithmetic gives the same bits on every run, which exact resuming needs.
        let options = Options { replay: true, ..Options::default() };
        Ok(Rank { world, engine: Engine::new(device, seed), options })
    }

    pub fn compile(&mut self, graph: &Graph) -> Result<StepId> {
        Ok(self.engine.compile(graph, &self.options)?)
    }

    pub fn learner(
        &mut self,
        gradients: Gradients,
        optimiser: Optimiser,
        method: Method,
    ) -> Result<Learner> {
        Ok(Learner::new(&mut self.engine, gradients, optimiser, method, &self.options)?)
    }

    /// The most that one rank gets of so many things.
    pub fn room_for(&self, all: usize) -> usize {
        all.div_ceil(self.world.size())
    }

    /// Which of so many things are this rank's, when they are dealt out in turn.
    pub fn dealt(&self, all: usize) -> impl ExactSizeIterator<Item = usize> + use<> {
        (self.world.rank()..all).step_by(self.world.size())
    }

    /// Prints a line about the whole job, once.
    pub fn announce(&self, line: String) -> Result<()> {
        if self.world.rank() == 0 { say(line) } else { Ok(()) }
    }
}

/// The device, and what tells it from the node's others.
fn open(world: &World, placement: &Placement) -> Result<(Box<dyn device::Device>, String)> {
    let ordinal = match placement.device {
        Device::Cpu => None,
        Device::Gpu(ordinal) => Some(ordinal),
        Device::Gpus => Hardware::Gpu.gpu_for(world.local_rank()),
        Device::Auto => Hardware::Auto.gpu_for(world.local_rank()),
    };
    let Some(ordinal) = ordinal else {
        let cpu =
            placement.threads.map_or_else(|| cpu_for_rank(world.local_size()), Cpu::with_threads);
        return Ok((Box::new(cpu), String::new()));
    };
    Ok((Box::new(open_gpu(ordinal, "-device -1")?), format!(" (GPU {ordinal})")))
}
