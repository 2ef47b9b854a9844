//! A call on its way: what its class and the switches make of it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Client, Error, Outcome};
use crate::call::{Call, Class, Library};
use crate::wire::{FIRST_HANDLE, HEADER_BYTES, Put, Status};

/// A program whose shapes never repeat would otherwise fill the memory.
const MOST_REMEMBERED: usize = 1 << 16;

pub struct Request {
    pub call: Call,
    pub subject: u64,
    /// The message, whose header is filled in as it leaves.
    pub bytes: Vec<u8>,
    /// It names a descriptor that may yet change, so its answer cannot be remembered.
    pub is_fleeting: bool,
    /// Whether alpha and beta are in device memory.
    pub scalars_on_device: [bool; 2],
}

pub struct Reply {
    pub status: Status,
    /// `None` if the call did not wait.
    pub results: Option<Arc<[u8]>>,
}

impl Reply {
    pub const ASSUMED: Reply = Reply { status: 0, results: None };

    pub fn results(&self) -> &[u8] {
        self.results.as_deref().unwrap_or_default()
    }

    pub fn check(&self) -> Outcome {
        if self.status == 0 { Ok(()) } else { Err(Error::Status(self.status)) }
    }
}

#[derive(Default)]
pub struct Requests {
    handles: u64,
    spare_buffers: Vec<Vec<u8>>,
    /// The results of calls that succeeded, by their message and device.
    remembered: FxHashMap<Box<[u8]>, Arc<[u8]>>,
    /// Counts the calls that may have given the GPU work.
    pub clock: u64,
}

impl Client {
    pub fn request(&mut self, call: Call) -> Request {
        let mut bytes = self.requests.spare_buffers.pop().unwrap_or_default();
        bytes.clear();
        bytes.put(call as u16).resize(HEADER_BYTES, 0);
        Request { call, subject: 0, bytes, is_fleeting: false, scalars_on_device: [false; 2] }
    }

    /// No handle is used twice, so a stale one is always noticed.
    pub fn new_handle(&mut self) -> u64 {
        self.requests.handles += 1;
        FIRST_HANDLE + 16 * self.requests.handles
    }

    /// Like [`Client::submit`], for a caller who wants results only of a success.
    pub fn ask(&mut self, request: Request, class: Class) -> Outcome<Reply> {
        let reply = self.submit(request, class, &[])?;
        reply.check().map(|()| reply)
    }

    /// Does with a request what its class says. `body` follows its arguments.
    pub fn submit(&mut self, mut request: Request, class: Class, body: &[u8]) -> Outcome<Reply> {
        let reply = self.route(&mut request, class, body);
        self.requests.spare_buffers.push(request.bytes);
        reply
    }

    fn route(&mut self, request: &mut Request, class: Class, body: &[u8]) -> Outcome<Reply> {
        let switches = self.switches;
        // Both libraries let a null descriptor be destroyed.
        if class == Class::Forget && request.subject == 0 {
            return Ok(Reply::ASSUMED);
        }
        if matches!(class, Class::Describe | Class::Amend | Class::Forget) && switches.shadow_desc {
            self.descriptors.note(request, class)?;
            return Ok(Reply::ASSUMED);
        }
        if class != Class::Fact && request.call.library() != Library::Nvml {
            self.select_device()?;
        }
        if matches!(class, Class::Send | Class::Wait) {
            self.requests.clock += 1;
        }
        match class {
            Class::Fact | Class::Once if switches.local && !request.is_fleeting => {
                self.remember(request, class, |_, _| Ok(()))
            }
            Class::Try if switches.async_api => self.remember(request, class, Client::post_alone),
            Class::Create if switches.shadow_desc => {
                self.remember(request, class, Client::post_alone)
            }
            Class::Send | Class::Set | Class::Amend | Class::Forget if switches.async_api => {
                self.post(request, body)?;
                if class == Class::Send {
                    self.connection.hurry()?;
                }
                Ok(Reply::ASSUMED)
            }
            _ => self.round_trip(request, body),
        }
    }

    /// Waits for the call's answer, unless the same call has succeeded before. Then it does `again`.
    fn remember(
        &mut self,
        request: &mut Request,
        class: Class,
        again: fn(&mut Client, &mut Request) -> Outcome,
    ) -> Outcome<Reply> {
        let length = request.bytes.len();
        request.bytes.put(if class == Class::Fact { 0 } else { super::devices::current() });
        if let Some(results) = self.requests.remembered.get(&request.bytes[..]).cloned() {
            request.bytes.truncate(length);
            again(self, request)?;
            return Ok(Reply { status: 0, results: Some(results) });
        }
        let key = request.bytes[..].into();
        request.bytes.truncate(length);
        let reply = self.round_trip(request, &[])?;
        if let Reply { status: 0, results: Some(results) } = &reply {
            if self.requests.remembered.len() == MOST_REMEMBERED {
                self.requests.remembered.clear();
            }
            self.requests.remembered.insert(key, results.clone());
        }
        Ok(reply)
    }

    fn post_alone(&mut self, request: &mut Request) -> Outcome {
        self.post(request, &[])
    }

    /// Queues a request, whatever the switches say.
    pub fn post(&mut self, request: &mut Request, body: &[u8]) -> Outcome {
        request.bytes[3..HEADER_BYTES].copy_from_slice(&request.subject.to_ne_bytes());
        self.connection.queue(&request.bytes, body)
    }

    fn round_trip(&mut self, request: &mut Request, body: &[u8]) -> Outcome<Reply> {
        request.bytes[2] = 1;
        self.post(request, body)?;
        *self.connection.traffic.round_trips.entry(request.call).or_default() += 1;
        let (status, results) = self.connection.answer()?;
        Ok(Reply { status, results: Some(results.into()) })
    }
}
