//! How the client sends each kind of argument, and hands its results to the program.

use std::ffi::{CStr, c_char, c_void};

use bytemuck::Pod;

use super::libraries::Setting;
use super::request::Request;
use super::{Client, Error, Outcome, refusal};
use crate::kinds::*;
use crate::wire::{FRESH, PIECE_BYTES, Put, Reader, scalar};

const PAGE_BYTES: usize = 4096;

pub struct Results<'a> {
    pub reader: Reader<'a>,
    pub succeeded: bool,
    pub subject: u64,
}

/// The number after the argument is its length, if the table gives one.
pub trait Encode: Kind {
    unsafe fn encode(_: Self::C, _: usize, _: &mut Request, _: &mut Client) -> Outcome;

    unsafe fn deliver(_: Self::C, _: usize, _: &mut Results, _: &mut Client) -> Outcome {
        Ok(())
    }
}

/// Spares each kind the signatures. A result is delivered after `=>`.
macro_rules! encode {
    ($(
        [$($generics:tt)*] $kind:ty:
        |$value:pat_param, $length:pat_param, $request:pat_param, $client:pat_param| $encode:block
        $(=> |$place:pat_param, $room:pat_param, $results:pat_param, $owner:pat_param| $deliver:block)?
    )*) => {$(
        #[allow(unused_unsafe)]
        impl<$($generics)*> Encode for $kind {
            #[inline]
            unsafe fn encode(
                $value: Self::C, $length: usize, $request: &mut Request, $client: &mut Client,
            ) -> Outcome {
                // SAFETY: a pointer that is not null is to as much memory as its kind says.
                unsafe { $encode };
                Ok(())
            }

            $(unsafe fn deliver(
                $place: Self::C, $room: usize, $results: &mut Results, $owner: &mut Client,
            ) -> Outcome {
                // SAFETY: as above.
                unsafe { $deliver };
                Ok(())
            })?
        }
    )*};
}

