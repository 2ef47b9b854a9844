//! The CPU back end. Work is cut into tasks by shape alone and partial sums are added in a fixed
//! order, so the bits of a result do not depend on the number of threads.

mod denormals;
mod kernels;
mod launch;
mod matrix;
mod memory;
mod rows;
mod streams;
mod window;
mod workers;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::device::{Address, Buffer, Command, Device, KernelId, Recording, Recordings, Result};
use crate::kernel::Kernel;
use launch::{Launch, Prepared};
use memory::Memory;
use workers::{Threads, Workers};

/// In running order, each with its position in the list of commands.
type Launches = Vec<(usize, Launch)>;

/// The host's processor. Commands have run by the time the call that queues them returns.
pub struct Cpu {
    memory: Memory,
    workers: Workers,
    threads: Threads,
    kernels: Vec<Prepared>,
    recordings: Recordings<Launches>,
}

impl Cpu {
    /// Starts one thread for each core, or as many as `RAYON_NUM_THREADS` says. If the system refuses
    /// them, kernels run on the caller's thread.
    pub fn new() -> Cpu {
        Cpu::with_threads(0)
    }

    /// Like [`Cpu::new`] with a chosen number of threads; zero means the default.
    pub fn with_threads(count: usize) -> Cpu {
        let threads = Threads::start(count);
        let workers = Workers::new(threads.count());
        let (memory, kernels, recordings) = Default::default();
        Cpu { memory, workers, threads, kernels, recordings }
    }

    /// Checks a whole list before any of it runs, and puts its launches in running order.
    fn bind(&self, commands: &[Command]) -> Result<Launches> {
        let bind = |(at, launch)| Ok((at, Launch::bind(launch, &self.kernels, &self.memory)?));
        streams::running_order(commands)?.into_iter().map(bind).collect()
    }

    fn prepare_one(&mut self, kernel: &Kernel) -> Result<KernelId> {
        kernel.validate()?;
        let routine = kernels::routine(kernel)?;
        self.workers.reserve(routine.scratch())?;
        self.kernels.push(Prepared { kernel: kernel.clone(), routine });
        Ok(KernelId(self.kernels.len() - 1))
    }
}

impl Default for Cpu {
    fn default() -> Cpu {
        Cpu::new()
    }
}

impl Device for Cpu {
    fn name(&self) -> String {
        match self.threads.count() {
            1 => "CPU, 1 thread".to_owned(),
            count => format!("CPU, {count} threads"),
        }
    }

    fn allocate(&mut self, bytes: usize) -> Result<Buffer> {
        self.memory.allocate(bytes)
    }

    fn write(&mut self, to: Address, bytes: &[u8]) -> Result<()> {
        self.memory.bytes(to, bytes.len())?.copy_from_slice(bytes);
        Ok(())
    }

    fn read(&mut self, from: Address, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(self.memory.bytes(from, bytes.len())?);
        Ok(())
    }

    fn prepare_kernels(&mut self, kernels: &[Kernel]) -> Result<Vec<KernelId>> {
        kernels.iter().map(|kernel| self.prepare_one(kernel)).collect()
    }

    /// The threads' scratch is the same whichever stream a kernel is on.
    fn workspace(&self, _: KernelId) -> usize {
        0
    }

    fn overlaps_streams(&self) -> bool {
        false
    }

    fn free(&mut self, buffer: Buffer) -> Result<()> {
        self.recordings.forget(buffer);
        self.memory.free(buffer)
    }

    fn trace(&mut self, commands: &[Command]) -> Result<Vec<Range<Duration>>> {
        let bound = self.bind(commands)?;
        let (zero, mut spans) = (Instant::now(), BTreeMap::new());
        self.threads.run(|| {
            for (position, launch) in &bound {
                let start = zero.elapsed();
                launch.run(&self.kernels, &mut self.workers);
                spans.insert(position, start..zero.elapsed());
            }
        });
        Ok(spans.into_values().collect())
    }

    fn submit(&mut self, commands: &[Command]) -> Result<()> {
        let launches = self.bind(commands)?;
        let run = |(_, launch): &(_, Launch)| launch.run(&self.kernels, &mut self.workers);
        self.threads.run(|| launches.iter().for_each(run));
        Ok(())
    }

    fn capture(&mut self, commands: &[Command]) -> Result<Recording> {
        Ok(self.recordings.add(commands, self.bind(commands)?))
    }

    fn replay(&mut self, recording: Recording) -> Result<()> {
        let launches = self.recordings.get(recording)?;
        let run = |(_, launch): &(_, Launch)| launch.run(&self.kernels, &mut self.workers);
        self.threads.run(|| launches.iter().for_each(run));
        Ok(())
    }

    fn synchronize(&mut self) -> Result<()> {
        Ok(())
    }

    fn free_memory(&mut self) -> Result<usize> {
        Ok(memory::available().0 as usize)
    }

    fn peak_memory(&self) -> usize {
        self.memory.peak + self.workers.held()
    }
}
