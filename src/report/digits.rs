//! Writing the values of one metric so that their decimal points line up.

const SIGNIFICANT_DIGITS: i32 = 4;

#[derive(Clone, Copy)]
pub struct Digits {
    decimals: usize,
}

impl Digits {
    /// Enough decimals for the smallest value, and none that are zero in all.
    pub fn for_values(values: impl Iterator<Item = f64>) -> Self {
        let needed = |value: f64| {
            let decimals =
                (SIGNIFICANT_DIGITS - 1 - value.abs().log10().floor() as i32).max(0) as usize;
            let text = format!("{value:.decimals$}");
            text.split_once('.').map_or(0, |(_, fraction)| fraction.trim_end_matches('0').len())
        };
        Self { decimals: values.filter(|value| is_ordinary(*value)).map(needed).max().unwrap_or(0) }
    }

    pub fn write(self, value: f64) -> String {
        if is_ordinary(value) || value == 0.0 {
            format!("{value:.*}", self.decimals)
        } else {
            format!("{value:.3e}")
        }
    }
}

fn is_ordinary(value: f64) -> bool {
    (1e-4..1e12).contains(&value.abs())
}
