//! Lines that differ, shown so that the difference can be seen.

use crate::measure::clipped;

/// Of a long line, how many characters before the difference are shown.
const LEAD: usize = 60;
/// A difference further along than this might be clipped off.
const FAR: usize = 160;

/// Both lines, given where in each the first difference is.
pub fn changed([expected, seen]: [&str; 2], [old, new]: [usize; 2]) -> Vec<String> {
    let mut lines = vec![format!("- {}", near(expected, old)), format!("+ {}", near(seen, new))];
    let (old_character, new_character) =
        (expected[old..].chars().next(), seen[new..].chars().next());
    if may_look_alike(old_character, new_character) {
        let column = expected[..old].chars().count() + 1;
        let (old, new) = (name(old_character), name(new_character));
        lines.push(format!("at column {column}, - has {old} and + has {new}"));
    }
    lines
}

fn near(line: &str, at: usize) -> String {
    let start = |count| line[..at].char_indices().nth_back(count).map(|(start, _)| start);
    match start(FAR).and(start(LEAD)) {
        Some(start) => visible(&format!("…{}", &line[start..])),
        None => visible(line),
    }
}

/// In quotes and with escapes, if it ends in white space or holds anything that cannot be seen.
pub fn visible(line: &str) -> String {
    let line = clipped(line);
    let is_hidden =
        |c: char| c.escape_debug().len() > 1 && !c.is_ascii_graphic() && !c.is_alphabetic();
    let ends_in_text = line.ends_with(|c: char| !c.is_whitespace());
    if ends_in_text && !line.contains(is_hidden) { line } else { format!("{line:?}") }
}

fn may_look_alike(old: Option<char>, new: Option<char>) -> bool {
    let are_both_in = |set: &str| [old, new].iter().all(|it| it.is_some_and(|c| set.contains(c)));
    let is_odd = |c: char| !c.is_ascii_graphic() && c != ' ';
    old.is_some_and(is_odd) || new.is_some_and(is_odd) || are_both_in("Il1|") || are_both_in("O0")
}

fn name(character: Option<char>) -> String {
    let Some(character) = character else { return "nothing more".to_owned() };
    let what = match character {
        ' ' => "a space",
        '\t' => "a tab",
        '\u{a0}' | '\u{202f}' => "a no-break space",
        '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => "a zero-width character",
        '\u{300}'..='\u{36f}' => "a combining accent",
        _ => &format!("{character:?}"),
    };
    format!("{what} (U+{:04X})", u32::from(character))
}
