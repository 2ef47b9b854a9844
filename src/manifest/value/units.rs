//! Conversion between units of one kind: `ms` and `s`, `MiB` and `GB`, `MB/s` and `GB/s`.

const TIME: &str = "s";
const DATA: &str = "B";

/// The spellings of each prefix, and its size.
const LARGE: [(&[&str], Size); 12] = [
    (&["Ki", "kibi"], Size::of(1 << 10)),
    (&["Mi", "mebi"], Size::of(1 << 20)),
    (&["Gi", "gibi"], Size::of(1 << 30)),
    (&["Ti", "tebi"], Size::of(1 << 40)),
    (&["Pi", "pebi"], Size::of(1 << 50)),
    (&["Ei", "exbi"], Size::of(1 << 60)),
    (&["k", "K", "kilo"], Size::tens(3)),
    (&["M", "mega"], Size::tens(6)),
    (&["G", "giga"], Size::tens(9)),
    (&["T", "tera"], Size::tens(12)),
    (&["P", "peta"], Size::tens(15)),
    (&["E", "exa"], Size::tens(18)),
];
const SMALL: [(&[&str], Size); 5] = [
    (&["m", "milli"], Size::tens(-3)),
    (&["u", "\u{b5}", "\u{3bc}", "micro"], Size::tens(-6)),
    (&["n", "nano"], Size::tens(-9)),
    (&["p", "pico"], Size::tens(-12)),
    (&["f", "femto"], Size::tens(-15)),
];

/// The exact ratio `times / over × 10^tens`.
#[derive(Clone, Copy)]
struct Size {
    times: u128,
    over: u128,
    tens: i32,
}

impl Size {
    const ONE: Self = Self::of(1);

    const fn of(times: u128) -> Self {
        Self { times, over: 1, tens: 0 }
    }

    const fn tens(tens: i32) -> Self {
        Self { tens, ..Self::ONE }
    }

    fn per(self, other: Self) -> Option<Self> {
        let (times, over) =
            (self.times.checked_mul(other.over)?, self.over.checked_mul(other.times)?);
        Some(Self { times, over, tens: self.tens - other.tens })
    }

    /// Scales the decimal digits of `value` and rounds once, so that 0.3 s is just 300 ms.
    fn scale(self, value: f64) -> f64 {
        let exactly = || {
            let text = format!("{:e}", value.abs());
            let (digits, exponent) = text.split_once('e')?;
            let digits = digits.replace('.', "");
            let product = digits.parse::<u128>().ok()?.checked_mul(self.times)?;
            let room = 37u32.checked_sub(product.checked_ilog10()?)?;
            let quotient = product * 10u128.pow(room) / self.over;
            let tens = exponent.parse::<i32>().ok()? + self.tens + 1 - digits.len() as i32;
            format!("{quotient}e{}", tens - room as i32).parse::<f64>().ok()
        };
        let roughly = || value * (self.times as f64 / self.over as f64) * 10f64.powi(self.tens);
        exactly().unwrap_or_else(roughly).copysign(value)
    }
}

/// `value`, given in `from`, in the unit `to`; `None` if they measure different things.
pub fn convert(value: f64, from: &str, to: &str) -> Option<f64> {
    if from == to {
        return Some(value);
    }
    let ((from, from_per), (to, to_per)) = (parts(from), parts(to));
    let per = match (from_per, to_per) {
        (Some(from), Some(to)) => ratio(from, to)?,
        (None, None) => Size::ONE,
        // `4.83k` leaves all but its prefix unsaid.
        (None, Some(_)) if bare(from).is_some() => Size::ONE,
        // `ns/op` is a time, and `B/op` a size.
        (Some(per), None) | (None, Some(per)) if singular(per) == "op" => Size::ONE,
        _ => return None,
    };
    Some(ratio(from, to)?.per(per)?.scale(value))
}

/// The value in `to`, if one of the units is the other upside down, as `s/it` is to `it/s`.
pub fn invert(value: f64, from: &str, to: &str) -> Option<f64> {
    let (above, below) = parts(from);
    parts(to).1?;
    convert(1.0 / value, &format!("{}/{above}", below?), to)
}

pub fn is_time(unit: &str) -> bool {
    let (above, below) = parts(unit);
    known(above).is_some_and(|(kind, _)| kind == TIME) && !below.is_some_and(is_time)
}

/// Whether a number that is followed by `word` is surely not in `unit`. Most words are no units
/// that xrun knows, and contradict nothing.
pub fn contradicts(word: &str, unit: &str) -> bool {
    let is_known = |unit: &str| unit == "%" || known(unit).is_some();
    let differ = |a, b| match ratio(a, b) {
        Some(ratio) => ratio.scale(1.0) != 1.0,
        None => (is_known(a) && is_known(b)) || differ_in_prefix(a, b),
    };
    let ((above, below), (wanted_above, wanted_below)) = (parts(word), parts(unit));
    differ(above, wanted_above)
        || below.zip(wanted_below).is_some_and(|(a, b)| differ(a, b))
        || (below.is_some_and(is_time) && is_time(unit))
        || (below.is_some() && is_time(word) && wanted_below.is_some_and(is_time))
}

/// Small letters leave open what `gb` or `mflops` is, but it is no `MB` and no `GFLOP`.
fn differ_in_prefix(a: &str, b: &str) -> bool {
    let split = |unit: &str| {
        let unit = unit.to_lowercase();
        let found = regex::regex!(r"^([kmgtp])i?(b|flop)s?$").captures(&unit)?;
        Some(found.extract().1.map(str::to_owned))
    };
    split(a).zip(split(b)).is_some_and(|([a, base], [b, other])| base == other && a != b)
}

