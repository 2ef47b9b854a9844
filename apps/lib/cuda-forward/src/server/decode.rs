//! How the server reads and checks each kind of argument, and returns its results.
//!
//! Whatever a library may read or write on this host is in memory that is made here. An address from
//! the client gets that far only if it lies in the client's device memory.

use std::ffi::{CString, c_char, c_void};
use std::ptr::{null, null_mut};

use bytemuck::Pod;

use super::session::{Fault, Outcome, Session};
use crate::kinds::*;
use crate::wire::{FRESH, PIECE_BYTES, Put, Reader, scalar};

/// No call in the table has more lists.
const MOST_LISTS: usize = 4;
const DEVICE_TO_DEVICE: i32 = 3;

pub struct Request<'a> {
    pub subject: u64,
    pub reader: Reader<'a>,
    /// Those of the lists that have been read.
    lengths: [usize; MOST_LISTS],
    lists: usize,
}

impl<'a> Request<'a> {
    pub fn new(subject: u64, reader: Reader<'a>) -> Request<'a> {
        Request { subject, reader, lengths: [0; MOST_LISTS], lists: 0 }
    }

    /// Fails unless the lists are as long as the library will take them to be.
    pub fn check_lengths(&self, claimed: &[usize]) -> Outcome {
        if self.lengths[..self.lists] == *claimed { Ok(()) } else { Err(Fault::Garbled) }
    }

    fn note_length(&mut self, length: usize) -> usize {
        self.lengths[self.lists] = length;
        self.lists += 1;
        length
    }

    fn length(&mut self) -> Outcome<usize> {
        let length = self.reader.value()?;
        Ok(self.note_length(length))
    }

    pub fn is_present(&mut self) -> Outcome<bool> {
        Ok(self.reader.value::<u8>()? != 0)
    }

    pub fn text(&mut self) -> Outcome<CString> {
        CString::new(self.reader.list::<u8>()?).map_err(|_| Fault::Garbled)
    }

    pub fn object(&mut self, session: &Session, object: Object) -> Outcome<u64> {
        session.object(self.reader.value()?, object)
    }
}

pub trait Decode: Kind {
    /// What stays on the handler's stack during the call.
    type Held;

    fn decode(request: &mut Request, session: &mut Session) -> Outcome<Self::Held>;

    fn lend(held: &mut Self::Held) -> Self::C;

    /// After the call, adds any result to the session's.
    fn conclude(_: Self::Held, _succeeded: bool, _: &mut Session) {}
}

/// For the kinds that are held as they are passed.
macro_rules! by_value {
    ($([$($generics:tt)*] $kind:ty, |$request:pat_param, $session:pat_param| $decode:expr;)*) => {$(
        impl<$($generics)*> Decode for $kind {
            type Held = Self::C;

            fn decode($request: &mut Request, $session: &mut Session) -> Outcome<Self::C> {
                $decode
            }

            fn lend(held: &mut Self::C) -> Self::C {
                *held
            }
        }
    )*};
}

by_value! {
    [T: Number] T, |request, _| Ok(request.reader.value()?);
    [] Device, |request, _| Ok(request.reader.value()?);
    [] OnDevice, |_, _| Ok(DEVICE_TO_DEVICE);
    [] Null, |_, _| Ok(0);
    [const LIMIT: i32] UpTo<LIMIT>, |request, _| match request.reader.value()? {
        attribute if (0..=LIMIT).contains(&attribute) => Ok(attribute),
        _ => Err(Fault::Garbled),
    };
    [] Span, |request, session| {
        let (address, size) = (request.reader.value()?, request.length()?);
        if size == 0 { Ok(address) } else { session.check_span(address, size).map(|()| address) }
    };
    [] Sum, |request, session| {
        let address = request.reader.value()?;
        session.check_span(address, 1).map(|()| address)
    };
    [] Kernel, |request, session| {
        // The second number only tells the client's remembered answers apart.
        let [handle, _]: [u64; 2] = request.reader.value()?;
        session.existing(handle, Object::Function)
    };
    [O: Named] Ref<O>, |request, session| request.object(session, O::OBJECT);
    [O: Named] This<O>, |request, session| session.existing(request.subject, O::OBJECT);
}

impl Decode for Text {
    type Held = CString;

