//! The numbers in a line, to which a tolerance applies.

use std::ops::Range;

use regex::regex;

/// Stands for a number in an outline. Cleaned text never holds it.
const SOME_NUMBER: char = '\r';

/// Each number, and where it is. Digits that are part of a name, a hash or a version are text, and
/// so is a number too large to compute with.
pub fn numbers(line: &str) -> impl Iterator<Item = (Range<usize>, f64)> {
    let number = regex!(r"[-+]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eEdD][-+]?[0-9]+)?");
    number.find_iter(line).filter_map(|found| {
        let (text, after) = (found.as_str(), &line.as_bytes()[found.end()..]);
        let digits = text.trim_start_matches(['-', '+']);
        let before = &line.as_bytes()[..found.end() - digits.len()];
        if !stands_alone(before, digits, after) {
            return None;
        }
        let value: f64 = text.parse().or_else(|_| text.replace(['d', 'D'], "e").parse()).ok()?;
        value.is_finite().then_some((found.range(), value))
    })
}

fn stands_alone(before: &[u8], digits: &str, after: &[u8]) -> bool {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    if digits.contains('.') {
        let is_version = matches!(after, [b'.', b'0'..=b'9', ..])
            || (digits.starts_with('.') && before.last().is_some_and(u8::is_ascii_digit));
        return !is_version;
    }
    // As in 1h30m5s.
    let is_in_duration = matches!(before, [.., b'0'..=b'9', b'h' | b'm']);
    if before.last().is_some_and(is_in_word) && !is_in_duration {
        return false;
    }
    let rest = after.iter().take(LONGEST_UNIT + 1).take_while(|byte| is_in_word(byte)).count();
    matches!(after, [b'h' | b'm', b'0'..=b'9', ..]) || is_unit(&after[..rest])
}

const LONGEST_UNIT: usize = 16;

/// `ms`, `B` and `dB` are units, and so is nothing, but `fab` ends a hash.
fn is_unit(letters: &[u8]) -> bool {
    let are_all = |first, last| letters.iter().all(|letter| (first..=last).contains(letter));
    let is_hex =
        (!letters.is_empty() && are_all(b'a', b'f')) || (letters.len() > 1 && are_all(b'A', b'F'));
    letters.len() <= LONGEST_UNIT && letters.iter().all(u8::is_ascii_alphabetic) && !is_hex
}

/// What lines must have in common to be the same within a tolerance. The numbers go to `values`.
pub fn outline(line: &str, values: &mut Vec<f64>) -> String {
    let (mut outline, mut copied) = (String::with_capacity(line.len()), 0);
    for (place, value) in numbers(line) {
        outline += &line[copied..place.start];
        outline.push(SOME_NUMBER);
        values.push(value);
        copied = place.end;
    }
    outline + &line[copied..]
}
