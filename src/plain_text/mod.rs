//! A line of output as patterns see it.

mod control;
pub mod csv;
mod screen;

use self::screen::Screen;

pub const BACKSPACE: u8 = 0x08;
pub const ESCAPE: u8 = 0x1b;
pub const BOM: &str = "\u{feff}";
/// No line of cleaned text is this, so it can stand between two texts.
pub const DIVIDER: &str = "\r";

/// Adds the line as a terminal would show it, without colours, byte order mark or invalid UTF-8.
pub fn push_line(raw: &[u8], cleaned: &mut String) {
    Cleaner::new(Redraws::Applied).push(raw, true, cleaned);
}

/// Whether NaN stands in it as a word, and not in a name such as `check-nan` or `nan.txt`.
pub fn holds_nan(text: &str) -> bool {
    let nan = regex::regex!(
        r"(?:^|[^[:word:]/.-]|(?:^|[^[:alpha:]-])-)(?:nan|NaN|NAN)(?:$|[^[:word:]/.-]|\.(?:$|\s))"
    );
    nan.is_match(text)
}

/// What becomes of backspaces, and of escapes that move the cursor along a line or erase in it.
#[derive(Clone, Copy, PartialEq)]
pub enum Redraws {
    Applied,
    /// As in the golden files of the first release, which hold all that was drawn.
    Ignored,
}

pub struct Cleaner {
    redraws: Redraws,
    /// The end of a redrawn line, which its next piece may still change.
    screen: Option<Screen>,
    pub has_redrawn: bool,
}

impl Cleaner {
    pub fn new(redraws: Redraws) -> Self {
        Self { redraws, screen: None, has_redrawn: false }
    }

    pub fn holds_text(&self) -> bool {
        self.screen.is_some()
    }

    /// Takes no more than one line, so that an escape sequence which never ends swallows only that.
    pub fn push(&mut self, raw: &[u8], ends_line: bool, cleaned: &mut String) {
        let line = str::from_utf8(raw).map_or_else(|_| String::from_utf8_lossy(raw), Into::into);
        let line = line.trim_start_matches(BOM);
        if self.redraws == Redraws::Applied && (self.holds_text() || control::redraws(line)) {
            self.has_redrawn = true;
            let mut screen = self.screen.take().unwrap_or_default();
            screen.draw(line, cleaned);
            match ends_line {
                true => screen.finish(cleaned),
                false => self.screen = Some(screen.without_settled_text(cleaned)),
            }
        } else if raw.contains(&ESCAPE) {
            cleaned.extend(anstream::adapter::strip_str(line));
        } else {
            cleaned.push_str(line);
        }
    }
}
