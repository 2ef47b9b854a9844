//! Raw output as clean text, a block at a time, so that its size does not matter.

use std::io::{self, Read};
use std::ops::Range;

use memchr::{memchr, memchr2, memchr2_iter, memchr3, memrchr, memrchr2};

use crate::plain_text::{BACKSPACE, BOM, Cleaner, ESCAPE, Redraws};

/// No piece of a line ends this soon after the start of an escape sequence.
const LONGEST_ESCAPE: usize = 256;

#[derive(Clone, Copy)]
pub struct Sizes {
    pub block: usize,
    /// A line that is longer comes in pieces.
    pub line: usize,
}

/// A block stays in the processor's cache while every pattern is tried on it.
pub const SIZES: Sizes = Sizes { block: 128 << 10, line: 4 << 20 };

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// Whole lines, each ended by `\n`.
    Lines,
    /// Part of a long line, without a line end.
    Piece { is_last: bool },
}

/// Text without ANSI escapes, backspaces, carriage returns or invalid UTF-8.
pub struct Block<'a> {
    pub text: &'a str,
    pub kind: Kind,
    /// The bytes that it was made from, and where they are.
    pub raw: &'a [u8],
    pub source: Range<u64>,
}

pub fn each_block(reader: impl Read, sizes: Sizes, visit: impl FnMut(Block)) -> io::Result<()> {
    each_block_through(&mut Cleaner::new(Redraws::Applied), reader, sizes, visit)
}

pub fn each_block_through(
    cleaner: &mut Cleaner,
    mut reader: impl Read,
    sizes: Sizes,
    mut visit: impl FnMut(Block),
) -> io::Result<()> {
    let (mut raw, mut cleaned) = (Vec::with_capacity(2 * sizes.block), String::new());
    let (mut offset, mut is_in_long_line, mut is_after_return) = (0, false, false);
    loop {
        // What is left from the last round holds no line end.
        let searched = raw.len();
        let is_at_end =
            reader.by_ref().take(sizes.block as u64).read_to_end(&mut raw)? < sizes.block;
        let mut used = usize::from(is_after_return && raw.first() == Some(&b'\n'));
        if is_at_end && (is_in_long_line || raw.len() > used) && !raw.last().is_some_and(ends_line)
        {
            raw.push(b'\n');
        }
        let mut emit = |kind, content: Range<usize>, end: usize| {
            let source = offset + content.start as u64..offset + end as u64;
            let raw = &raw[content];
            visit(Block { text: clean(raw, kind, cleaner, &mut cleaned), kind, raw, source });
            end
        };

        if is_in_long_line && let Some(at) = memchr2(b'\n', b'\r', &raw[searched..]) {
            let end = searched + at;
            let line_end = if raw[end..].starts_with(b"\r\n") { 2 } else { 1 };
            used = emit(Kind::Piece { is_last: true }, 0..end, end + line_end);
            is_in_long_line = false;
        }
        let start = searched.max(used);
        if let Some(at) = memrchr2(b'\n', b'\r', &raw[start..]) {
            used = emit(Kind::Lines, used..start + at + 1, start + at + 1);
        } else if raw.len() - used > sizes.line {
            let end = used + piece_length(&raw[used..]);
            used = emit(Kind::Piece { is_last: false }, used..end, end);
            is_in_long_line = true;
        }
        if is_at_end {
            return Ok(());
        }
        is_after_return = raw.last() == Some(&b'\r');
        offset += used as u64;
        raw.drain(..used);
    }
}

fn ends_line(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

/// Leaves out a character or an escape sequence that may be unfinished.
fn piece_length(raw: &[u8]) -> usize {
    let near_end = raw.len().saturating_sub(LONGEST_ESCAPE);
    let escape = memrchr(ESCAPE, &raw[near_end..]).map(|at| near_end + at);
    let character = (0..raw.len()).rev().take(4).find(|at| raw[*at] & 0xc0 != 0x80);
    escape.or(character).unwrap_or(raw.len())
}

/// Most output is clean as it is, and is not copied.
fn clean<'a>(raw: &'a [u8], kind: Kind, cleaner: &mut Cleaner, cleaned: &'a mut String) -> &'a str {
    if memchr3(b'\r', ESCAPE, BOM.as_bytes()[0], raw).is_none()
        && memchr(BACKSPACE, raw).is_none()
        && !cleaner.holds_text()
        && let Ok(text) = str::from_utf8(raw)
    {
        return text;
    }
    cleaned.clear();
    let mut start = 0;
    for end in memchr2_iter(b'\n', b'\r', raw) {
        if !raw[..=end].ends_with(b"\r\n") {
            cleaner.push(&raw[start..end], true, cleaned);
            cleaned.push('\n');
        }
        start = end + 1;
    }
    cleaner.push(&raw[start..], kind != Kind::Piece { is_last: false }, cleaned);
    cleaned
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn the_text_is_the_same_wherever_blocks_and_pieces_end(
            raw in "(a|é|€|\r|\n|\x1b\\[1m){0,24}",
            block in 1usize..8,
            line in 1usize..8,
        ) {
            let mut text = String::new();
            each_block(raw.as_bytes(), Sizes { block, line }, |block| {
                text += block.text;
                text.extend((block.kind == Kind::Piece { is_last: true }).then_some('\n'));
            }).unwrap();
            let plain = raw.replace("\r\n", "\n").replace('\r', "\n");
            let lines = plain.lines().map(|line| line.replace("\x1b[1m", "") + "\n");
            prop_assert_eq!(text, String::from_iter(lines));
        }

        #[test]
        fn a_redrawn_line_is_the_same_wherever_its_pieces_end(
            raw in "\x08(a|b|é| |\x08|\x1b\\[(2D|C|K|2K|P|1m)){0,24}",
            block in 2usize..8,
        ) {
            let (mut whole, mut text) = (String::new(), String::new());
            crate::plain_text::push_line(raw.as_bytes(), &mut whole);
            each_block(raw.as_bytes(), Sizes { block, line: 1 }, |block| text += block.text).unwrap();
            prop_assert_eq!(text.trim_end_matches('\n'), whole.trim_end_matches('\n'));
        }
    }
}
