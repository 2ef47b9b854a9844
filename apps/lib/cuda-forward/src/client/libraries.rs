//! The handles of cuBLAS and cuDNN: their settings, and the libraries' versions.

use std::ffi::{CString, c_void};
use std::sync::Once;

use rustc_hash::FxHashMap;

use super::encode::bytes_at;
use super::{Client, Error, Outcome, give, process, refusal, stubs};
use crate::call::Library::{Blas, BlasLt, Dnn};
use crate::call::{Call, Class, Library, RELEASES};
use crate::wire::{Put, Reader, Status};

#[derive(Clone, Copy)]
pub enum Setting {
    Math,
    Pointers,
    Stream,
}

/// Those of each handle or matmul descriptor. All start at zero.
#[derive(Default)]
pub struct Settings(FxHashMap<u64, [u64; 3]>);

impl Settings {
    pub fn get(&self, handle: u64, setting: Setting) -> u64 {
        self.0.get(&handle).map_or(0, |settings| settings[setting as usize])
    }

    fn set(&mut self, handle: u64, setting: Setting, value: u64) {
        self.0.entry(handle).or_default()[setting as usize] = value;
    }

    pub fn forget(&mut self, handle: u64) {
        self.0.remove(&handle);
    }

    /// Where a matmul's `cublasLtPointerMode_t` puts alpha and beta.
    pub fn scalars_on_device(&self, matmul: u64) -> [bool; 2] {
        let mode = self.get(matmul, Setting::Pointers);
        [mode != 0, matches!(mode, 1 | 2)]
    }
}

