//! A stream, with everything that kernels on different streams must not share.

use cudarc::cublaslt::{result as cublas, sys::cublasLtHandle_t};
use cudarc::cudnn::{result as cudnn, sys::cudnnHandle_t};
use cudarc::driver::result::stream::{self, StreamKind};
use cudarc::driver::sys::{CUdeviceptr, CUstream};

use super::memory::{Allocation, Allocator};
use super::owned::Owned;
use crate::device::{Result, Stream};

/// Room for one counter per block of a kernel that fills the GPU.
const COUNTER_BYTES: usize = 64 << 10;

pub struct Lane {
    pub cudnn: Owned<cudnnHandle_t>,
    pub cublas: Owned<cublasLtHandle_t>,
    pub stream: Owned<CUstream>,
    counters: Allocation,
    /// The last is the largest. Captured graphs may still point into the others.
    workspaces: Vec<Allocation>,
}

/// What a kernel may use while it runs.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub lane: &'a Lane,
    pub workspace: &'a Allocation,
    /// The address of the first element of each input, then of each output.
    pub operands: &'a [CUdeviceptr],
}

/// A prepared way to run one kernel.
pub trait Routine {
    fn workspace_bytes(&self) -> usize;

    /// Queues the kernel on the lane's stream.
    ///
    /// # Safety
    /// Each operand must have the memory that its view describes, and the workspace the size asked for.
    unsafe fn launch(&self, launch: Launch) -> Result<()>;
}

impl Lane {
    pub fn new(stream: Stream, allocator: &Allocator) -> Result<Lane> {
        // In CUDA too, a lower number is a higher priority.
        let (least, greatest) = stream::get_priority_range()?;
        let priority = least.min(greatest + stream.0 as i32);
        let counters = allocator.allocate(COUNTER_BYTES)?;
        counters.fill(0)?;
        // SAFETY: each handle is new, and paired with the function that frees it.
        unsafe {
            let stream = Owned::new(
                stream::create_with_priority(StreamKind::NonBlocking, priority)?,
                stream::destroy,
            );
            let cudnn = Owned::new(cudnn::create_handle()?, cudnn::destroy_handle);
            cudnn::set_stream(cudnn.raw, stream.raw.cast())?;
            let cublas = Owned::new(cublas::create_handle()?, cublas::destroy_handle);
            Ok(Lane {
                cudnn,
                cublas,
                stream,
                counters,
                workspaces: vec![allocator.allocate(0)?],
            })
        }
    }

    pub fn reserve_workspace(&mut self, bytes: usize, allocator: &Allocator) -> Result<()> {
        if bytes > self.workspace().bytes {
            self.workspaces.push(allocator.allocate(bytes)?);
        }
        Ok(())
    }

    pub fn workspace(&self) -> &Allocation {
        &self.workspaces[self.workspaces.len() - 1]
    }

    pub fn counters(&self) -> CUdeviceptr {
        self.counters.start
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        Ok(unsafe { stream::synchronize(self.stream.raw) }?)
    }
}
