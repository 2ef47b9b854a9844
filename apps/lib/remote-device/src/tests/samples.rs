//! Small kernels of every operation, and calls of every kind.

use std::borrow::Cow;

use xrun_engine::device::{
    Action, Address, Buffer, Command, DType, Event, KernelId, KernelLaunch, Recording, Stream, View,
};
use xrun_engine::kernel::{
    Attention, AttentionPass, Binary, ConvPass, Convolution, FlashAttention, FusedEpilogue,
    GroupedConvolution, Kernel, Map, MapResult, Math, Matmul, Operation, Recurrence, Reduction,
    Sliding, Step, Unary, Window,
};

use crate::message::{Call, Query, Request, arguments, encode};

/// The room for each of a sample kernel's operands.
const OPERAND_BYTES: usize = 1024;

fn kernel(operation: Operation, inputs: &[&[usize]], outputs: &[&[usize]]) -> Kernel {
    let views = |all: &[&[usize]]| all.iter().map(|shape| View::dense(DType::F32, shape)).collect();
    Kernel { operation, inputs: views(inputs), outputs: views(outputs) }
}

fn map(steps: Vec<Step>, reduction: Option<Reduction>, shape: &[usize]) -> Kernel {
    let results = vec![MapResult { step: steps.len() - 1, reduction }];
    let mut kernel = kernel(Operation::Map(Map { steps, results }), &[shape], &[shape]);
    if reduction.is_some() {
        kernel.outputs[0].strides[0] = 0;
    }
    kernel
}

/// Adds one to a single f32.
pub fn increment() -> Kernel {
    let steps = vec![Step::Load(0), Step::Constant(1.0.into()), Step::Binary(Binary::Add, 0, 1)];
    map(steps, None, &[1])
}

/// Kernels that the CPU runs.
pub fn kernels() -> Vec<Kernel> {
    use {Binary::*, Unary::*};
    let (low, high) = ((-1.0).into(), 2.0.into());
    let (clamp, between) = (Clamp(low, high), Between(low, high));
    let unary = [Copy, Negate, Exp, Log, Sqrt, Rsqrt, Sigmoid, Tanh, Softplus, clamp, between, Erf];
    let binary = [Add, Subtract, Multiply, Divide, Equal].map(|op| Step::Binary(op, 1, 2));
    let steps = [&[Step::Load(0)][..], &unary.map(|op| Step::Unary(op, 0)), &binary].concat();

    let (math, window) = (Math { tf32: false, tuned: true }, Window::square(3).stride(2));
    let matmul = Operation::Product(Matmul { bias: true, addend: false, relu: true, math });
    let matmul = kernel(matmul, &[&[2, 3], &[3, 4], &[4]], &[&[2, 4]]);
    let second = map(steps.clone(), Some(Reduction::Sum), &[2, 4]);
    let (x, w, y): (&[_], &[_], &[_]) = (&[1, 4, 4, 2], &[2, 3, 3, 2], &[1, 2, 2, 2]);
    let convolution =
        |pass, depthwise| Operation::Convolution(Convolution { pass, window, depthwise, math });
    let mut pool = kernel(Operation::MaxPool(window), &[x], &[y, y]);
    let mut unpool = kernel(Operation::MaxPoolGradient(window), &[y, y], &[x]);
    (pool.outputs[1].dtype, unpool.inputs[1].dtype) = (DType::U8, DType::U8);
    let mut largest = map(steps, Some(Reduction::Max), &[3, 5]);
    largest.inputs[0].dtype = DType::I32;
    let attention = Operation::Attention(Attention { heads: 2, limited: true, math });
    vec![
        increment(),
        largest,
        FusedEpilogue { first: matmul.clone(), second, fed: 0, keeps_result: true }.kernel(),
        matmul,
        kernel(convolution(ConvPass::Forward, true), &[x, &[2, 3, 3, 1]], &[y]),
        kernel(convolution(ConvPass::InputGradient, false), &[y, w], &[x]),
        kernel(convolution(ConvPass::WeightGradient, false), &[x, y], &[w]),
        pool,
        unpool,
        kernel(Operation::Gather, &[&[5, 3], &[2]], &[&[2, 3]]),
        kernel(Operation::Scatter, &[&[2, 1, 3], &[1]], &[&[2, 5, 3]]),
        kernel(attention, &[&[1, 2, 4], &[1, 3, 4], &[1, 3, 4], &[1, 2]], &[&[1, 2, 4]]),
    ]
}

