//! The bytes that have arrived, cut into frames.
//!
//! A frame is its length, as a LEB128 number, and then its bytes. An empty frame, which is thus a
//! single byte, is a heartbeat and is skipped.

use std::ops::Range;

use crate::{LinkError, Result, pipe::Pipe};

pub const HEARTBEAT: [u8; 1] = [0];
/// The room for reading ahead of the frame in hand.
const SPARE_BYTES: usize = 64 << 10;

pub struct Inbox {
    bytes: Vec<u8>,
    /// The frame in hand. What follows it, up to `filled`, is unread.
    frame: Range<usize>,
    filled: usize,
    pub most_frame_bytes: usize,
}

impl Inbox {
    pub fn new(most_frame_bytes: usize) -> Inbox {
        Inbox { bytes: vec![0; SPARE_BYTES], frame: 0..0, filled: 0, most_frame_bytes }
    }

    pub fn frame(&self) -> &[u8] {
        &self.bytes[self.frame.clone()]
    }

    /// Drops the frame in hand, and takes the next if all of it is here.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            self.frame.start = self.frame.end;
            let unread = &self.bytes[self.frame.end..self.filled];
            let (length, rest) = match postcard::take_from_bytes::<u32>(unread) {
                Err(postcard::Error::DeserializeUnexpectedEnd) => return Ok(false),
                Ok((length, rest)) if length as usize <= self.most_frame_bytes => {
                    (length as usize, rest.len())
                }
                _ => {
                    let limit = self.most_frame_bytes;
                    return Err(LinkError::Garbled(format!("a frame of over {limit} bytes")));
                }
            };
            if length > rest {
                self.grow(length + SPARE_BYTES);
                return Ok(false);
            }
            self.frame = self.filled - rest..self.filled - rest + length;
            if length > 0 {
                return Ok(true);
            }
        }
    }

    /// Reads from the pipe, and says whether anything came.
    pub fn fill(&mut self, pipe: &dyn Pipe) -> Result<bool> {
        if self.frame.start > 0 {
            self.bytes.copy_within(self.frame.start..self.filled, 0);
            self.filled -= self.frame.start;
            self.frame = 0..self.frame.len();
        }
        let count = match &mut self.bytes[self.filled..] {
            [] => 0,
            room => pipe.read(room)?,
        };
        self.filled += count;
        Ok(count > 0)
    }

    fn grow(&mut self, size: usize) {
        if size > self.bytes.len() {
            let mut larger = vec![0; size];
            larger[..self.filled].copy_from_slice(&self.bytes[..self.filled]);
            self.bytes = larger;
        }
    }
}
