//! A map's steps as the CUDA source that `expression.cu` runs on packs.

use std::collections::BTreeSet;
use std::fmt::Write;

use crate::cuda::kernels::spec::type_name;
use crate::device::DType;
use crate::kernel::{Binary, Integer, Map, Reduction, Scalar, Step, Unary};

/// What the code needs to know of an input.
#[derive(Clone, Copy)]
pub struct Input {
    pub is_half: bool,
    /// Whether it changes from row to row.
    pub varies: bool,
}

/// The macros of `expression.cu`.
pub struct Code {
    pub hoist: String,
    /// The steps that are the same in every row, and that the others use.
    pub hoisted: Vec<usize>,
    pub expression: String,
}

/// `rounded` is a step whose value is rounded to a 16-bit type.
pub fn code(map: &Map, inputs: &[Input], rounded: Option<(usize, DType)>) -> Code {
    // The rounding of a 16-bit input dwarfs the errors of `approximate.cu`.
    let is_coarse = downstream(map, |step| matches!(step, Step::Load(it) if inputs[it].is_half));
    let varies = downstream(map, |step| match step {
        Step::Load(input) => inputs[input].varies,
        Step::Row(..) => true,
        Step::Constant(_) | Step::Integer(_) | Step::Unary(..) | Step::Binary(..) => false,
    });
    // A quotient that is a little short of a whole number would round down to another.
    let rounds_down = |step: &Step| matches!(step, Step::Unary(Unary::Floor | Unary::ToInteger, _));
    let divides_exactly = map.steps.iter().any(rounds_down);

    let varying = map.steps.iter().zip(&varies).filter(|&(_, &varies)| varies);
    let used = varying.flat_map(|(step, _)| step.sources());
    let used = used.chain(map.results.iter().map(|result| result.step));
    let hoisted = Vec::from_iter(BTreeSet::from_iter(used.filter(|&step| !varies[step])));

    let (mut hoist, mut expression) = (String::new(), String::new());
    for (index, &step) in map.steps.iter().enumerate() {
        let is_exact = divides_exactly && matches!(step, Step::Binary(Binary::Divide, ..));
        let part = if varies[index] { &mut expression } else { &mut hoist };
        *part += &statement(index, step, is_coarse[index] && !is_exact);
        if let Some((_, dtype)) = rounded.filter(|&(step, _)| step == index) {
            let _ = write!(part, "v{index} = rounded<{}>(v{index}); ", type_name(dtype));
        }
        if let Ok(slot) = hoisted.binary_search(&index) {
            let _ = write!(hoist, "hoisted[{slot}] = v{index}; ");
            let _ = write!(expression, "const Pack v{index} = hoisted[{slot}]; ");
        }
    }
    for (index, result) in map.results.iter().enumerate() {
        let _ = write!(expression, "out[{index}] = v{}; ", result.step);
    }
    Code { hoist, hoisted, expression }
}

/// Whether each step is one of these, or depends on one.
pub fn downstream(map: &Map, is_start: impl Fn(Step) -> bool) -> Vec<bool> {
    let mut is_reached: Vec<bool> = Vec::new();
    for &step in &map.steps {
        is_reached.push(is_start(step) || step.sources().any(|source| is_reached[source]));
    }
    is_reached
}

fn statement(index: usize, step: Step, may_approximate: bool) -> String {
    let lane = |step: usize| format!("v{step}.lane[l]");
    let each = |value: String| format!("; FOR_LANES(l) {} = {value}", lane(index));
    let value = match step {
        Step::Load(input) => format!(" = in[{input}]"),
        Step::Constant(value) => each(literal(value)),
        Step::Integer(value) => each(format!("__uint_as_float({value:#x}u)")),
        Step::Unary(op, x) => each(match approximation(op).filter(|_| may_approximate) {
            Some(function) => format!("{function}({})", lane(x)),
            None => unary(op, &lane(x)),
        }),
        Step::Binary(Binary::Divide, a, b) if may_approximate => {
            each(format!("approximate_quotient({}, {})", lane(a), lane(b)))
        }
        Step::Binary(op, a, b) => each(binary(op, &lane(a), &lane(b))),
        Step::Row(reduction, x) => {
            format!(" = along_row<{}, {index}>(v{x}, active())", reduction == Reduction::Sum)
        }
    };
    format!("Pack v{index}{value}; ")
}

fn approximation(op: Unary) -> Option<&'static str> {
    let functions = [
        (Unary::Exp, "approximate_exp"),
        (Unary::Sigmoid, "approximate_sigmoid"),
        (Unary::Tanh, "approximate_tanh"),
        (Unary::Erf, "approximate_erf"),
    ];
    functions.into_iter().find_map(|(exact, name)| (exact == op).then_some(name))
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