    fn decode(request: &mut Request, _: &mut Session) -> Outcome<CString> {
        request.text()
    }

    fn lend(held: &mut CString) -> *const c_char {
        held.as_ptr()
    }
}

impl<T: Pod> Decode for In<T> {
    type Held = Option<T>;

    fn decode(request: &mut Request, _: &mut Session) -> Outcome<Option<T>> {
        Ok(request.is_present()?.then(|| request.reader.value()).transpose()?)
    }

    fn lend(held: &mut Option<T>) -> *const T {
        held.as_ref().map_or(null(), |value| value)
    }
}

impl<T: Pod> Decode for Out<T> {
    type Held = Option<T>;

    fn decode(request: &mut Request, _: &mut Session) -> Outcome<Option<T>> {
        Ok(request.is_present()?.then(T::zeroed))
    }

    fn lend(held: &mut Option<T>) -> *mut T {
        held.as_mut().map_or(null_mut(), |value| value)
    }

    fn conclude(held: Option<T>, _: bool, session: &mut Session) {
        held.map(|value| session.results.put(value));
    }
}

impl<T: Pod> Decode for InOut<T> {
    type Held = Option<T>;

    fn decode(request: &mut Request, session: &mut Session) -> Outcome<Option<T>> {
        In::decode(request, session)
    }

    fn lend(held: &mut Option<T>) -> *mut T {
        Out::lend(held)
    }

    fn conclude(held: Option<T>, succeeded: bool, session: &mut Session) {
        Out::conclude(held, succeeded, session);
    }
}

impl<T: Pod> Decode for List<T> {
    /// In words, as a list of bytes may hold a number.
    type Held = Vec<u64>;

    fn decode(request: &mut Request, _: &mut Session) -> Outcome<Vec<u64>> {
        let length = request.reader.value::<u32>()? as usize;
        request.note_length(length);
        Ok(words(request.reader.bytes(length * size_of::<T>())?))
    }

    fn lend(held: &mut Vec<u64>) -> *const T {
        held.as_ptr().cast()
    }
}

/// An aligned copy, followed by at least one zero.
pub fn words(bytes: &[u8]) -> Vec<u64> {
    let mut words = vec![0; bytes.len() / 8 + 1];
    bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
    words
}

impl<T: Pod> Decode for OutList<T> {
    type Held = Vec<T>;

    fn decode(request: &mut Request, _: &mut Session) -> Outcome<Vec<T>> {
        match request.length()? {
            length if length <= PIECE_BYTES / size_of::<T>() => Ok(vec![T::zeroed(); length]),
            _ => Err(Fault::Garbled),
        }
    }

    fn lend(held: &mut Vec<T>) -> *mut T {
        if held.is_empty() { null_mut() } else { held.as_mut_ptr() }
    }

    fn conclude(held: Vec<T>, _: bool, session: &mut Session) {
        session.results.extend_from_slice(bytemuck::cast_slice(&held));
    }
}

impl Decode for Allocated {
    /// The address and the size.
    type Held = (u64, usize);

    fn decode(request: &mut Request, _: &mut Session) -> Outcome<Self::Held> {
        Ok((0, request.length()?))
    }

    fn lend((address, _): &mut Self::Held) -> *mut u64 {
        address
    }

    fn conclude((address, size): Self::Held, succeeded: bool, session: &mut Session) {
        if succeeded {
            session.memory.insert(address, size, ());
        }
        session.results.put(address);
    }
}

impl Decode for Freed {
    type Held = u64;

