//! The library that a program preloads. It stands in for the CUDA runtime, the driver, NVML, cuBLAS,
//! cuBLASLt and cuDNN.
//!
//! All threads share one connection, under one lock, so the server makes the calls in the order in
//! which the program did. Exported functions have NVIDIA's contracts for their pointers.

mod backend;
mod connection;
mod copies;
mod descriptors;
mod devices;
mod encode;
mod errors;
mod kernels;
mod launch;
mod libraries;
mod memory;
mod nvml;
mod process;
mod refusal;
mod registry;
mod request;
mod streams;
mod stubs;
mod traffic;
mod unforwarded;

use xrun_link::Switches;

use crate::call::Library;
use crate::wire::{Garbled, Status};

/// Why a call did not succeed. Each library has its own status for all but the first.
#[derive(Clone, Copy)]
enum Error {
    Status(Status),
    Invalid,
    NoDevice,
    /// The connection is over, for the reason that this status of the runtime's stands for.
    Broken(Status),
    /// This process was forked from one that had opened a device.
    Forked,
}

type Outcome<T = ()> = Result<T, Error>;

impl From<Garbled> for Error {
    fn from(_: Garbled) -> Error {
        refusal::stop("the server sent a reply that does not fit the call")
    }
}

struct Client {
    connection: connection::Connection,
    switches: Switches,
    requests: request::Requests,
    devices: devices::Devices,
    memory: memory::Memory,
    streams: streams::Streams,
    kernels: kernels::Kernels,
    descriptors: descriptors::Descriptors,
    settings: libraries::Settings,
    backend: backend::Backend,
    texts: errors::Texts,
}

impl Client {
    /// Stops the program if there is no server, as PyTorch would otherwise fall back to the CPU.
    fn connect() -> Client {
        let config = xrun_link::Config::for_server(None).unwrap_or_else(|it| refusal::stop(it));
        let (connection, uuids) =
            connection::Connection::open(&config).unwrap_or_else(|it| refusal::stop(it));
        Client {
            connection,
            switches: config.switches,
            requests: Default::default(),
            devices: devices::Devices::new(uuids),
            memory: Default::default(),
            streams: Default::default(),
            kernels: Default::default(),
            descriptors: Default::default(),
            settings: Default::default(),
            backend: Default::default(),
            texts: Default::default(),
        }
    }
}

impl Library {
    /// The body of one of its exported functions.
    fn enter(self, work: impl FnOnce(&mut Client) -> Outcome) -> Status {
        self.report(process::with_client(self, work))
    }
}

/// Gives a result to a caller who must have left room for it.
fn give<T>(place: Option<&mut T>, value: T) -> Outcome {
    *place.ok_or(Error::Invalid)? = value;
    Ok(())
}
