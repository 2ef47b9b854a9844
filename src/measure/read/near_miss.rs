//! Lines that would match if they had a number where the value belongs, such as `loss N/A`.

use regex::regex;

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
        if rest.split(' ').next().is_some_and(is_placeholder) {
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
        let is_prose = word.starts_with(char::is_alphabetic)
            && word.trim_end_matches(['.', ':', '!']).chars().all(char::is_alphabetic)
            && !is_failure.is_match(word)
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
