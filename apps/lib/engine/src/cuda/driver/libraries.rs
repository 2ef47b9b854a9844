//! Finds NVIDIA's libraries before anything calls them, as cudarc panics on a missing one.

use cudarc::{cublaslt, cudnn, driver, nvrtc};

use crate::device::{DeviceError, Result};

/// The oldest versions that have every function used here, in the libraries' own numbering.
const OLDEST_DRIVER: usize = 12_080;
const OLDEST_CUBLAS: usize = 120_800;
const OLDEST_NVRTC: usize = 12_080;
const OLDEST_CUDNN: usize = 90_000;

/// The version of each library, where it was found.
#[derive(Clone, Copy, Hash)]
pub struct Versions {
    pub driver: Option<usize>,
    pub cublas: Option<usize>,
    pub nvrtc: Option<usize>,
    pub cudnn: Option<usize>,
}

impl Versions {
    pub fn find() -> Versions {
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

    /// Says which libraries are missing or too old, and how to get them.
    pub fn check(self) -> Result<()> {
        let problem = |name: &str, found: Option<usize>, oldest: usize, wanted: &str| match found {
            None => Some(format!("\n  {name} was not found; {wanted} or later is needed")),
            Some(found) if found < oldest => Some(format!(
                "\n  {name} is too old (it reports {found}); {wanted} or later is needed"
            )),
            Some(_) => None,
        };
        let release = "release 570 (CUDA 12.8)";
        let driver = problem("the NVIDIA driver (libcuda)", self.driver, OLDEST_DRIVER, release);
        let libraries = [
            problem("cuBLAS (libcublasLt)", self.cublas, OLDEST_CUBLAS, "12.8"),
            problem("NVRTC (libnvrtc)", self.nvrtc, OLDEST_NVRTC, "12.8"),
            problem("cuDNN (libcudnn)", self.cudnn, OLDEST_CUDNN, "9.0"),
        ];
        let mut problems: String =
            driver.iter().chain(libraries.iter().flatten()).cloned().collect();
        if driver.is_some() {
            problems +=
                "\nThe driver comes from your distribution or https://www.nvidia.com/drivers.";
        }
        if libraries.iter().any(Option::is_some) {
            let packages = match self.driver {
                Some(..13_000) => "nvidia-cublas-cu12 nvidia-cuda-nvrtc-cu12 nvidia-cudnn-cu12",
                _ => "nvidia-cublas nvidia-cuda-nvrtc nvidia-cudnn-cu13",
            };
            problems += &format!(
                "\nThe libraries come with the CUDA toolkit and cuDNN, with PyTorch, or without root from\n  \
                 pip install --target ~/cuda {packages}\n  \
                 export LD_LIBRARY_PATH=$(printf '%s:' ~/cuda/nvidia/*/lib)$LD_LIBRARY_PATH"
            );
        }
        if problems.is_empty() {
            return Ok(());
        }
        Err(DeviceError::Unavailable(format!("CUDA cannot be used:{problems}")))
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

#[cfg(test)]
mod tests {
    use super::*;

    const WORKING: Versions = Versions {
        driver: Some(13_000),
        cublas: Some(130_100),
        nvrtc: Some(13_000),
        cudnn: Some(91_900),
    };

    #[test]
    fn recent_libraries_are_accepted() {
        assert!(WORKING.check().is_ok());
    }

    #[test]
    fn a_missing_library_is_named_with_the_packages_that_suit_the_driver() {
        let versions = Versions { cudnn: None, driver: Some(12_080), ..WORKING };
        let message = versions.check().unwrap_err().to_string();
        assert!(message.contains("cuDNN (libcudnn) was not found"), "{message}");
        assert!(message.contains("nvidia-cudnn-cu12"), "{message}");
        assert!(!message.contains("cuBLAS") && !message.contains("driver"), "{message}");
    }

    #[test]
    fn an_old_driver_is_named_with_the_release_that_works() {
        let message = Versions { driver: Some(12_020), ..WORKING }.check().unwrap_err().to_string();
        assert!(message.contains("too old (it reports 12020); release 570"), "{message}");
        assert!(!message.contains("pip"), "{message}");
    }
}
