//! Numbers as programs print them.

use regex::regex;
use serde_json::Value;

use super::output::{Result, clipped};
use crate::manifest::Decimal;

/// Reads a number, and refuses one whose commas could mean two things.
pub fn parse(text: &str, decimal: Option<Decimal>) -> Result<f64> {
    if decimal != Some(Decimal::Comma)
        && let Ok(number) = text.parse()
    {
        return Ok(number);
    }
    let trimmed = text.trim().trim_end_matches('.');
    let is_spaced = regex!(r"^[-+−]?[1-9][0-9]{0,2}(?:\p{Zs}[0-9]{3})+(?:[.,][0-9]+)?$");
    let is_filler = |c: char| c == '_' || (c.is_whitespace() && is_spaced.is_match(trimmed));
    let plain = trimmed.replace(is_filler, "").replace('−', "-").replace(['d', 'D'], "e");
    let (point, separator) = if decimal == Some(Decimal::Comma) { (',', '.') } else { ('.', ',') };
    let whole =
        plain.split([point, 'e', 'E']).next().unwrap_or_default().trim_start_matches(['+', '-']);
    let groups = Vec::from_iter(whole.split(separator));
    let is_grouped = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups[1..].iter().all(|group| group.len() == 3);
    let separators = plain.matches(separator).count();
    let is_clear = separators == 0
        || (is_grouped
            && separators == groups.len() - 1
            && (decimal.is_some() || separators > 1 || plain.contains(point)));
    let why = match (plain.replace(separator, "").replace(point, ".").parse(), decimal) {
        (Ok(number), _) if is_clear => return Ok(number),
        (Ok(_), None) => {
            r#"is ambiguous: set decimal = "," if the comma starts the fraction, or decimal = "." if it groups thousands"#
        }
        (Ok(_), Some(_)) => &format!(r#"is not a number with decimal = "{point}""#),
        (Err(_), None) if parse(text, Some(Decimal::Comma)).is_ok() => r#"needs decimal = ",""#,
        (Err(_), _) if is_joined(text) => {
            "is not one number: to read a part, write what stands beside it into the pattern"
        }
        (Err(_), _) => "is not a number",
    };
    Err(format!("'{}' {why}", clipped(text)))
}

fn is_joined(text: &str) -> bool {
    text.ends_with(|c: char| c.is_ascii_digit()) && text.contains([':', '\'', '’', 'h', 'm', 'x'])
}

/// The text of a group as formulas and reports see it: a number, if it is one.
pub fn typed(text: &str) -> Value {
    let fraction = || serde_json::Number::from_f64(text.parse().ok()?).map(Value::Number);
    text.parse::<i64>().ok().map(Value::from).or_else(fraction).unwrap_or_else(|| text.into())
}

/// How messages tell of a NaN or an infinity.
pub const NOT_FINITE: &str = "not finite";

pub fn finite(number: f64) -> Result<f64> {
    if number.is_finite() { Ok(number) } else { Err(format!("{number} is {NOT_FINITE}")) }
}

/// The middle of one or more values.
pub fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_grouped_number_reads_the_same_in_both_conventions(thousands in 1u32..1000, units in 0u32..1000, cents in 0u32..100) {
            let expected = format!("{thousands}{units:03}.{cents:02}").parse().unwrap();
            prop_assert_eq!(parse(&format!("{thousands},{units:03}.{cents:02}"), None), Ok(expected));
            prop_assert_eq!(parse(&format!("{thousands}.{units:03},{cents:02}"), Some(Decimal::Comma)), Ok(expected));
        }

        #[test]
        fn thousands_may_be_set_apart_by_any_space(thousands in 1u32..1000, units in 0u32..1000, space in r"\p{Zs}") {
            prop_assert_eq!(parse(&format!("−{thousands}{space}{units:03}"), None), Ok(-f64::from(thousands * 1000 + units)));
        }

        #[test]
        fn a_lone_comma_is_never_guessed_at(text in "-?[0-9]{1,4},[0-9]{1,4}") {
            prop_assert!(parse(&text, None).unwrap_err().contains("decimal"));
        }
    }
}
