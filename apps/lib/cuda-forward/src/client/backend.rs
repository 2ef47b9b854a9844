//! cuDNN's graph API.
//!
//! Plans are built on the server, call by call, since callers try what may fail. A variant pack, which
//! is made for every run of a plan, stays here and travels with that run.

use std::ffi::c_void;

use rustc_hash::FxHashMap;

use super::encode::{bytes_at, put_scalar};
use super::request::Request;
use super::{Client, Error, Outcome, give, refusal, stubs};
use crate::call::Library::Dnn;
use crate::call::{Call, Class};
use crate::kinds::backend::*;
use crate::wire::{Put, Reader, Status};

const TENSOR_ID: i32 = 906;
const TENSOR_IS_BY_VALUE: i32 = 908;

#[derive(Default)]
pub struct Backend {
    packs: FxHashMap<u64, Pack>,
    notes: FxHashMap<u64, Notes>,
}

#[derive(Default)]
struct Pack {
    ids: Vec<u64>,
    pointers: Vec<u64>,
    workspace: u64,
}

/// What is known of a descriptor on the server.
#[derive(Default)]
struct Notes {
    id: Option<u64>,
    is_by_value: bool,
    /// The ids of the tensors under it that are scalars on the host, such as attention's scale. An
    /// address alone cannot tell, as one of the host's may be a device's too.
    scalars: Vec<u64>,
    has_run: bool,
}

impl Backend {
    fn scalars(&self, descriptor: u64) -> impl Iterator<Item = u64> {
        let own = |it: &Notes| it.id.filter(|_| it.is_by_value);
        self.notes
            .get(&descriptor)
            .into_iter()
            .flat_map(move |it| it.scalars.iter().copied().chain(own(it)))
    }

    fn inherit(&mut self, heir: u64, from: u64) {
        let scalars = Vec::from_iter(self.scalars(from));
        if !scalars.is_empty() {
            let own = &mut self.notes.entry(heir).or_default().scalars;
            own.extend(scalars);
            own.sort_unstable();
            own.dedup();
        }
    }
}

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.chunks_exact(8).map(bytemuck::pod_read_unaligned)
}

impl Pack {
    fn set(&mut self, name: i32, element: i32, list: &[u8]) -> Outcome {
        match (name, element) {
            (PACK_IDS, INT64) => self.ids = words(list).collect(),
            (PACK_POINTERS, POINTER) => self.pointers = words(list).collect(),
            (PACK_WORKSPACE, POINTER) => {
                self.workspace = words(list).next().ok_or(Error::Invalid)?
            }
            _ if list.is_empty() => {}
            _ => refusal::refuse(format_args!("attribute {name} of cuDNN's variant packs")),
        }
        Ok(())
    }
}

/// The arguments that setting and getting an attribute share.
struct Attribute {
    descriptor: u64,
    name: i32,
    element: i32,
    count: i64,
    list: *const u8,
}

impl Attribute {
    fn size(&self, element_bytes: usize) -> Outcome<usize> {
        let size = usize::try_from(self.count).ok().and_then(|it| it.checked_mul(element_bytes));
        let size = size.filter(|&size| size <= MOST_ATTRIBUTE_BYTES).ok_or(Error::Invalid)?;
        Ok(if self.list.is_null() { 0 } else { size })
    }

