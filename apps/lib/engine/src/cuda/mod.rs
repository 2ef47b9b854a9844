//! The CUDA back end. Its libraries are loaded at run time, so it builds where there are none.

mod autotuner;
mod cache;
mod commands;
mod device;
mod driver;
mod kernels;
mod vendor;

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use cudarc::driver::result::{ctx, device as gpu, init, primary_ctx};
use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::sys::{CUcontext, CUdevice, CUdeviceptr, CUevent, CUgraphExec};

use crate::device::{Address, Device, DeviceError, Event, KernelId, Recordings, Result, Stream};
use crate::kernel::Kernel;
use driver::{Allocation, Allocator, CudaStream, Landing, Modules, Owned, Routine, Versions};
use kernels::spec::{AMPERE, Chip};
use vendor::nccl::Group;
pub use vendor::nccl::Rendezvous;

/// An NVIDIA GPU. It belongs to the thread that opened it.
pub struct Cuda {
    name: String,
    chip: Chip,
    versions: Versions,
    variant: Option<usize>,
    is_repeatable: bool,
    is_strict: bool,
    /// Whether kernels were queued since the host last waited.
    is_busy: bool,
    // Fields are dropped in order: graphs before what they use, the context last.
    group: Option<Group>,
    recordings: Recordings<(Owned<CUgraphExec>, Vec<Rc<Allocation>>)>,
    kernels: Vec<Prepared>,
    known: HashMap<Kernel, KernelId>,
    modules: Modules,
    events: HashMap<Event, Owned<CUevent>>,
    streams: Vec<CudaStream>,
    landing: Option<Landing>,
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
        let versions = driver::load_libraries(generation(ordinal))?;
        let unavailable = |error: cudarc::driver::DriverError| {
            DeviceError::Unavailable(format!(
                "GPU {ordinal} cannot be opened ({:?}); see nvidia-smi and CUDA_VISIBLE_DEVICES",
                error.0
            ))
        };
        let device = init().and_then(|()| gpu::get(ordinal as i32)).map_err(unavailable)?;
        // SAFETY: the device exists, and its context is retained until `_retained` is dropped.
        unsafe {
            let context = primary_ctx::retain(device)?;
            let _retained = Owned::new(device, primary_ctx::release);
            ctx::set_current(context)?;
            let attribute = |name| gpu::get_attribute(device, name).map(|value| value as usize);
            let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
            let minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            let processors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
            let shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
            let allocator = Allocator::default();
            let chip = Chip { generation: 10 * major + minor, processors, shared_bytes };
            let (chip, architecture) = older_generation(chip)?;
            Ok(Cuda {
                name: gpu::get_name(device)?,
                chip,
                versions,
                variant: None,
                is_repeatable: false,
                is_strict: false,
                is_busy: false,
                group: None,
                recordings: Recordings::default(),
                kernels: Vec::new(),
                known: HashMap::new(),
                modules: Modules::new(architecture, versions.nvrtc),
                events: HashMap::new(),
                streams: vec![CudaStream::main(&allocator)?],
                landing: None,
                buffers: Vec::new(),
                allocator,
                context,
                _retained,
            })
        }
    }

    /// How many GPUs can be opened; none where there is no driver.
    pub fn count() -> usize {
        let count = || init().and_then(|()| gpu::get_count()).ok();
        driver::has_driver().then(count).flatten().map_or(0, |count| count as usize)
    }

    /// What tells a GPU, or a MIG slice, from all others; none if there is no such GPU.
    pub fn uuid(ordinal: usize) -> Option<[u8; 16]> {
        Some(bytemuck::cast(gpu::get_uuid(find(ordinal)?).ok()?.bytes))
    }

    /// Whether a GPU is known to be older than Ampere, and so to have neither TF32 nor bf16.
    pub fn predates_ampere(ordinal: usize) -> bool {
        generation(ordinal).is_some_and(|generation| generation < AMPERE)
    }

    /// Refuses a kernel in TF32 or bf16 if the GPU has neither. Otherwise TF32 is only a permission,
    /// and such a GPU computes in f32.
    pub fn strict(mut self) -> Cuda {
        self.is_strict = true;
        self
    }

    /// Runs each kernel with the engine's own implementation number `variant`, modulo how many
    /// it has, rather than with whichever is fastest. Checks reach every kernel this way.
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

    /// The main stream, with this GPU made current in case the thread has opened another.
    fn enter(&self) -> Result<&CudaStream> {
        // SAFETY: the context is retained.
        unsafe { ctx::set_current(self.context) }?;
        Ok(&self.streams[Stream::MAIN.0])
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

/// The chip to write kernels for, and NVRTC's name for it. To check the kernels of older cards, a
/// variable can name their generation. NVRTC then makes PTX, which the driver compiles for this card.
fn older_generation(chip: Chip) -> Result<(Chip, String)> {
    const VARIABLE: &str = "XRUN_CUDA_GENERATION";
    let Ok(text) = std::env::var(VARIABLE) else { return Ok((chip, chip.architecture())) };
    match text.parse() {
        Ok(generation) if generation < chip.generation => {
            Ok((Chip { generation, ..chip }, format!("compute_{generation}")))
        }
        _ => Err(DeviceError::Invalid(format!(
            "{VARIABLE} is {text:?}; unset it, or give a compute capability below this GPU's {}, such as 80",
            chip.generation
        ))),
    }
}

fn find(ordinal: usize) -> Option<CUdevice> {
    driver::has_driver().then(|| init().and_then(|()| gpu::get(ordinal as i32)).ok())?
}

/// A GPU's compute capability, such as 90, which takes no context to read.
fn generation(ordinal: usize) -> Option<usize> {
    let device = find(ordinal)?;
    // SAFETY: the device exists.
    let attribute = |name| unsafe { gpu::get_attribute(device, name) }.ok();
    let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
    Some((10 * major + attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?) as usize)
}

impl Drop for Cuda {
    fn drop(&mut self) {
        let _ = self.synchronize();
    }
}
