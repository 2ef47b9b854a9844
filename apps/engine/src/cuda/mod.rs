//! The CUDA back end. Its libraries are loaded at run time, so it builds where there are none.

mod cache;
mod compile;
mod compiled;
mod cublas;
mod cudnn;
mod depthwise;
mod descriptor;
mod lane;
mod libraries;
mod map;
mod memory;
mod owned;
mod pool;
mod prepare;
mod realign;
mod recipe;
mod tune;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use cudarc::driver::result::{self as driver, stream};
use cudarc::driver::sys::{
    CUcontext, CUdevice, CUdevice_attribute as Attribute, CUdeviceptr, CUevent, CUevent_flags,
    CUevent_wait_flags, CUgraphExec,
};

use crate::device::{
    ALIGNMENT, Action, Address, Buffer, Command, Device, DeviceError, Event, Kernel, KernelId,
    KernelLaunch, Recording, Result, Stream,
};
use compile::Modules;
use lane::{Lane, Launch, Routine};
use libraries::Versions;
use memory::{Allocation, Allocator};
use owned::Owned;
use prepare::Workshop;

/// An NVIDIA GPU. It belongs to the thread that opened it.
pub struct Cuda {
    name: String,
    processors: usize,
    // Fields are dropped in order: graphs before what they use, the context last.
    recordings: Vec<Owned<CUgraphExec>>,
    kernels: Vec<Prepared>,
    known: HashMap<Kernel, KernelId>,
    modules: Modules,
    events: HashMap<Event, Owned<CUevent>>,
    lanes: Vec<Lane>,
    buffers: Vec<Allocation>,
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
                processors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?
                    as usize,
                recordings: Vec::new(),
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

    /// The main lane, with this GPU made current in case the thread has opened another.
    fn enter(&self) -> Result<&Lane> {
        // SAFETY: the context is retained.
        unsafe { driver::ctx::set_current(self.context) }?;
        Ok(&self.lanes[Stream::MAIN.0])
    }

    /// Where `bytes`, counted from an address, start, if they lie within its buffer.
    fn resolve(&self, address: Address, bytes: &Range<usize>) -> Result<CUdeviceptr> {
        match self.buffers.get(address.buffer.0) {
            Some(buffer) if address.offset.saturating_add(bytes.end) <= buffer.bytes => {
                Ok(buffer.start + (address.offset + bytes.start) as u64)
            }
            _ => Err(DeviceError::Invalid(format!(
                "bytes {bytes:?} from {address:?} are outside every buffer"
            ))),
        }
    }

    fn prepared(&self, launch: &KernelLaunch) -> Result<&Prepared> {
        let aligned = launch.arguments.iter().all(|address| address.offset % ALIGNMENT == 0);
        let prepared = self
            .kernels
            .get(launch.kernel.0)
            .filter(|kernel| aligned && kernel.extents.len() == launch.arguments.len());
        prepared.ok_or_else(|| {
            DeviceError::Invalid(format!("{launch:?} does not match a prepared kernel"))
        })
    }

    /// Creates the streams, events and workspace that commands need, which a capture could not.
    fn provide_for(&mut self, commands: &[Command]) -> Result<()> {
        let mut workspace_bytes = [0; Stream::COUNT];
        let mut recorded = HashSet::new();
        for Command { stream, action } in commands {
            let bytes = workspace_bytes
                .get_mut(stream.0)
                .ok_or_else(|| DeviceError::Invalid(format!("there is no {stream:?}")))?;
            while self.lanes.len() <= stream.0 {
                self.lanes.push(self.lanes[0].beside(Stream(self.lanes.len()), &self.allocator)?);
            }
            match action {
                Action::Launch(launch) => {
                    *bytes = self.prepared(launch)?.routine.workspace_bytes().max(*bytes)
                }
                Action::Record(event) => {
                    recorded.insert(event);
                    if !self.events.contains_key(event) {
                        self.events.insert(
                            *event,
                            tune::new_event(CUevent_flags::CU_EVENT_DISABLE_TIMING)?,
                        );
                    }
                }
                Action::Wait(event) if recorded.contains(event) => {}
                Action::Wait(event) => {
                    return Err(DeviceError::Invalid(format!(
                        "{event:?} is awaited before it is recorded"
                    )));
                }
            }
        }
        let mut lanes = self.lanes.iter_mut().zip(workspace_bytes);
        lanes.try_for_each(|(lane, bytes)| lane.reserve_workspace(bytes, &self.allocator))
    }

    /// Queues commands that `provide_for` has seen.
    fn issue(&self, commands: &[Command]) -> Result<()> {
        for Command { stream, action } in commands {
            let lane = &self.lanes[stream.0];
            // SAFETY: events and streams are alive, operands are within their buffers, and the
            // workspace was reserved.
            unsafe {
                match action {
                    Action::Record(event) => {
                        driver::event::record(self.events[event].raw, lane.stream.raw)?
                    }
                    Action::Wait(event) => stream::wait_event(
                        lane.stream.raw,
                        self.events[event].raw,
                        CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT,
                    )?,
                    Action::Launch(launch) => {
                        let Prepared { routine, extents } = &self.kernels[launch.kernel.0];
                        let operands = launch
                            .arguments
                            .iter()
                            .zip(extents)
                            .map(|(&address, bytes)| self.resolve(address, bytes));
                        let operands = &operands.collect::<Result<Vec<_>>>()?;
                        routine.launch(Launch { lane, workspace: lane.workspace(), operands })?;
                    }
                }
            }
        }
        Ok(())
    }
}

impl Device for Cuda {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn allocate(&mut self, bytes: usize) -> Result<Buffer> {
        self.enter()?;
        self.buffers.push(self.allocator.allocate(bytes)?);
        Ok(Buffer(self.buffers.len() - 1))
    }

    fn write(&mut self, to: Address, bytes: &[u8]) -> Result<()> {
        let (lane, start) = (self.enter()?, self.resolve(to, &(0..bytes.len()))?);
        // SAFETY: the target is within its buffer, and the copy ends before `bytes` is given back.
        unsafe { driver::memcpy_htod_async(start, bytes, lane.stream.raw) }?;
        lane.synchronize()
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
            processors: self.processors,
        };
        for (routine, kernel) in workshop.prepare(&new)?.into_iter().zip(new) {
            let extents =
                kernel.inputs.iter().chain(&kernel.outputs).map(|view| view.byte_range()).collect();
            self.known.insert(kernel.clone(), KernelId(self.kernels.len()));
            self.kernels.push(Prepared { routine, extents });
        }
        Ok(kernels.iter().map(|kernel| self.known[kernel]).collect())
    }

    fn submit(&mut self, commands: &[Command]) -> Result<()> {
        self.enter()?;
        self.provide_for(commands)?;
        self.issue(commands)
    }

    fn capture(&mut self, commands: &[Command]) -> Result<Recording> {
        self.enter()?;
        self.provide_for(commands)?;
        self.recordings.push(self.enter()?.capture(|| self.issue(commands))?);
        Ok(Recording(self.recordings.len() - 1))
    }

    fn replay(&mut self, recording: Recording) -> Result<()> {
        let graph = self
            .recordings
            .get(recording.0)
            .ok_or_else(|| DeviceError::Invalid(format!("there is no {recording:?}")))?;
        // SAFETY: the graph, and all the memory that it uses, live as long as `self`.
        unsafe { self.enter()?.replay(graph) }
    }

    fn synchronize(&mut self) -> Result<()> {
        self.enter()?.synchronize()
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
