//! Statuses, each thread's last error, and the words for them.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char};

use rustc_hash::FxHashMap;

use super::{Client, Error, Outcome, give, process};
use crate::call::{Call, Class, Library};
use crate::wire::{Put, Status, topic};

const INITIALIZATION_ERROR: Status = 3;
const NO_DEVICE: Status = 100;
/// The answer to a query, which is no error.
const NOT_READY: Status = 600;

thread_local! {
    static LAST_ERROR: Cell<Status> = const { Cell::new(0) };
}

/// By their topic and status. The program may keep them for ever.
#[derive(Default)]
pub struct Texts(FxHashMap<(u8, Status), &'static CStr>);

impl Library {
    /// What one of its functions returns for an outcome.
    #[inline]
    pub(super) fn report(self, outcome: Outcome) -> Status {
        let Err(error) = outcome else { return 0 };
        let status = match (error, self) {
            (Error::Status(status), _) => status,
            (Error::Invalid, _) => self.invalid(),
            (Error::Broken(status), Library::Runtime | Library::Driver) => status,
            (Error::NoDevice, Library::Runtime | Library::Driver) => NO_DEVICE,
            (Error::Forked, Library::Runtime | Library::Driver) => INITIALIZATION_ERROR,
            // NVML_ERROR_GPU_IS_LOST, CUBLAS_STATUS_EXECUTION_FAILED, CUDNN_STATUS_EXECUTION_FAILED.
            (_, Library::Nvml) => 15,
            (_, Library::Blas | Library::BlasLt) => 13,
            (_, Library::Dnn) => 5000,
        };
        if self == Library::Runtime && status != NOT_READY {
            LAST_ERROR.set(status);
        }
        status
    }
}

impl Client {
    /// The server's words or, if it is gone, the reason.
    fn explain(&mut self, topic: u8, status: Status) -> Outcome<CString> {
        let mut request = self.request(Call::Explain);
        request.bytes.put(topic).put(status);
        request.is_fleeting = true;
        let words = match (self.ask(request, Class::Fact), &self.connection.end) {
            (Err(_), Some((_, reason))) => reason.as_bytes().to_vec(),
            (reply, _) => reply?.results().to_vec(),
        };
        CString::new(words).map_err(|_| Error::Invalid)
    }
}

fn text(library: Library, topic: u8, status: Status) -> *const c_char {
    let text = process::with_client(library, |client| {
        if let Some(&known) = client.texts.0.get(&(topic, status)) {
            return Ok(known);
        }
        let text = &*Box::leak(client.explain(topic, status)?.into_boxed_c_str());
        client.texts.0.insert((topic, status), text);
        Ok(text)
    });
    let fallback = |error| match error {
        Error::Forked => c"initialization error: CUDA was in use when this process was forked",
        _ => c"unknown error",
    };
    text.unwrap_or_else(fallback).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetLastError() -> Status {
    LAST_ERROR.replace(0)
}

#[unsafe(no_mangle)]
extern "C" fn cudaPeekAtLastError() -> Status {
    LAST_ERROR.get()
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorString(status: Status) -> *const c_char {
    text(Library::Runtime, topic::ERROR_TEXT, status)
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetErrorName(status: Status) -> *const c_char {
    text(Library::Runtime, topic::ERROR_NAME, status)
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(status: Status, text: Option<&mut *const c_char>) -> Status {
    Library::Driver.report(give(text, cudaGetErrorString(status)))
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(status: Status, text: Option<&mut *const c_char>) -> Status {
    Library::Driver.report(give(text, cudaGetErrorName(status)))
}

#[unsafe(no_mangle)]
extern "C" fn nvmlErrorString(status: Status) -> *const c_char {
    text(Library::Nvml, topic::NVML_ERROR, status)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudnnGetLastErrorString(place: *mut u8, room: usize) {
    let text = process::with_client(Library::Dnn, |it| it.explain(topic::LAST_DNN_ERROR, 0));
    let text = text.unwrap_or_default().into_bytes();
    if !place.is_null() && room > 0 {
        let length = text.len().min(room - 1);
        // SAFETY: there is room for that much, and for a zero.
        unsafe {
            place.copy_from(text.as_ptr(), length);
            place.add(length).write(0);
        }
    }
}
