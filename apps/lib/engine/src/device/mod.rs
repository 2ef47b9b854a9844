//! The narrow interface between a plan and the hardware. Everything that crosses it is plain data.

mod arguments;
mod recordings;
mod view;

use std::ops::Range;
use std::time::Duration;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

pub use crate::deprecated::descriptions::*;
use crate::{deprecated, kernel};
pub(crate) use recordings::Recordings;
pub use view::{DType, View};

/// Every kernel argument starts at a multiple of this many bytes.
pub const ALIGNMENT: usize = 256;

/// A block of device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Buffer(pub usize);

/// A place in device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    /// The block.
    pub buffer: Buffer,
    /// Bytes from its start.
    pub offset: usize,
}

/// A kernel that [`Device::prepare_kernels`] made ready to launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelId(pub usize);

/// A list of commands that [`Device::capture`] made ready to replay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recording(pub usize);

/// A queue whose commands run in order. When streams compete, the lower number goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stream(pub usize);

impl Stream {
    /// The stream that every list of commands starts from and ends on.
    pub const MAIN: Stream = Stream(0);
    /// How many streams a device has.
    pub const COUNT: usize = 8;
}

/// A point in one stream that another can wait for. Its number holds within one list of commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Event(pub usize);

/// One entry of a stream's queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Command<Launch = KernelLaunch> {
    /// The queue it joins.
    pub stream: Stream,
    /// What it does.
    pub action: Action<Launch>,
}

impl<Launch> Command<Launch> {
    /// What this command launches, if anything.
    pub fn launch(&self) -> Option<&Launch> {
        match &self.action {
            Action::Launch(launch) => Some(launch),
            Action::Record(_) | Action::Wait(_) => None,
        }
    }

    pub(crate) fn map<Other>(&self, convert: impl FnOnce(&Launch) -> Other) -> Command<Other> {
        let action = match self.action {
            Action::Launch(ref launch) => Action::Launch(convert(launch)),
            Action::Record(event) => Action::Record(event),
            Action::Wait(event) => Action::Wait(event),
        };
        Command { stream: self.stream, action }
    }
}

/// What a [`Command`] does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Action<Launch = KernelLaunch> {
    /// Runs a kernel.
    Launch(Launch),
    /// Marks the point that the stream has reached.
    Record(Event),
    /// Holds the stream until the event, recorded earlier in the list, is reached.
    Wait(Event),
}

/// A kernel with the memory it works on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KernelLaunch {
    /// The kernel.
    pub kernel: KernelId,
    /// One address for each of the kernel's inputs, then one for each output.
    pub arguments: Vec<Address>,
}

/// Why a device could not do what it was asked.
#[derive(Debug, thiserror::Error)]
pub enum DeviceError {
    /// An allocation did not fit.
    #[error("out of memory: needs {needed}, {free} free")]
    OutOfMemory {
        /// The size of the allocation.
        needed: ByteSize,
        /// What the device had left.
        free: ByteSize,
    },
    /// Memory ran out in the place that is named, such as a driver, with no figure for what is free.
    #[error("out of memory in {0}")]
    Exhausted(String),
    /// The device cannot be used on this machine; the text says what to install.
    #[error("{0}")]
    Unavailable(String),
    /// A handle, address or kernel makes no sense.
    #[error("invalid request: {0}")]
    Invalid(String),
    /// A driver or library reported a failure.
    #[error("{0}")]
    Failed(String),
}

impl DeviceError {
    /// Whether memory ran out, be it for a buffer or inside a driver or library.
    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, DeviceError::OutOfMemory { .. } | DeviceError::Exhausted(_))
    }
}

/// The result of a device call.
pub type Result<T> = std::result::Result<T, DeviceError>;

/// Something that holds memory and runs kernels.
pub trait Device {
    /// What the hardware is called.
    fn name(&self) -> String;

