//! The CPU back end. Work is cut into tasks by shape alone and partial sums are added in a fixed
//! order, so the bits of a result do not depend on the number of threads.

mod convolution;
mod depthwise;
mod launch;
mod map;
mod matrix;
mod memory;
mod pool;
mod product;
mod rows;
mod streams;
mod window;
mod workers;

use crate::device::{
    Address, Buffer, Command, Device, DeviceError, Kernel, KernelId, Recording, Result,
};
use launch::{Launch, Prepared};
use memory::Memory;
use workers::Workers;

/// The host's processor. Commands have run by the time the call that queues them returns.
pub struct Cpu {
    memory: Memory,
    workers: Workers,
    threads: rayon::ThreadPool,
    kernels: Vec<Prepared>,
    recordings: Vec<Vec<Launch>>,
}

impl Cpu {
    /// Starts one thread for each core, or as many as `RAYON_NUM_THREADS` says.
    ///
    /// # Panics
    /// If the system refuses to start a thread.
    pub fn new() -> Cpu {
        Cpu::with_threads(0)
    }

    /// Like [`Cpu::new`] with a chosen number of threads; zero means the default.
    pub fn with_threads(count: usize) -> Cpu {
        let threads = workers::start_threads(count);
        Cpu {
            memory: Memory::default(),
            workers: Workers::new(threads.current_num_threads()),
            threads,
            kernels: Vec::new(),
            recordings: Vec::new(),
        }
    }

    /// Checks a whole list before any of it runs, and puts its launches in running order.
    fn bind(&self, commands: &[Command]) -> Result<Vec<Launch>> {
        streams::running_order(commands)?
            .into_iter()
            .map(|launch| Launch::bind(launch, &self.kernels, &self.memory))
            .collect()
    }
}

impl Default for Cpu {
    fn default() -> Cpu {
        Cpu::new()
    }
}

impl Device for Cpu {
    fn name(&self) -> String {
        match self.threads.current_num_threads() {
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

    fn prepare(&mut self, kernels: &[Kernel]) -> Result<Vec<KernelId>> {
        let prepared: Vec<_> = kernels.iter().map(Prepared::new).collect::<Result<_>>()?;
        for kernel in &prepared {
            self.workers.reserve(kernel.scratch())?;
        }
        let first = self.kernels.len();
        self.kernels.extend(prepared);
        Ok((first..self.kernels.len()).map(KernelId).collect())
    }

    fn submit(&mut self, commands: &[Command]) -> Result<()> {
        let launches = self.bind(commands)?;
        self.threads.install(|| launch::run(&launches, &self.kernels, &mut self.workers));
        Ok(())
    }

    fn capture(&mut self, commands: &[Command]) -> Result<Recording> {
        self.recordings.push(self.bind(commands)?);
        Ok(Recording(self.recordings.len() - 1))
    }

    fn replay(&mut self, recording: Recording) -> Result<()> {
        let launches = (self.recordings.get(recording.0))
            .ok_or_else(|| DeviceError::Invalid(format!("there is no {recording:?}")))?;
        self.threads.install(|| launch::run(launches, &self.kernels, &mut self.workers));
        Ok(())
    }

    fn synchronize(&mut self) -> Result<()> {
        Ok(())
    }

    fn peak_memory(&self) -> usize {
        self.memory.held() + self.workers.held()
    }
}
