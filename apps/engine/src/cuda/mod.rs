//! The CUDA back end. Its libraries are loaded at run time, so it builds where there are none.

mod attention;
mod cache;
mod commands;
mod compile;
mod compiled;
mod cublas;
mod cudnn;
mod depthwise;
mod descriptor;
mod expression;
mod lane;
mod libraries;
mod lookup;
mod map;
mod memory;
mod owned;
mod pool;
mod prepare;
mod problem;
mod product;
mod realign;
mod recipe;
mod recurrence;
#[cfg(test)]
mod tests;
mod thin_product;
mod tune;

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use cudarc::driver::result as driver;
use cudarc::driver::sys::{
    CUcontext, CUdevice, CUdevice_attribute as Attribute, CUdeviceptr, CUevent, CUgraphExec,
    cuMemsetD32Async,
};

use crate::device::{
    Address, Buffer, Command, Device, DeviceError, Event, Kernel, KernelId, Recording, Recordings,
    Recurrence, Result, Stream,
};
use compile::Modules;
use lane::{Lane, Routine};
use libraries::Versions;
use memory::{Allocation, Allocator};
use owned::Owned;
use prepare::Workshop;
use recipe::Chip;

/// An NVIDIA GPU. It belongs to the thread that opened it.
pub struct Cuda {
    name: String,
    chip: Chip,
    versions: Versions,
    variant: Option<usize>,
    is_repeatable: bool,
    // Fields are dropped in order: graphs before what they use, the context last.
    recordings: Recordings<(Owned<CUgraphExec>, Vec<Rc<Allocation>>)>,
    kernels: Vec<Prepared>,
    known: HashMap<Kernel, KernelId>,
    modules: Modules,
    events: HashMap<Event, Owned<CUevent>>,
    lanes: Vec<Lane>,
    buffers: Vec<Option<Allocation>>,
    allocator: Allocator,
    context: CUcontext,
    _retained: Owned<CUdevice>,
}

struct Prepared {
    routine: Box<dyn Routine>,
    /// The bytes that each argument's view covers.
    extents: Vec<Range<usize>>,
}

impl Cuda {
    /// Opens a GPU, counting from zero among those in `CUDA_VISIBLE_DEVICES`.
    pub fn open(ordinal: usize) -> Result<Cuda> {
        let versions = Versions::find();
        versions.check()?;
        let unavailable = |error: cudarc::driver::DriverError| {
            DeviceError::Unavailable(format!(
                "GPU {ordinal} cannot be opened ({:?}); see nvidia-smi and CUDA_VISIBLE_DEVICES",
                error.0
            ))
        };
        let device = driver::init()
            .and_then(|()| driver::device::get(ordinal as i32))
            .map_err(unavailable)?;
        // SAFETY: the device exists, and its context is retained until `_retained` is dropped.
        unsafe {
            let context = driver::primary_ctx::retain(device)?;
            let _retained = Owned::new(device, driver::primary_ctx::release);
            driver::ctx::set_current(context)?;
            let attribute = |attribute| driver::device::get_attribute(device, attribute);
            let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
            let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            let allocator = Allocator::default();
            Ok(Cuda {
                name: driver::device::get_name(device)?,
                chip: Chip {
                    generation: (10 * major + minor) as usize,
                    processors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?
                        as usize,
                    shared_bytes: attribute(
                        Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
                    )? as usize,
                },
                versions,
                variant: None,
                is_repeatable: false,
                recordings: Recordings::default(),
                kernels: Vec::new(),
                known: HashMap::new(),
                modules: Modules::new(format!("sm_{major}{minor}"), versions.nvrtc),
                events: HashMap::new(),
                lanes: vec![Lane::main(&allocator)?],
                buffers: Vec::new(),
                allocator,
                context,
                _retained,
            })
        }
    }

    /// How many GPUs can be opened; none where there is no driver.
    pub fn count() -> usize {
        // SAFETY: this only looks for the driver's library.
        let has_driver = unsafe { cudarc::driver::sys::is_culib_present() };
        let count = || driver::init().and_then(|()| driver::device::get_count()).ok();
        has_driver.then(count).flatten().map_or(0, |count| count as usize)
    }

    /// Runs each TF32 product and convolution with the engine's own kernel number `variant`, modulo
    /// how many it has, rather than with whichever is fastest. Tests reach every kernel this way.
    pub fn with_variant(mut self, variant: usize) -> Cuda {
        self.variant = Some(variant);
        self
    }

    /// Keeps tuning to algorithms that sum in a fixed order. Since its choices are cached, processes
    /// that share the cache then compute the same bits.
    pub fn repeatable(mut self) -> Cuda {
        self.is_repeatable = true;
        self
    }

    /// The main lane, with this GPU made current in case the thread has opened another.
    fn enter(&self) -> Result<&Lane> {
        // SAFETY: the context is retained.
        unsafe { driver::ctx::set_current(self.context) }?;
        Ok(&self.lanes[Stream::MAIN.0])
    }

