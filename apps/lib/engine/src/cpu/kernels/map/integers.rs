//! Functions of i32s, as `code.rs` gives them to the GPU.

use crate::kernel::Integer;

#[inline(always)]
pub fn apply(function: Integer, a: i32, b: i32) -> i32 {
    let quotient = || if b == 0 { 0 } else { a.wrapping_div(b) };
    let rest = || a.checked_rem(b).unwrap_or(0);
    // Whether rounding towards zero has rounded up.
    let is_above = || rest() != 0 && (a < 0) != (b < 0);
    match function {
        Integer::Add => a.wrapping_add(b),
        Integer::Subtract => a.wrapping_sub(b),
        Integer::Multiply => a.wrapping_mul(b),
        Integer::Divide => quotient(),
        Integer::FloorDivide => quotient() - i32::from(is_above()),
        Integer::Remainder => rest() + if is_above() { b } else { 0 },
        Integer::Maximum => a.max(b),
        Integer::Minimum => a.min(b),
        Integer::Less => (a < b).into(),
        Integer::Equal => (a == b).into(),
        Integer::And => a & b,
        Integer::Or => a | b,
        Integer::Xor => a ^ b,
    }
}
