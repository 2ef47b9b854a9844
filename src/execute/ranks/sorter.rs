//! From what a launcher prints to a pair of files for each rank, and to logs of whole lines.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::mem::{replace, take};
use std::path::PathBuf;

use memchr::{memchr_iter, memmem, memrchr2};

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
    /// So many bytes at the end of the own file are not in the log, as their line has yet to end.
    spilled: u64,
}

impl Held {
    /// Brings the log up to this place in `bytes`.
    fn log_to(&mut self, end: usize, source: Source, log: &mut Log) -> io::Result<()> {
        if self.spilled > 0 {
            let (mut own, count) = (File::open(own_file(source, log))?, take(&mut self.spilled));
            own.seek(SeekFrom::End(-(count as i64)))?;
            io::copy(&mut own.take(count), &mut log.file)?;
        }
        log.file.write_all(&self.bytes[replace(&mut self.logged, end)..end])
    }

    /// Moves `bytes` to the source's own file.
    fn save(&mut self, source: Source, log: &Log) -> io::Result<()> {
        if self.bytes.is_empty() {
            return Ok(());
        }
        let path = own_file(source, log);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        File::options().create(true).append(true).open(path)?.write_all(&self.bytes)?;
        self.spilled += (take(&mut self.bytes).len() - take(&mut self.logged)) as u64;
        Ok(())
    }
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
        // A progress bar ends its lines with a return. The very last may be half of a CRLF.
        let start = held.bytes.len().saturating_sub(1).max(held.logged);
        held.bytes.extend(piece.bytes);
        let fresh = &held.bytes[start..];
        if let Some(last) = memrchr2(b'\n', b'\r', fresh.strip_suffix(b"\r").unwrap_or(fresh)) {
            held.log_to(start + last + 1, piece.source, log)?;
        }
        if held.bytes.len() >= BATCH { held.save(piece.source, log) } else { Ok(()) }
    }

    /// Logs the lines that never ended, one below the other, and completes the ranks' files.
    pub fn finish(mut self, logs: &mut [Log]) -> io::Result<()> {
        for (stream, bytes) in take(&mut self.unread).into_iter().enumerate() {
            self.store(Piece { source: launcher(stream), bytes }, logs)?;
        }
        let mut is_open = [false; 2];
        for (source @ (_, stream), mut held) in self.held {
            let (log, end) = (&mut logs[stream], held.bytes.len());
            let has_rest = held.spilled > 0 || held.logged < end;
            if has_rest && replace(&mut is_open[stream], true) {
                log.file.write_all(b"\n")?;
            }
            held.log_to(end, source, log)?;
            held.save(source, log)?;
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
