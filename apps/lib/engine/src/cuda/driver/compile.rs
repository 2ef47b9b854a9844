//! From CUDA C++ to modules on the GPU, through NVRTC.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{CStr, CString};

use cudarc::driver::result::module::{get_function, load_data, unload};
use cudarc::driver::sys::{CUfunction, CUmodule};
use cudarc::nvrtc::{result as nvrtc, sys};
use rayon::prelude::*;

use super::owned::Owned;
use crate::cuda::cache::Entry;
use crate::device::{DeviceError, Result};

/// From 12.9 on NVRTC keeps a cache on disk, which would only repeat ours.
const FIRST_WITH_CACHE: usize = 12_090;

pub struct Modules {
    /// Such as `sm_90`.
    architecture: String,
    nvrtc_version: Option<usize>,
    loaded: HashMap<String, Owned<CUmodule>>,
}

impl Modules {
    pub fn new(architecture: String, nvrtc_version: Option<usize>) -> Modules {
        Modules { architecture, nvrtc_version, loaded: HashMap::new() }
    }

    /// Compiles, in parallel, and loads those sources that are new.
    pub fn load<'a>(&mut self, sources: impl Iterator<Item = &'a str>) -> Result<()> {
        let new: BTreeSet<&str> =
            sources.filter(|&source| !self.loaded.contains_key(source)).collect();
        let (architecture, version) = (&self.architecture, self.nvrtc_version);
        let build = |source: &'a str| {
            let entry = Entry::new("cubin", (source, architecture, version));
            let compiled =
                || compile(source, architecture, version).inspect(|cubin| entry.write(cubin));
            Ok((source, entry.read().map_or_else(compiled, Ok)?))
        };
        for (source, cubin) in new.into_par_iter().map(build).collect::<Result<Vec<_>>>()? {
            // SAFETY: the image is NVRTC's output, and the module is freed by its own function.
            let module = unsafe { Owned::new(load_data(cubin.as_ptr().cast())?, unload) };
            self.loaded.insert(source.into(), module);
        }
        Ok(())
    }

    /// A function of a loaded source, valid for as long as `self`.
    pub fn function(&self, source: &str, name: &str) -> Result<CUfunction> {
        // SAFETY: the module is loaded.
        Ok(unsafe { get_function(self.loaded[source].raw, c_string(name)) }?)
    }
}

/// Machine code, unless the architecture is a virtual one: a driver older than NVRTC would refuse PTX.
pub fn compile(source: &str, architecture: &str, nvrtc_version: Option<usize>) -> Result<Vec<u8>> {
    let source = c_string(source);
    let target = format!("--gpu-architecture={architecture}");
    let mut options = vec![target, "--std=c++17".into(), "--minimal".into()];
    options.extend((nvrtc_version >= Some(FIRST_WITH_CACHE)).then(|| "--no-cache".into()));
    // SAFETY: the program lives to the end of the block, and each buffer has the size NVRTC asked for.
    unsafe {
        let program = Owned::new(nvrtc::create_program(&source, None)?, nvrtc::destroy_program);
        if nvrtc::compile_program(program.raw, &options).is_err() {
            let log = nvrtc::get_program_log(program.raw)?;
            let log = CStr::from_ptr(log.as_ptr()).to_string_lossy();
            let fault = format!("NVRTC could not compile a kernel for {architecture}: {log}");
            return Err(DeviceError::Failed(fault));
        }
        if architecture.starts_with("compute_") {
            return Ok(nvrtc::get_ptx(program.raw)?.into_iter().map(|byte| byte as u8).collect());
        }
        let mut size = 0;
        sys::nvrtcGetCUBINSize(program.raw, &mut size).result()?;
        let mut cubin = vec![0u8; size];
        sys::nvrtcGetCUBIN(program.raw, cubin.as_mut_ptr().cast()).result()?;
        Ok(cubin)
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("kernel sources hold no NUL")
}
