//! A program's output as patterns see it: lines of text, without colours.

mod blocks;
mod logs;
mod matcher;
mod offsets;
mod parts;

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use regex::Captures;

use self::blocks::{Block, Kind, SIZES, each_block_through};
pub use self::logs::Logs;
use self::matcher::{LongLine, Matcher, REACH};
pub use self::offsets::match_ends;
pub use self::parts::{Found, Part};
use crate::manifest::Pattern;
use crate::paths::{resolved, shown};
use crate::plain_text::{Cleaner, Redraws};
use crate::plan::Input;

const TAIL_BYTES: u64 = 4096;
const TAIL_LINES: usize = 8;
const LONGEST_QUOTE: usize = 240;

/// Errors are the reasons for which a case fails.
pub type Result<T> = std::result::Result<T, String>;

/// The files that one check reads.
pub struct Output<'a> {
    files: Vec<PathBuf>,
    logs: &'a Logs<'a>,
    redraws: Redraws,
    has_redrawn: Option<&'a Cell<bool>>,
}

impl<'a> Output<'a> {
    pub fn of(logs: &'a Logs, input: &Input) -> Result<Self> {
        let files = logs::files(logs, logs.copies, input)?;
        if !matches!(input, Input::Streams(_)) {
            files.iter().try_for_each(|path| check_written(logs, path))?;
        }
        Ok(Self { files, logs, redraws: Redraws::Applied, has_redrawn: None })
    }

    /// Sets the flag if a line that it reads was redrawn.
    pub fn noting_redraws(self, has_redrawn: &'a Cell<bool>) -> Self {
        Self { has_redrawn: Some(has_redrawn), ..self }
    }

    pub fn ignoring_redraws(self) -> Self {
        Self { redraws: Redraws::Ignored, ..self }
    }

    /// Holds each line in memory, however long it is.
    pub fn each_line(&self, mut visit: impl FnMut(&str)) -> Result<()> {
        self.each_file(|_, file| self.each_block(file, in_lines(&mut visit)))
    }

    pub fn text(&self) -> Result<String> {
        let mut text = String::new();
        self.each_line(|line| text.extend([line, "\n"]))?;
        Ok(text)
    }

    /// Only a pattern that spans lines has the whole text in memory.
    pub fn each_match(&self, pattern: &Pattern, mut visit: impl FnMut(&Captures)) -> Result<()> {
        let regex = &pattern.regex;
        if pattern.spans_lines {
            return self.text().map(|text| regex.captures_iter(&text).for_each(|at| visit(&at)));
        }
        let mut long_line = LongLine::new(REACH);
        self.each_block_for(pattern, |matcher, block| match block.kind {
            Kind::Lines => matcher.each_line(block.text, |line| {
                regex.captures_iter(line).for_each(|found| visit(&found));
            }),
            Kind::Piece { is_last } => long_line.add(matcher, block.text, is_last, &mut visit),
        })?;
        if long_line.is_undecided { Err(undecided(pattern)) } else { Ok(()) }
    }

    /// The lines in which a pattern that does not span lines matches.
    pub fn matching_lines(&self, pattern: &Pattern) -> Result<Vec<String>> {
        let (mut lines, mut long_line, mut is_too_long) = (Vec::new(), LongLine::new(REACH), false);
        self.each_block_for(pattern, |matcher, block| match block.kind {
            Kind::Lines => matcher.each_line(block.text, |line| lines.push(line.to_owned())),
            Kind::Piece { is_last } => {
                long_line.add(matcher, block.text, is_last, |_| is_too_long = true)
            }
        })?;
        if is_too_long {
            let limit = ByteSize(SIZES.line as u64);
            return Err(format!("{pattern} selects a line of more than {limit}"));
        }
        Ok(lines)
    }

