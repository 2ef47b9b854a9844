//! `linspace` and `logspace`.
//!
//! Their values name cases, so they must be the same on every machine. The system's `exp` and `log`
//! are not, so these come from `libm`.

use minijinja::{Error, State};

use super::invalid;

const DIGITS: i32 = 12;
const MOST_VALUES: usize = 100_000;

/// A way to spread numbers from one end to another.
#[derive(Clone, Copy)]
pub enum Spacing {
    Linear,
    Logarithmic,
}

impl Spacing {
    pub fn list(self, state: &State, from: f64, to: f64, count: usize) -> Result<Vec<f64>, Error> {
        if !(1..=MOST_VALUES).contains(&count) {
            return Err(invalid("the count must be from 1 to 100,000"));
        }
        state.consume_fuel(count as u64 * 10)?;
        let steps = (count - 1).max(1) as f64;
        (0..count).map(|step| self.between(from, to, step as f64 / steps)).collect()
    }

    /// The number at a `share` of the way, from 0 to 1. It is rounded, but for the ends.
    pub fn between(self, from: f64, to: f64, share: f64) -> Result<f64, Error> {
        let mix = |from: f64, to: f64| from * (1.0 - share) + to * share;
        if !(from.is_finite() && to.is_finite()) {
            return Err(invalid("the ends must be finite"));
        }
        let number = match self {
            Self::Logarithmic if from <= 0.0 || to <= 0.0 => {
                return Err(invalid("the ends must be above 0: write 1e-4, not its exponent -4"));
            }
            _ if share == 0.0 => from,
            _ if share == 1.0 => to,
            Self::Linear => rounded(mix(from, to), from.abs().max(to.abs())),
            Self::Logarithmic => {
                let number = libm::exp(mix(libm::log(from), libm::log(to)));
                rounded(number, number)
            }
        };
        Ok(number.clamp(from.min(to), from.max(to)))
    }
}

/// To the place of the twelfth digit of `scale`, so that what should be 0 is not 5e-17.
fn rounded(number: f64, scale: f64) -> f64 {
    let exponent = |it: f64| format!("{it:e}").split_once('e')?.1.parse::<i32>().ok();
    let rounded = || {
        let decimals = usize::try_from(DIGITS - 1 - exponent(scale)? + exponent(number)?).ok()?;
        format!("{number:.decimals$e}").parse().ok()
    };
    rounded().unwrap_or(0.0)
}
