//! GPU memory, counted.

use std::cell::Cell;
use std::rc::Rc;

use bytesize::ByteSize;
use cudarc::driver::result as driver;
use cudarc::driver::sys::{CUdeviceptr, CUresult, CUstream};

use super::owned::Owned;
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
                return Err(DeviceError::OutOfMemory {
                    needed: ByteSize(bytes as u64),
                    free: ByteSize(free as u64),
                });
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
    /// Queues the setting of every byte. Waiting for the whole GPU instead would fail whenever
    /// another thread is capturing a graph.
    pub fn fill(&self, byte: u8, stream: &Owned<CUstream>) -> Result<()> {
        // SAFETY: the range is this allocation, and the stream is alive.
        Ok(unsafe { driver::memset_d8_async(self.start, byte, self.bytes, stream.raw) }?)
    }

    /// Queues the writing of a pattern over and over, up to the end.
    pub fn tile(&self, pattern: &[u32], stream: &Owned<CUstream>) -> Result<()> {
        let pattern: &[u8] = bytemuck::cast_slice(pattern);
        let mut done = pattern.len().min(self.bytes);
        // SAFETY: the ranges lie apart in this allocation, and the pattern outlives its copy.
        unsafe {
            driver::memcpy_htod_async(self.start, &pattern[..done], stream.raw)?;
            driver::stream::synchronize(stream.raw)?;
            while done < self.bytes {
                let bytes = done.min(self.bytes - done);
                driver::memcpy_dtod_async(self.start + done as u64, self.start, bytes, stream.raw)?;
                done += bytes;
            }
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
