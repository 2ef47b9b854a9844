//! Lets a copy from the host overlap the kernels that it must follow.

use cudarc::driver::result::stream::{self, StreamKind};
use cudarc::driver::result::{event, memcpy_dtod_async, memcpy_htod_async};
use cudarc::driver::sys::{CUdeviceptr, CUevent, CUevent_flags, CUstream};

use super::{Allocation, Allocator, CudaStream, Owned, new_event};
use crate::device::Result;

/// Memory on the GPU where bytes wait for their turn. From there they move hundreds of times faster.
pub struct Landing {
    pub memory: Allocation,
    stream: Owned<CUstream>,
    /// Follows the last copy out of the memory.
    emptied: Owned<CUevent>,
}

impl Landing {
    pub fn new(bytes: usize, allocator: &Allocator) -> Result<Landing> {
        // SAFETY: the stream is new, and paired with the function that frees it.
        let stream = unsafe {
            Owned::new(stream::create_with_priority(StreamKind::NonBlocking, 0)?, stream::destroy)
        };
        let emptied = new_event(CUevent_flags::CU_EVENT_DISABLE_TIMING)?;
        Ok(Landing { memory: allocator.allocate(bytes)?, stream, emptied })
    }

    /// Sends the bytes now, and queues their move to `target` on `main`.
    ///
    /// # Safety
    /// The landing and the target must both have room for them.
    pub unsafe fn write(&self, target: CUdeviceptr, bytes: &[u8], main: &CudaStream) -> Result<()> {
        // SAFETY: the caller vouches for the room, and the first copy ends before `bytes` is given back.
        unsafe {
            event::synchronize(self.emptied.raw)?;
            memcpy_htod_async(self.memory.start, bytes, self.stream.raw)?;
            stream::synchronize(self.stream.raw)?;
            memcpy_dtod_async(target, self.memory.start, bytes.len(), main.raw())?;
            Ok(event::record(self.emptied.raw, main.raw())?)
        }
    }
}
