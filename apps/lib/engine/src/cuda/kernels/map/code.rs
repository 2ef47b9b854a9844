//! A map's steps as the CUDA source that `expression.cu` runs on packs.

use std::fmt::Write;

use crate::cuda::kernels::spec::type_name;
use crate::device::DType;
use crate::kernel::{Binary, Integer, Map, Reduction, Scalar, Step, Unary};

pub fn code(map: &Map, rounded: Option<(usize, DType)>) -> String {
    let lane = |step: usize| format!("v{step}.lane[l]");
    let mut code = String::new();
    for (index, step) in map.steps.iter().enumerate() {
        let each = |value: String| format!("; FOR_LANES(l) {} = {value}", lane(index));
        let value = match *step {
            Step::Load(input) => format!(" = in[{input}]"),
            Step::Constant(value) => each(literal(value)),
            Step::Integer(value) => each(format!("__uint_as_float({value:#x}u)")),
            Step::Unary(op, x) => each(unary(op, &lane(x))),
            Step::Binary(op, a, b) => each(binary(op, &lane(a), &lane(b))),
            Step::Row(reduction, x) => {
                format!(" = along_row<{}, {index}>(v{x}, active())", reduction == Reduction::Sum)
            }
        };
        let _ = write!(code, "Pack v{index}{value}; ");
        if let Some((_, dtype)) = rounded.filter(|&(step, _)| step == index) {
            let _ = write!(code, "v{index} = rounded<{}>(v{index}); ", type_name(dtype));
        }
    }
    for (index, result) in map.results.iter().enumerate() {
        let _ = write!(code, "out[{index}] = v{}; ", result.step);
    }
    code
}

fn literal(value: Scalar) -> String {
    format!("__uint_as_float({:#x}u)", value.to_bits())
}

fn unary(op: Unary, x: &str) -> String {
    match op {
        Unary::Copy => x.into(),
        Unary::Negate => format!("-{x}"),
        Unary::Exp => format!("expf({x})"),
        Unary::Log => format!("logf({x})"),
        Unary::Sqrt => format!("sqrtf({x})"),
        Unary::Rsqrt => format!("rsqrtf({x})"),
        Unary::Sigmoid => format!("1.0f / (1.0f + expf(-{x}))"),
        Unary::Tanh => format!("tanhf({x})"),
        Unary::Erf => format!("erff({x})"),
        Unary::Abs => format!("fabsf({x})"),
        Unary::Sin => format!("sinf({x})"),
        Unary::Cos => format!("cosf({x})"),
        Unary::Floor => format!("floorf({x})"),
        Unary::ToInteger => format!("__int_as_float(__float2int_rz({x}))"),
        Unary::FromInteger => format!("float(__float_as_int({x}))"),
        Unary::Softplus => format!("fmaxf({x}, 0.0f) + log1pf(expf(-fabsf({x})))"),
        Unary::Clamp(low, high) => format!("clamp({x}, {}, {})", literal(low), literal(high)),
        Unary::Between(low, high) => format!("{x} > {} && {x} < {}", literal(low), literal(high)),
    }
}

fn binary(op: Binary, a: &str, b: &str) -> String {
    match op {
        Binary::Add => format!("{a} + {b}"),
        Binary::Subtract => format!("{a} - {b}"),
        Binary::Multiply => format!("{a} * {b}"),
        Binary::Divide => format!("{a} / {b}"),
        Binary::Equal => format!("{a} == {b}"),
        Binary::When => format!("{b} != 0.0f ? {a} : 0.0f"),
        Binary::Less => format!("{a} < {b}"),
        Binary::Maximum => format!("{a} > {b} || {a} != {a} ? {a} : {b}"),
        Binary::Minimum => format!("{a} < {b} || {a} != {a} ? {a} : {b}"),
        Binary::Power => format!("powf({a}, {b})"),
        Binary::Noise => format!("noise({a}, {b})"),
        Binary::Integer(op) => {
            let operands = format!("__float_as_int({a}), __float_as_int({b})");
            format!(
                "__int_as_float([](int a, int b) -> int {{ return {}; }}({operands}))",
                integer(op)
            )
        }
    }
}

/// Of the ints `a` and `b`. Unsigned arithmetic wraps around, where signed would be undefined.
fn integer(op: Integer) -> String {
    let guarded =
        |negated: &str, usual: &str| format!("b == 0 ? 0 : b == -1 ? {negated} : {usual}");
    // Whether rounding towards zero has rounded up.
    let is_above = "(a % b != 0 && (a < 0) != (b < 0))";
    match op {
        Integer::Add => "unsigned(a) + unsigned(b)".into(),
        Integer::Subtract => "unsigned(a) - unsigned(b)".into(),
        Integer::Multiply => "unsigned(a) * unsigned(b)".into(),
        Integer::Divide => guarded("int(0u - a)", "a / b"),
        Integer::FloorDivide => guarded("int(0u - a)", &format!("a / b - {is_above}")),
        Integer::Remainder => guarded("0", &format!("a % b + ({is_above} ? b : 0)")),
        Integer::Maximum => "max(a, b)".into(),
        Integer::Minimum => "min(a, b)".into(),
        Integer::Less => "a < b".into(),
        Integer::Equal => "a == b".into(),
        Integer::And => "a & b".into(),
        Integer::Or => "a | b".into(),
        Integer::Xor => "a ^ b".into(),
    }
}