    fn decode(request: &mut Request, session: &mut Session) -> Outcome<u64> {
        match request.reader.value()? {
            address if address == 0 || session.memory.at(address).is_some() => Ok(address),
            _ => Err(Fault::Invalid("an address that is no allocation's")),
        }
    }

    fn lend(address: &mut u64) -> u64 {
        *address
    }

    fn conclude(address: u64, succeeded: bool, session: &mut Session) {
        if succeeded {
            session.memory.remove(address);
        }
    }
}

/// A value that a library takes by pointer.
#[repr(C, align(16))]
pub struct Scalar {
    value: scalar::Value,
    /// Null or on the device, unless the value is to be used.
    address: Option<u64>,
}

impl Decode for Alpha {
    type Held = Scalar;

    fn decode(request: &mut Request, session: &mut Session) -> Outcome<Scalar> {
        match request.reader.value()? {
            scalar::VALUE => Ok(Scalar { value: request.reader.value()?, address: None }),
            scalar::ADDRESS => {
                let address = request.reader.value()?;
                if address != 0 {
                    session.check_span(address, 0)?;
                }
                Ok(Scalar { value: [0; 2], address: Some(address) })
            }
            _ => Err(Fault::Garbled),
        }
    }

    fn lend(held: &mut Scalar) -> *const c_void {
        held.address.map_or(held.value.as_ptr().cast(), |address| address as *const c_void)
    }
}

impl Decode for Beta {
    type Held = Scalar;

    fn decode(request: &mut Request, session: &mut Session) -> Outcome<Scalar> {
        Alpha::decode(request, session)
    }

    fn lend(held: &mut Scalar) -> *const c_void {
        Alpha::lend(held)
    }
}

/// An object by both of its handles.
pub struct Handles {
    clients: u64,
    own: u64,
}

impl<O: Named> Decode for New<O> {
    type Held = Handles;

    fn decode(request: &mut Request, session: &mut Session) -> Outcome<Handles> {
        session.check_unused(request.subject)?;
        Ok(Handles { clients: request.subject, own: 0 })
    }

    fn lend(held: &mut Handles) -> *mut u64 {
        &mut held.own
    }

    fn conclude(held: Handles, succeeded: bool, session: &mut Session) {
        if succeeded {
            session.insert(held.clients, O::OBJECT, held.own);
        }
    }
}

impl<O: Named> Decode for Old<O> {
    type Held = Handles;

    fn decode(request: &mut Request, session: &mut Session) -> Outcome<Handles> {
        Ok(Handles { clients: request.subject, own: session.existing(request.subject, O::OBJECT)? })
    }

    fn lend(held: &mut Handles) -> u64 {
        held.own
    }

    fn conclude(held: Handles, _: bool, session: &mut Session) {
        session.remove(held.clients);
    }
}

impl<O: Named> Decode for Found<O> {
    type Held = u64;

    fn decode(_: &mut Request, _: &mut Session) -> Outcome<u64> {
        Ok(0)
    }

    fn lend(own: &mut u64) -> *mut u64 {
        own
    }

    fn conclude(own: u64, succeeded: bool, session: &mut Session) {
        let handle = if succeeded { session.number(O::OBJECT, own) } else { 0 };
        session.results.put(handle);
    }
}

impl Decode for Filled {
    type Held = Handles;

    fn decode(request: &mut Request, session: &mut Session) -> Outcome<Handles> {
        let (mut clients, mut own) = (request.reader.value()?, 0);
        if clients == FRESH {
            // SAFETY: there is room for the handle.
            unsafe { session.libraries.cudnnCreateTensorDescriptor(&mut own)? };
            clients = session.number(Object::Tensor, own);
        }
        Ok(Handles { clients, own: session.object(clients, Object::Tensor)? })
    }

    fn lend(held: &mut Handles) -> u64 {
        held.own
    }

    fn conclude(held: Handles, _: bool, session: &mut Session) {
        session.results.put(held.clients);
    }
}