    /// Reserves `bytes` bytes, whose contents are unspecified.
    fn allocate(&mut self, bytes: usize) -> Result<Buffer>;

    /// Gives a buffer back, after all work submitted so far. Recordings that use it become invalid.
    fn free(&mut self, buffer: Buffer) -> Result<()>;

    /// Copies bytes to the device, after all work submitted so far.
    fn write(&mut self, to: Address, bytes: &[u8]) -> Result<()>;

    /// Sets `count` f32s to one value, after all work submitted so far.
    fn fill(&mut self, to: Address, count: usize, value: f32) -> Result<()> {
        let chunk = vec![value; count.clamp(1, 1 << 18)];
        (0..count).step_by(chunk.len()).try_for_each(|start| {
            let to = Address { offset: to.offset + start * size_of::<f32>(), ..to };
            self.write(to, bytemuck::cast_slice(&chunk[..chunk.len().min(count - start)]))
        })
    }

    /// Copies bytes from the device, after all work submitted so far.
    fn read(&mut self, from: Address, bytes: &mut [u8]) -> Result<()>;

    /// Compiles and tunes kernels. They come together so that this can be done in parallel.
    ///
    /// A device must implement this. The default serves one that has only [`Device::prepare`].
    #[allow(deprecated)]
    fn prepare_kernels(&mut self, kernels: &[kernel::Kernel]) -> Result<Vec<KernelId>> {
        self.prepare(&kernels.iter().map(deprecated::earlier).collect::<Result<Vec<_>>>()?)
    }

    /// The same, for the first release's kernels.
    #[deprecated(note = "use `prepare_kernels`")]
    #[allow(deprecated)]
    fn prepare(&mut self, kernels: &[Kernel]) -> Result<Vec<KernelId>> {
        self.prepare_kernels(&kernels.iter().map(Kernel::current).collect::<Result<Vec<_>>>()?)
    }

    /// The bytes that a stream needs, beside the operands, to run this kernel.
    fn workspace(&self, kernel: KernelId) -> usize;

    /// Whether it has a kernel for this [`kernel::Operation::Recurrence`], which no device needs to have.
    fn runs_whole(&self, _recurrence: Recurrence) -> bool {
        false
    }

    /// Whether a kernel runs on tensor cores in the engine's own code, rather than a vendor's.
    fn is_own_tensor_core_kernel(&self, _kernel: KernelId) -> bool {
        false
    }

    /// Whether kernels of different streams can run at the same time.
    fn overlaps_streams(&self) -> bool;

    /// Queues commands; it may return before they have run. Any stream other than the main one
    /// must first wait for the main one, and the main one must wait for it in the end.
    fn submit(&mut self, commands: &[Command]) -> Result<()>;

    /// Stores commands, without running them, in the form that is cheapest to run many times.
    fn capture(&mut self, commands: &[Command]) -> Result<Recording>;

    /// Queues captured commands.
    fn replay(&mut self, recording: Recording) -> Result<()>;

    /// Runs commands once, and gives the start and end of each launch, in the order of the list.
    fn trace(&mut self, commands: &[Command]) -> Result<Vec<Range<Duration>>>;

    /// Whether it was joined to the devices of other processes, so that [`Device::all_reduce`] works.
    fn is_joined(&self) -> bool {
        false
    }

    /// Queues the summing of `count` f32s over all joined devices. The two places may be the same.
    fn all_reduce(&mut self, _from: Address, _to: Address, _count: usize) -> Result<()> {
        Err(DeviceError::Invalid("this device is not joined to others".into()))
    }

    /// Waits until everything queued has run.
    fn synchronize(&mut self) -> Result<()>;

    /// The most bytes that could be allocated now, as far as the device can tell.
    fn free_memory(&mut self) -> Result<usize> {
        Ok(usize::MAX)
    }

    /// The most memory that buffers and the device's own workspace have held at once, in bytes.
    fn peak_memory(&self) -> usize;
}
