//! Activation functions without calls or branches, so that loops over them become vector code.

/// `e^x` to about one unit in the last place, with `x` limited to where the result is a normal number.
#[inline(always)]
pub fn bounded_exp(x: f32) -> f32 {
    const BOUND: f32 = 87.0;
    /// Adding 1.5 × 2²³ rounds to a whole number, and leaves that number in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    /// ln 2 in two parts, the first so short that its multiples are exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];

    let x = x.clamp(-BOUND, BOUND);
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let power = rounded - ROUNDER;
    let rest = x - power * LN_2[0] - power * LN_2[1];
    let factorials = [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0];
    let series =
        factorials.iter().fold(1.0 / 5040.0, |sum, factorial| sum * rest + 1.0 / factorial);
    series * f32::from_bits(rounded.to_bits().wrapping_add(127) << 23)
}

#[inline(always)]
pub fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + bounded_exp(-x))
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    // Near zero the closed form cancels, so the series takes over.
    let terms = [-17.0 / 315.0, 2.0 / 15.0, -1.0 / 3.0, 1.0];
    let series = x * terms.iter().fold(62.0 / 2835.0, |sum, term| sum * (x * x) + term);
    let closed = (1.0 - 2.0 / (bounded_exp(2.0 * x.abs()) + 1.0)).copysign(x);
    if x.abs() < 0.3 { series } else { closed }
}

#[inline(always)]
pub fn erf(x: f32) -> f32 {
    // Formula 7.1.26 of Abramowitz and Stegun, whose error is absolute, and Taylor's series near zero.
    let t = 1.0 / (1.0 + 0.327_591_1 * x.abs());
    let terms = [-1.453_152, 1.421_413_8, -0.284_496_72, 0.254_829_6];
    let tail = t * terms.iter().fold(1.061_405_4, |sum, term| sum * t + term);
    let closed = (1.0 - tail * bounded_exp(-x * x)).copysign(x);
    let terms = [9360.0, -1320.0, 216.0, -42.0, 10.0, -3.0, 1.0];
    let series = terms.iter().fold(-1.0 / 75600.0, |sum, divisor| sum * (x * x) + 1.0 / divisor);
    if x.abs() < 0.8 { series * x * std::f32::consts::FRAC_2_SQRT_PI } else { closed }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn they_are_right_to_a_few_units_in_the_last_place_and_keep_nan() {
        for x in (-80_000..80_000).map(|step| step as f32 / 1000.0).chain([1e-20, -1e-7]) {
            let precise = f64::from(x);
            let pairs = [
                (sigmoid(x), 1.0 / (1.0 + (-precise).exp())),
                (tanh(x), precise.tanh()),
                (erf(x), libm::erf(precise)),
            ];
            for (seen, expected) in pairs {
                assert!((f64::from(seen) - expected).abs() <= 5e-7 * expected.abs(), "at {x}");
            }
        }
        assert!(sigmoid(f32::NAN).is_nan() && tanh(f32::NAN).is_nan() && erf(f32::NAN).is_nan());
        assert_eq!([sigmoid(f32::INFINITY), tanh(f32::NEG_INFINITY)], [1.0, -1.0]);
    }
}
