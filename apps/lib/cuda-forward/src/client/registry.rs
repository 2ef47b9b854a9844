//! The kernels and variables that nvcc's code registers as it is loaded. PyTorch has tens of
//! thousands, of which a model uses dozens, so nothing is sent until it is needed.

use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{give, refusal};
use crate::call::Library::Runtime;
use crate::wire::Status;

pub struct Fatbin {
    pub image: u64,
    /// The code that it came with is unloaded, and other code may be at its addresses.
    is_gone: AtomicBool,
}

impl Fatbin {
    pub fn is_gone(&self) -> bool {
        self.is_gone.load(Relaxed)
    }
}

/// The fatbin and the name of each symbol, by the address on the host that stands for it.
type Symbols = FxHashMap<u64, (&'static Fatbin, usize)>;

fn symbols() -> MutexGuard<'static, Symbols> {
    static SYMBOLS: Mutex<Symbols> = Mutex::new(Symbols::with_hasher(FxBuildHasher));
    SYMBOLS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn find(address: u64) -> Option<(&'static Fatbin, &'static [u8])> {
    let &(fatbin, name) = symbols().get(&address).filter(|(fatbin, _)| !fatbin.is_gone())?;
    // SAFETY: the name is a C string in the code that registered it, which is still loaded.
    Some((fatbin, unsafe { CStr::from_ptr(name as *const c_char) }.to_bytes()))
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinary(image: u64) -> &'static Fatbin {
    Box::leak(Box::new(Fatbin { image, is_gone: AtomicBool::new(false) }))
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFatBinaryEnd(_: &Fatbin) {}

#[unsafe(no_mangle)]
extern "C" fn __cudaUnregisterFatBinary(fatbin: &Fatbin) {
    fatbin.is_gone.store(true, Relaxed);
}

/// More arguments follow, here and for a variable.
#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterFunction(fatbin: &'static Fatbin, address: u64, _: u64, name: usize) {
    symbols().insert(address, (fatbin, name));
}

#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterVar(fatbin: &'static Fatbin, address: u64, _: u64, name: usize) {
    symbols().insert(address, (fatbin, name));
}

/// To load such code is harmless. It calls the next function before it touches the variable.
#[unsafe(no_mangle)]
extern "C" fn __cudaRegisterManagedVar(_: &Fatbin) {}

#[unsafe(no_mangle)]
extern "C" fn __cudaInitModule(_: &Fatbin) {
    refusal::refuse("__managed__ variables (__cudaInitModule)")
}

#[unsafe(no_mangle)]
extern "C" fn __cudaGetKernel(kernel: Option<&mut u64>, address: u64) -> Status {
    Runtime.report(give(kernel, address))
}
