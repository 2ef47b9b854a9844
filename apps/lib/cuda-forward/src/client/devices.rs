//! Which of the server's devices the program sees, and which each thread uses.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::{Client, Error, Outcome, give, libraries, process, refusal, stubs};
use crate::call::Library::{Driver, Runtime};
use crate::call::{Call, Library, RELEASES};
use crate::wire::{FIRST_HANDLE, Put, Status, spell_uuid};

/// `cudaErrorInvalidDevice` and `CUDA_ERROR_INVALID_CONTEXT`.
const INVALID_DEVICE: Error = Error::Status(101);
const INVALID_CONTEXT: Error = Error::Status(201);
/// A device's primary context is this plus 16 times its ordinal. There are no others.
const FIRST_CONTEXT: u64 = FIRST_HANDLE / 2;

/// Lets `cudaGetDevice`, which is over half of PyTorch's calls, answer without the lock.
pub static IS_ANSWERED_LOCALLY: AtomicBool = AtomicBool::new(false);

thread_local! {
    static CURRENT: Cell<i32> = const { Cell::new(0) };
}

pub fn current() -> i32 {
    CURRENT.get()
}

pub struct Devices {
    /// Those of all the server's.
    pub uuids: Vec<[u8; 16]>,
    /// The server's ordinal for each that the program sees, from its first call to CUDA.
    visible: Option<Vec<i32>>,
    /// The server's one thread stands in for all of the program's, and uses this device.
    selected: Option<i32>,
    pub opened: Vec<i32>,
}

impl Devices {
    pub fn new(uuids: Vec<[u8; 16]>) -> Devices {
        Devices { uuids, visible: None, selected: None, opened: Vec::new() }
    }

    fn count(&self) -> i32 {
        self.visible.as_ref().map_or(0, Vec::len) as i32
    }

    pub fn on_server(&self, device: i32) -> Outcome<i32> {
        let ordinal = self.visible.as_ref().and_then(|visible| visible.get(device as usize));
        ordinal.copied().ok_or(if self.count() == 0 { Error::NoDevice } else { INVALID_DEVICE })
    }

    /// As in CUDA, the list ends before its first bad entry, and is void if one is repeated.
    fn choose(&self, list: &str) -> Vec<i32> {
        let find = |entry: &str| match entry.strip_prefix("GPU-").or(entry.strip_prefix("MIG-")) {
            Some(start) => self.uuids.iter().position(|uuid| spell_uuid(uuid).starts_with(start)),
            None => entry.parse().ok().filter(|&ordinal| ordinal < self.uuids.len()),
        };
        let chosen = list.split(',').map_while(|entry| Some(find(entry.trim())? as i32));
        let chosen = Vec::from_iter(chosen);
        let repeats = (0..chosen.len()).any(|index| chosen[..index].contains(&chosen[index]));
        if (repeats || chosen.is_empty()) && !["", "-1"].contains(&list) {
            refusal::say(format_args!(
                "warning: CUDA_VISIBLE_DEVICES={list} leaves this program no GPU; it chooses among \
                 the server's {}, which are numbered from 0",
                self.uuids.len()
            ));
        }
        if repeats { Vec::new() } else { chosen }
    }
}

impl Client {
    /// Settles what CUDA settles at a program's first call.
    pub fn start_cuda(&mut self) -> Outcome {
        if self.devices.visible.is_some() {
            return Ok(());
        }
        let list = std::env::var("CUDA_VISIBLE_DEVICES").ok();
        let all = || (0..self.devices.uuids.len() as i32).collect();
        self.devices.visible = Some(list.map_or_else(all, |list| self.devices.choose(&list)));
        IS_ANSWERED_LOCALLY.store(self.switches.local && self.devices.count() > 0, Relaxed);

        let is_loaded = |&release: &u32| libraries::loaded(Library::Runtime, release).is_some();
        if let Some(release) = RELEASES.into_iter().find(is_loaded) {
            let mut request = self.request(Call::ChooseRelease);
            request.bytes.put(release);
            self.post(&mut request, &[])?;
        } else if is_loaded(&11) {
            refusal::refuse("the calls of CUDA 11, only those of 12 and 13");
        }
        Ok(())
    }

