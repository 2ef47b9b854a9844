//! What is known of each address. Device addresses are the server's own, as they hide in kernels'
//! arguments. Pinned memory is plain memory here: the server has its own for the GPU to read.

use std::ffi::c_void;

use super::{Client, Error, Outcome, devices, give, refusal};
use crate::allocations::Allocations;
use crate::call::Library::{Driver, Runtime};
use crate::wire::Status;

const OUT_OF_MEMORY: Error = Error::Status(2);
const ALREADY_REGISTERED: Error = Error::Status(712);
const NOT_REGISTERED: Error = Error::Status(713);
/// `cudaMemoryType` and `CUmemorytype`.
const HOST: i32 = 1;
const DEVICE: i32 = 2;

#[derive(Default)]
pub struct Memory {
    /// With the device that each is on.
    pub device: Allocations<i32>,
    pub pinned: Allocations<Pinned>,
}

#[derive(Clone, Copy)]
pub struct Pinned {
    device: i32,
    /// The size of the mapping, unless the memory is the program's and only registered.
    mapped: Option<usize>,
}

impl Memory {
    pub fn check_span(&self, address: u64, size: usize) -> Outcome {
        let is_valid = size == 0 || self.device.holding(address, size).is_some();
        if is_valid { Ok(()) } else { Err(Error::Invalid) }
    }
}

impl Client {
    fn pin(&mut self, address: u64, size: usize, mapped: Option<usize>) {
        self.memory.pinned.insert(address, size, Pinned { device: devices::current(), mapped });
    }

    /// A download may still be bound for the memory.
    fn unpin(&mut self, address: u64) -> Outcome {
        self.collect_downloads().map(|()| _ = self.memory.pinned.remove(address))
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaHostAlloc(place: Option<&mut u64>, size: usize, _flags: u32) -> Status {
    Runtime.enter(|client| {
        client.select_device()?;
        let place = place.ok_or(Error::Invalid)?;
        *place = 0;
        if size > 0 {
            let access = libc::PROT_READ | libc::PROT_WRITE;
            let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
            // SAFETY: it is a new mapping.
            let memory = unsafe { libc::mmap(std::ptr::null_mut(), size, access, flags, -1, 0) };
            *place = (memory != libc::MAP_FAILED).then_some(memory as u64).ok_or(OUT_OF_MEMORY)?;
            client.pin(*place, size, Some(size));
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaMallocHost(place: Option<&mut u64>, size: usize) -> Status {
    cudaHostAlloc(place, size, 0)
}

#[unsafe(no_mangle)]
extern "C" fn cudaFreeHost(address: u64) -> Status {
    Runtime.enter(|client| {
        if address != 0 {
            let size = client.memory.pinned.at(address).and_then(|it| it.mapped);
            let size = size.ok_or(Error::Invalid)?;
            client.unpin(address)?;
            // SAFETY: it is a mapping of ours, which the program is done with.
            unsafe { libc::munmap(address as *mut c_void, size) };
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaHostRegister(address: u64, size: usize, _flags: u32) -> Status {
    Runtime.enter(|client| {
        client.select_device()?;
        if address == 0 || size == 0 {
            return Err(Error::Invalid);
        } else if client.memory.pinned.holding(address, 1).is_some() {
            return Err(ALREADY_REGISTERED);
        }
        client.pin(address, size, None);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaHostUnregister(address: u64) -> Status {
    Runtime.enter(|client| match client.memory.pinned.at(address) {
        Some(Pinned { mapped: None, .. }) => client.unpin(address),
        _ => Err(NOT_REGISTERED),
    })
}

/// `cudaPointerAttributes`, less the reserved words that CUDA 13 added.
#[repr(C)]
struct Attributes {
    place: i32,
    device: i32,
    on_device: u64,
    on_host: u64,
}

#[unsafe(no_mangle)]
extern "C" fn cudaPointerGetAttributes(
    attributes: Option<&mut Attributes>,
    address: u64,
) -> Status {
    /// `cudaInvalidDeviceId`.
    const NO_DEVICE: i32 = -2;
    Runtime.enter(|Client { memory, .. }| {
        let (place, device, on_device, on_host) =
            match (memory.pinned.holding(address, 1), memory.device.holding(address, 1)) {
                // The GPU has no address for it.
                (Some(pinned), _) => (HOST, pinned.device, 0, address),
                (None, Some(device)) => (DEVICE, device, address, 0),
                (None, None) => (0, NO_DEVICE, 0, address),
            };
        give(attributes, Attributes { place, device, on_device, on_host })
    })
}

/// Triton asks this about each pointer that it passes to a kernel.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuPointerGetAttribute(
    value: *mut c_void,
    attribute: i32,
    address: u64,
) -> Status {
    const MEMORY_TYPE: i32 = 2;
    const DEVICE_POINTER: i32 = 3;
    const DEVICE_ORDINAL: i32 = 9;
    Driver.enter(|Client { memory, .. }| {
        let device = match memory.device.holding(address, 0) {
            None if memory.pinned.holding(address, 1).is_some() => {
                refusal::refuse("a kernel's use of pinned host memory (cuPointerGetAttribute)")
            }
            device => device.ok_or(Error::Invalid)?,
        };
        // SAFETY: the value has its attribute's type.
        unsafe {
            match attribute {
                MEMORY_TYPE => give(value.cast::<i32>().as_mut(), DEVICE),
                DEVICE_POINTER => give(value.cast::<u64>().as_mut(), address),
                DEVICE_ORDINAL => give(value.cast::<i32>().as_mut(), device),
                _ => refusal::refuse(format_args!(
                    "cuPointerGetAttribute with attribute {attribute}"
                )),
            }
        }
    })
}