    /// Where `bytes`, counted from an address, start, if they lie within its buffer.
    fn resolve(&self, address: Address, bytes: &Range<usize>) -> Result<CUdeviceptr> {
        match self.buffers.get(address.buffer.0).and_then(Option::as_ref) {
            Some(buffer) if address.offset.saturating_add(bytes.end) <= buffer.bytes => {
                Ok(buffer.start + (address.offset + bytes.start) as u64)
            }
            _ => Err(DeviceError::Invalid(format!(
                "bytes {bytes:?} from {address:?} are outside every buffer"
            ))),
        }
    }
}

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
        self.lanes.iter_mut().try_for_each(|lane| lane.release_workspace(&self.allocator))?;
        let freed = self.buffers.get_mut(buffer.0).and_then(Option::take);
        freed.map(drop).ok_or_else(|| DeviceError::Invalid(format!("there is no {buffer:?}")))
    }

    fn write(&mut self, to: Address, bytes: &[u8]) -> Result<()> {
        let (lane, start) = (self.enter()?, self.resolve(to, &(0..bytes.len()))?);
        // SAFETY: the target is within its buffer, and the copy ends before `bytes` is given back.
        unsafe { driver::memcpy_htod_async(start, bytes, lane.stream.raw) }?;
        lane.synchronize()
    }

    fn fill(&mut self, to: Address, count: usize, value: f32) -> Result<()> {
        let bytes = 0..count.saturating_mul(size_of::<f32>());
        let (lane, start) = (self.enter()?, self.resolve(to, &bytes)?);
        // SAFETY: the target is within its buffer, which outlives all queued work.
        Ok(unsafe { cuMemsetD32Async(start, value.to_bits(), count, lane.stream.raw) }.result()?)
    }

    fn read(&mut self, from: Address, bytes: &mut [u8]) -> Result<()> {
        let (lane, start) = (self.enter()?, self.resolve(from, &(0..bytes.len()))?);
        // SAFETY: the source is within its buffer, and the copy ends before `bytes` is given back.
        unsafe { driver::memcpy_dtoh_async(bytes, start, lane.stream.raw) }?;
        lane.synchronize()
    }

    fn prepare(&mut self, kernels: &[Kernel]) -> Result<Vec<KernelId>> {
        self.enter()?;
        let mut seen = HashSet::new();
        let new: Vec<&Kernel> = kernels
            .iter()
            .filter(|&kernel| !self.known.contains_key(kernel) && seen.insert(kernel))
            .collect();
        let lane = &self.lanes[Stream::MAIN.0];
        let mut workshop = Workshop {
            modules: &mut self.modules,
            lane,
            allocator: &self.allocator,
            chip: self.chip,
            variant: self.variant,
            is_repeatable: self.is_repeatable,
        };
        for (routine, kernel) in workshop
            .prepare(&new, (&self.name, self.versions, self.is_repeatable))?
            .into_iter()
            .zip(new)
        {
            let extents =
                kernel.inputs.iter().chain(&kernel.outputs).map(|view| view.byte_range()).collect();
            self.known.insert(kernel.clone(), KernelId(self.kernels.len()));
            self.kernels.push(Prepared { routine, extents });
        }
        Ok(kernels.iter().map(|kernel| self.known[kernel]).collect())
    }

    fn workspace(&self, kernel: KernelId) -> usize {
        self.kernels.get(kernel.0).map_or(0, |kernel| kernel.routine.workspace_bytes())
    }

    fn runs_whole(&self, recurrence: Recurrence) -> bool {
        recurrence::recipe(recurrence, self.chip).is_some()
    }

    fn overlaps_streams(&self) -> bool {
        true
    }

    fn submit(&mut self, commands: &[Command]) -> Result<()> {
        self.provide_for(commands)?;
        commands.iter().try_for_each(|command| self.issue(command))
    }

    fn capture(&mut self, commands: &[Command]) -> Result<Recording> {
        self.provide_for(commands)?;
        let graph = self
            .enter()?
            .capture(|| commands.iter().try_for_each(|command| self.issue(command)))?;
        let workspaces = self.lanes.iter().map(|lane| lane.workspace.clone()).collect();
        Ok(self.recordings.add(commands, (graph, workspaces)))
    }

    fn replay(&mut self, recording: Recording) -> Result<()> {
        // SAFETY: a recording is dropped when any of its buffers is, and it holds its workspaces.
        unsafe { self.enter()?.replay(&self.recordings.get(recording)?.0) }
    }

    fn trace(&mut self, commands: &[Command]) -> Result<Vec<Range<Duration>>> {
        self.provide_for(commands)?;
        self.time_launches(commands)
    }

    fn synchronize(&mut self) -> Result<()> {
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

impl Drop for Cuda {
    fn drop(&mut self) {
        let _ = self.synchronize();
    }
}
