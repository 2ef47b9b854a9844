//! One value and its unit, as a JSON string or a CSV cell holds them.

use std::sync::LazyLock;

use regex::{Regex, regex};

use crate::manifest::{Metric, NUMBER, units};
use crate::measure::number;
use crate::measure::output::{Result, clipped};
use crate::measure::values::{Fault, Reading};

/// The value in the metric's unit. `unit` is the one that the output gives it, if any.
pub fn in_unit(metric: &Metric, value: f64, unit: Option<&str>) -> Result<f64> {
    let unit = unit.map(|unit| meant(metric, unit.trim())).or(metric.given_in.as_deref());
    let value = number::finite(value)?;
    let Some((from, to)) = unit.zip(metric.unit.as_deref()) else { return Ok(value) };
    let converted = units::convert(value, from, to).or_else(|| units::invert(value, from, to));
    number::finite(converted.ok_or_else(|| {
        let from = clipped(from);
        format!("'{from}' cannot be converted to {to}\nif it can, say what it is: unit_means = {{ \"{from}\" = \"…\" }}")
    })?)
}

/// What the program means by a unit that it prints.
pub fn meant<'a>(metric: &'a Metric, unit: &'a str) -> &'a str {
    metric.unit_means.get(unit).map_or(unit, String::as_str)
}

/// Reads a number that may have its unit after it. Without one it is in `unit`.
pub fn read(metric: &Metric, text: &str, unit: Option<&str>) -> Reading {
    static WITH_UNIT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"^({NUMBER})\s*([\pL%/][\pL/]*)$")).expect("the pattern is fixed")
    });
    // Python shows a number of NumPy or PyTorch inside its type.
    let wrapped = regex!(r"^(?:tensor|np\.[a-z]+[0-9]+)\(([^,()]+)(?:,.*)?\)$").captures(text);
    let text = wrapped.and_then(|found| found.get(1)).map_or(text, |it| it.as_str()).trim();
    let value = number::parse(text, metric.decimal).and_then(|value| in_unit(metric, value, unit));
    let problem = match value {
        Ok(value) => return Ok(value),
        Err(problem) => problem,
    };
    if !text.contains(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_err() {
        return Err(Fault::Absent(problem));
    }
    let Some((_, [digits, own])) = WITH_UNIT.captures(text).map(|found| found.extract()) else {
        return Err(Fault::Invalid(problem));
    };
    if metric.unit.is_none() && unit != Some(own) {
        let problem = format!(
            "'{}' is not a plain number\nset `unit`, and it is converted to that",
            clipped(text)
        );
        return Err(Fault::Invalid(problem));
    }
    let value = number::parse(digits, metric.decimal);
    value.and_then(|value| in_unit(metric, value, Some(own))).map_err(Fault::Invalid)
}
