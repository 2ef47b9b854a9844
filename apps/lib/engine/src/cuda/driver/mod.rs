//! The CUDA driver and NVRTC: memory, streams, graphs and modules.

mod compile;
mod landing;
mod libraries;
mod memory;
mod owned;
mod stream;

pub use compile::Modules;
#[cfg(test)]
pub use compile::compile;
pub use landing::Landing;
pub use libraries::{Versions, has_driver, load_libraries};
pub use memory::{Allocation, Allocator};
pub use owned::Owned;
pub use stream::{CudaStream, LaunchContext, Routine, new_event};
