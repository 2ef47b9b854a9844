//! NVML's list of devices, which is the server's whole list, as NVML ignores `CUDA_VISIBLE_DEVICES`.

use super::{Error, give, stubs};
use crate::call::Library::Nvml;
use crate::wire::{Status, spell_uuid};

#[unsafe(no_mangle)]
extern "C" fn nvmlInit() -> Status {
    // SAFETY: it takes no pointer.
    Nvml.enter(|client| unsafe { stubs::nvmlInit_v2(client) })
}

/// Its flags only put off work that the server does in any case.
#[unsafe(no_mangle)]
extern "C" fn nvmlInitWithFlags(_flags: u32) -> Status {
    nvmlInit()
}

/// The server shuts NVML down when the program ends.
#[unsafe(no_mangle)]
extern "C" fn nvmlShutdown() -> Status {
    0
}

#[unsafe(no_mangle)]
extern "C" fn nvmlDeviceGetCount_v2(count: Option<&mut u32>) -> Status {
    Nvml.enter(|client| give(count, client.devices.uuids.len() as u32))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn nvmlDeviceGetHandleByIndex_v2(index: u32, gpu: *mut u64) -> Status {
    Nvml.enter(|client| {
        let uuid = spell_uuid(client.devices.uuids.get(index as usize).ok_or(Error::Invalid)?);
        let mut find = |prefix| {
            let name = format!("{prefix}-{uuid}\0");
            // SAFETY: the name is a C string, and the caller vouches for the rest.
            unsafe { stubs::nvmlDeviceGetHandleByUUID(client, name.as_ptr().cast(), gpu) }
        };
        find("GPU").or_else(|_| find("MIG"))
    })
}
