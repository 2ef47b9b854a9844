//! The bytes of a message. Numbers are in the machine's own order, with no padding.
//!
//! ```text
//!  request   call: u16, waits: u8, subject: u64, arguments
//!  reply     ANSWER, status: i32, results  |  DOWNLOAD, bytes  |  FAILURE, status: i32, text
//! ```
//!
//! The server speaks first, with the UUIDs of its devices as an answer. After that it replies only
//! to a request that waits, first with any downloads that are due.

use bytemuck::Pod;
use xrun_link::greeting::{Protocol, Service};

pub const PROTOCOL: Protocol = Protocol::new(Service::CudaApi, 1);

pub const HEADER_BYTES: usize = 11;
pub const ANSWER: u8 = 0;
pub const DOWNLOAD: u8 = 1;
/// A call that did not wait has failed, and the connection is over.
pub const FAILURE: u8 = 2;

/// The most in one piece of a copy or an image, and in one list.
pub const PIECE_BYTES: usize = 1 << 20;
/// The most that the server holds for a client that has yet to wait.
pub const MOST_DOWNLOAD_BYTES: usize = 32 << 20;

/// The client numbers its objects from here in steps of 16, and the server those between. No
/// pointer is this large, yet they look aligned, which PyTorch asks of a stream.
pub const FIRST_HANDLE: u64 = 1 << 56;
/// Streams up to this one are CUDA's own: null, `cudaStreamLegacy` and `cudaStreamPerThread`.
pub const LAST_DEFAULT_STREAM: u64 = 2;
/// In place of a [`Filled`](crate::kinds::Filled) descriptor, asks for a new one.
pub const FRESH: u64 = 1;

/// What a function of NVIDIA's returns. Zero is success.
pub type Status = i32;
/// `cudaErrorDevicesUnavailable`.
pub const UNAVAILABLE: Status = 46;
/// `cudaErrorUnknown`.
pub const UNKNOWN: Status = 999;

/// How a scalar that a library takes by pointer travels: as a tag, and then its place or itself.
pub mod scalar {
    pub const ADDRESS: u8 = 0;
    pub const VALUE: u8 = 1;
    /// Room for the largest, a complex f64.
    pub type Value = [u64; 2];
}

/// What an `Explain` message asks for.
pub mod topic {
    pub const ERROR_TEXT: u8 = 0;
    pub const ERROR_NAME: u8 = 1;
    pub const NVML_ERROR: u8 = 2;
    pub const LAST_DNN_ERROR: u8 = 3;
}

pub trait Put {
    fn put<T: Pod>(&mut self, value: T) -> &mut Self;
    fn put_list<T: Pod>(&mut self, values: &[T]) -> &mut Self;
}

impl Put for Vec<u8> {
    fn put<T: Pod>(&mut self, value: T) -> &mut Self {
        self.extend_from_slice(bytemuck::bytes_of(&value));
        self
    }

    fn put_list<T: Pod>(&mut self, values: &[T]) -> &mut Self {
        self.put(values.len() as u32).extend_from_slice(bytemuck::cast_slice(values));
        self
    }
}

/// A message is too short or too long for what it claims to be.
#[derive(Debug)]
pub struct Garbled;

/// What is still unread of a message.
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8], Garbled> {
        self.0.split_off(..count).ok_or(Garbled)
    }

    pub fn value<T: Pod>(&mut self) -> Result<T, Garbled> {
        self.bytes(size_of::<T>()).map(bytemuck::pod_read_unaligned)
    }

    pub fn list<T: Pod>(&mut self) -> Result<Vec<T>, Garbled> {
        let count = self.value::<u32>()? as usize;
        let elements = self.bytes(count * size_of::<T>())?.chunks_exact(size_of::<T>());
        Ok(elements.map(bytemuck::pod_read_unaligned).collect())
    }

    pub fn rest(&mut self) -> &'a [u8] {
        std::mem::take(&mut self.0)
    }

    pub fn end(&self) -> Result<(), Garbled> {
        if self.0.is_empty() { Ok(()) } else { Err(Garbled) }
    }
}

/// A device's UUID as NVML and `CUDA_VISIBLE_DEVICES` spell it, less the `GPU-` or `MIG-`.
pub fn spell_uuid(uuid: &[u8; 16]) -> String {
    let digits = format!("{:032x}", u128::from_be_bytes(*uuid));
    [0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &digits[part]).join("-")
}
