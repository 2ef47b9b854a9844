//! Where in a log's bytes a pattern matches.

use std::fs::File;
use std::path::Path;

use memchr::memchr2_iter;

use super::Result;
use super::blocks::{Block, Kind, SIZES, each_block};
use super::matcher::Matcher;
use crate::manifest::Pattern;
use crate::paths::shown;
use crate::plain_text::push_line;

/// The offsets at which the first and the last match end, not counting escapes in their lines.
/// Lines that come in pieces are passed over.
pub fn match_ends(log: &Path, pattern: &Pattern) -> Result<Option<[u64; 2]>> {
    let (matcher, mut ends) = (Matcher::studied(&pattern.regex), None);
    let visit = |block: Block| {
        let mut found = None;
        if block.kind == Kind::Lines {
            matcher.each_line(block.text, |line| {
                let start = line.as_ptr().addr() - block.text.as_ptr().addr();
                let at = (start, pattern.regex.find(line).map_or(0, |found| found.end()));
                found.get_or_insert([at; 2])[1] = at;
            });
        }
        if let Some(found) = found {
            let [first, last] = found.map(|(line, end)| source_of(&block, line) + end as u64);
            ends.get_or_insert([first; 2])[1] = last;
        }
    };
    let read = File::open(log).and_then(|file| each_block(file, SIZES, visit));
    read.map(|()| ends).map_err(|error| format!("cannot read {}: {error}", shown(log)))
}

/// The offset in the log of the line that starts at `start` in the block's text.
fn source_of(block: &Block, start: usize) -> u64 {
    if std::ptr::eq(block.text.as_bytes(), block.raw) {
        return block.source.start + start as u64;
    }
    // Counting lines would not do, as one that was erased and drawn again has become several.
    let (mut cleaned, mut line) = (String::new(), 0);
    for end in memchr2_iter(b'\n', b'\r', block.raw) {
        if !block.raw[..=end].ends_with(b"\r\n") {
            push_line(&block.raw[line..end], &mut cleaned);
            cleaned.push('\n');
        }
        if cleaned.len() > start {
            break;
        }
        line = end + 1;
    }
    block.source.start + line as u64
}
