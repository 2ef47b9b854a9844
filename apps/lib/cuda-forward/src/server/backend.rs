//! cuDNN's graph API, whose attributes have a type that is known only at run time.

use std::ffi::c_void;
use std::ptr::null_mut;

use super::decode::{Decode, Request, words};
use super::session::{Fault, Outcome, Session};
use crate::kinds::backend::*;
use crate::kinds::{Alpha, Object};
use crate::wire::Put;

/// An attribute of a descriptor, with the library's handles in place of the client's.
struct Attribute {
    descriptor: u64,
    name: i32,
    element: i32,
    count: usize,
    /// `None` if the client gave null.
    list: Option<Vec<u64>>,
}

impl Attribute {
    /// When an attribute is read, only a list of descriptors is sent: cuDNN sets those where they are.
    fn decode(session: &Session, request: &mut Request, is_read: bool) -> Outcome<Attribute> {
        let descriptor = session.existing(request.subject, Object::Backend)?;
        let [name, element] = request.reader.value()?;
        let count = request.reader.value::<u32>()? as usize;
        let size = count * element_bytes(element).ok_or(Fault::Garbled)?;
        let list = match (request.is_present()?, is_read, element) {
            (false, ..) => None,
            (_, true, HANDLE) => return Err(Fault::Garbled),
            (_, _, HANDLE | DESCRIPTOR) => {
                let object = if element == HANDLE { Object::Dnn } else { Object::Backend };
                Some((0..count).map(|_| request.object(session, object)).collect::<Outcome<_>>()?)
            }
            (_, true, _) if size <= MOST_ATTRIBUTE_BYTES => Some(vec![0; size.div_ceil(8)]),
            _ => Some(words(request.reader.bytes(size)?)),
        };
        Ok(Attribute { descriptor, name, element, count, list })
    }

    fn elements(&mut self) -> *mut c_void {
        self.list.as_mut().map_or(null_mut(), |list| list.as_mut_ptr().cast())
    }
}

pub fn set_attribute(session: &mut Session, request: &mut Request) -> Outcome {
    let mut attribute = Attribute::decode(session, request, false)?;
    request.reader.end()?;
    let (elements, libraries) = (attribute.elements(), &mut session.libraries);
    let Attribute { descriptor, name, element, count, .. } = attribute;
    // SAFETY: the list has `count` elements, of which none is a pointer of the client's.
    unsafe { libraries.cudnnBackendSetAttribute(descriptor, name, element, count as i64, elements) }
}

/// Gives the count that cuDNN wrote, or else -1, and then the elements that it wrote. Callers often
/// claim more room than they have, having asked for the count before.
pub fn get_attribute(session: &mut Session, request: &mut Request) -> Outcome {
    let mut attribute = Attribute::decode(session, request, true)?;
    let mut found = -1;
    let count_place = if request.is_present()? { &raw mut found } else { null_mut() };
    request.reader.end()?;
    let (elements, libraries) = (attribute.elements(), &mut session.libraries);
    let Attribute { descriptor, name, element, count, .. } = attribute;
    // SAFETY: the list has room for `count` elements.
    unsafe {
        let room = count as i64;
        libraries.cudnnBackendGetAttribute(
            descriptor,
            name,
            element,
            room,
            count_place,
            elements,
        )?;
    }
    session.results.put(found);
    if let Some(list) = attribute.list.filter(|_| element != DESCRIPTOR) {
        let size = count.min(found as usize) * element_bytes(element).ok_or(Fault::Garbled)?;
        session.results.extend_from_slice(&bytemuck::cast_slice(&list)[..size]);
    }
    Ok(())
}

/// Runs a plan, with a variant pack that lasts only for this call.
pub fn execute(session: &mut Session, request: &mut Request) -> Outcome {
    let plan = session.existing(request.subject, Object::Backend)?;
    let handle = session.existing(request.reader.value()?, Object::Dnn)?;
    let (workspace, ids) = (request.reader.value::<u64>()?, request.reader.list::<i64>()?);
    let tensors = ids.iter().map(|_| Alpha::decode(request, session));
    let mut tensors = tensors.collect::<Outcome<Vec<_>>>()?;
    request.reader.end()?;
    let pointers = Vec::from_iter(tensors.iter_mut().map(Alpha::lend));
    let (libraries, count, mut pack) = (&mut session.libraries, ids.len() as i64, 0);
    let attributes = [
        (PACK_POINTERS, POINTER, count, pointers.as_ptr().cast()),
        (PACK_IDS, INT64, count, ids.as_ptr().cast()),
        (PACK_WORKSPACE, POINTER, 1, (&raw const workspace).cast()),
    ];
    // SAFETY: each list has its count, and each tensor is on the device or in `tensors`.
    unsafe {
        libraries.cudnnBackendCreateDescriptor(VARIANT_PACK, &mut pack)?;
        let outcome = attributes
            .into_iter()
            .try_for_each(|(name, element, count, list)| {
                libraries.cudnnBackendSetAttribute(pack, name, element, count, list)
            })
            .and_then(|()| libraries.cudnnBackendFinalize(pack))
            .and_then(|()| libraries.cudnnBackendExecute(handle, plan, pack));
        outcome.and(libraries.cudnnBackendDestroyDescriptor(pack))
    }
}
