//! The calls of the [`Device`] interface.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

use cudarc::driver::result as driver;
use cudarc::driver::sys::cuMemsetD32Async;

use super::autotuner::Autotuner;
use super::driver::Landing;
use super::kernels::recurrence;
use super::{Cuda, Prepared};
use crate::device::{
    Address, Buffer, Command, DType, Device, DeviceError, KernelId, Recording, Result,
};
use crate::kernel::{Kernel, Operation, Recurrence};

/// A smaller copy takes less time than a second one would add.
const LEAST_OVERLAPPED_BYTES: usize = 1 << 20;

impl Device for Cuda {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn allocate(&mut self, bytes: usize) -> Result<Buffer> {
        self.enter()?;
        self.buffers.push(Some(self.allocator.allocate(bytes)?));
        Ok(Buffer(self.buffers.len() - 1))
    }

    fn free(&mut self, buffer: Buffer) -> Result<()> {
        self.synchronize()?;
        self.recordings.forget(buffer);
        // The commands that needed the most workspace may have gone with the buffer.
        self.streams.iter_mut().try_for_each(|stream| stream.release_workspace(&self.allocator))?;
        let freed = self.buffers.get_mut(buffer.0).and_then(Option::take);
        freed.map(drop).ok_or_else(|| DeviceError::Invalid(format!("there is no {buffer:?}")))
    }

    fn write(&mut self, to: Address, bytes: &[u8]) -> Result<()> {
        let (stream, start) = (self.enter()?.raw(), self.resolve(to, &(0..bytes.len()))?);
        if self.is_busy && bytes.len() >= LEAST_OVERLAPPED_BYTES {
            let fits = |landing: &Landing| landing.memory.bytes >= bytes.len();
            // With no memory to spare, the copy waits its turn.
            let new = || Landing::new(bytes.len(), &self.allocator).ok();
            self.landing = self.landing.take().filter(fits).or_else(new);
            if let Some(landing) = &self.landing {
                // SAFETY: the landing fits the bytes, and the target is within its buffer.
                return unsafe { landing.write(start, bytes, self.enter()?) };
            }
        }
        // SAFETY: the target is within its buffer, and the copy ends before `bytes` is given back.
        unsafe { driver::memcpy_htod_async(start, bytes, stream) }?;
        self.synchronize()
    }

    fn fill(&mut self, to: Address, count: usize, value: f32) -> Result<()> {
        let bytes = 0..count.saturating_mul(size_of::<f32>());
        let (stream, start) = (self.enter()?, self.resolve(to, &bytes)?);
        // SAFETY: the target is within its buffer, which outlives all queued work.
        Ok(unsafe { cuMemsetD32Async(start, value.to_bits(), count, stream.raw()) }.result()?)
    }

    fn read(&mut self, from: Address, bytes: &mut [u8]) -> Result<()> {
        let (stream, start) = (self.enter()?, self.resolve(from, &(0..bytes.len()))?);
        // SAFETY: the source is within its buffer, and the copy ends before `bytes` is given back.
        unsafe { driver::memcpy_dtoh_async(bytes, start, stream.raw()) }?;
        self.synchronize()
    }

    fn prepare_kernels(&mut self, kernels: &[Kernel]) -> Result<Vec<KernelId>> {
        if self.is_strict && !self.chip.has_tf32() && kernels.iter().any(needs_ampere) {
            let name = &self.name;
            return Err(DeviceError::Unavailable(format!(
                "{name} is older than Ampere, and has neither TF32 nor bf16; use f32"
            )));
        }
        self.enter()?;
        let mut seen = HashSet::new();
        let unknown = kernels.iter().filter(|&kernel| !self.known.contains_key(kernel));
        let new: Vec<&Kernel> = unknown.filter(|&kernel| seen.insert(kernel)).collect();
        for (routine, kernel) in Autotuner::new(self).prepare(&new)?.into_iter().zip(new) {
            let extents = kernel.operands().map(|view| view.byte_range()).collect();
            self.known.insert(kernel.clone(), KernelId(self.kernels.len()));
            self.kernels.push(Prepared { routine, extents });
        }
        Ok(kernels.iter().map(|kernel| self.known[kernel]).collect())
    }

    fn workspace(&self, kernel: KernelId) -> usize {
        self.kernels.get(kernel.0).map_or(0, |kernel| kernel.routine.workspace_bytes())
    }

    fn runs_whole(&self, recurrence: Recurrence) -> bool {
        recurrence::spec(recurrence, self.chip).is_some()
    }

    fn is_own_tensor_core_kernel(&self, kernel: KernelId) -> bool {
        self.kernels.get(kernel.0).is_some_and(|kernel| kernel.routine.is_own_tensor_core_kernel())
    }

    fn overlaps_streams(&self) -> bool {
        true
    }

    fn submit(&mut self, commands: &[Command]) -> Result<()> {
        self.provide_for(commands)?;
        self.is_busy = true;
        commands.iter().try_for_each(|command| self.issue(command))
    }

    fn capture(&mut self, commands: &[Command]) -> Result<Recording> {
        self.provide_for(commands)?;
        let issue = || commands.iter().try_for_each(|command| self.issue(command));
        let graph = self.enter()?.capture(issue)?;
        let workspaces = self.streams.iter().map(|stream| stream.workspace.clone()).collect();
        Ok(self.recordings.add(commands, (graph, workspaces)))
    }

    fn replay(&mut self, recording: Recording) -> Result<()> {
        self.is_busy = true;
        // SAFETY: a recording is dropped when any of its buffers is, and it holds its workspaces.
        unsafe { self.enter()?.replay(&self.recordings.get(recording)?.0) }
    }

    fn trace(&mut self, commands: &[Command]) -> Result<Vec<Range<Duration>>> {
        self.provide_for(commands)?;
        self.time_launches(commands)
    }

    fn is_joined(&self) -> bool {
        self.group.is_some()
    }

    fn all_reduce(&mut self, from: Address, to: Address, count: usize) -> Result<()> {
        let alone = || DeviceError::Invalid("this GPU is not joined to others".into());
        let (group, bytes) =
            (self.group.as_ref().ok_or_else(alone)?, 0..count.saturating_mul(size_of::<f32>()));
        let places = [self.resolve(from, &bytes)?, self.resolve(to, &bytes)?];
        // SAFETY: both are within their buffers, which outlive all queued work.
        unsafe { group.all_reduce(places, count, self.enter()?.raw()) }
    }

    fn synchronize(&mut self) -> Result<()> {
        self.is_busy = false;
        self.enter()?.synchronize()
    }

    fn free_memory(&mut self) -> Result<usize> {
        self.enter()?;
        Ok(driver::mem_get_info()?.0)
    }

    fn peak_memory(&self) -> usize {
        self.allocator.peak()
    }
}

fn needs_ampere(kernel: &Kernel) -> bool {
    let is_tf32 = matches!(kernel.operation, Operation::Recurrence(_))
        || kernel.math().is_some_and(|math| math.tf32);
    is_tf32 || kernel.operands().any(|view| view.dtype == DType::Bf16)
}
