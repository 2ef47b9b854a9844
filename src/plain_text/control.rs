//! The controls of ECMA-48 and the VT100 that act within one line.

use std::ops::Range;

use super::{BACKSPACE, ESCAPE};

#[derive(Clone, Copy, PartialEq)]
pub enum Control {
    Left(usize),
    Right(usize),
    /// Counted from 0.
    ToColumn(usize),
    SaveCursor,
    RestoreCursor,
    EraseToEnd,
    EraseToCursor,
    EraseLine,
    /// Blanks characters from the cursor on.
    Erase(usize),
    /// Takes them out, so that the rest moves left.
    Delete(usize),
}

/// Each control in the line, and where it is.
pub fn controls(line: &str) -> impl Iterator<Item = (Range<usize>, Control)> {
    memchr::memchr2_iter(BACKSPACE, ESCAPE, line.as_bytes()).filter_map(|start| {
        let (length, control) = parse(&line[start..])?;
        Some((start..start + length, control))
    })
}

/// Many programs follow each colour with an erasure to the end, which alone changes nothing.
pub fn redraws(line: &str) -> bool {
    controls(line).any(|(_, control)| control != Control::EraseToEnd)
}

fn parse(text: &str) -> Option<(usize, Control)> {
    let rest = match text.as_bytes() {
        [BACKSPACE, ..] => return Some((1, Control::Left(1))),
        [ESCAPE, b'7', ..] => return Some((2, Control::SaveCursor)),
        [ESCAPE, b'8', ..] => return Some((2, Control::RestoreCursor)),
        [ESCAPE, b'[', ..] => &text[2..],
        _ => return None,
    };
    let digits = rest.bytes().position(|byte| !byte.is_ascii_digit())?;
    let number = if digits == 0 { 0 } else { rest[..digits].parse().unwrap_or(usize::MAX) };
    let count = number.max(1);
    let control = match (rest.as_bytes()[digits], number) {
        (b'D', _) => Control::Left(count),
        (b'C', _) => Control::Right(count),
        (b'G' | b'`', _) => Control::ToColumn(count - 1),
        (b's', 0) => Control::SaveCursor,
        (b'u', 0) => Control::RestoreCursor,
        (b'K' | b'J', 0) => Control::EraseToEnd,
        (b'K' | b'J', 1) => Control::EraseToCursor,
        (b'K' | b'J', 2) => Control::EraseLine,
        (b'X', _) => Control::Erase(count),
        (b'P', _) => Control::Delete(count),
        _ => return None,
    };
    Some((2 + digits + 1, control))
}
