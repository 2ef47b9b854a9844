//! Which words are units, and of what.

use regex::regex;

use super::vocabulary::identifier;
use crate::manifest::units;

pub fn is_time(unit: &str) -> bool {
    // In `3d` and `30 fs`, nobody means days or femtoseconds.
    units::is_time(unit) && !unit.contains('/') && !["d", "fs"].contains(&unit)
}

pub fn is_size(unit: &str) -> bool {
    !unit.contains('/') && units::convert(1.0, unit, "B").is_some()
}

/// The time or the memory that one item takes.
pub fn is_cost_per_item(unit: &str) -> bool {
    let is_cost =
        |(cost, item)| (is_time(cost) && !is_time(item)) || (is_size(cost) && item == "op");
    unit.split_once('/').is_some_and(is_cost)
}

pub fn is_rate(unit: &str) -> bool {
    match unit.rsplit_once('/') {
        // `K/sec` does not say of what, and it may be of faults.
        Some((what, per)) => is_time(per) && !is_time(what) && !["K", "M", "G"].contains(&what),
        None => regex!(r"^(?i:[kmgtp]?(?:flops|fps|[qrt]ps|iops|bps))$").is_match(unit),
    }
}

pub fn is_unit(word: &str) -> bool {
    let numerator = word.split('/').next().unwrap_or(word);
    ["%", "x", "×", "W", "J", "kJ", "dB", "MHz", "GHz"].contains(&word)
        || is_time(numerator)
        || is_size(numerator)
        || is_rate(word)
}

/// The same for all the units that convert to each other.
pub fn dimension(unit: Option<&str>) -> String {
    let part = |part| match part {
        _ if is_time(part) => "s",
        _ if is_size(part) => "B",
        _ => part,
    };
    Vec::from_iter(unit.unwrap_or_default().split('/').map(part)).join("/")
}

/// The `± 0.2` of `3.1 ± 0.2 ms`.
pub const SPREAD: &str = r"\s*[±+]\S*\s*[\d.]+";

/// The length of the spread that `text` starts with, if any.
pub fn spread(text: &str) -> usize {
    regex!(r"^\s*(?:±|\+/?-)(?:\(\S*\))?\s*[\d.]+").find(text).map_or(0, |spread| spread.end())
}

/// A unit as it is printed after a number.
#[derive(Clone)]
pub struct Suffix {
    pub unit: String,
    /// Programs choose between `ms` and `s` as they go, so this captures whichever is printed.
    pub pattern: String,
    pub length: usize,
}

impl Suffix {
    /// The unit that `text` starts with.
    pub fn of(text: &str) -> Option<Self> {
        let found = regex!(r"^( ?\[?)(%|×|(\pL+|#)(?:(?: ?/ ?| per )\pL+)*\b)").captures(text)?;
        let printed = match found.get(3).map(|first| first.as_str()) {
            Some(time) if is_time(time) && found[2].contains(' ') => time,
            _ => &found[2],
        };
        let (unit, length) =
            (printed.replace(" per ", "/").replace(' ', ""), found[1].len() + printed.len());
        // In `step 3 min: 0.1`, the word is the next label.
        let after = &text[length..];
        if !is_unit(&unit) || after.starts_with('=') || (unit == "min" && after.starts_with(':')) {
            return None;
        }
        let gap = if found[1].ends_with('[') { r" ?\[" } else { " ?" };
        Some(Self { pattern: format!("{gap}{}", any_prefix(printed)), unit, length })
    }

    /// The same, with any spread before it.
    pub fn past_spread(text: &str) -> Option<Self> {
        let Self { unit, pattern, length } = Self::of(&text[spread(text)..])?;
        let lead = if spread(text) > 0 { SPREAD } else { "" };
        Some(Self { unit, pattern: format!("{lead}{pattern}"), length: spread(text) + length })
    }
}

/// A pattern for a unit, which captures it if it can have another prefix.
fn any_prefix(unit: &str) -> String {
    let scaled = |prefixes, base: &str| format!(r"(?P<unit>{prefixes}{base})\b");
    if let Some(time) = regex!(r"^[pnuµμm]?(s|secs?)(/\pL+)?$").captures(unit) {
        scaled("[pnuµμm]?", &unit[time.get(1).map_or(0, |base| base.start())..])
    } else if let Some(size) =
        regex!(r"^(?:[kKMGT]i?)?((?:B|[bB]ytes|bits?)(?:/\pL+)?)$").captures(unit)
    {
        scaled("[kKMGT]?i?", &size[1])
    } else if unit.ends_with(char::is_alphabetic) {
        format!(r"{unit}\b")
    } else {
        unit.to_owned()
    }
}

/// The unit in the brackets of `Latency (ms)` or `Name (time in us)`.
pub fn in_brackets(label: &str) -> Option<&str> {
    let notes = regex!(r"[(\[] *(?:\pL+ in )?([\pL%/]+)[)\]]").captures_iter(label);
    notes.filter_map(|note| Some(note.get(1)?.as_str())).find(|note| is_unit(note))
}

/// The unit of a label such as `Latency (ms)`, `latency_ms` or `images/sec`.
pub fn in_label(label: &str) -> Option<&str> {
    let last = label.rsplit(' ').next().filter(|word| word.contains('/') || *word == "%");
    in_brackets(label).or(last.filter(|word| is_unit(word))).or_else(|| {
        let name = identifier(label);
        let (rest, end) = name.rsplit_once('_').or((name.len() > 1).then_some(("", &name)))?;
        let known = "ns us ms s usec msec sec seconds kB MB GB MiB GiB bytes".split(' ');
        let unit = known.into_iter().find(|unit| unit.eq_ignore_ascii_case(end))?;
        // `tokens_sec` and `mb_s` are rates.
        let is_per =
            rest.ends_with("per") || (rest.ends_with(['s', 'b']) && ["s", "sec"].contains(&unit));
        (!is_per).then_some(unit)
    })
}
