//! GPU memory, counted.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use bytesize::ByteSize;
use cudarc::driver::result as driver;
use cudarc::driver::sys::{CUdeviceptr, CUresult, cuMemsetD32Async};

use super::stream::CudaStream;
use crate::device::{DeviceError, Result};

/// Hands out memory and remembers the most that was out at once.
#[derive(Clone, Default)]
pub struct Allocator {
    held: Rc<Cell<usize>>,
    peak: Rc<Cell<usize>>,
}

/// A block of GPU memory, freed when it is dropped.
pub struct Allocation {
    pub start: CUdeviceptr,
    pub bytes: usize,
    allocator: Allocator,
}

impl Allocator {
    pub fn allocate(&self, bytes: usize) -> Result<Allocation> {
        // SAFETY: the memory is only ever touched by the GPU and by checked copies.
        let start = match unsafe { driver::malloc_sync(bytes.max(1)) } {
            Err(error) if error.0 == CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
                let (free, _total) = driver::mem_get_info()?;
                let [needed, free] = [bytes, free].map(|bytes| ByteSize(bytes as u64));
                return Err(DeviceError::OutOfMemory { needed, free });
            }
            start => start?,
        };
        self.held.set(self.held.get() + bytes);
        self.peak.set(self.peak.get().max(self.held.get()));
        Ok(Allocation { start, bytes, allocator: self.clone() })
    }

    pub fn peak(&self) -> usize {
        self.peak.get()
    }
}

impl Allocation {
    /// Queues the setting of every whole word in a range. Waiting for the whole GPU instead would fail
    /// whenever another thread is capturing a graph.
    pub fn fill(&self, bytes: Range<usize>, word: u32, stream: &CudaStream) -> Result<()> {
        let (start, words) = (bytes.start, (bytes.start..bytes.end.min(self.bytes)).len() / 4);
        if words > 0 {
            // SAFETY: the range is within this allocation, and the stream is alive.
            unsafe { cuMemsetD32Async(self.start + start as u64, word, words, stream.raw()) }
                .result()?;
        }
        Ok(())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.allocator.held.set(self.allocator.held.get() - self.bytes);
        // SAFETY: the block came from `malloc_sync`, and freeing waits for kernels that use it.
        let _ = unsafe { driver::free_sync(self.start) };
    }
}
