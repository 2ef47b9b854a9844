//! The CPU, with answers that a client could not guess and with ways to misbehave.

use std::ops::Range;
use std::time::Duration;

use xrun_engine::cpu::Cpu;
use xrun_engine::device::{Address, Buffer, Command, Device, KernelId, Recording, Result};
use xrun_engine::kernel::{Kernel, Recurrence};

/// Allocating this many bytes panics.
pub const PANICS: usize = 666_666;
/// Allocating this many bytes takes longer than a client bears silence.
pub const DAWDLES: usize = 777_777;

pub struct Spy {
    cpu: Cpu,
    /// The length of each list that was submitted. The device's name tells them.
    submitted: Vec<usize>,
}

impl Spy {
    pub fn new() -> Spy {
        Spy { cpu: Cpu::with_threads(1), submitted: Vec::new() }
    }
}

impl Device for Spy {
    fn name(&self) -> String {
        format!("spy {:?}", self.submitted)
    }

    fn allocate(&mut self, bytes: usize) -> Result<Buffer> {
        assert_ne!(bytes, PANICS, "the spy was told to panic");
        if bytes == DAWDLES {
            std::thread::sleep(Duration::from_secs(7));
        }
        self.cpu.allocate(bytes)
    }

    fn free(&mut self, buffer: Buffer) -> Result<()> {
        self.cpu.free(buffer)
    }

    fn write(&mut self, to: Address, bytes: &[u8]) -> Result<()> {
        self.cpu.write(to, bytes)
    }

    fn read(&mut self, from: Address, bytes: &mut [u8]) -> Result<()> {
        self.cpu.read(from, bytes)
    }

    fn prepare_kernels(&mut self, kernels: &[Kernel]) -> Result<Vec<KernelId>> {
        self.cpu.prepare_kernels(kernels)
    }

    fn workspace(&self, kernel: KernelId) -> usize {
        1000 + kernel.0
    }

    fn runs_whole(&self, recurrence: Recurrence) -> bool {
        recurrence.cells == 64
    }

    fn overlaps_streams(&self) -> bool {
        true
    }

    fn submit(&mut self, commands: &[Command]) -> Result<()> {
        self.submitted.push(commands.len());
        self.cpu.submit(commands)
    }

    fn capture(&mut self, commands: &[Command]) -> Result<Recording> {
        self.cpu.capture(commands)
    }

    fn replay(&mut self, recording: Recording) -> Result<()> {
        self.cpu.replay(recording)
    }

    fn trace(&mut self, commands: &[Command]) -> Result<Vec<Range<Duration>>> {
        self.cpu.trace(commands)
    }

    fn synchronize(&mut self) -> Result<()> {
        self.cpu.synchronize()
    }

    fn free_memory(&mut self) -> Result<usize> {
        Ok(123_456_789)
    }

    fn peak_memory(&self) -> usize {
        self.cpu.peak_memory()
    }
}