/// As [`kernels`], for the operations that the first servers of this version do not know.
pub fn later_kernels() -> Vec<Kernel> {
    use {AttentionPass::*, Binary::*, Unary::*};
    let unary = [Abs, Sin, Cos, Floor, ToInteger, FromInteger].map(|op| Step::Unary(op, 0));
    let [quotient, rest] =
        [xrun_engine::Integer::FloorDivide, xrun_engine::Integer::Remainder].map(Binary::Integer);
    let binary = [Less, Maximum, Minimum, Power, quotient, rest].map(|op| Step::Binary(op, 0, 1));
    let steps = [&[Step::Load(0), Step::Integer(-1)][..], &unary, &binary].concat();

    let math = Math { tf32: false, tuned: true };
    let sliding = Sliding::new([1, 2], [1, 1], [1, 2], [[0, 0], [1, 1]]);
    let grouped =
        |pass| Operation::GroupedConvolution(GroupedConvolution::new(pass, sliding, 2, math));
    let (x, w): (&[_], &[_]) = (&[1, 3, 5, 4], &[4, 1, 2, 2]);
    let flash =
        |pass| Operation::FlashAttention(FlashAttention::new(pass, [2, 1], 0.5, 0.25, math));
    let (q, k, list): (&[_], &[_], &[_]) = (&[1, 3, 4], &[1, 5, 2], &[1, 3, 2]);
    let inputs = |more: &[&'static [usize]]| [&[q, k, k], more, &[list]].concat();
    vec![
        map(steps, None, &[3]),
        kernel(grouped(ConvPass::Forward), &[x, w], &[x]),
        kernel(grouped(ConvPass::InputGradient), &[x, w], &[x]),
        kernel(grouped(ConvPass::WeightGradient), &[x, x], &[w]),
        kernel(Operation::SparseMatmul, &[&[1, 3, 4], &[6], &[3, 2]], &[&[1, 5, 4]]),
        kernel(flash(Forward), &inputs(&[]), &[q, list]),
        kernel(flash(QueryGradient), &inputs(&[q, list, q]), &[q, list]),
        kernel(flash(KeyGradient), &inputs(&[q, list, list]), &[&[1, 5, 4]]),
    ]
}

pub fn on(stream: usize, action: Action) -> Command {
    Command { stream: Stream(stream), action }
}

/// A launch on a side stream, with the fork and the join that it needs.
pub fn aside(launch: KernelLaunch) -> Vec<Command> {
    vec![
        on(0, Action::Record(Event(0))),
        on(1, Action::Wait(Event(0))),
        on(1, Action::Launch(launch)),
        on(1, Action::Record(Event(1))),
        on(0, Action::Wait(Event(1))),
    ]
}

/// A session in which every call succeeds. It prepares and launches one kernel.
pub fn session(kernel: &Kernel) -> Vec<(Request<'static>, Vec<u8>)> {
    let at = |operand: usize| Address { buffer: Buffer(0), offset: operand * OPERAND_BYTES };
    let arguments = (0..kernel.inputs.len() + kernel.outputs.len()).map(at).collect();
    let launch = KernelLaunch { kernel: KernelId(0), arguments };
    let commands = || Cow::from(aside(launch.clone()));
    let calls = [
        Call::Allocate(launch.arguments.len().max(8) * OPERAND_BYTES),
        Call::Fill { to: at(0), count: OPERAND_BYTES, value: 0.5 },
        Call::Write(at(1)),
        Call::Prepare(vec![kernel.clone()]),
        Call::Launch(launch.kernel),
        Call::Submit(commands()),
        Call::Capture(commands()),
        Call::Replay(Recording(0)),
        Call::Trace(commands()),
        Call::Read { from: at(2), length: 300 },
        Call::Ask(Query::Name),
        Call::Ask(Query::OverlapsStreams),
        Call::Ask(Query::Workspace(KernelId(0))),
        Call::Ask(Query::RunsWhole(Recurrence { time: 1, batch: 2, cells: 3 })),
        Call::Ask(Query::PeakMemory),
        Call::FreeMemory,
        Call::Free(Buffer(0)),
        Call::Synchronize,
    ];
    let with_body = |call| {
        let mut body = Vec::new();
        match call {
            Call::Launch(_) => arguments::encode(&launch.arguments, &mut body),
            Call::Write(_) => body.extend([1, 2, 3]),
            _ => {}
        }
        (Request { waits: true, call }, body)
    };
    calls.map(with_body).into()
}

pub fn frame((request, body): &(Request, Vec<u8>)) -> Vec<u8> {
    [&encode(request, Vec::new())[..], body].concat()
}

/// Damages a message: a byte changes, goes, or gives way to a number that no memory could match.
pub fn mutate(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let place = random.usize(..bytes.len());
    let huge = [u64::MAX, u64::MAX - 255, 1 << 63, 1 << 62, 1 << 52, 1 << 44][random.usize(..6)];
    let replacement = match random.usize(..10) {
        0 => vec![],
        1 => vec![random.u8(..)],
        2..=5 => vec![random.u8(..8)],
        _ => encode(&huge, Vec::new()),
    };
    bytes.splice(place..=place, replacement);
}
