//! HTK's parameter files: a header of 12 bytes, then frames of floats.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Result, bail, ensure};

const HEADER: u64 = 12;
/// A kind's low bits say what the features are; the others are flags.
const BASE_KIND: u16 = 0o77;
/// WAVEFORM, IREFC and DISCRETE.
const INTEGER_KINDS: [u16; 3] = [0, 5, 10];
const USER: u16 = 9;
const LAST_KIND: u16 = 12;
const COMPRESSED: u16 = 0o2000;
const CHECKSUMMED: u16 = 0o10000;

pub(super) struct Features {
    pub values: Vec<f32>,
    pub dimension: usize,
    /// From one frame to the next, in 100 ns.
    pub period: u32,
}

struct Header {
    frames: u32,
    period: u32,
    frame_bytes: u16,
    kind: u16,
    word: fn([u8; 4]) -> u32,
}

impl Header {
    fn parse(bytes: [u8; HEADER as usize]) -> Self {
        let (words, halves) = (bytes.as_chunks::<4>().0, bytes.as_chunks::<2>().0);
        // HTK writes big-endian unless told otherwise, and marks neither. A period read backwards is huge.
        let big = u32::from_be_bytes(words[1]) <= u32::from_le_bytes(words[1]);
        let word = if big { u32::from_be_bytes } else { u32::from_le_bytes };
        let half = if big { u16::from_be_bytes } else { u16::from_le_bytes };
        let (frames, period) = (word(words[0]), word(words[1]));
        Self { frames, period, frame_bytes: half(halves[4]), kind: half(halves[5]), word }
    }

    fn check(&self, file_bytes: u64) -> Result<()> {
        let Self { frames, period, frame_bytes, kind, .. } = *self;
        let foreign = format!(
            "not HTK features: its header gives {frames} frames of {frame_bytes} bytes, period {period} \
             and kind {kind}; list files of floats, as HCopy writes them"
        );
        let base = kind & BASE_KIND;
        let holds_floats = base <= LAST_KIND && !INTEGER_KINDS.contains(&base);
        ensure!(holds_floats && (1..=10_000_000).contains(&period), foreign);
        if kind & COMPRESSED != 0 {
            bail!("compressed (_C); convert it by HCopy with SAVECOMPRESSED = F");
        }
        ensure!(frames > 0 && frame_bytes > 0 && frame_bytes % 4 == 0, foreign);
        let checksum = if kind & CHECKSUMMED != 0 { 2 } else { 0 };
        let claimed = HEADER + u64::from(frames) * u64::from(frame_bytes) + checksum;
        ensure!(
            claimed == file_bytes,
            "its header promises {frames} frames in {claimed} bytes, but the file has {file_bytes}; copy it again"
        );
        Ok(())
    }
}

pub(super) fn read(path: &Path, frames: Option<RangeInclusive<u32>>) -> Result<Features> {
    ensure!(path.is_file(), "no such file; give its path in full, or from the list's folder");
    let mut file = File::open(path)?;
    let file_bytes = file.metadata()?.len();
    ensure!(file_bytes >= HEADER, "cut short in its header, at byte {file_bytes}; copy it again");
    let mut header = [0; HEADER as usize];
    file.read_exact(&mut header)?;
    let header = Header::parse(header);
    header.check(file_bytes)?;

    let end = header.frames - 1;
    let (first, last) = frames.map_or((0, end), RangeInclusive::into_inner);
    ensure!(last <= end, "has frames 0 to {end}, not {last}; correct the range");
    let frame_bytes = usize::from(header.frame_bytes);
    let mut bytes = vec![0; (last - first + 1) as usize * frame_bytes];
    file.seek(SeekFrom::Start(HEADER + u64::from(first) * frame_bytes as u64))?;
    file.read_exact(&mut bytes)?;
    let values: Vec<f32> =
        bytes.as_chunks().0.iter().map(|&bytes| f32::from_bits((header.word)(bytes))).collect();
    let dimension = frame_bytes / 4;
    if let Some(at) = values.iter().position(|value| !value.is_finite()) {
        bail!("frame {} holds {}; extract it again", first as usize + at / dimension, values[at]);
    }
    Ok(Features { values, dimension, period: header.period })
}

pub(crate) fn encode(values: &[f32], dimension: usize, period: u32) -> Vec<u8> {
    let mut file = [(values.len() / dimension) as u32, period].map(u32::to_be_bytes).concat();
    file.extend([4 * dimension as u16, USER].map(u16::to_be_bytes).concat());
    file.extend(values.iter().flat_map(|value| value.to_be_bytes()));
    file
}
