//! Lines that would match if they had a number where the value belongs, such as `loss N/A`.

use regex::{Match, regex};

use super::neighbours::Neighbours;

pub enum NearMiss {
    /// The line stands for a value that cannot be read.
    Sure,
    /// It has a plain word there, and may be prose.
    Possible,
}

/// Whether programs print this word in place of a number, and for little else.
pub fn is_placeholder(word: &str) -> bool {
    let word = word.rsplit(['=', ':']).next().unwrap_or(word).trim();
    regex!(r#"(?i)^[\[(<"']?(?:(?:#?n/a|na|none|null|nil|undefined|[-+]?[qs]?nan|[-+]?inf(?:inity)?)(?:[^\w/-]|$)|tensor\(|np\.\w+\()"#)
        .is_match(word)
}

/// Whether the pattern's text around `word` is of whole words that belong to it. That of `loss=`
/// in `val_loss=None` is not, and nor is that of ` ms` in `limit=None, ms=3`.
pub fn stands_alone(text: &str, whole: Match, word: Match) -> bool {
    let is_letter = |c: char| c.is_alphabetic() || c == '_';
    let splits_word = |at| text[..at].ends_with(is_letter) && text[at..].starts_with(is_letter);
    let has_ending = whole.end() > word.end();
    !(splits_word(whole.start())
        || (has_ending && (splits_word(whole.end()) || word.as_str().ends_with(','))))
}

/// What stood around the last value that was read.
#[derive(Default)]
pub struct Shape {
    before: String,
    after: String,
    is_known: bool,
}

impl Shape {
    pub fn set(&mut self, around: &Neighbours) {
        around.before.clone_into(&mut self.before);
        around.after.clone_into(&mut self.after);
        self.is_known = true;
    }

    /// Whether the line is the last good one again, but for its numbers and one word.
    pub fn compare(&self, line: &str) -> Option<NearMiss> {
        let (before, after) = (outline(self.before.trim_start()), outline(self.after.trim_end()));
        let line = outline(line) + " ";
        let rest = line.strip_prefix(&before).filter(|_| self.is_known)?.trim();
        if !before.is_empty() && rest.split(' ').next().is_some_and(is_placeholder) {
            return Some(NearMiss::Sure);
        }
        let word = match rest.strip_suffix(after.trim_start()).filter(|_| !after.is_empty()) {
            Some(word) => word.trim(),
            None if before.is_empty() => return None,
            None => rest,
        };
        let is_failure = regex!(
            r"(?i)^(?:err(?:or)?|fail(?:ed|ure)?|timeout|oom|overflow|diverged|invalid|unknown|unavailable|missing|skipped)\b"
        );
        let bare = word.trim_start_matches(['(', '[']);
        let is_prose = bare.starts_with(char::is_alphabetic)
            && !is_failure.is_match(bare)
            && !before.trim_end().ends_with([':', '='])
            && word == rest;
        (!word.contains(' ')).then_some(if is_prose { NearMiss::Possible } else { NearMiss::Sure })
    }
}

/// The text with `0` for each number, and one space for each run of them.
fn outline(text: &str) -> String {
    let mut outline = String::new();
    for character in text.chars() {
        let mark = match character {
            '0'..='9' => '0',
            '.' if outline.ends_with('0') => '0',
            _ if character.is_whitespace() => ' ',
            _ => character,
        };
        if !(matches!(mark, '0' | ' ') && outline.ends_with(mark)) {
            outline.push(mark);
        }
    }
    outline
}
