//! The process that serves one client.

use std::ffi::CStr;
use std::io::{Error, Result};
use std::os::fd::{AsRawFd, OwnedFd};
use std::process::Command;
use std::time::Duration;

use xrun_link::{Channel, Emulation, Framed, LinkError, Wait};

use super::libraries::Libraries;
use super::session::{Fault, Outcome, Session};
use crate::wire::{ANSWER, FAILURE, Put, UNAVAILABLE};

/// Holds the round trip in nanoseconds and the bits per second, if a link is to be imitated.
const EMULATION_VARIABLE: &str = "XRUN_LINK_EMULATION";

pub fn ask_for(emulation: Option<Emulation>, command: &mut Command) {
    let words = emulation.map(|it| format!("{} {}", it.round_trip.as_nanos(), it.bits_per_second));
    command.env(EMULATION_VARIABLE, words.unwrap_or_default());
}

fn emulation() -> Option<Emulation> {
    let words = std::env::var(EMULATION_VARIABLE).ok()?;
    let (nanoseconds, rate) = words.split_once(' ')?;
    let round_trip = Duration::from_nanos(nanoseconds.parse().ok()?);
    Some(Emulation { round_trip, bits_per_second: rate.parse().ok()? })
}

/// All that a process does which a [`Server`](super::Server) has started.
///
/// # Safety
///
/// It takes over descriptors that the process inherited, so it may be called only once.
pub unsafe fn work() -> Result<()> {
    let mut libraries = Libraries::default();
    // SAFETY: the caller vouches for it.
    let Some(channel) = (unsafe { Framed::take_over() }) else {
        let devices = devices(&mut libraries).map_err(Error::other)?;
        println!("{}", Vec::from_iter(devices.into_iter().map(|(name, _)| name)).join(", "));
        return Ok(());
    };
    match channel.and_then(|channel| serve(channel, libraries)) {
        Ok(()) | Err(LinkError::Closed) => leave(),
        Err(error) => Err(Error::other(format!("a client is dropped: {error}"))),
    }
}

fn serve(channel: Framed, mut libraries: Libraries) -> xrun_link::Result<()> {
    let socket = channel.socket().try_clone_to_owned()?;
    std::thread::Builder::new().name("watchdog".into()).spawn(|| leave_with_client(socket))?;
    let mut channel = Emulation::apply(emulation(), channel.sending_heartbeats().trust()?);
    let mut welcome = Vec::new();
    match devices(&mut libraries) {
        Ok(devices) => {
            let uuids = Vec::from_iter(devices.into_iter().map(|(_, uuid)| uuid));
            welcome.put(ANSWER).put(0_i32).put_list(&uuids);
        }
        Err(problem) => welcome.put(FAILURE).put(UNAVAILABLE).extend(problem.bytes()),
    }
    channel.send(&welcome, &[])?;
    channel.flush()?;
    run(&mut Session::new(libraries), &mut *channel)
}

fn run(session: &mut Session, channel: &mut dyn Channel) -> xrun_link::Result<()> {
    loop {
        let request = channel.receive(Wait::WhilePeerLives)?;
        if session.handle(request).map_err(|_| LinkError::Garbled("a malformed call".into()))? {
            session.replies().try_for_each(|frame| channel.send(&[], &frame))?;
            channel.flush()?;
        }
    }
}

/// Each GPU's name and UUID.
fn devices(libraries: &mut Libraries) -> std::result::Result<Vec<(String, [u8; 16])>, String> {
    let mut ask = || -> Outcome<_> {
        let mut count = 0;
        // SAFETY: each result has the room that its function asks for.
        unsafe {
            libraries.cuInit(0)?;
            libraries.cuDeviceGetCount(&mut count)?;
            let describe = |device| {
                let (mut name, mut uuid) = ([0; 256], [0; 16]);
                libraries.cuDeviceGetName(name.as_mut_ptr(), name.len() as i32, device)?;
                libraries.cuDeviceGetUuid_v2(&mut uuid, device)?;
                let name = CStr::from_bytes_until_nul(&name).unwrap_or_default();
                Ok((name.to_string_lossy().into(), uuid))
            };
            (0..count).map(describe).collect()
        }
    };
    ask().map_err(|fault| match fault {
        Fault::Missing(problem) => format!("{problem}; --cuda-api needs a GPU and its driver"),
        fault => format!("CUDA's driver finds no GPU that it can use: {fault}"),
    })
}

/// Ends this process once the client is gone, even while it waits for a kernel that never ends.
fn leave_with_client(socket: OwnedFd) {
    let mut watch = libc::pollfd { fd: socket.as_raw_fd(), events: libc::POLLRDHUP, revents: 0 };
    // SAFETY: there is one entry.
    while unsafe { libc::poll(&mut watch, 1, -1) } < 1 {}
    leave()
}

/// Skips the libraries' destructors, which would wait for the GPU.
fn leave() -> ! {
    // SAFETY: null stands for every stream, which may hold what kernels have printed.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(0)
    }
}
