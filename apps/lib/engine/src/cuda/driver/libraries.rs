//! Finds NVIDIA's libraries before anything calls them, as cudarc panics on a missing one.

use std::sync::{LazyLock, Mutex, PoisonError};

use cudarc::{cublaslt, cudnn, driver, nvrtc};
use xrun_cuda_libraries::{Libraries, Search, Version};

use crate::device::{DeviceError, Result};

/// Whether the driver's functions may be called.
pub fn has_driver() -> bool {
    static HAS_IT: LazyLock<bool> = LazyLock::new(|| {
        // `load_libraries` reports a failure.
        let _ = Search::for_driver().activate();
        // SAFETY: this only looks for the driver's library.
        unsafe { driver::sys::is_culib_present() }
    });
    *HAS_IT
}

/// Puts libraries to use that suit a card of this generation, or says how to get them.
pub fn load_libraries(generation: Option<usize>) -> Result<Versions> {
    static SERVED: Mutex<Vec<Option<usize>>> = Mutex::new(Vec::new());
    let mut served = SERVED.lock().unwrap_or_else(PoisonError::into_inner);
    if !served.contains(&generation) {
        let card = generation.map(|generation| Version(generation / 10, generation % 10));
        Libraries::find(card).activate().map_err(DeviceError::Unavailable)?;
        served.push(generation);
    }
    Ok(Versions::find())
}

/// The version of each library, where it was found.
#[derive(Clone, Copy, Hash)]
pub struct Versions {
    pub driver: Option<usize>,
    pub cublas: Option<usize>,
    pub nvrtc: Option<usize>,
    pub cudnn: Option<usize>,
}

impl Versions {
    fn find() -> Versions {
        let (mut driver, mut major, mut minor) = (0, 0, 0);
        // SAFETY: each library is called only once it is known to load, with pointers to locals.
        unsafe {
            Versions {
                driver: driver::sys::is_culib_present().then(|| {
                    driver::sys::cuDriverGetVersion(&mut driver);
                    driver as usize
                }),
                cublas: cublaslt::sys::is_culib_present()
                    .then(|| cublaslt::sys::cublasLtGetVersion()),
                nvrtc: nvrtc::sys::is_culib_present().then(|| {
                    nvrtc::sys::nvrtcVersion(&mut major, &mut minor);
                    (major * 1000 + minor * 10) as usize
                }),
                cudnn: cudnn::sys::is_culib_present().then(|| cudnn::sys::cudnnGetVersion()),
            }
        }
    }
}

macro_rules! failures {
    ($($library:literal $error:ty, $no_memory:path);*) => {$(
        impl From<$error> for DeviceError {
            fn from(error: $error) -> DeviceError {
                match error.0 {
                    $no_memory => DeviceError::Exhausted($library.into()),
                    status => DeviceError::Failed(format!("{} failed: {status:?}", $library)),
                }
            }
        }
    )*};
}

failures!(
    "the CUDA driver" driver::DriverError, driver::sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY;
    "cuBLAS" cublaslt::result::CublasError, cublaslt::sys::cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED;
    "cuDNN" cudnn::CudnnError, cudnn::sys::cudnnStatus_t::CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
    "NVRTC" nvrtc::result::NvrtcError, nvrtc::sys::nvrtcResult::NVRTC_ERROR_OUT_OF_MEMORY
);
