//! The random functions of `[sample]`.
//!
//! Stored runs and baselines know a case by its draws, so these must never change.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use minijinja::{Error, Value};
use sha2::{Digest, Sha256};

use super::spacing::Spacing;
use super::{Scope, invalid};

/// The random numbers of one param in one draw. They depend on no other param and no other draw.
pub struct Draw {
    key: String,
    calls: AtomicU64,
}

impl Draw {
    pub const FUNCTIONS: [&str; 4] = ["uniform", "loguniform", "randint", "choice"];

    /// Gives `scope` the functions.
    pub fn offer(scope: &mut Scope, seed: usize, param: &str, number: usize) {
        let draw = Arc::new(Self { key: format!("{seed}/{param}/{number}"), calls: 0.into() });
        let [a, b, c, d] = [(); 4].map(|()| draw.clone());
        let functions = [
            Value::from_function(move |low, high| a.number(Spacing::Linear, low, high)),
            Value::from_function(move |low, high| b.number(Spacing::Logarithmic, low, high)),
            Value::from_function(move |low, high| c.integer(low, high)),
            Value::from_function(move |items| d.choice(items)),
        ];
        scope.functions.extend(Self::FUNCTIONS.into_iter().zip(functions));
    }

    fn bits(&self) -> u64 {
        let call = self.calls.fetch_add(1, Ordering::Relaxed);
        let hash = Sha256::digest(format!("{}/{call}", self.key));
        u64::from_be_bytes(std::array::from_fn(|index| hash[index]))
    }

    fn number(&self, spacing: Spacing, low: f64, high: f64) -> Result<f64, Error> {
        in_order(low, high)?;
        spacing.between(low, high, (self.bits() >> 11) as f64 / (1u64 << 53) as f64)
    }

    /// Both ends are included.
    fn integer(&self, low: i64, high: i64) -> Result<i64, Error> {
        in_order(low, high)?;
        let offset = (u128::from(self.bits()) * (u128::from(high.abs_diff(low)) + 1)) >> 64;
        Ok(low.wrapping_add_unsigned(offset as u64))
    }

    fn choice(&self, items: Value) -> Result<Value, Error> {
        let count = items.len().filter(|count| *count > 0 && items.as_str().is_none());
        let count = count.ok_or_else(|| invalid("choice takes a list of one or more values"))?;
        let index = self.integer(0, count as i64 - 1)?;
        Ok(items.try_iter()?.nth(index as usize).unwrap_or_default())
    }
}

fn in_order<T: PartialOrd>(low: T, high: T) -> Result<(), Error> {
    if low <= high { Ok(()) } else { Err(invalid("the lower end comes first")) }
}
