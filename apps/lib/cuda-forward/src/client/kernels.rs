//! Modules, kernels and variables on the server, and kernels' attributes.

use std::collections::BTreeMap;
use std::ffi::{OsStr, c_char};
use std::hash::BuildHasher;
use std::os::unix::ffi::OsStrExt;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::encode::{bytes_at, c_string};
use super::registry::{self, Fatbin};
use super::{Client, Error, Outcome, devices, give, refusal, stubs};
use crate::call::Library::{Driver, Runtime};
use crate::call::{Call, Class};
use crate::image;
use crate::wire::{PIECE_BYTES, Put, Reader, Status};

const INVALID_SYMBOL: Error = Error::Status(13);
const INVALID_FUNCTION: Error = Error::Status(98);
const INVALID_IMAGE: Error = Error::Status(200);
const FILE_NOT_FOUND: Error = Error::Status(301);

#[derive(Default)]
pub struct Kernels {
    /// The server's module for each fatbin that has been sent, by the fatbin's address.
    modules: FxHashMap<usize, u64>,
    /// By what the program calls each, and the device.
    kernels: FxHashMap<(u64, i32), Kernel>,
}

pub struct Kernel {
    pub handle: u64,
    /// Those of its arguments.
    pub sizes: Vec<u32>,
    module: u64,
    fatbin: Option<&'static Fatbin>,
    /// The attributes that the program has set.
    attributes: BTreeMap<i32, i32>,
}

impl Kernel {
    /// Changes with its attributes, on which answers about it depend.
    pub fn fingerprint(&self) -> u64 {
        FxBuildHasher.hash_one(&self.attributes)
    }
}

impl Client {
    /// The kernel for a `CUfunction` or for one of the runtime's addresses, on the current device.
    pub fn kernel(&mut self, name: u64) -> Outcome<&mut Kernel> {
        let key = (name, devices::current());
        let known = self.kernels.kernels.get(&key);
        if known.is_none_or(|kernel| kernel.fatbin.is_some_and(Fatbin::is_gone)) {
            let (fatbin, name) = registry::find(name).ok_or(INVALID_FUNCTION)?;
            let module = self.module_of(fatbin)?;
            let kernel = Kernel { fatbin: Some(fatbin), ..self.find_kernel(module, name)? };
            self.kernels.kernels.insert(key, kernel);
        }
        self.kernels.kernels.get_mut(&key).ok_or(INVALID_FUNCTION)
    }

    /// Its address and size on the current device.
    pub fn variable(&mut self, symbol: u64) -> Outcome<(u64, usize)> {
        let (fatbin, name) = registry::find(symbol).ok_or(INVALID_SYMBOL)?;
        let mut request = self.request(Call::FindVariable);
        request.bytes.put(self.module_of(fatbin)?).put_list(name);
        let [address, size]: [u64; 2] =
            Reader(self.ask(request, Class::Once)?.results()).value()?;
        self.memory.device.insert(address, size as usize, devices::current());
        Ok((address, size as usize))
    }

    fn module_of(&mut self, fatbin: &'static Fatbin) -> Outcome<u64> {
        let key = std::ptr::from_ref(fatbin) as usize;
        if let Some(&module) = self.kernels.modules.get(&key) {
            return Ok(module);
        }
        // SAFETY: it is in the code that registered it, which is still loaded.
        let module = self.load_module(unsafe { image_at(fatbin.image as *const u8)? })?;
        self.kernels.modules.insert(key, module);
        Ok(module)
    }

    fn load_module(&mut self, image: &[u8]) -> Outcome<u64> {
        for piece in image.chunks(PIECE_BYTES) {
            let request = self.request(Call::AppendImage);
            self.submit(request, Class::Set, piece)?.check()?;
        }
        let (mut request, module) = (self.request(Call::LoadModule), self.new_handle());
        request.subject = module;
        self.ask(request, Class::Wait).map(|_| module)
    }

    fn find_kernel(&mut self, module: u64, name: &[u8]) -> Outcome<Kernel> {
        let (mut request, handle) = (self.request(Call::FindKernel), self.new_handle());
        request.subject = handle;
        request.bytes.put(module).put_list(name);
        let sizes = Reader(self.ask(request, Class::Wait)?.results()).list()?;
        Ok(Kernel { handle, sizes, module, fatbin: None, attributes: BTreeMap::new() })
    }

    /// Attention sets its shared memory before every launch.
    fn set_attribute(&mut self, kernel: u64, attribute: i32, value: i32) -> Outcome {
        if self.kernel(kernel)?.attributes.get(&attribute) != Some(&value) || !self.switches.local {
            // SAFETY: it takes no pointer.
            unsafe { stubs::cuFuncSetAttribute(self, kernel, attribute, value)? };
            self.kernel(kernel)?.attributes.insert(attribute, value);
        }
        Ok(())
    }
}

