//! From values to places in a chart, with round ticks.

use super::figure::width;

/// The room that the text of a tick needs along a level axis.
const TICK_ROOM: f64 = 48.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Scale {
    Linear,
    /// A linear one that includes zero.
    FromZero,
    /// It is given positive values only.
    Log,
    /// Logarithmic where the values call for it, and otherwise linear.
    Fitting,
}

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
    /// Three orders of magnitude call for a logarithm.
    pub fn for_results(values: impl Iterator<Item = f64>, scale: Scale, pixels: [f64; 2]) -> Self {
        let (low, high) = extent(values.filter(|value| scale != Scale::Log || *value > 0.0));
        match scale {
            Scale::Log => Self::log(low, high, pixels),
            Scale::Fitting if low > 0.0 && high >= low * 1000.0 => Self::log(low, high, pixels),
            Scale::FromZero => Self::linear(low.min(0.0), high.max(0.0), pixels),
            Scale::Linear | Scale::Fitting => Self::linear(low, high, pixels),
        }
    }

    /// For a param's values, which are the ticks if they are few. Values that grow by factors, not
    /// by steps, call for a logarithm.
    pub fn for_param(mut values: Vec<f64>, scale: Scale, pixels: [f64; 2]) -> Self {
        values.sort_by(f64::total_cmp);
        values.dedup();
        let (low, high) = (values[0], values[values.len() - 1]);
        let middle = values[(values.len() - 1) / 2];
        let grows = low > 0.0 && high >= low * 8.0 && middle <= high / 3.0 && values.len() >= 3;
        let scale = match scale {
            Scale::Fitting if grows => Scale::Log,
            Scale::Fitting => Scale::Linear,
            chosen => chosen,
        };
        let round = Self::for_results(values.iter().copied(), scale, pixels);
        if scale == Scale::FromZero || high - low <= high.abs() * 1e-9 {
            return round;
        }
        let mut axis = Self { low, high, ticks: Vec::new(), ..round };
        let gaps = values.windows(2).map(|pair| axis.at(pair[1]) - axis.at(pair[0]));
        let (narrowest, widest) = extent(gaps);
        if narrowest >= TICK_ROOM || (axis.is_log && widest < narrowest * 1.1) {
            axis.ticks =
                values.into_iter().step_by((TICK_ROOM / narrowest).ceil() as usize).collect();
        } else {
            // Steps that start at 1 look best on an axis that starts at 0.
            if round.at(low) - pixels[0] < TICK_ROOM / 3.0 {
                axis.low = round.low;
            }
            axis.ticks =
                round.ticks.iter().copied().filter(|it| (axis.low..=high).contains(it)).collect();
        }
        if axis.ticks.len() < 3 && narrowest < TICK_ROOM { round } else { axis }
    }

    fn linear(mut low: f64, mut high: f64, pixels: [f64; 2]) -> Self {
        if high - low <= high.abs() * 1e-9 {
            (low, high) = if high == 0.0 { (0.0, 1.0) } else { (low.min(0.0), high.max(0.0)) };
        }
        let rough = (high / 5.0 - low / 5.0).max(1e-300);
        let power = 10_f64.powf(rough.log10().floor());
        let step =
            [1.0, 2.0, 5.0].into_iter().find(|step| step * power >= rough).unwrap_or(10.0) * power;
        let (first, last) = ((low / step).floor(), (high / step).ceil());
        let ticks = (0..=((last - first) as usize).min(10)).map(|it| (first + it as f64) * step);
        Self::over(ticks.collect(), false, pixels)
    }

    /// With ticks at powers of ten, and between them if there are few.
    fn log(low: f64, high: f64, pixels: [f64; 2]) -> Self {
        let (low, high) =
            if high <= low * 1.000_001 { (low / 2.0, high * 2.0) } else { (low, high) };
        // Its first tick may be rounded down to zero.
        let narrow = (high < low * 4.0).then(|| Self::linear(low, high, pixels));
        if let Some(narrow) = narrow.filter(|it| it.low > 0.0) {
            return Self { is_log: true, ..narrow };
        }
        let (first, last) = (low.log10().floor() as i32, high.log10().ceil() as i32);
        let factors: &[u8] = if high < low * 300.0 { &[1, 2, 5] } else { &[1] };
        let stride = (last - first) / 8 + 1;
        let powers = (first..last + stride).step_by(stride as usize);
        let ticks = powers.flat_map(|power| factors.iter().map(move |it| format!("{it}e{power}")));
        let mut ticks = Vec::from_iter(ticks.flat_map(|tick| tick.parse::<f64>()));
        ticks.truncate(ticks.partition_point(|tick| *tick < high) + 1);
        ticks.drain(..ticks.partition_point(|tick| *tick <= low).saturating_sub(1));
        let mut axis = Self::over(ticks, true, pixels);
        if factors.len() == 1 && last - first > 3 {
            // A whole power of ten may be too much room to leave empty.
            (axis.low, axis.high) = (axis.low.max(low / 2.0), axis.high.min(high * 2.0));
            axis.ticks.retain(|tick| (axis.low..=axis.high).contains(tick));
        }
        axis
    }

    fn over(mut ticks: Vec<f64>, is_log: bool, pixels: [f64; 2]) -> Self {
        let least = if is_log { f64::MIN_POSITIVE } else { f64::MIN };
        ticks.iter_mut().for_each(|tick| *tick = tick.clamp(least, f64::MAX) + 0.0);
        Self { low: ticks[0], high: ticks[ticks.len() - 1], is_log, pixels, ticks }
    }

    /// What lies outside is drawn at the edge.
    pub fn at(&self, value: f64) -> f64 {
        self.place(value.max(self.low).min(self.high))
    }

    fn place(&self, value: f64) -> f64 {
        // Halves, so that a difference cannot overflow.
        let scale = |value: f64| if self.is_log { value.ln() } else { value / 2.0 };
        let reach = (scale(self.high) - scale(self.low)).max(f64::MIN_POSITIVE);
        self.pixels[0]
            + (scale(value) - scale(self.low)) / reach * (self.pixels[1] - self.pixels[0])
    }

    /// The place and the text of each, which has just the digits that the place shows.
    pub fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        self.ticks.iter().map(|&tick| {
            let rounded = (2..17).flat_map(|digits| format!("{tick:.digits$e}").parse::<f64>());
            let mut alike = rounded.filter(|it| (self.place(*it) - self.place(tick)).abs() < 0.2);
            let is_count = tick.fract() == 0.0 && tick.abs() < 1e7;
            let shown = alike.next().filter(|_| !is_count).unwrap_or(tick);
            let least = if self.is_log && self.low < 1e-4 { 1e-3 } else { 1e-4 };
            let is_plain = is_count || (least..1e7).contains(&shown.abs());
            (self.at(tick), if is_plain { shown.to_string() } else { format!("{shown:e}") })
        })
    }

    /// The same side by side, without the texts that would run into the one before.
    pub fn level_ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let mut taken = f64::MIN;
        self.ticks().map(move |(x, text)| {
            let half = width(&text) / 2.0;
            if x - half < taken {
                return (x, String::new());
            }
            taken = x + half + 2.0;
            (x, text)
        })
    }

    pub fn named(&self, name: &str) -> String {
        if self.is_log { format!("{name}, log scale") } else { name.to_owned() }
    }
}
