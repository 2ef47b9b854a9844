//! The CUDA libraries that the single-GPU suite loads, found as its engine finds them.

use std::ffi::c_int;
use std::fmt;
use std::mem::ManuallyDrop;

/// The ends of the file names that the engine tries, in its order.
const ENDINGS: [&str; 7] = ["so", "so.13", "so.12", "so.11", "so.10", "so.9", "so.1"];

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Version(pub usize, pub usize);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// Each is shown as the start of its file's name.
#[derive(Clone, Copy, PartialEq, strum::Display, strum::VariantArray)]
pub enum Library {
    #[strum(to_string = "libcuda")]
    Driver,
    #[strum(to_string = "libcublasLt")]
    Cublas,
    #[strum(to_string = "libnvrtc")]
    Nvrtc,
    #[strum(to_string = "libcudnn")]
    Cudnn,
}

impl Library {
    pub fn oldest(self) -> Version {
        if self == Self::Cudnn { Version(9, 0) } else { Version(12, 8) }
    }

    /// Its package on PyPI that suits a driver for this version of CUDA.
    pub fn package(self, driver: Option<Version>) -> Option<&'static str> {
        let (for_12, for_13) = match self {
            Self::Driver => return None,
            Self::Cublas => ("nvidia-cublas-cu12", "nvidia-cublas"),
            Self::Nvrtc => ("nvidia-cuda-nvrtc-cu12", "nvidia-cuda-nvrtc"),
            Self::Cudnn => ("nvidia-cudnn-cu12", "nvidia-cudnn-cu13"),
        };
        Some(if driver.is_some_and(|driver| driver.0 < 13) { for_12 } else { for_13 })
    }

    /// `None` if it does not load.
    pub fn version(self) -> Option<Version> {
        type Returns = unsafe extern "C" fn() -> usize;
        type FillsOne = unsafe extern "C" fn(&mut c_int) -> c_int;
        type FillsTwo = unsafe extern "C" fn(&mut c_int, &mut c_int) -> c_int;
        let library = ENDINGS.iter().find_map(|ending| {
            // SAFETY: these libraries do nothing unsound as they load.
            unsafe { libloading::Library::new(format!("{self}.{ending}")) }.ok()
        })?;
        // They may start threads, so they are never unloaded.
        let library = ManuallyDrop::new(library);
        let (mut first, mut second) = (0, 0);
        // SAFETY: each function is given the signature that NVIDIA's headers declare for it.
        unsafe {
            Some(match self {
                Self::Driver => {
                    library.get::<FillsOne>("cuDriverGetVersion").ok()?(&mut first);
                    Version(first as usize / 1000, first as usize % 1000 / 10)
                }
                Self::Nvrtc => {
                    library.get::<FillsTwo>("nvrtcVersion").ok()?(&mut first, &mut second);
                    Version(first as usize, second as usize)
                }
                Self::Cublas => from_digits(library.get::<Returns>("cublasLtGetVersion").ok()?()),
                Self::Cudnn => from_digits(library.get::<Returns>("cudnnGetVersion").ok()?()),
            })
        }
    }
}

/// 91900 is 9.19. Before its version 9, cuDNN had one digit for the minor version.
fn from_digits(number: usize) -> Version {
    let major = if number < 10_000 { 1000 } else { 10_000 };
    Version(number / major, number % major / 100)
}