/// What stands above and below the stroke of a rate.
fn parts(unit: &str) -> (&str, Option<&str>) {
    let unit = unit.trim();
    match unit.split_once('/').or_else(|| unit.split_once(" per ")) {
        Some((above, below)) => (above.trim(), Some(below.trim())),
        None if unit.ends_with("bps") || unit.ends_with("Bps") => {
            (&unit[..unit.len() - 2], Some(TIME))
        }
        None if unit.to_ascii_lowercase().ends_with("flops") => (unit, Some(TIME)),
        None => (unit, None),
    }
}

/// How many `to` there are in one `from`. Neither is a rate.
fn ratio(from: &str, to: &str) -> Option<Size> {
    let wanted = readings(to);
    let same_kind = readings(from)
        .into_iter()
        .find_map(|(kind, size)| size.per(wanted.iter().find(|(other, _)| *other == kind)?.1));
    // A bare prefix multiplies a count, unless the count's own name may start with a prefix.
    let is_count = known(to).is_none()
        && to.starts_with(char::is_alphabetic)
        && prefixes(to, &LARGE).count() == 1;
    same_kind.or_else(|| bare(from).filter(|_| is_count))
}

/// The size of a prefix that stands alone.
fn bare(unit: &str) -> Option<Size> {
    prefixes(unit, &LARGE).find_map(|(rest, size)| rest.is_empty().then_some(size))
}

/// Every way to read a unit as a base unit and a size in that.
fn readings(unit: &str) -> Vec<(String, Size)> {
    if let Some((kind, size)) = known(unit) {
        return vec![(kind.to_owned(), size)];
    }
    // `mb` and `mflops` are megas in small letters, if they are anything.
    let is_divisible = |base: &str| known(base).is_none() && singular(base) != "flop";
    let small = prefixes(unit, &SMALL).skip(1).filter(|(base, _)| is_divisible(base));
    let large = prefixes(unit, &LARGE).filter(|(base, _)| known(base).is_none());
    large.chain(small).map(|(base, size)| (singular(base), size)).collect()
}

/// The unit itself, and then what is left of it after each prefix that it starts with.
fn prefixes<'a>(
    unit: &'a str,
    table: &'static [(&[&str], Size)],
) -> impl Iterator<Item = (&'a str, Size)> {
    let spellings = table.iter().flat_map(|(names, size)| names.iter().map(|name| (*name, *size)));
    let rests = spellings.filter_map(move |(name, size)| Some((unit.strip_prefix(name)?, size)));
    std::iter::once((unit, Size::ONE)).chain(rests)
}

/// A word loses its capitals and its plural. In a symbol such as `mHz`, capitals matter.
fn singular(base: &str) -> String {
    let is_word = base.len() > 2
        && (!base.contains(char::is_lowercase) || !base.chars().skip(1).any(char::is_uppercase));
    let word = if is_word { base.to_lowercase() } else { base.to_owned() };
    match word.strip_suffix('s').filter(|stem| stem.len() > 1).unwrap_or(&word) {
        "it" | "iter" | "iteration" | "operation" => "op",
        word => word,
    }
    .to_owned()
}

/// A time or an amount of data.
fn known(unit: &str) -> Option<(&'static str, Size)> {
    let word = if unit.chars().count() > 2 { unit.to_lowercase() } else { unit.to_owned() };
    let seconds = match word.as_str() {
        "min" | "mins" | "minute" | "minutes" => Some(Size::of(60)),
        "h" | "hr" | "hrs" | "hour" | "hours" => Some(Size::of(3600)),
        "d" | "day" | "days" => Some(Size::of(86_400)),
        word => prefixes(word, &SMALL).find_map(|(base, size)| {
            ["s", "sec", "secs", "second", "seconds"].contains(&base).then_some(size)
        }),
    };
    let data = || {
        prefixes(unit, &LARGE).find_map(|(base, size)| match (base, singular(base).as_str()) {
            ("B", _) | (_, "byte") => Some(size),
            // In small letters it is as often bytes as bits.
            ("b", _) if unit == "kb" => None,
            ("b", _) | (_, "bit") => size.per(Size::of(8)),
            _ => None,
        })
    };
    seconds.map(|size| (TIME, size)).or_else(|| data().map(|size| (DATA, size)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    const DECIMAL: [(&str, i32); 6] =
        [("ps", -12), ("nsec", -9), ("µs", -6), ("μs", -6), ("ms", -3), ("Seconds", 0)];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_decimal_prefix_only_moves_the_point(
            digits in r"-?[0-9]{1,7}\.[0-9]{1,7}",
            (from, from_tens) in select(&DECIMAL[..]),
            (to, to_tens) in select(&DECIMAL[..]),
        ) {
            let moved = format!("{digits}e{}", from_tens - to_tens).parse().ok();
            prop_assert_eq!(convert(digits.parse().unwrap(), from, to), moved);
        }

        #[test]
        fn a_value_comes_back_unchanged_from_a_smaller_unit(
            digits in r"[0-9]{1,3}\.[0-9]{1,3}",
            (large, small) in select(&[("days", "ms"), ("h", "min"), ("GiB", "kB"), ("MB/s", "Mbps"), ("ops/ms", "op/hr")][..]),
        ) {
            let value = digits.parse().unwrap();
            prop_assert_eq!(convert(convert(value, large, small).unwrap(), small, large), Some(value));
        }
    }
}
