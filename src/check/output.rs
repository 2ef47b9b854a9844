//! A program's output as patterns see it: lines of text, without colours.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use regex::Captures;

use crate::execute::Attempt;
use crate::manifest::{Pattern, Streams};
use crate::paths::shown;
use crate::plan::Input;

const TAIL_BYTES: u64 = 4096;
const TAIL_LINES: usize = 8;
const LONGEST_QUOTE: usize = 240;

/// Errors are the reasons for which a case fails.
pub type Result<T> = std::result::Result<T, String>;

/// The files that one check reads.
pub struct Output(Vec<PathBuf>);

impl Output {
    pub fn of(attempt: &Attempt, input: &Input) -> Result<Self> {
        Ok(Self(match input {
            Input::Streams(Streams::Stdout) => vec![attempt.stdout()],
            Input::Streams(Streams::Stderr) => vec![attempt.stderr()],
            Input::Streams(Streams::Both) => vec![attempt.stdout(), attempt.stderr()],
            Input::File(path) if attempt.stale_files.contains(path) => {
                return Err(format!(
                    "{} is older than this attempt: the program did not write it",
                    shown(path)
                ));
            }
            Input::File(path) if !path.exists() => {
                return Err(format!("{} is missing: the program did not write it", shown(path)));
            }
            Input::File(path) => vec![path.clone()],
        }))
    }

    pub fn each_line(&self, mut visit: impl FnMut(&str)) -> Result<()> {
        self.0.iter().try_for_each(|path| {
            let read = File::open(path)
                .and_then(|file| each_line(BufReader::with_capacity(1 << 16, file), &mut visit));
            read.map_err(|error| format!("cannot read {}: {error}", shown(path)))
        })
    }

    pub fn text(&self) -> Result<String> {
        let mut text = String::new();
        self.each_line(|line| text.extend([line, "\n"]))?;
        Ok(text)
    }

    /// Only a pattern that spans lines has the whole text in memory.
    pub fn each_match(&self, pattern: &Pattern, mut visit: impl FnMut(&Captures)) -> Result<()> {
        let mut search = |text: &str| {
            // Most lines do not match, and this finds that out without allocating.
            if pattern.regex.is_match(text) {
                pattern.regex.captures_iter(text).for_each(|found| visit(&found));
            }
        };
        if pattern.spans_lines {
            self.text().map(|text| search(&text))
        } else {
            self.each_line(search)
        }
    }
}

/// Lines end at `\n`, `\r\n` or `\r`.
pub fn each_line(mut reader: impl BufRead, mut visit: impl FnMut(&str)) -> io::Result<()> {
    let mut emit = |bytes: &[u8]| {
        let line = String::from_utf8_lossy(bytes);
        let line = line.trim_start_matches('\u{feff}');
        if line.contains('\x1b') {
            visit(&anstream::adapter::strip_str(line).to_string())
        } else {
            visit(line)
        }
    };
    let (mut line, mut after_return) = (Vec::new(), false);
    loop {
        let block = reader.fill_buf()?;
        if block.is_empty() {
            break;
        }
        let mut start = 0;
        for end in memchr::memchr2_iter(b'\n', b'\r', block) {
            line.extend_from_slice(&block[start..end]);
            if !(after_return && line.is_empty() && block[end] == b'\n') {
                emit(&line);
            }
            line.clear();
            (start, after_return) = (end + 1, block[end] == b'\r');
        }
        line.extend_from_slice(&block[start..]);
        let length = block.len();
        reader.consume(length);
    }
    if !line.is_empty() {
        emit(&line);
    }
    Ok(())
}

/// The last few lines of a log that are not blank.
pub fn tail(log: &Path) -> io::Result<Vec<String>> {
    let mut file = File::open(log)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    let mut lines = Vec::new();
    each_line(BufReader::new(file.take(TAIL_BYTES)), |line| {
        lines.extend((!line.trim().is_empty()).then(|| clipped(line)))
    })?;
    Ok(lines.split_off(lines.len().saturating_sub(TAIL_LINES)))
}

/// Short enough to quote in a message.
pub fn clipped(text: &str) -> String {
    match text.char_indices().nth(LONGEST_QUOTE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn lines_are_the_same_wherever_the_blocks_end(text in "[aé\r\n]{0,24}", block in 1usize..8) {
            let mut lines = Vec::new();
            each_line(BufReader::with_capacity(block, text.as_bytes()), |line| lines.push(line.to_owned())).unwrap();
            let plain = text.replace("\r\n", "\n").replace('\r', "\n");
            prop_assert_eq!(lines, Vec::from_iter(plain.lines()));
        }
    }
}