encode! {
    [T: Number] T: |value, _, request, _| { request.bytes.put(value) }
    [] OnDevice: |_, _, _, _| {}
    [] Device: |device, _, request, client| { request.bytes.put(client.devices.on_server(device)?) }
    [] Text: |text, _, request, _| { request.bytes.put_list(c_string(text)?) }
    [] Null: |pointer, _, request, _| {
        if pointer != 0 {
            refusal::refuse(format_args!("{:?} with a graph's nodes", request.call))
        }
    }
    [const LIMIT: i32] UpTo<LIMIT>: |attribute, _, request, _| {
        if !(0..=LIMIT).contains(&attribute) {
            refusal::refuse(format_args!("{:?} with attribute {attribute}", request.call))
        }
        request.bytes.put(attribute)
    }

    [T: Pod] In<T>: |value, _, request, _| {
        request.bytes.put(u8::from(!value.is_null()));
        if !value.is_null() {
            request.bytes.put(value.read_unaligned());
        }
    }
    [T: Pod] Out<T>: |place, _, request, _| { request.bytes.put(u8::from(!place.is_null())) }
    => |place, _, results, _| {
        if !place.is_null() && let value = results.reader.value()? && results.succeeded {
            place.write_unaligned(value);
        }
    }
    [T: Pod] InOut<T>: |place, _, request, client| { In::encode(place.cast_const(), 0, request, client)? }
    => |place, _, results, _| {
        if !place.is_null() {
            place.write_unaligned(results.reader.value()?);
        }
    }
    [T: Pod] List<T>: |list, length, request, _| {
        check_list(list, length)?;
        request.bytes.put(length as u32).extend_from_slice(bytes_at(list, length))
    }
    [T: Pod] OutList<T>: |list, length, request, _| {
        check_list(list, length)?;
        request.bytes.put(length)
    } => |list, length, results, _| {
        let bytes = results.reader.bytes(length * size_of::<T>())?;
        if results.succeeded && length > 0 {
            list.cast::<u8>().copy_from(bytes.as_ptr(), bytes.len());
        }
    }

    [] Span: |address, size, request, client| {
        client.memory.check_span(address, size)?;
        request.bytes.put(address).put(size)
    }
    [] Allocated: |place, size, request, _| {
        place.as_mut().ok_or(Error::Invalid)?;
        request.bytes.put(size)
    } => |place, size, results, client| {
        *place = results.reader.value()?;
        if results.succeeded {
            client.memory.device.insert(*place, size, super::devices::current());
        }
    }
    [] Freed: |address, _, request, _| { request.bytes.put(address) }
    => |address, _, results, client| {
        if results.succeeded {
            client.memory.device.remove(address);
        }
    }
    [] Alpha: |value, _, request, client| { put_scalar(value, request.scalars_on_device[0], request, client)? }
    [] Beta: |value, _, request, client| { put_scalar(value, request.scalars_on_device[1], request, client)? }
    [] Sum: |address, _, request, client| {
        if !request.scalars_on_device[0] {
            refusal::refuse(format_args!("{:?} with its result on the host", request.call))
        }
        client.memory.check_span(address, 1)?;
        request.bytes.put(address)
    }

    [] Kernel: |key, _, request, client| {
        let kernel = client.kernel(key)?;
        request.bytes.put([kernel.handle, kernel.fingerprint()])
    }
    [O: Named] Ref<O>: |handle, _, request, client| {
        let handle = match O::OBJECT {
            Object::Blas => {
                request.scalars_on_device = [client.settings.get(handle, Setting::Pointers) != 0; 2];
                handle
            }
            Object::Matmul => {
                request.scalars_on_device = client.settings.scalars_on_device(handle);
                client.descriptor(handle, request)?
            }
            object if super::descriptors::destroyer(object).is_some() => client.descriptor(handle, request)?,
            _ => handle,
        };
        request.bytes.put(handle)
    }
    [O: Named] New<O>: |place, _, request, client| {
        place.as_mut().ok_or(Error::Invalid)?;
        request.subject = client.new_handle();
        client.begin_descriptor(request.subject, O::OBJECT)?
    } => |place, _, results, _| { *place = if results.succeeded { results.subject } else { 0 } }
    [O: Named] This<O>: |handle, _, request, _| { request.subject = handle }
    [O: Named] Old<O>: |handle, _, request, client| {
        // Callers ignore this error, so it must not come late and end the connection.
        if handle == 0 && super::descriptors::destroyer(O::OBJECT).is_none() {
            return Err(Error::Invalid);
        }
        request.subject = handle;
        client.settings.forget(handle)
    }
    [O: Named] Found<O>: |place, _, _, _| { place.as_mut().ok_or(Error::Invalid)? }
    => |place, _, results, _| { *place = results.reader.value()? }
    [] Filled: |handle, _, request, client| {
        request.is_fleeting |= !client.switches.shadow_desc;
        request.bytes.put(if handle != 0 && client.switches.shadow_desc { FRESH } else { handle })
    } => |handle, _, results, client| {
        let filled = results.reader.value()?;
        if results.succeeded {
            client.descriptors.bind(handle, filled);
        }
    }
}

fn check_list<T>(list: *const T, length: usize) -> Outcome {
    let is_valid = length <= PIECE_BYTES / size_of::<T>() && (length == 0 || !list.is_null());
    if is_valid { Ok(()) } else { Err(Error::Invalid) }
}

pub unsafe fn bytes_at<'a, T>(list: *const T, length: usize) -> &'a [u8] {
    if length == 0 {
        return &[];
    }
    // SAFETY: the caller vouches for any that is not empty.
    unsafe { std::slice::from_raw_parts(list.cast(), length * size_of::<T>()) }
}

pub unsafe fn c_string<'a>(text: *const c_char) -> Outcome<&'a [u8]> {
    // SAFETY: the caller vouches for any that is not null.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes()).ok_or(Error::Invalid)
}

/// A scalar's type follows from other arguments, by rules that differ from function to function. So
/// enough bytes for any type are sent, short of the page's end, which no aligned scalar crosses.
pub unsafe fn put_scalar(
    scalar: *const c_void,
    is_on_device: bool,
    request: &mut Request,
    client: &Client,
) -> Outcome {
    if scalar.is_null() || is_on_device {
        if !scalar.is_null() {
            client.memory.device.holding(scalar as u64, 0).ok_or(Error::Invalid)?;
        }
        request.bytes.put(scalar::ADDRESS).put(scalar as u64);
        return Ok(());
    }
    let mut value = scalar::Value::default();
    let size = size_of_val(&value).min(PAGE_BYTES - scalar as usize % PAGE_BYTES);
    // SAFETY: the bytes are on the scalar's page.
    unsafe { value.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(scalar.cast(), size) };
    request.bytes.put(scalar::VALUE).put(value);
    Ok(())
}