unsafe fn image_at<'a>(mut start: *const u8) -> Outcome<&'a [u8]> {
    // SAFETY: the caller vouches for an image there, and only what its headers name is read.
    unsafe {
        if !start.is_null() && start.cast::<u32>().read_unaligned() == image::WRAPPER {
            start = start.cast::<*const u8>().add(1).read_unaligned();
        }
        start.as_ref().ok_or(Error::Invalid)?;
        let length = image::length(|offset| Some(*start.add(offset as usize)));
        Ok(bytes_at(start, length.ok_or(INVALID_IMAGE)? as usize))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadData(module: Option<&mut u64>, image: *const u8) -> Status {
    // SAFETY: the caller vouches for it.
    Driver.enter(|client| give(module, client.load_module(unsafe { image_at(image)? })?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoadDataEx(
    module: Option<&mut u64>,
    image: *const u8,
    options: u32,
) -> Status {
    if options > 0 {
        refusal::refuse("cuModuleLoadDataEx with options");
    }
    // SAFETY: the contract is the same.
    unsafe { cuModuleLoadData(module, image) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleLoad(module: Option<&mut u64>, path: *const c_char) -> Status {
    Driver.enter(|client| {
        // SAFETY: the caller vouches for it.
        let path = OsStr::from_bytes(unsafe { c_string(path)? });
        let mut image = std::fs::read(path).map_err(|_| FILE_NOT_FOUND)?;
        // PTX needs it.
        image.push(0);
        give(module, client.load_module(&image)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuModuleUnload(module: u64) -> Status {
    Driver.enter(|client| {
        let mut request = client.request(Call::UnloadModule);
        request.subject = module;
        client.ask(request, Class::Wait)?;
        client.kernels.kernels.retain(|_, kernel| kernel.module != module);
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuModuleGetFunction(
    function: Option<&mut u64>,
    module: u64,
    name: *const c_char,
) -> Status {
    Driver.enter(|client| {
        // SAFETY: the caller vouches for it.
        let kernel = client.find_kernel(module, unsafe { c_string(name)? })?;
        give(function, kernel.handle)?;
        client.kernels.kernels.insert((kernel.handle, devices::current()), kernel);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetSymbolAddress(address: Option<&mut u64>, symbol: u64) -> Status {
    Runtime.enter(|client| give(address, client.variable(symbol)?.0))
}

#[unsafe(no_mangle)]
extern "C" fn cuFuncSetAttribute(kernel: u64, attribute: i32, value: i32) -> Status {
    Driver.enter(|client| client.set_attribute(kernel, attribute, value))
}

/// The runtime numbers the attributes as the driver does.
#[unsafe(no_mangle)]
extern "C" fn cudaFuncSetAttribute(kernel: u64, attribute: i32, value: i32) -> Status {
    Runtime.enter(|client| client.set_attribute(kernel, attribute, value))
}

/// `cudaFuncAttributes`, less its reserved words.
#[repr(C)]
struct Attributes {
    /// The driver's attributes 1 to 3: shared, constant and local memory.
    sizes: [usize; 3],
    /// Its attribute 0.
    most_threads: i32,
    /// Its attributes 4 to 13.
    others: [i32; 10],
    /// Its attributes 15 and 14.
    cluster_policies: [i32; 2],
}

#[unsafe(no_mangle)]
extern "C" fn cudaFuncGetAttributes(attributes: Option<&mut Attributes>, kernel: u64) -> Status {
    Runtime.enter(|client| {
        let mut values = [0; 16];
        for (attribute, value) in (0..).zip(&mut values) {
            // SAFETY: there is room for the value.
            unsafe { stubs::cuFuncGetAttribute(client, value, attribute, kernel)? };
        }
        let [most_threads, shared, constant, local, others @ .., non_portable, scheduling] = values;
        let sizes = [shared, constant, local].map(|size| size as usize);
        let cluster_policies = [scheduling, non_portable];
        give(attributes, Attributes { sizes, most_threads, others, cluster_policies })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: *mut i32,
    kernel: u64,
    threads: i32,
    shared_bytes: usize,
    flags: u32,
) -> Status {
    let ask = stubs::cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags;
    // SAFETY: the contract is the same.
    Runtime.enter(|client| unsafe { ask(client, blocks, kernel, threads, shared_bytes, flags) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: *mut i32,
    kernel: u64,
    threads: i32,
    shared_bytes: usize,
) -> Status {
    let ask = cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags;
    // SAFETY: the contract is the same.
    unsafe { ask(blocks, kernel, threads, shared_bytes, 0) }
}