    /// Makes the server use the calling thread's device.
    pub fn select_device(&mut self) -> Outcome {
        let device = current();
        if self.devices.selected == Some(device) {
            return Ok(());
        }
        self.devices.on_server(device)?;
        self.devices.selected = Some(device);
        if !self.devices.opened.contains(&device) {
            self.devices.opened.push(device);
            process::HAS_OPENED_DEVICE.store(true, Relaxed);
        }
        // SAFETY: it takes no pointer.
        unsafe { stubs::cudaSetDevice(self, device) }.inspect_err(|_| self.devices.selected = None)
    }

    /// Does some work as if the calling thread used another device.
    fn on_device(&mut self, device: i32, work: fn(&mut Client) -> Outcome) -> Outcome {
        let before = CURRENT.replace(device);
        let outcome = work(self);
        CURRENT.set(before);
        outcome
    }

    fn set_device(&mut self, device: i32) -> Outcome {
        self.on_device(device, Client::select_device).map(|()| CURRENT.set(device))
    }
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetDevice(device: Option<&mut i32>) -> Status {
    if IS_ANSWERED_LOCALLY.load(Relaxed) {
        return Runtime.report(give(device, current()));
    }
    Runtime.enter(|client| {
        client.devices.on_server(current())?;
        if !client.switches.local {
            // SAFETY: there is room for the result, which is in the server's numbering.
            unsafe { stubs::cudaGetDevice(client, &mut 0)? };
        }
        give(device, current())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cudaSetDevice(device: i32) -> Status {
    Runtime.enter(|client| client.set_device(device))
}

#[unsafe(no_mangle)]
extern "C" fn cudaGetDeviceCount(count: Option<&mut i32>) -> Status {
    Runtime.enter(|client| {
        give(count, client.devices.count())?;
        client.devices.on_server(0).map(drop)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuInit(_flags: u32) -> Status {
    // NVRTC wants the driver only for its cache, and does without.
    if refusal::is_called_by_compiler() {
        return Driver.report(Err(Error::NoDevice));
    }
    Driver.enter(|client| client.devices.on_server(0).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: Option<&mut i32>) -> Status {
    Driver.enter(|client| give(count, client.devices.count()))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Option<&mut i32>, ordinal: i32) -> Status {
    Driver.enter(|client| client.devices.on_server(ordinal).and_then(|_| give(device, ordinal)))
}

fn context_of(device: i32) -> u64 {
    FIRST_CONTEXT + 16 * device as u64
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxGetState(
    device: i32,
    flags: Option<&mut u32>,
    is_active: Option<&mut i32>,
) -> Status {
    Driver.enter(|client| {
        client.devices.on_server(device)?;
        // No call that sets a flag is forwarded.
        give(flags, 0)?;
        give(is_active, client.devices.opened.contains(&device).into())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: Option<&mut u64>, device: i32) -> Status {
    Driver.enter(|client| {
        client.on_device(device, Client::select_device)?;
        give(context, context_of(device))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(context: Option<&mut u64>) -> Status {
    Driver.enter(|client| {
        let is_open = client.devices.opened.contains(&current());
        give(context, if is_open { context_of(current()) } else { 0 })
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: u64) -> Status {
    Driver.enter(|client| {
        let mut opened = client.devices.opened.iter().copied();
        let device = opened.find(|&device| context_of(device) == context);
        client.set_device(device.or((context == 0).then_some(0)).ok_or(INVALID_CONTEXT)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetDevice(device: Option<&mut i32>) -> Status {
    Driver.enter(|client| {
        client.devices.opened.contains(&current()).then_some(()).ok_or(INVALID_CONTEXT)?;
        give(device, current())
    })
}
