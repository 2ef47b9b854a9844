//! The CUDA back end. Its libraries are loaded at run time, so it builds where there are none.

mod attention;
mod cache;
mod calls;
mod code;
mod commands;
mod compile;
mod compiled;
mod cublas;
mod cudnn;
mod depthwise;
mod descriptor;
mod detour;
mod expression;
mod lane;
mod libraries;
mod lookup;
mod map;
mod memory;
mod nccl;
mod owned;
mod pool;
mod prepare;
mod problem;
mod product;
mod realign;
mod recipe;
mod recurrence;
mod stages;
#[cfg(test)]
mod tests;
mod thin_product;
mod tune;
mod winograd;

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use cudarc::driver::result as driver;
use cudarc::driver::sys::{
    CUcontext, CUdevice, CUdevice_attribute as Attribute, CUdeviceptr, CUevent, CUgraphExec,
};

use crate::device::{
    Address, Device, DeviceError, Event, Kernel, KernelId, Recordings, Result, Stream,
};
use compile::Modules;
use lane::{Lane, Routine};
use libraries::Versions;
use memory::{Allocation, Allocator};
use nccl::Group;
pub use nccl::Rendezvous;
use owned::Owned;
use recipe::Chip;

/// An NVIDIA GPU. It belongs to the thread that opened it.
pub struct Cuda {
    name: String,
    chip: Chip,
    versions: Versions,
    variant: Option<usize>,
    is_repeatable: bool,
    // Fields are dropped in order: graphs before what they use, the context last.
    group: Option<Group>,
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
                group: None,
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

    /// Runs each product and convolution with the engine's own kernel number `variant`, modulo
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

    /// Joins this GPU to those of `ranks` processes, each of which must call this with the same rendezvous.
    pub fn join(&mut self, rendezvous: Rendezvous, rank: usize, ranks: usize) -> Result<()> {
        self.enter()?;
        self.group = Some(Group::join(rendezvous, rank, ranks)?);
        Ok(())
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

impl Drop for Cuda {
    fn drop(&mut self) {
        let _ = self.synchronize();
    }
}