    /// Gives the size of the list as well.
    fn request(&self, call: Call, client: &mut Client) -> Outcome<(Request, usize)> {
        let Attribute { descriptor, name, element, count, list } = *self;
        let bytes =
            element_bytes(element).filter(|_| (call, element) != (Call::GetAttribute, HANDLE));
        let refuse = || {
            refusal::refuse(format_args!(
                "cudnnBackend{call:?} with attribute {name} of type {element}"
            ))
        };
        let size = self.size(bytes.unwrap_or_else(refuse))?;
        let mut request = client.request(call);
        request.subject = descriptor;
        request.bytes.put([name, element]).put(count as u32).put(u8::from(!list.is_null()));
        Ok((request, size))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudnnBackendCreateDescriptor(which: i32, place: *mut u64) -> Status {
    // SAFETY: the contract is the same.
    Dnn.enter(|client| unsafe {
        if which != VARIANT_PACK {
            return stubs::cudnnBackendCreateDescriptor(client, which, place);
        }
        let handle = client.new_handle();
        client.backend.packs.insert(handle, Pack::default());
        give(place.as_mut(), handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudnnBackendDestroyDescriptor(descriptor: u64) -> Status {
    Dnn.enter(|client| {
        if descriptor == 0 || client.backend.packs.remove(&descriptor).is_some() {
            return Ok(());
        }
        client.backend.notes.remove(&descriptor);
        // SAFETY: it takes no pointer.
        unsafe { stubs::cudnnBackendDestroyDescriptor(client, descriptor) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudnnBackendFinalize(descriptor: u64) -> Status {
    Dnn.enter(|client| match client.backend.packs.get(&descriptor) {
        Some(pack) if pack.ids.len() == pack.pointers.len() => Ok(()),
        Some(_) => Err(Error::Invalid),
        // SAFETY: it takes no pointer.
        None => unsafe { stubs::cudnnBackendFinalize(client, descriptor) },
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudnnBackendSetAttribute(
    descriptor: u64,
    name: i32,
    element: i32,
    count: i64,
    list: *const u8,
) -> Status {
    let attribute = Attribute { descriptor, name, element, count, list };
    Dnn.enter(|client| {
        if let Some(pack) = client.backend.packs.get_mut(&descriptor) {
            // SAFETY: the caller vouches for the list, and a pack's are all of words.
            return pack.set(name, element, unsafe { bytes_at(list, attribute.size(8)?) });
        }
        let (request, size) = attribute.request(Call::SetAttribute, client)?;
        // SAFETY: the caller vouches for the list.
        let list = unsafe { bytes_at(list, size) };
        client.submit(request, Class::Wait, list)?.check()?;
        let backend = &mut client.backend;
        match (name, element) {
            (_, DESCRIPTOR) => words(list).for_each(|part| backend.inherit(descriptor, part)),
            (TENSOR_ID, _) => backend.notes.entry(descriptor).or_default().id = words(list).next(),
            (TENSOR_IS_BY_VALUE, _) => {
                backend.notes.entry(descriptor).or_default().is_by_value = list.first() > Some(&0);
            }
            _ => {}
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudnnBackendGetAttribute(
    descriptor: u64,
    name: i32,
    element: i32,
    room: i64,
    count: Option<&mut i64>,
    list: *mut u8,
) -> Status {
    let attribute = Attribute { descriptor, name, element, count: room, list };
    Dnn.enter(|client| {
        if client.backend.packs.contains_key(&descriptor) {
            refusal::refuse("cudnnBackendGetAttribute on a variant pack");
        }
        let (mut request, size) = attribute.request(Call::GetAttribute, client)?;
        // SAFETY: the caller vouches for a list of descriptors to be set.
        let parts = unsafe { bytes_at(list, if element == DESCRIPTOR { size } else { 0 }) };
        request.bytes.extend_from_slice(parts);
        request.bytes.put(u8::from(count.is_some()));
        let reply = client.ask(request, Class::Wait)?;
        let mut results = Reader(reply.results());
        let found: i64 = results.value()?;
        count.into_iter().filter(|_| found >= 0).for_each(|count| *count = found);
        words(parts).for_each(|part| client.backend.inherit(part, descriptor));
        if size > 0 {
            // SAFETY: the caller has room for what cuDNN wrote.
            unsafe { list.copy_from(results.0.as_ptr(), results.0.len().min(size)) };
        }
        Ok(())
    })
}

/// The first run of a plan waits: if that fails, PyTorch tries another.
#[unsafe(no_mangle)]
unsafe extern "C" fn cudnnBackendExecute(handle: u64, plan: u64, pack: u64) -> Status {
    Dnn.enter(|client| {
        let mut request = client.request(Call::Execute);
        let pack = client.backend.packs.get(&pack).filter(|it| it.ids.len() == it.pointers.len());
        let Pack { ids, pointers, workspace } = pack.ok_or(Error::Invalid)?;
        request.subject = plan;
        request.bytes.put(handle).put(*workspace).put_list(ids);
        for (&id, &pointer) in ids.iter().zip(pointers) {
            let is_on_device = client.backend.scalars(plan).all(|scalar| scalar != id)
                && client.memory.device.holding(pointer, 0).is_some();
            // SAFETY: the caller vouches for a scalar wherever there is no tensor.
            unsafe { put_scalar(pointer as *const c_void, is_on_device, &mut request, client)? };
        }
        let has_run = client.backend.notes.get(&plan).is_some_and(|notes| notes.has_run);
        client.ask(request, if has_run { Class::Send } else { Class::Wait })?;
        client.backend.notes.entry(plan).or_default().has_run = true;
        Ok(())
    })
}
