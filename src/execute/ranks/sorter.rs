//! From what a launcher prints to a pair of files for each rank, and to logs of whole lines.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use memchr::{memchr_iter, memmem, memrchr};

use super::frame;
use crate::execute::capture::Log;

/// Beside the logs. Like `run.prepare.log`, it has a name that programs will not choose.
const FOLDER: &str = "run.ranks";
/// A rank's own file is written in pieces of this size, and not kept open, as there may be thousands.
const BATCH: usize = 64 << 10;

/// The rank, or else the launcher, and which of the logs it has printed to.
type Source = (Option<u32>, usize);

pub struct Piece {
    source: Source,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Sorter {
    /// For the launcher's streams and the shortcut, the start of a line that may turn out to be a frame.
    unread: [Vec<u8>; 3],
    held: BTreeMap<Source, Held>,
    /// A frame came in pieces, so that some output is lost.
    pub is_garbled: bool,
}

/// What is not yet in its source's own file.
#[derive(Default)]
struct Held {
    bytes: Vec<u8>,
    /// So many of them are in the log.
    logged: usize,
}

impl Sorter {
    /// Who has printed what, given more of one of those streams.
    pub fn sort(&mut self, stream: usize, more: &[u8]) -> Vec<Piece> {
        let (mut pieces, launcher) = (Vec::<Piece>::new(), launcher(stream));
        let mut add = |source, bytes: &[u8]| match pieces.last_mut() {
            _ if bytes.is_empty() => {}
            Some(last) if last.source == source => last.bytes.extend_from_slice(bytes),
            _ => pieces.push(Piece { source, bytes: bytes.to_vec() }),
        };
        let (unread, marks) = (&mut self.unread[stream], memmem::Finder::new(frame::MARK));
        unread.extend_from_slice(more);
        let mut start = 0;
        for end in memchr_iter(b'\n', unread) {
            let line = &unread[start..=end];
            let (before, marked) = line.split_at(marks.find(line).unwrap_or(line.len()));
            if let Some(frame) = frame::decode(marked) {
                add(launcher, before);
                add((Some(frame.rank), frame.stream), &frame.bytes);
            } else {
                self.is_garbled |= !marked.is_empty();
                add(launcher, line);
            }
            start = end + 1;
        }
        let known = start.max(unread.len().saturating_sub(frame::SIZE));
        add(launcher, &unread[start..known]);
        unread.drain(..known);
        pieces
    }

    /// Logs the lines that the piece completes.
    pub fn store(&mut self, piece: Piece, logs: &mut [Log]) -> io::Result<()> {
        let (held, log) = (self.held.entry(piece.source).or_default(), &mut logs[piece.source.1]);
        let whole = memrchr(b'\n', &piece.bytes).map(|last| held.bytes.len() + last + 1);
        held.bytes.extend(piece.bytes);
        if let Some(whole) = whole {
            let start = std::mem::replace(&mut held.logged, whole);
            log.file.write_all(&held.bytes[start..whole])?;
        }
        if held.logged >= BATCH {
            append(&own_file(piece.source, log), &held.bytes[..held.logged])?;
            held.bytes.drain(..std::mem::take(&mut held.logged));
        }
        Ok(())
    }

    /// Logs the lines that never ended, one below the other, and completes the ranks' files.
    pub fn finish(mut self, logs: &mut [Log]) -> io::Result<()> {
        for (stream, bytes) in std::mem::take(&mut self.unread).into_iter().enumerate() {
            self.store(Piece { source: launcher(stream), bytes }, logs)?;
        }
        let mut is_open = [false; 2];
        for (source @ (_, stream), held) in self.held {
            let (log, rest) = (&mut logs[stream], &held.bytes[held.logged..]);
            if !rest.is_empty() && std::mem::replace(&mut is_open[stream], true) {
                log.file.write_all(b"\n")?;
            }
            log.file.write_all(rest)?;
            if !held.bytes.is_empty() {
                append(&own_file(source, log), &held.bytes)?;
            }
        }
        Ok(())
    }
}

/// The source of what comes outside any frame.
fn launcher(stream: usize) -> Source {
    (None, stream.min(1))
}

/// Such as `run.ranks/3.stdout`.
fn own_file((rank, _): Source, log: &Log) -> PathBuf {
    let name = rank.map_or("launcher".to_owned(), |rank| rank.to_string());
    let file = log.path.with_file_name(FOLDER).join(name);
    file.with_extension(log.path.file_name().unwrap_or_default())
}

fn append(path: &Path, bytes: &[u8]) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::options().create(true).append(true).open(path)?.write_all(bytes)
}
