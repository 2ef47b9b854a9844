//! A line of output as patterns see it.

pub const ESCAPE: u8 = 0x1b;
pub const BOM: &str = "\u{feff}";

/// Adds the line without its ANSI escapes, byte order mark or invalid UTF-8. It takes one line at
/// a time, so that an escape sequence which never ends swallows no more than that.
pub fn push_line(raw: &[u8], cleaned: &mut String) {
    let line = str::from_utf8(raw).map_or_else(|_| String::from_utf8_lossy(raw), Into::into);
    let line = line.trim_start_matches(BOM);
    if raw.contains(&ESCAPE) {
        cleaned.extend(anstream::adapter::strip_str(line));
    } else {
        cleaned.push_str(line);
    }
}
