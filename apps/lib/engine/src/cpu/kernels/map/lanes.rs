//! Arithmetic on whole tiles, as plain loops. They are inlined into a function that is compiled
//! for each instruction set, where the compiler turns them into vector code.

use super::curves::{erf, sigmoid, tanh};
use super::integers;
use crate::cpu::rows::{for_blocks, update};
use crate::kernel::{Binary, Reduction, Unary};

#[inline(always)]
fn each(out: &mut [f32], x: &[f32], function: impl Fn(f32) -> f32) {
    for (out, &x) in out.iter_mut().zip(x) {
        *out = function(x);
    }
}

#[inline(always)]
fn each_pair(out: &mut [f32], a: &[f32], b: &[f32], function: impl Fn(f32, f32) -> f32) {
    for (out, (&a, &b)) in out.iter_mut().zip(a.iter().zip(b)) {
        *out = function(a, b);
    }
}

#[inline(always)]
pub fn unary(function: Unary, out: &mut [f32], x: &[f32]) {
    match function {
        Unary::Copy => out.copy_from_slice(x),
        Unary::Negate => each(out, x, |x| -x),
        Unary::Exp => each(out, x, f32::exp),
        Unary::Log => each(out, x, f32::ln),
        Unary::Sqrt => each(out, x, f32::sqrt),
        Unary::Rsqrt => each(out, x, |x| x.sqrt().recip()),
        Unary::Sigmoid => each(out, x, sigmoid),
        Unary::Tanh => each(out, x, tanh),
        Unary::Erf => each(out, x, erf),
        Unary::Abs => each(out, x, f32::abs),
        Unary::Sin => each(out, x, f32::sin),
        Unary::Cos => each(out, x, f32::cos),
        Unary::Floor => each(out, x, f32::floor),
        Unary::ToInteger => each(out, x, |x| f32::from_bits((x as i32).cast_unsigned())),
        Unary::FromInteger => each(out, x, |x| x.to_bits().cast_signed() as f32),
        Unary::Softplus => each(out, x, |x| x.max(0.0) + (-x.abs()).exp().ln_1p()),
        Unary::Clamp(low, high) => each(out, x, |x| {
            let x = if x < low.0 { low.0 } else { x };
            if x > high.0 { high.0 } else { x }
        }),
        Unary::Between(low, high) => each(out, x, |x| f32::from((low.0 < x) & (x < high.0))),
    }
}

#[inline(always)]
pub fn binary(function: Binary, out: &mut [f32], a: &[f32], b: &[f32]) {
    match function {
        Binary::Add => each_pair(out, a, b, |a, b| a + b),
        Binary::Subtract => each_pair(out, a, b, |a, b| a - b),
        Binary::Multiply => each_pair(out, a, b, |a, b| a * b),
        Binary::Divide => each_pair(out, a, b, |a, b| a / b),
        Binary::Equal => each_pair(out, a, b, |a, b| f32::from(a == b)),
        Binary::When => each_pair(out, a, b, |a, b| if b != 0.0 { a } else { 0.0 }),
        Binary::Less => each_pair(out, a, b, |a, b| f32::from(a < b)),
        Binary::Maximum => each_pair(out, a, b, |a, b| if (a > b) | a.is_nan() { a } else { b }),
        Binary::Minimum => each_pair(out, a, b, |a, b| if (a < b) | a.is_nan() { a } else { b }),
        Binary::Power => each_pair(out, a, b, f32::powf),
        Binary::Integer(function) => each_pair(out, a, b, |a, b| {
            let [a, b] = [a, b].map(|bits| bits.to_bits().cast_signed());
            f32::from_bits(integers::apply(function, a, b).cast_unsigned())
        }),
        Binary::Noise => each_pair(out, a, b, noise),
    }
}

#[inline(always)]
pub fn from_bf16(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

/// Rounds to the nearest, and to even. `half` does the same with branches.
#[inline(always)]
pub fn to_bf16(x: f32) -> u16 {
    let bits = x.to_bits();
    let rounded = bits.wrapping_add(0x7fff).wrapping_add(bits >> 16 & 1);
    (if x.is_nan() { bits | 1 << 22 } else { rounded } >> 16) as u16
}

/// As in `noise.cu`.
#[inline(always)]
pub fn noise(a: f32, b: f32) -> f32 {
    // Whole numbers differ in their high bits, which a product alone would not carry downwards.
    let spread = |bits: u32, factor: u32| (bits ^ bits >> 15).wrapping_mul(factor);
    let mixed = spread(a.to_bits(), 0x9e37_79b1).wrapping_add(b.to_bits()).wrapping_add(1);
    let bits = spread(spread(spread(mixed, 0x85eb_ca6b), 0xc2b2_ae35), 0x27d4_eb2f);
    (bits >> 8) as f32 / (1 << 24) as f32
}

/// Sets each element to the combination of its row.
#[inline(always)]
pub fn rows(reduction: Reduction, out: &mut [f32], x: &[f32], columns: usize) {
    for (out, row) in out.chunks_mut(columns).zip(x.chunks(columns)) {
        let mut total = [identity(reduction)];
        fold(reduction, &mut total, row);
        out.fill(total[0]);
    }
}

pub fn identity(reduction: Reduction) -> f32 {
    match reduction {
        Reduction::Sum => 0.0,
        Reduction::Max => f32::NEG_INFINITY,
    }
}

/// Combines all rows of `values` into `totals`, which is one row long.
#[inline(always)]
pub fn fold(reduction: Reduction, totals: &mut [f32], values: &[f32]) {
    match reduction {
        Reduction::Sum => fold_with(totals, values, identity(reduction), |a, b| a + b),
        Reduction::Max => fold_with(totals, values, identity(reduction), f32::max),
    }
}

#[inline(always)]
fn fold_with(
    totals: &mut [f32],
    values: &[f32],
    identity: f32,
    combine: impl Fn(f32, f32) -> f32 + Copy,
) {
    if let [total] = totals {
        let (blocks, rest) = values.as_chunks::<16>();
        let mut lanes = [identity; 16];
        for block in blocks {
            update(&mut lanes, block, combine);
        }
        *total = combine(*total, lanes.iter().chain(rest).copied().fold(identity, combine));
        return;
    }
    let rows = values.chunks_exact(totals.len());
    for_blocks!(totals.len(), |start, WIDTH| {
        let mut lanes = [identity; WIDTH];
        for row in rows.clone() {
            update(&mut lanes, &row[start..], combine);
        }
        update(&mut totals[start..][..WIDTH], &lanes, combine);
    });
}
