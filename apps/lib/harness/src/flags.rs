//! What clap does not read by itself.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::time::Duration;

use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;

/// The command line, with a second dash on those long flags that an original program spells with one.
pub fn with_two_dashes(flags: &[&str]) -> impl Iterator<Item = OsString> {
    std::env::args_os().map(|word| {
        let flag = word.as_encoded_bytes().split(|&byte| byte == b'=').next();
        let has_one_dash = flags.iter().any(|known| flag == Some(known.as_bytes()));
        if has_one_dash { OsString::from_iter(["-".into(), word]) } else { word }
    })
}

/// Reads a time in seconds.
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or("expected a number of seconds, such as 0 or 2.5")
}

/// Reads a learning rate.
pub fn rate(text: &str) -> Result<f32, &'static str> {
    let rate = text.parse().ok().filter(|rate: &f32| rate.is_finite() && *rate >= 0.0);
    rate.ok_or("expected a number, 0 or more, such as 0.001")
}

/// Reads a count, which clap can bound only if its type has a fixed width.
pub fn within(range: RangeInclusive<usize>) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(*range.start() as u64..=*range.end() as u64)
}

/// Reads a number from `low` to `high`.
pub fn between(low: f64, high: f64) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| (low..=high).contains(number));
        number.ok_or_else(|| format!("expected a number from {low} to {high}"))
    }
}

/// A flag's value as it is typed.
pub fn spelling(choice: impl ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}
