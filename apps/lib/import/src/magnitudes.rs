//! How large a program's integers can grow. PyTorch's have 64 bits and the engine's fewer, so inputs are
//! limited to what cannot overflow on the way.

use xrun_pt2::{Argument, ScalarType, TensorId};

use crate::error::{Refusals, Unsupported};
use crate::ops::{View, integers};
use crate::program::{Instruction, Op, Program};
use crate::value::identity;
use crate::{Input, WHOLE_NUMBERS};

/// The arguments whose numbers an op may put in its result.
const NUMBERS: &str = "self other value fill_value s min max low high";

/// The most that an input's integer may be, if it is not the number of a row or a class.
pub fn input_limit(
    program: &Program,
    inputs: &[(TensorId, &Input)],
    refusals: &mut Refusals,
) -> i64 {
    let mut bounds = vec![0.0; program.tensors.len()];
    for leaf in program.leaves.iter().filter(|leaf| !program.tensors[leaf.tensor].dtype.is_float())
    {
        let numbers = program.numbers(leaf, &identity(program.tensors[leaf.tensor].shape.len()));
        bounds[leaf.tensor] = numbers.into_iter().map(|it| f64::from(it.abs())).fold(0.0, f64::max);
    }
    for limit in (1..32).rev().map(|bits| (1i64 << bits) - 1) {
        inputs
            .iter()
            .for_each(|&(tensor, input)| bounds[tensor] = input.bound(limit as u64) as f64);
        match first_overflow(program, &mut bounds) {
            None => return limit,
            Some(last) if limit == 1 => {
                let why = "its integers may be too large: arithmetic is exact to 2^31, and other ops to 2^24";
                refusals.add(&last.node, Unsupported(why.into()));
            }
            Some(_) => {}
        }
    }
    1
}

fn first_overflow<'p>(program: &'p Program, bounds: &mut [f64]) -> Option<&'p Instruction> {
    let is_integer = |tensor: &TensorId| !program.tensors[*tensor].dtype.is_float();
    program.instructions.iter().find(|instruction| {
        let is_exact = match instruction.op {
            Op::View(View::Slice { step, .. }) => step == 1,
            Op::View(_) => true,
            _ => integers::exact(&program.arguments(&instruction.node)).is_some(),
        };
        let bound = bound(program, instruction, bounds);
        let read =
            instruction.operands().filter(is_integer).map(|it| bounds[it]).fold(0.0, f64::max);
        instruction.node.results.iter().filter(|it| is_integer(it)).any(|&result| {
            let dtype = program.tensors[result].dtype;
            bounds[result] = if dtype == ScalarType::Bool { 1.0 } else { bound };
            let stays_exact =
                is_exact && program.outputs.iter().all(|&(_, output)| output != result);
            let [most_read, most] = [is_exact, stays_exact]
                .map(|it| if it { i32::MAX as f64 } else { WHOLE_NUMBERS as f64 });
            let overflows = read > most_read || bounds[result] > most;
            if let Some(count) = integers::period(dtype) {
                bounds[result] = (count - 1).into();
            }
            overflows
        })
    })
}

/// Nothing is known of an integer that is made from a float.
fn bound(program: &Program, instruction: &Instruction, bounds: &[f64]) -> f64 {
    let of = |argument: &Argument| match *argument {
        Argument::Int(int) => int.unsigned_abs() as f64,
        _ => argument.tensors().map(|tensor| bounds[tensor]).fold(0.0, f64::max),
    };
    let [a, b] = [0, 1].map(|at| instruction.node.arguments.get(at).map_or(0.0, |(_, it)| of(it)));
    let first = instruction.operands().next().map(|tensor| &program.tensors[tensor]);
    let longest = first.and_then(|it| it.shape.iter().max()).map_or(1.0, |&length| length as f64);
    let result = &program.tensors[instruction.node.results[0]];
    let accumulates = instruction.argument("accumulate") == Some(&Argument::Bool(true));
    match () {
        _ if instruction.calls("add sub subtract rsub") => {
            (a + b) * instruction.argument("alpha").map_or(1.0, of)
        }
        _ if instruction.calls("mul multiply") => a * b,
        _ if instruction.calls("bitwise_or bitwise_xor __or __ior __xor __ixor") => {
            (a.max(b) + 1.0).log2().ceil().exp2() - 1.0
        }
        _ if instruction.calls("diff") => a * instruction.argument("n").map_or(1.0, of).exp2(),
        _ if instruction.calls("scatter_add index_add") || accumulates => {
            let last = instruction.operands().last();
            a + last.map_or(0.0, |it| bounds[it] * program.tensors[it].elements() as f64)
        }
        _ if instruction.calls("square") => a * a,
        _ if instruction.calls("pow") => a.powf(b),
        _ if instruction.calls("remainder fmod") => b,
        _ if instruction.calls("matmul mm bmm") => a * b * longest,
        _ if instruction.calls("cumsum") => a * longest,
        _ if instruction.calls("sum count_nonzero") => {
            a.max(1.0) * first.map_or(1, |it| it.elements() / result.elements()) as f64
        }
        _ if instruction.calls("argmax argmin argsort max min sort topk") => a.max(longest),
        _ if instruction.calls("arange") => a + instruction.argument("end").map_or(0.0, of),
        _ => {
            let numbers = NUMBERS.split(' ').filter_map(|name| instruction.argument(name)).map(of);
            instruction.operands().map(|tensor| bounds[tensor]).chain(numbers).fold(1.0, f64::max)
        }
    }
}
