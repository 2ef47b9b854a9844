//! Lines that would match if they had a number where the value belongs, such as `loss N/A`.

use regex::{Match, regex};

use super::neighbours::Neighbours;
use crate::manifest::units;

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

fn is_failure(text: &str) -> bool {
    regex!(
        r"(?i)^(?:err(?:or)?|fail(?:ed|ure)?|timeout|oom|overflow|diverged|invalid|unknown|unavailable|missing|skipped)\b"
    )
    .is_match(text)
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

    /// What the line has from the value's place on, if it starts as the last good one did.
    fn rest(&self, line: &str) -> Option<String> {
        let line = outline(line) + " ";
        let rest = line.strip_prefix(&outline(self.before.trim_start()));
        Some(rest.filter(|_| self.is_known)?.trim().to_owned())
    }

    /// Whether `took 5 ms` has become `took N/A` or `took OOM`, so that the unit is gone too.
    pub fn lacks_value(&self, line: &str) -> bool {
        self.rest(line)
            .is_some_and(|it| !it.contains(' ') && (is_placeholder(&it) || is_failure(&it)))
    }

    /// Whether `took 5 ms` has become `took 1.2 s`.
    pub fn has_other_unit(&self, line: &str) -> bool {
        let split = |text: &str| {
            Some(regex!(r"^0 ?([\pL/]+)(.*)$").captures(text)?.extract().1.map(str::to_owned))
        };
        let new = self.rest(line).and_then(|rest| split(&rest));
        let old = || split(&outline(&format!("0{}", self.after.trim_end())));
        new.and_then(|new| Some((new, old()?))).is_some_and(|([new, end], [old, old_end])| {
            let is_alike =
                units::convert(1.0, &new, &old).or_else(|| units::invert(1.0, &new, &old));
            new != old && end == old_end && is_alike.is_some()
        })
    }

    /// Whether the line is the last good one again, but for its numbers and one word.
    pub fn compare(&self, line: &str) -> Option<NearMiss> {
        let (before, after) = (outline(self.before.trim_start()), outline(self.after.trim_end()));
        let rest = &*self.rest(line)?;
        if !before.is_empty() && rest.split(' ').next().is_some_and(is_placeholder) {
            return Some(NearMiss::Sure);
        }
        let word = match rest.strip_suffix(after.trim_start()).filter(|_| !after.is_empty()) {
            Some(word) => word.trim(),
            None if before.is_empty() => return None,
            None => rest,
        };
        let bare = word.trim_start_matches(['(', '[']);
        let is_prose = bare.starts_with(char::is_alphabetic)
            && !is_failure(bare)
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
