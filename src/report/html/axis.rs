//! From values to places in a chart, with round ticks.

use crate::report::digits::Digits;

pub struct Axis {
    low: f64,
    high: f64,
    is_log: bool,
    /// Where `low` and `high` are drawn.
    pixels: [f64; 2],
    ticks: Vec<f64>,
}

pub fn extent(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
}

impl Axis {
    /// From one round number to another.
    pub fn linear(values: impl Iterator<Item = f64>, pixels: [f64; 2]) -> Self {
        let (mut low, mut high) = extent(values);
        if high - low <= high.abs() * 1e-9 {
            (low, high) = if high == 0.0 { (0.0, 1.0) } else { (low.min(0.0), high.max(0.0)) };
        }
        let rough = high / 5.0 - low / 5.0;
        let power = 10_f64.powf(rough.log10().floor());
        let step =
            [1.0, 2.0, 5.0].into_iter().find(|step| step * power >= rough).unwrap_or(10.0) * power;
        let (first, last) = ((low / step).floor(), (high / step).ceil());
        let ticks =
            (0..=((last - first) as usize).min(10)).map(|index| (first + index as f64) * step);
        Self { low: first * step, high: last * step, is_log: false, pixels, ticks: ticks.collect() }
    }

    /// For results: logarithmic if they span three orders of magnitude.
    pub fn for_results(values: &[f64], pixels: [f64; 2]) -> Self {
        let (low, high) = extent(values.iter().copied());
        if low <= 0.0 || high < low * 1000.0 {
            return Self::linear(values.iter().copied(), pixels);
        }
        let (first, last) = (low.log10().floor() as i32, high.log10().ceil() as i32);
        let powers = (first..=last).step_by((last - first) as usize / 7 + 1);
        let ticks = powers.map(|power| 10_f64.powi(power)).collect();
        Self { low: 10_f64.powi(first), high: 10_f64.powi(last), is_log: true, pixels, ticks }
    }

    /// For a param's sorted, distinct values: logarithmic if they grow by factors, not by steps.
    pub fn for_param(values: &[f64], pixels: [f64; 2]) -> Self {
        let (low, high) = (values[0], values[values.len() - 1]);
        let middle = values[(values.len() - 1) / 2];
        if low <= 0.0 || high < low * 8.0 || middle > high / 3.0 || values.len() < 3 {
            let axis = Self::linear(values.iter().copied(), pixels);
            let is_even = values.windows(2).all(|pair| pair[1] - pair[0] >= (high - low) / 8.0);
            return if is_even { Self { low, high, ticks: values.to_vec(), ..axis } } else { axis };
        }
        let mut axis = Self { low, high, is_log: true, pixels, ticks: Vec::new() };
        for &value in values {
            if axis.ticks.last().is_none_or(|last| axis.at(value) - axis.at(*last) > 52.0) {
                axis.ticks.push(value);
            }
        }
        axis
    }

    pub fn at(&self, value: f64) -> f64 {
        let scale = |value: f64| if self.is_log { value.ln() } else { value };
        let fraction =
            (scale(value.max(self.low)) - scale(self.low)) / (scale(self.high) - scale(self.low));
        self.pixels[0] + fraction * (self.pixels[1] - self.pixels[0])
    }

    /// The place and the text of each.
    pub fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        self.ticks.iter().map(|&tick| {
            let text = if tick != 0.0 && !(1e-4..1e8).contains(&tick.abs()) {
                format!("{tick:.2e}").replace(".00e", "e")
            } else {
                Digits::default().widened(std::iter::once(tick), 7).write(tick + 0.0)
            };
            (self.at(tick), text)
        })
    }

    /// To follow the axis's name.
    pub fn remark(&self) -> &'static str {
        if self.is_log { " (log scale)" } else { "" }
    }
}
