//! The CPU back end. Work is cut into tasks by shape alone and partial sums are added in a fixed
//! order, so the bits of a result do not depend on the number of threads.

mod attention;
mod batch_product;
mod convolution;
mod depthwise;
mod launch;
mod lookup;
mod map;
mod matrix;
mod memory;
mod pool;
mod product;
mod rows;
mod streams;
mod thin_product;
mod widen;
mod window;
mod workers;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use crate::device::{
    Address, Buffer, Command, Device, DeviceError, Kernel, KernelId, KernelLaunch, Operation,
    Recording, Recordings, Result,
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
    /// For each `KernelId`, its one or two entries in `kernels`, with the operands that each takes.
    parts: Vec<Vec<(usize, Vec<usize>)>>,
    recordings: Recordings<Vec<Launch>>,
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
            parts: Vec::new(),
            recordings: Recordings::default(),
        }
    }

    /// Checks a whole list before any of it runs, and puts its launches in running order.
    fn bind(&self, commands: &[Command]) -> Result<Vec<Launch>> {
        let bind = |(_, launch)| self.bind_parts(launch);
        let bound = streams::running_order(commands)?.into_iter().map(bind);
        Ok(bound.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    fn bind_parts(&self, KernelLaunch { kernel, arguments }: &KernelLaunch) -> Result<Vec<Launch>> {
        let last_operand = |parts: &Vec<(usize, Vec<usize>)>| parts.last()?.1.last().copied();
        let parts = self
            .parts
            .get(kernel.0)
            .filter(|parts| last_operand(parts) == arguments.len().checked_sub(1));
        let parts = parts.ok_or_else(|| {
            DeviceError::Invalid(format!("there is no {kernel:?} for {arguments:?}"))
        })?;
        let bind = |(index, operands): &(usize, Vec<usize>)| {
            let arguments = operands.iter().map(|&operand| arguments[operand]).collect();
            Launch::bind(
                &KernelLaunch { kernel: KernelId(*index), arguments },
                &self.kernels,
                &self.memory,
            )
        };
        parts.iter().map(bind).collect()
    }

    fn prepare_one(&mut self, kernel: &Kernel) -> Result<KernelId> {
        kernel.validate()?;
        let mut parts = Vec::new();
        let whole = || vec![(kernel, (0..kernel.inputs.len() + kernel.outputs.len()).collect())];
        for (part, operands) in if let Operation::Pair(pair) = &kernel.operation {
            pair.parts().into()
        } else {
            whole()
        } {
            let prepared = Prepared::new(part)?;
            prepared.reserve(&mut self.workers)?;
            parts.push((self.kernels.len(), operands));
            self.kernels.push(prepared);
        }
        self.parts.push(parts);
        Ok(KernelId(self.parts.len() - 1))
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
        let bind = |(position, launch)| Ok((position, self.bind_parts(launch)?));
        let bound: Vec<_> =
            streams::running_order(commands)?.into_iter().map(bind).collect::<Result<_>>()?;
        let (zero, mut spans) = (Instant::now(), BTreeMap::new());
        self.threads.install(|| {
            for (position, launches) in &bound {
                let start = zero.elapsed();
                launch::run(launches, &self.kernels, &mut self.workers);
                spans.insert(position, start..zero.elapsed());
            }
        });
        Ok(spans.into_values().collect())
    }

    fn submit(&mut self, commands: &[Command]) -> Result<()> {
        let launches = self.bind(commands)?;
        self.threads.install(|| launch::run(&launches, &self.kernels, &mut self.workers));
        Ok(())
    }

    fn capture(&mut self, commands: &[Command]) -> Result<Recording> {
        let launches = self.bind(commands)?;
        Ok(self.recordings.add(commands, launches))
    }

    fn replay(&mut self, recording: Recording) -> Result<()> {
        let launches = self.recordings.get(recording)?;
        self.threads.install(|| launch::run(launches, &self.kernels, &mut self.workers));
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
