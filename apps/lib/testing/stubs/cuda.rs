//! As much of libcuda, cuBLASLt, NVRTC and cuDNN as opening a GPU takes.
//!
//! A copy takes its version from its file's name, and says on stderr when it is put to work, and
//! which copies are loaded then.
//! `CAPABILITY` is the card's compute capability, such as 75. With 0 there is no card.
//! `CARD` is the number that fills its UUID.

#![allow(non_snake_case)]

use std::ffi::{CStr, c_char};
use std::path::PathBuf;

const NO_DEVICE: i32 = 100;
const INVALID_IMAGE: i32 = 200;
const NOT_SUPPORTED: i32 = 801;
const CUBLAS_NOT_SUPPORTED: i32 = 15;
const NVRTC_CREATION_FAILURE: i32 = 2;

unsafe extern "C" {
    fn dladdr(address: *const (), info: &mut [*const c_char; 4]) -> i32;
}

fn own_path() -> PathBuf {
    let mut info = [std::ptr::null(); 4];
    // SAFETY: the first field of `Dl_info` is the file's name.
    let name = unsafe {
        dladdr(own_path as *const (), &mut info);
        CStr::from_ptr(info[0])
    };
    std::fs::canonicalize(name.to_str().unwrap()).unwrap()
}

fn version(place: usize) -> i32 {
    let path = own_path();
    let (_, numbers) = path.to_str().unwrap().rsplit_once(".so.").unwrap();
    numbers.split('.').nth(place).unwrap().parse().unwrap()
}

fn capability() -> i32 {
    std::env::var("CAPABILITY").unwrap().parse().unwrap()
}

fn card() -> u8 {
    std::env::var("CARD").map_or(1, |card| card.parse().unwrap())
}

fn announce(status: i32) -> i32 {
    eprintln!("at work: {}", own_path().display());
    let folders = own_path().ancestors().nth(2).unwrap().display().to_string();
    for mapping in std::fs::read_to_string("/proc/self/maps").unwrap().lines() {
        if let Some(start) = mapping.find(&folders) {
            eprintln!("loaded: {}", &mapping[start..]);
        }
    }
    status
}

fn set(to: &mut i32, value: i32) -> i32 {
    *to = value;
    0
}

fn targets() -> &'static [i32] {
    if version(0) < 13 { &[60, 70, 75, 80, 90, 100] } else { &[75, 80, 90, 100, 103] }
}

macro_rules! export {
    ($($name:ident($($argument:tt)*) -> $result:ty = $body:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument)*) -> $result { $body }
    )*};
    ($($name:ident)*) => { export! { $($name() -> i32 = 0;)* } };
}

export! {
    cuDriverGetVersion(to: &mut i32) -> i32 = set(to, version(0) * 1000 + version(1) * 10);
    cuInit() -> i32 = announce(if capability() == 0 { NO_DEVICE } else { 0 });
    cuDeviceGetCount(to: &mut i32) -> i32 = set(to, 1);
    cuDeviceGet(to: &mut i32) -> i32 = set(to, 0);
    cuDeviceGetName(to: &mut [u8; 10]) -> i32 = { *to = *b"Test Card\0"; 0 };
    cuDeviceGetUuid_v2(to: &mut [u8; 16]) -> i32 = { *to = [card(); 16]; 0 };
    cuDeviceGetAttribute(to: &mut i32, attribute: u32) -> i32 = set(to, match attribute {
        16 => 40,
        75 => capability() / 10,
        76 => capability() % 10,
        _ => 64 << 10,
    });
    cuCtxGetStreamPriorityRange(least: &mut i32, most: &mut i32) -> i32 = set(least, 0) + set(most, -5);
    cuMemGetInfo_v2(free: &mut u64, all: &mut u64) -> i32 = { (*free, *all) = (1 << 40, 1 << 40); 0 };
    cuModuleLoadData() -> i32 = INVALID_IMAGE;
    // The real NVRTC calls this.
    cuGetExportTable() -> i32 = NOT_SUPPORTED;

    cublasLtGetVersion() -> usize = (version(0) * 10_000 + version(1) * 100) as usize;
    cublasLtCreate() -> i32 = announce(0);
    cublasLtMatmulDescCreate() -> i32 = CUBLAS_NOT_SUPPORTED;

    nvrtcVersion(major: &mut i32, minor: &mut i32) -> i32 = set(major, version(0)) + set(minor, version(1));
    nvrtcGetNumSupportedArchs(to: &mut i32) -> i32 = set(to, targets().len() as i32);
    // SAFETY: the caller has made room for them.
    nvrtcGetSupportedArchs(to: *mut i32) -> i32 = { unsafe { to.copy_from(targets().as_ptr(), targets().len()) }; 0 };
    nvrtcCreateProgram() -> i32 = announce(NVRTC_CREATION_FAILURE);

    cudnnGetVersion() -> usize = (version(0) * if version(0) < 9 { 1000 } else { 10_000 } + version(1) * 100) as usize;
    cudnnGetCudartVersion() -> usize = version(2) as usize * 1000;
    cudnnCreate() -> i32 = announce(0);
}

export! {
    cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 cuCtxSetCurrent cuMemAlloc_v2 cuMemFree_v2
    cuMemsetD32Async cuMemcpyHtoDAsync_v2 cuStreamCreateWithPriority cuStreamSynchronize
    cuStreamDestroy_v2 cublasLtDestroy cudnnDestroy
}
