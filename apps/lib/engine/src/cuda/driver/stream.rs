//! A stream, with everything that kernels on different streams must not share.

use std::rc::Rc;
use std::sync::RwLock;

use cudarc::cublaslt::{result as cublas, sys::cublasLtHandle_t};
use cudarc::cudnn::{result as cudnn, sys::cudnnHandle_t};
use cudarc::driver::result::stream::{self, StreamKind};
use cudarc::driver::result::{event, graph};
use cudarc::driver::sys::{
    CUdeviceptr, CUevent, CUevent_flags, CUgraphExec, CUgraphInstantiate_flags, CUstream,
    CUstreamCaptureMode,
};

use super::memory::{Allocation, Allocator};
use super::owned::Owned;
use crate::device::{Result, Stream};

/// Room for one counter per block of a kernel that fills the GPU.
const COUNTER_BYTES: usize = 64 << 10;

/// Shared by all threads that are capturing. Making or freeing a library's handle may wait for the
/// whole GPU, which would spoil their captures, as when one client of a server leaves.
static CAPTURES: RwLock<()> = RwLock::new(());

fn between_captures<T>(work: impl FnOnce() -> T) -> T {
    let _alone = CAPTURES.write();
    work()
}

pub struct CudaStream {
    /// Shared by all streams, as a cuDNN plan belongs to the handle that made it.
    cudnn: Rc<Owned<cudnnHandle_t>>,
    pub cublas: Owned<cublasLtHandle_t>,
    handle: Owned<CUstream>,
    counters: Allocation,
    /// Graphs that were captured with it keep it alive after it is replaced.
    pub workspace: Rc<Allocation>,
}

/// What a kernel may use while it runs.
#[derive(Clone, Copy)]
pub struct LaunchContext<'a> {
    pub stream: &'a CudaStream,
    pub workspace: &'a Allocation,
    /// The address of the first element of each input, then of each output.
    pub operands: &'a [CUdeviceptr],
}

/// An implementation of one kernel, ready to launch.
pub trait Routine {
    fn workspace_bytes(&self) -> usize;

    fn is_own_tensor_core_kernel(&self) -> bool {
        false
    }

    /// Queues the kernel on the stream.
    ///
    /// # Safety
    /// Each operand must have the memory that its view describes, and the workspace the size asked for.
    unsafe fn launch(&self, launch: LaunchContext) -> Result<()>;
}

impl CudaStream {
    pub fn main(allocator: &Allocator) -> Result<CudaStream> {
        let handle = between_captures(cudnn::create_handle)?;
        // SAFETY: the handle is new, and paired with the function that frees it.
        let cudnn =
            unsafe { Owned::new(handle, |raw| between_captures(|| cudnn::destroy_handle(raw))) };
        CudaStream::new(Stream::MAIN, Rc::new(cudnn), allocator)
    }

    pub fn beside(&self, id: Stream, allocator: &Allocator) -> Result<CudaStream> {
        CudaStream::new(id, self.cudnn.clone(), allocator)
    }

    fn new(id: Stream, cudnn: Rc<Owned<cudnnHandle_t>>, allocator: &Allocator) -> Result<Self> {
        // In CUDA too, a lower number is a higher priority.
        let (least, greatest) = stream::get_priority_range()?;
        let priority = least.min(greatest + id.0 as i32);
        let counters = allocator.allocate(COUNTER_BYTES)?;
        // SAFETY: each handle is new, and paired with the function that frees it.
        let (handle, cublas) = unsafe {
            let handle = stream::create_with_priority(StreamKind::NonBlocking, priority)?;
            let handle = Owned::new(handle, stream::destroy);
            let cublas = between_captures(cublas::create_handle)?;
            (handle, Owned::new(cublas, |raw| between_captures(|| cublas::destroy_handle(raw))))
        };
        let workspace = allocator.allocate(0)?.into();
        let new = CudaStream { cudnn, cublas, handle, counters, workspace };
        new.counters.fill(0..COUNTER_BYTES, 0, &new)?;
        new.synchronize().map(|()| new)
    }

    pub fn raw(&self) -> CUstream {
        self.handle.raw
    }

    /// The cuDNN handle, pointed at this stream.
    pub fn cudnn(&self) -> Result<cudnnHandle_t> {
        // SAFETY: the handle and the stream are alive.
        unsafe { cudnn::set_stream(self.cudnn.raw, self.raw().cast()) }?;
        Ok(self.cudnn.raw)
    }

    pub fn reserve_workspace(&mut self, bytes: usize, allocator: &Allocator) -> Result<()> {
        if bytes > self.workspace.bytes {
            self.release_workspace(allocator)?;
            self.workspace = allocator.allocate(bytes)?.into();
        }
        Ok(())
    }

    pub fn release_workspace(&mut self, allocator: &Allocator) -> Result<()> {
        self.synchronize()?;
        self.workspace = allocator.allocate(0)?.into();
        Ok(())
    }

    pub fn counters(&self) -> CUdeviceptr {
        self.counters.start
    }

    /// What `issue` queues here, and on streams that fork from here, as a graph that has not run.
    pub fn capture(&self, issue: impl FnOnce() -> Result<()>) -> Result<Owned<CUgraphExec>> {
        let _capturing = CAPTURES.read();
        // SAFETY: the stream is alive, the capture is ended even after a failure, and each graph is
        // paired with the function that frees it.
        unsafe {
            let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
            stream::begin_capture(self.raw(), mode)?;
            let issued = issue();
            let captured =
                stream::end_capture(self.raw()).map(|raw| Owned::new(raw, graph::destroy));
            issued?;
            // Without this flag a graph forgets the priorities of its streams.
            let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
            Ok(Owned::new(graph::instantiate(captured?.raw, flags)?, graph::exec_destroy))
        }
    }

    /// # Safety
    /// The memory that the graph uses must still be allocated.
    pub unsafe fn replay(&self, graph: &Owned<CUgraphExec>) -> Result<()> {
        // SAFETY: the graph and the stream are alive, and the caller vouches for the memory.
        Ok(unsafe { graph::launch(graph.raw, self.raw()) }?)
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        Ok(unsafe { stream::synchronize(self.raw()) }?)
    }
}

pub fn new_event(flags: CUevent_flags) -> Result<Owned<CUevent>> {
    // SAFETY: the event is new, and paired with the function that frees it.
    Ok(unsafe { Owned::new(event::create(flags)?, event::destroy) })
}