/// The program's own copy of one of NVIDIA's libraries, if it has loaded one.
pub fn loaded(library: Library, release: u32) -> Option<*mut c_void> {
    let file = CString::new(library.file(release)).ok()?;
    // SAFETY: nothing is loaded.
    let handle = unsafe { libc::dlopen(file.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    Some(handle).filter(|handle| !handle.is_null())
}

/// One of the server's versions, or zero, which NVIDIA's own functions give when they cannot tell.
fn version(call: Call) -> usize {
    let version = process::with_client(call.library(), |client| {
        let mut request = client.request(Call::Version);
        request.bytes.put(call as u16);
        Ok(Reader(client.ask(request, Class::Fact)?.results()).value()?)
    });
    version.unwrap_or(0)
}

/// Another version may choose other kernels, which round differently.
fn compare_versions(call: Call, name: &str) {
    let Some(own) = RELEASES.into_iter().find_map(|release| loaded(call.library(), release)) else {
        return;
    };
    // SAFETY: the name is a C string, and its function takes nothing and needs no GPU.
    let own = unsafe {
        let function = libc::dlsym(own, format!("{call:?}\0").as_ptr().cast());
        std::mem::transmute::<*mut c_void, Option<extern "C" fn() -> usize>>(function)
    };
    if let Some(own) = own.map(|function| function())
        && let servers = version(call)
        && ![own, 0].contains(&servers)
    {
        refusal::say(format_args!(
            "warning: the server has {name} {servers} and this program {own}, so results may \
             differ from a local run's; start the server with the same wheels"
        ));
    }
}

#[unsafe(no_mangle)]
extern "C" fn cublasLtGetVersion() -> usize {
    version(Call::cublasLtGetVersion)
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetVersion() -> usize {
    version(Call::cudnnGetVersion)
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetCudartVersion() -> usize {
    version(Call::cudnnGetCudartVersion)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cublasCreate_v2(handle: *mut u64) -> Status {
    static COMPARED: Once = Once::new();
    COMPARED.call_once(|| compare_versions(Call::cublasLtGetVersion, "cuBLAS"));
    // SAFETY: the contract is the same.
    Blas.enter(|client| unsafe { stubs::cublasCreate_v2(client, handle) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudnnCreate(handle: *mut u64) -> Status {
    static COMPARED: Once = Once::new();
    COMPARED.call_once(|| compare_versions(Call::cudnnGetVersion, "cuDNN"));
    // SAFETY: the contract is the same.
    Dnn.enter(|client| unsafe { stubs::cudnnCreate(client, handle) })
}

macro_rules! modes {
    ($($setting:ident: $set:ident, $get:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $set(handle: u64, mode: i32) -> Status {
            Blas.enter(|client| {
                // SAFETY: it takes no pointer.
                unsafe { stubs::$set(client, handle, mode)? };
                client.settings.set(handle, Setting::$setting, mode as u64);
                Ok(())
            })
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $get(handle: u64, mode: *mut i32) -> Status {
            // SAFETY: the contract is the same.
            Blas.enter(|client| unsafe {
                if client.switches.local {
                    return give(mode.as_mut(), client.settings.get(handle, Setting::$setting) as i32);
                }
                stubs::$get(client, handle, mode)
            })
        }
    )*};
}

modes! {
    Math: cublasSetMathMode, cublasGetMathMode;
    Pointers: cublasSetPointerMode_v2, cublasGetPointerMode_v2;
}

#[unsafe(no_mangle)]
extern "C" fn cudnnSetStream(handle: u64, stream: u64) -> Status {
    Dnn.enter(|client| {
        // SAFETY: it takes no pointer.
        unsafe { stubs::cudnnSetStream(client, handle, stream)? };
        client.settings.set(handle, Setting::Stream, stream);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudnnGetStream(handle: u64, stream: Option<&mut u64>) -> Status {
    Dnn.enter(|client| give(stream, client.settings.get(handle, Setting::Stream)))
}

impl Client {
    /// The choice of an algorithm depends on how an address such as the bias's is aligned, and on
    /// no more of it. So only that is in the recipe, and all layers of one shape share an answer.
    fn set_matmul_address(&mut self, matmul: u64, attribute: i32, address: u64) -> Outcome {
        let mut request = self.request(Call::cublasLtMatmulDescSetAttribute);
        request.subject = matmul;
        request.bytes.put(attribute).put_list(&address.to_ne_bytes()).put(size_of_val(&address));
        self.descriptors.note_late(&request)?;
        let alignment: u64 = if address == 0 { 0 } else { 1 << address.trailing_zeros().min(8) };
        request.bytes.truncate(crate::wire::HEADER_BYTES);
        request.bytes.put(attribute).put_list(&alignment.to_ne_bytes()).put(size_of_val(&address));
        self.ask(request, Class::Amend).map(drop)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cublasLtMatmulDescSetAttribute(
    matmul: u64,
    attribute: i32,
    value: *const u8,
    size: usize,
) -> Status {
    const POINTER_MODE: i32 = 2;
    // SAFETY: the contract is the same.
    BlasLt.enter(|client| unsafe {
        value.as_ref().ok_or(Error::Invalid)?;
        let is_address = matches!(attribute, 8 | 11 | 17..=21 | 23 | 24 | 36);
        if is_address && size == size_of::<u64>() && client.switches.shadow_desc {
            return client.set_matmul_address(
                matmul,
                attribute,
                value.cast::<u64>().read_unaligned(),
            );
        }
        stubs::cublasLtMatmulDescSetAttribute(client, matmul, attribute, value, size)?;
        if attribute == POINTER_MODE {
            let mode = Reader(bytes_at(value, size)).value::<u32>().map_err(|_| Error::Invalid)?;
            client.settings.set(matmul, Setting::Pointers, mode.into());
        }
        Ok(())
    })
}

/// Given states, it seeds them with a kernel. That has to run now, and never again.
#[unsafe(no_mangle)]
extern "C" fn cudnnSetDropoutDescriptor(
    dropout: u64,
    handle: u64,
    rate: f32,
    states: u64,
    size: usize,
    seed: u64,
) -> Status {
    Dnn.enter(|client| {
        // SAFETY: it takes no pointer.
        unsafe {
            stubs::cudnnSetDropoutDescriptor(client, dropout, handle, rate, states, size, seed)?
        };
        if states != 0 {
            client.requests.clock += 1;
            if client.switches.shadow_desc {
                let on_server = client.build(dropout)?;
                client.descriptors.bind(dropout, on_server);
            }
        }
        Ok(())
    })
}