    /// Leaves out blocks that are known to hold no match.
    fn each_block_for(
        &self,
        pattern: &Pattern,
        mut visit: impl FnMut(&Matcher, Block),
    ) -> Result<()> {
        self.each_file(|path, mut file| {
            let is_large = logs::is_large(file.metadata()?.len());
            let matcher = if is_large { Matcher::studied } else { Matcher::plain }(&pattern.regex);
            let parts = self.logs.parts(path, pattern).filter(|_| self.redraws == Redraws::Applied);
            let Some(parts) = parts else {
                return self.each_block(file, |block| visit(&matcher, block));
            };
            parts.iter().try_for_each(|part| {
                file.seek(SeekFrom::Start(part.start))?;
                self.each_block(file.take(part.end - part.start), |block| visit(&matcher, block))
            })
        })
    }

    fn each_block(&self, reader: impl Read, visit: impl FnMut(Block)) -> io::Result<()> {
        let mut cleaner = Cleaner::new(self.redraws);
        each_block_through(&mut cleaner, reader, SIZES, visit)?;
        self.has_redrawn.inspect(|flag| flag.set(flag.get() || cleaner.has_redrawn));
        Ok(())
    }

    fn each_file(&self, mut read: impl FnMut(&Path, &File) -> io::Result<()>) -> Result<()> {
        self.files.iter().try_for_each(|path| {
            let read = File::open(path).and_then(|file| read(path, &file));
            read.map_err(|error| format!("cannot read {}: {error}", shown(path)))
        })
    }
}

fn check_written(logs: &Logs, path: &PathBuf) -> Result<()> {
    let is_given = || logs.given_files.iter().any(|it| resolved(it) == resolved(path));
    let state = match logs.stale_files.contains(path) {
        true if is_given() => "still as [files] made it",
        true => "older than this attempt",
        false if !path.exists() => "missing",
        false if path.is_file() => return Ok(()),
        // Opening a FIFO would wait for ever.
        false => {
            return Err(format!("{} is not a regular file, so it cannot be checked", shown(path)));
        }
    };
    Err(format!("{} is {state}: the program did not write it", shown(path)))
}

fn undecided(pattern: &Pattern) -> String {
    format!(
        "a match of {pattern} runs on for more than {} without reaching the end of its line; match less of the line",
        ByteSize(REACH as u64)
    )
}

/// Lines end at `\n`, `\r\n` or `\r`.
pub fn each_line(reader: impl Read, visit: impl FnMut(&str)) -> io::Result<()> {
    blocks::each_block(reader, SIZES, in_lines(visit))
}

fn in_lines(mut visit: impl FnMut(&str)) -> impl FnMut(Block) {
    let mut long_line = String::new();
    move |block| match block.kind {
        Kind::Lines => block.text.split_terminator('\n').for_each(&mut visit),
        Kind::Piece { is_last } => {
            long_line += block.text;
            if is_last {
                // One that was erased and drawn again has become several.
                std::mem::take(&mut long_line).split('\n').for_each(&mut visit);
            }
        }
    }
}

/// The last few lines of a log that are not blank.
pub fn tail(log: &Path) -> io::Result<Vec<String>> {
    let mut file = File::open(log)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    let mut lines = Vec::new();
    each_line(file.take(TAIL_BYTES), |line| {
        lines.extend((!line.trim().is_empty()).then(|| clipped(line)))
    })?;
    drop_exit_notices(&mut lines);
    Ok(lines.split_off(lines.len().saturating_sub(TAIL_LINES)))
}

/// Open MPI follows a rank's last words with boxes that say only that it failed, and fill a tail.
fn drop_exit_notices(lines: &mut Vec<String>) {
    const OPENINGS: [&str; 3] = [
        "Primary job  terminated normally",
        "detected that one or more processes exited with non-zero status",
        "MPI_ABORT was invoked on rank",
    ];
    let is_rule = |line: &String| line.len() > 50 && line.bytes().all(|byte| byte == b'-');
    let opens_notice = |pair: &[String]| {
        is_rule(&pair[0]) && OPENINGS.iter().any(|opening| pair[1].contains(opening))
    };
    while let Some(start) = lines.windows(2).position(opens_notice)
        && let Some(length) = lines[start + 1..].iter().position(is_rule)
    {
        lines.drain(start..start + length + 2);
    }
}

/// Short enough to quote in a message.
pub fn clipped(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
