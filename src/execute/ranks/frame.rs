//! A piece of a rank's output, in a form that no launcher cuts in two. srun cuts between lines of up to
//! 1,024 bytes, and the others after a larger power of two. So a frame is one line of 512.

use base64::prelude::{BASE64_STANDARD, Engine};

pub const SIZE: usize = 512;
pub const MARK: &str = "\x1exrun ";
/// What fits in base64 after the mark, the rank and the stream.
const CAPACITY: usize = 360;

pub struct Frame {
    pub rank: u32,
    /// 0 is stdout, and 1 is stderr.
    pub stream: usize,
    pub bytes: Vec<u8>,
}

pub fn encode(rank: u32, stream: usize, bytes: &[u8]) -> String {
    let frame = |piece| {
        let text = format!("{MARK}{rank} {stream} {}", BASE64_STANDARD.encode(piece));
        format!("{text}{}\n", " ".repeat(SIZE - 1 - text.len()))
    };
    bytes.chunks(CAPACITY).map(frame).collect()
}

pub fn decode(line: &[u8]) -> Option<Frame> {
    let text = str::from_utf8(line).ok().filter(|text| text.len() == SIZE)?.strip_prefix(MARK)?;
    let mut fields = text.split(' ');
    Some(Frame {
        rank: fields.next()?.parse().ok()?,
        stream: fields.next()?.parse().ok().filter(|stream| *stream < 2)?,
        bytes: BASE64_STANDARD.decode(fields.next()?).ok()?,
    })
}
