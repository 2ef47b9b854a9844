//! Loads one of the libraries, and asks it what it is.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use libloading::os::unix::{Library as Handle, RTLD_LAZY};

use crate::requirements::Release;
use crate::{Library, Version};

pub struct File {
    pub path: PathBuf,
    pub release: Release,
}

impl File {
    /// The file that the system's loader finds by this name, and what keeps it loaded.
    pub fn load(library: Library, name: &str) -> Option<(File, Handle)> {
        // SAFETY: these libraries do nothing unsound as they load, or as they unload unused.
        let handle = unsafe { Handle::new(name) }.ok()?;
        Some((File { path: path(library, &handle)?, release: release(library, &handle)? }, handle))
    }

    /// Whether cudarc would come upon this file. No other is loaded to find that out, as the
    /// name would then stay bound to it.
    pub fn is_found_by_cudarc(&self, library: Library) -> bool {
        for name in [library.plain_name()].into_iter().chain(library.versioned_names()) {
            // SAFETY: nothing is loaded.
            match unsafe { Handle::open(Some(&name), RTLD_LAZY | libc::RTLD_NOLOAD) } {
                Ok(handle) => return path(library, &handle).as_ref() == Some(&self.path),
                // There is such a file, and it is none of those that are loaded.
                Err(libloading::Error::DlOpenUnknown) => return false,
                Err(_) => {}
            }
        }
        false
    }
}

/// The file that holds the library's functions.
fn path(library: Library, handle: &Handle) -> Option<PathBuf> {
    // SAFETY: the function is not called. All zeros is a valid `Dl_info`, and a call that succeeds
    // leaves a C string in it.
    unsafe {
        let address = *handle.get::<*const c_void>(library.version_function()).ok()?;
        let mut info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0)
            .then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}

type Returns = unsafe extern "C" fn() -> usize;
type Fills = unsafe extern "C" fn(*mut c_int) -> c_int;
type FillsTwo = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;

fn release(library: Library, handle: &Handle) -> Option<Release> {
    let (function, mut first, mut second) = (library.version_function(), 0, 0);
    // SAFETY: each function is given the signature that NVIDIA's headers declare for it.
    unsafe {
        let version = match library {
            Library::Driver => {
                handle.get::<Fills>(function).ok()?(&mut first);
                Version(first as usize / 1000, first as usize % 1000 / 10)
            }
            Library::Nvrtc => {
                handle.get::<FillsTwo>(function).ok()?(&mut first, &mut second);
                Version(first as usize, second as usize)
            }
            Library::Cublas | Library::Cudnn => {
                from_digits(handle.get::<Returns>(function).ok()?())
            }
        };
        let cuda = match library {
            Library::Cudnn => handle.get::<Returns>("cudnnGetCudartVersion").ok()?() / 1000,
            _ => version.0,
        };
        let targets = (library == Library::Nvrtc).then(|| targets(handle)).flatten();
        Some(Release { version, cuda, targets })
    }
}

fn targets(nvrtc: &Handle) -> Option<Vec<Version>> {
    let mut count = 0;
    // SAFETY: the signatures are those of nvrtc.h, and the list is as long as NVRTC asked for.
    unsafe {
        nvrtc.get::<Fills>("nvrtcGetNumSupportedArchs").ok()?(&mut count);
        let mut numbers = vec![0; count as usize];
        let status = nvrtc.get::<Fills>("nvrtcGetSupportedArchs").ok()?(numbers.as_mut_ptr());
        let versions = numbers.into_iter().map(|it| Version(it as usize / 10, it as usize % 10));
        (status == 0).then(|| versions.collect())
    }
}

/// 91900 is 9.19. Before its version 9, cuDNN had one digit for the minor version.
fn from_digits(number: usize) -> Version {
    let major = if number < 10_000 { 1000 } else { 10_000 };
    Version(number / major, number % major / 100)
}
