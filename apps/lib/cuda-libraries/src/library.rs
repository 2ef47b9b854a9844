//! The libraries' names and versions.

use std::fmt;

/// A major and a minor number: of a library, of CUDA, or of a card's compute capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub usize, pub usize);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// Each is shown as the start of its file's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    /// The driver's. Its version is that of the newest CUDA that it runs.
    Driver,
    /// cuBLASLt.
    Cublas,
    /// NVRTC.
    Nvrtc,
    /// cuDNN.
    Cudnn,
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Library::Driver => "libcuda",
            Library::Cublas => "libcublasLt",
            Library::Nvrtc => "libnvrtc",
            Library::Cudnn => "libcudnn",
        })
    }
}

impl Library {
    /// The name that cudarc tries first. A toolkit has a link by this name, and a wheel has none.
    pub(crate) fn plain_name(self) -> String {
        format!("{self}.so")
    }

    /// The names of the releases that may do, in the order in which cudarc tries them.
    pub(crate) fn versioned_names(self) -> Vec<String> {
        let majors: &[usize] = match self {
            Library::Driver => &[1],
            Library::Cublas | Library::Nvrtc => &[13, 12],
            Library::Cudnn => &[9],
        };
        majors.iter().map(|major| format!("{self}.so.{major}")).collect()
    }

    /// The function that gives its version.
    pub(crate) fn version_function(self) -> &'static str {
        match self {
            Library::Driver => "cuDriverGetVersion",
            Library::Cublas => "cublasLtGetVersion",
            Library::Nvrtc => "nvrtcVersion",
            Library::Cudnn => "cudnnGetVersion",
        }
    }
}
