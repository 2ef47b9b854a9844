//! Arithmetic on whole tiles, as plain loops. They are inlined into a function that is compiled
//! for each instruction set, where the compiler turns them into vector code.

use crate::device::{Binary, Reduction, Unary};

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
        Unary::Rsqrt => each(out, x, |x| x.sqrt().recip()),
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
    }
}

pub fn identity(reduction: Reduction) -> f32 {
    match reduction {
        Reduction::Sum => 0.0,
        Reduction::Max => f32::NEG_INFINITY,
    }
}

/// Combines `values` into `totals`, element by element.
#[inline(always)]
pub fn combine(reduction: Reduction, totals: &mut [f32], values: &[f32]) {
    let pairs = totals.iter_mut().zip(values);
    match reduction {
        Reduction::Sum => pairs.for_each(|(total, value)| *total += value),
        Reduction::Max => pairs.for_each(|(total, &value)| *total = total.max(value)),
    }
}

/// Combines all rows of `values` into `totals`, which is one row long. Folding the rows in half
/// again and again keeps the vectors long and the rounding error small.
#[inline(always)]
pub fn fold(reduction: Reduction, totals: &mut [f32], values: &[f32], spare: &mut [f32]) {
    let width = totals.len();
    let mut rows = values.len() / width;
    if width >= 64 || rows <= 4 {
        for row in values.chunks_exact(width) {
            combine(reduction, totals, row);
        }
        return;
    }
    rows = rows.div_ceil(2);
    let (front, back) = values.split_at(rows * width);
    spare[..front.len()].copy_from_slice(front);
    combine(reduction, spare, back);
    while rows > 1 {
        let (front, back) = spare[..rows * width].split_at_mut(rows.div_ceil(2) * width);
        combine(reduction, front, back);
        rows = rows.div_ceil(2);
    }
    combine(reduction, totals, spare);
}
