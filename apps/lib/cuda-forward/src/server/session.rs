//! One client's objects, and the handling of its requests.

use std::fmt;

use rustc_hash::FxHashMap;

use super::copies::Downloads;
use super::decode::Request;
use super::dispatch::dispatch;
use super::kernels::Kernels;
use super::libraries::Libraries;
use crate::allocations::Allocations;
use crate::call::{Call, Library};
use crate::kinds::Object;
use crate::wire::{
    ANSWER, FAILURE, FIRST_HANDLE, Garbled, LAST_DEFAULT_STREAM, Put, Reader, Status, UNKNOWN,
};

/// `cudaErrorStreamCaptureInvalidated`, which the end of the capture reports as well.
const CAPTURE_INVALIDATED: Status = 901;

/// Why a call did not succeed.
#[derive(Debug, PartialEq)]
pub enum Fault {
    /// The library said so.
    Status(Status),
    /// The call has this, and was not made.
    Invalid(&'static str),
    /// The server lacks a library or a function.
    Missing(String),
    /// No client of ours would send it.
    Garbled,
}

pub type Outcome<T = ()> = Result<T, Fault>;

impl From<Garbled> for Fault {
    fn from(_: Garbled) -> Fault {
        Fault::Garbled
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Fault::Status(status) => write!(out, "status {status}"),
            Fault::Invalid(argument) => write!(out, "it was given {argument}"),
            Fault::Missing(problem) => out.write_str(problem),
            Fault::Garbled => out.write_str("it is malformed"),
        }
    }
}

#[derive(Default)]
pub struct Session {
    pub libraries: Libraries,
    pub memory: Allocations<()>,
    pub kernels: Kernels,
    pub downloads: Downloads,
    /// The results of the call in hand.
    pub results: Vec<u8>,
    /// The library's own handle for each of the client's.
    objects: FxHashMap<u64, (Object, u64)>,
    numbered: u64,
    status: Status,
    /// The reply to all that follows a failure which its caller did not wait to hear of. The program
    /// has gone on as if it had succeeded, so nothing that it computes can be trusted.
    failure: Option<Vec<u8>>,
}

impl Session {
    pub fn new(libraries: Libraries) -> Session {
        Session { libraries, ..Session::default() }
    }

    /// Makes a call, and says whether the client waits for the [replies](Session::replies).
    pub fn handle(&mut self, frame: &[u8]) -> Result<bool, Garbled> {
        let mut reader = Reader(frame);
        let call = *Call::ALL.get(usize::from(reader.value::<u16>()?)).ok_or(Garbled)?;
        let waits = reader.value::<u8>()? != 0;
        let mut request = Request::new(reader.value()?, reader);
        if self.failure.is_some() {
            return Ok(waits);
        }
        self.results.clear();
        self.status = match dispatch(call, self, &mut request) {
            Ok(()) => 0,
            Err(Fault::Garbled) => return Err(Garbled),
            Err(Fault::Status(status)) if waits || status == CAPTURE_INVALIDATED => status,
            Err(Fault::Invalid(_)) if waits => call.library().invalid(),
            Err(fault) => self.fail(call, &fault),
        };
        Ok(waits)
    }

    fn fail(&mut self, call: Call, fault: &Fault) -> Status {
        let (status, detail) = match (fault, call.library()) {
            (&Fault::Status(status), Library::Runtime | Library::Driver) => {
                (status, self.libraries.error_text(status).ok())
            }
            (Fault::Status(_), Library::Dnn) => (UNKNOWN, self.libraries.last_dnn_error().ok()),
            _ => (UNKNOWN, None),
        };
        let text = match detail.filter(|detail| !detail.is_empty()) {
            Some(detail) => format!("{detail} (on the server, {call:?} gave {fault})"),
            None => format!("{call:?} failed on the server: {fault}"),
        };
        self.failure.insert(vec![FAILURE]).put(status).extend(text.bytes());
        status
    }

    /// The frames for a client that waits.
    pub fn replies(&mut self) -> impl Iterator<Item = Vec<u8>> {
        let mut downloads = Vec::new();
        if self.failure.is_none() {
            match self.downloads.collect(&mut self.libraries) {
                Ok(frames) => downloads = frames,
                Err(fault) => _ = self.fail(Call::Download, &fault),
            }
        }
        let last = self
            .failure
            .clone()
            .unwrap_or_else(|| [&[ANSWER][..], &self.status.to_ne_bytes(), &self.results].concat());
        downloads.into_iter().chain([last])
    }

    /// The library's handle for one of the client's. Null stays null.
    pub fn object(&self, handle: u64, wanted: Object) -> Outcome<u64> {
        if handle == 0 || (wanted == Object::Stream && handle <= LAST_DEFAULT_STREAM) {
            return Ok(handle);
        }
        match self.objects.get(&handle) {
            // A cuBLAS handle is also one of cuBLASLt.
            Some(&(Object::Blas, own)) if wanted == Object::BlasLt => Ok(own),
            Some(&(object, own)) if object == wanted => Ok(own),
            _ => Err(Fault::Invalid("a handle that is destroyed, or of another kind")),
        }
    }

    /// Like [`Session::object`], for a handle that must refer to something of exactly that kind.
    pub fn existing(&self, handle: u64, wanted: Object) -> Outcome<u64> {
        match self.objects.get(&handle) {
            Some(&(object, own)) if object == wanted => Ok(own),
            _ => Err(Fault::Invalid("a handle that is null, destroyed, or of another kind")),
        }
    }

    /// Fails unless the client may give a new object this handle.
    pub fn check_unused(&self, handle: u64) -> Outcome {
        let is_clients = handle >= FIRST_HANDLE && handle.is_multiple_of(16);
        if is_clients && !self.objects.contains_key(&handle) { Ok(()) } else { Err(Fault::Garbled) }
    }

    pub fn insert(&mut self, handle: u64, object: Object, own: u64) {
        self.objects.insert(handle, (object, own));
    }

    /// Gives an object a handle of the server's choosing.
    pub fn number(&mut self, object: Object, own: u64) -> u64 {
        self.numbered += 1;
        let handle = FIRST_HANDLE + 16 * self.numbered + 8;
        self.insert(handle, object, own);
        handle
    }

    pub fn remove(&mut self, handle: u64) {
        self.objects.remove(&handle);
    }

    /// Fails unless these bytes are all in one allocation on a device.
    pub fn check_span(&self, address: u64, size: usize) -> Outcome {
        let fault = Fault::Invalid("an address outside the client's device memory");
        self.memory.holding(address, size).ok_or(fault)
    }
}

/// Does nothing, so that the client can collect its downloads.
pub fn ping(_: &mut Session, request: &mut Request) -> Outcome {
    Ok(request.reader.end()?)
}
