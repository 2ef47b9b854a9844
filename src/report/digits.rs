//! Writing the values of one metric so that their decimal points line up.

#[derive(Clone, Copy, Default)]
pub struct Digits {
    decimals: usize,
    /// The author chose them, so they hold for every value.
    are_fixed: bool,
}

impl Digits {
    /// Enough decimals for the smallest value, and none that are zero in all.
    pub fn for_values(values: impl Iterator<Item = f64>) -> Self {
        Self::default().widened(values, 4)
    }

    pub fn fixed(decimals: usize) -> Self {
        Self { decimals, are_fixed: true }
    }

    /// With any more decimals that it takes to show these values to `significant` digits.
    pub fn widened(self, values: impl Iterator<Item = f64>, significant: i32) -> Self {
        let needed = |value: f64| {
            let decimals = (significant - 1 - value.abs().log10().floor() as i32).max(0) as usize;
            let text = format!("{value:.decimals$}");
            text.split_once('.').map_or(0, |(_, fraction)| fraction.trim_end_matches('0').len())
        };
        let needs = values.filter(|value| !self.are_fixed && is_ordinary(*value)).map(needed);
        Self { decimals: needs.fold(self.decimals, usize::max), ..self }
    }

    pub fn write(self, value: f64) -> String {
        self.write_with(value, 3)
    }

    /// Two digits of a spread are all that mean anything.
    pub fn write_spread(self, value: f64) -> String {
        self.write_with(value, 1)
    }

    /// `mantissa` is the number of decimals before an exponent.
    fn write_with(self, value: f64, mantissa: usize) -> String {
        if self.are_fixed || is_ordinary(value) || value == 0.0 {
            let text = format!("{value:.*}", self.decimals);
            // What rounds to zero has no sign.
            if text.parse::<f64>() == Ok(0.0) { text.replace('-', "") } else { text }
        } else {
            format!("{value:.mantissa$e}")
        }
    }
}

/// A value that stands alone.
pub fn brief(value: f64) -> String {
    Digits::for_values(std::iter::once(value)).write(value)
}

fn is_ordinary(value: f64) -> bool {
    (1e-4..1e12).contains(&value.abs())
}
