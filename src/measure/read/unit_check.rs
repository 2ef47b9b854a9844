//! The word after a value, where the pattern does not take it as the unit.

use regex::regex;

use super::cell::meant;
use super::neighbours::Neighbours;
use crate::manifest::{Metric, units};

#[derive(Default)]
pub struct UnitCheck {
    /// The last word that passed. Most logs have the same one in every line.
    passed: String,
    passed_label: String,
    pub note: Option<String>,
}

impl UnitCheck {
    /// `heading` is the unit that a heading gives.
    pub fn check(
        &mut self,
        metric: &Metric,
        around: &Neighbours,
        heading: Option<&str>,
    ) -> Option<String> {
        let given = heading.filter(|unit| !unit.is_empty()).or(metric.given_in.as_deref());
        let unit = given.or(metric.unit.as_deref());
        if let Some(unit) = unit
            && let Some(word) = around.unit_in_label().filter(|word| *word != self.passed_label)
        {
            let meant = meant(metric, word);
            if units::convert(1.0, meant, unit).is_some_and(|it| it != 1.0)
                && !is_binary(meant, unit)
            {
                return unit_problem(metric, word, Some(unit), true);
            }
            word.clone_into(&mut self.passed_label);
        }
        let word = around.unit().filter(|word| *word != self.passed || heading.is_some())?;
        let is_spelt = around.is_spelt(word);
        // Bytes come whole, so `1.2B` is billions.
        let is_billions = word == "B" && unit.is_none() && around.value.contains('.');
        let word = if is_billions { "billion" } else { word };
        // In `time 12 bytes 4096`, the word is the next label.
        let is_label = |unit| {
            units::contradicts(word, unit)
                && units::convert(1.0, word, unit)
                    .or_else(|| units::invert(1.0, word, unit))
                    .is_none()
                && around.is_before_number(word)
        };
        let is_metres = unit.is_none() && ["m", "m/s"].contains(&word);
        if !is_spelt
            && around.after.starts_with([' ', '\t'])
            && (is_metres || unit.is_some_and(is_label))
        {
            return None;
        }
        if let Some(problem) = unit_problem(metric, word, unit, is_spelt) {
            return Some(problem);
        }
        // Linux always writes kB for KiB.
        if let Some(unit) = unit.filter(|unit| is_binary(meant(metric, word), unit))
            && !is_spelt
            && word != "kB"
        {
            let help = format!(r#"if that is right, set unit_means = {{ "{word}" = "{unit}" }}"#);
            self.note = Some(format!("{word} in the output is taken to mean {unit}; {help}"));
        }
        if unit.is_none() && !is_spelt {
            let help = r"set `unit`, and put \s*(?P<unit>\S+) after the number";
            let ratio = units::convert(1.0, word, &self.passed).filter(|_| !self.passed.is_empty());
            if metric.by.is_empty() && ratio.is_some_and(|ratio| ratio != 1.0) {
                return Some(format!("the values are in {} and in {word}\n{help}", self.passed));
            }
            let is_scaled = units::is_time(word)
                || regex!(r"^[kKMGT](?:i?B|bit|ops|FLOP|\w+/)|^B/").is_match(word);
            if is_scaled && metric.better.is_some() {
                let problem =
                    "the unit after the value is not read, so a change of it would go unseen";
                self.note = Some(format!("{problem}; {help}"));
            }
        }
        word.clone_into(&mut self.passed);
        None
    }
}

/// Many programs write MB for MiB, which a manifest's author may know.
fn is_binary(word: &str, unit: &str) -> bool {
    unit.contains("iB") && word.replace('k', "K") == unit.replacen("iB", "B", 1)
}

/// Why a value that is followed by `word` cannot be taken to be in `unit`.
fn unit_problem(metric: &Metric, word: &str, unit: Option<&str>, is_spelt: bool) -> Option<String> {
    let meant = meant(metric, word);
    let help = match (unit, is_spelt) {
        (None, _) => {
            r#"to convert it, put (?P<unit>\S*) after the number, and set `unit`; that may be """#
        }
        (Some(_), false) => r"to convert it, put \s*(?P<unit>\S+) after the number",
        (Some(_), true) => &format!(r#"to convert it, set given_in = "{word}""#),
    };
    if let Some(unit) = unit.filter(|unit| !unit.is_empty() && units::contradicts(meant, unit)) {
        return (!is_binary(meant, unit))
            .then(|| format!("the value is in {word}, not in {unit}\n{help}"));
    }
    let prefix = regex!(r"^(?:([kKMGTP]i?|[munµμ])(?:/.*)?|thousand|(?:m|b|tr)illion|bn)$")
        .captures(meant)?;
    let is_in_unit = unit.is_some_and(|unit| match prefix.get(1).map(|it| it.as_str()) {
        Some("m") => unit == meant || unit.starts_with("min"),
        Some("k" | "K") => unit.starts_with(['k', 'K']),
        prefix => unit.starts_with(prefix.unwrap_or(meant)),
    });
    (!is_spelt && !is_in_unit).then(|| format!("the suffix '{word}' would be dropped\n{help}"))
}
