//! Random programs over random layouts.

use fastrand::Rng;
use xrun_engine::device::{DType, Device, View};
use xrun_engine::kernel::{Binary, Map, MapResult, Operation, Reduction, Step, Unary};

use crate::case::{Case, Image, Operand, check, coarse, dense, generate, length, pick, pitched};
use crate::reference;

on_each_device!(
    small_maps_match_the_reference,
    reductions_match_the_reference_along_every_set_of_axes,
    maps_of_many_tiles_match_the_reference,
    a_map_reads_all_inputs_before_it_overwrites_any,
    a_map_may_write_one_slice_of_a_tensor_while_it_reads_another,
    clamps_keep_nan_and_take_infinite_bounds,
);

fn small_maps_match_the_reference(device: &mut dyn Device) {
    let cases = generate(1, 150, |rng, number| {
        let shape = small_shape(rng, 1 + number % 4);
        any_map(rng, &shape, None)
    });
    check(device, &cases);
}

fn reductions_match_the_reference_along_every_set_of_axes(device: &mut dyn Device) {
    let patterns: Vec<_> =
        (1..=4).flat_map(|rank| (0..1 << rank).map(move |axes| (rank, axes))).collect();
    let cases = generate(2, 5 * patterns.len(), |rng, number| {
        let (rank, axes) = patterns[number % patterns.len()];
        let shape = small_shape(rng, rank);
        any_map(rng, &shape, Some(axes))
    });
    check(device, &cases);
}

fn maps_of_many_tiles_match_the_reference(device: &mut dyn Device) {
    check(device, &large_maps());
}

/// Each shape with no reduction, and with one along each set of axes.
pub fn large_maps() -> Vec<Case> {
    let shapes: [&[usize]; 11] = [
        &[131_072],
        &[70_001],
        &[9000, 8],
        &[2051, 36],
        &[1500, 67],
        &[70, 1024],
        &[3, 30_002],
        &[20_000, 3],
        &[16, 49, 120],
        &[3, 1100, 24],
        &[5, 7, 33, 52],
    ];
    let with_axes = |shape: &'static [usize]| (0..1 << shape.len()).map(move |axes| (shape, axes));
    let plans: Vec<_> = shapes.into_iter().flat_map(with_axes).collect();
    generate(3, plans.len(), |rng, number| {
        let (shape, axes) = plans[number];
        any_map(rng, shape, (axes > 0).then_some(axes))
    })
}

fn a_map_reads_all_inputs_before_it_overwrites_any(device: &mut dyn Device) {
    let cases = generate(4, 2, |rng, number| {
        let mut image = Image::default();
        let view = View::dense(DType::F32, &[[4096, 3001][number]]);
        let [a, b] = [(); 2].map(|()| image.input(view.clone(), || coarse(rng)));
        let swap = stores(vec![Step::Load(0), Step::Load(1)], &[1, 0]);
        Case::new(swap, reference::map, image, vec![a.clone(), b.clone()], vec![a, b])
    });
    check(device, &cases);
}

fn a_map_may_write_one_slice_of_a_tensor_while_it_reads_another(device: &mut dyn Device) {
    let cases = generate(5, 4, |rng, number| {
        let mut image = Image::default();
        let Operand(whole, start) = image.output(View::dense(DType::F32, &[6, 300, 24]));
        let cuts = [(2, 0..12, 12..24), (2, 19..24, 1..6), (1, 150..300, 0..150), (0, 0..3, 3..6)];
        let (axis, from, to) = cuts[number].clone();
        let [from, to] = [from, to].map(|range| Operand(whole.slice(axis, range), start));
        image.fill(&from, || coarse(rng));
        let negate = stores(vec![Step::Load(0), Step::Unary(Unary::Negate, 0)], &[1]);
        Case::new(negate, reference::map, image, vec![from], vec![to])
    });
    check(device, &cases);
}

fn clamps_keep_nan_and_take_infinite_bounds(device: &mut dyn Device) {
    const INFINITY: f32 = f32::INFINITY;
    let mut values = [f32::NAN, -INFINITY, -1.0, 0.0, 3.0, 6.0, 7.0, INFINITY].into_iter().cycle();
    let mut image = Image::default();
    let view = View::dense(DType::F32, &[72]);
    let x = image.input(view.clone(), || values.next().unwrap());
    let mut steps = vec![Step::Load(0)];
    for (low, high) in [(0.0, 6.0), (0.0, INFINITY), (-INFINITY, 0.0)] {
        let functions = [Unary::Clamp, Unary::Between].map(|with| with(low.into(), high.into()));
        steps.extend(functions.map(|function| Step::Unary(function, 0)));
    }
    let outputs = (0..6).map(|_| image.output(view.clone())).collect();
    let operation = stores(steps, &[1, 2, 3, 4, 5, 6]);
    check(device, &[Case::new(operation, reference::map, image, vec![x], outputs)]);
}

/// A map that writes these steps element by element.
pub fn stores(steps: Vec<Step>, results: &[usize]) -> Operation {
    let results = results.iter().map(|&step| MapResult { step, reduction: None }).collect();
    Operation::Map(Map { steps, results })
}

fn small_shape(rng: &mut Rng, rank: usize) -> Vec<usize> {
    let mut shape: Vec<_> = (1..rank).map(|_| rng.usize(1..=[70, 12, 6][rank - 2])).collect();
    shape.push(length(rng, if rank == 1 { 1500 } else { 40 }));
    shape
}

/// Half of all maps keep to the plain layouts for which back ends have fast paths.
fn layout(rng: &mut Rng, plain: bool, dtype: DType, shape: &[usize]) -> View {
    let rank = shape.len();
    match rng.u8(..4) {
        0 if plain => {
            let wider = [&shape[..rank - 1], &[shape[rank - 1] + 8]].concat();
            View::dense(dtype, &wider).slice(rank - 1, 4..4 + shape[rank - 1])
        }
        _ if plain => View::dense(dtype, shape),
        0 => dense(rng, dtype, shape),
        1 => pitched(rng, dtype, shape),
        _ => {
            let mut order: Vec<_> = (0..rank).collect();
            rng.shuffle(&mut order);
            let (mut view, mut stride) = (dense(rng, dtype, shape), pick(rng, &[1, 1, 2]));
            for axis in order {
                view.strides[axis] = stride;
                stride = stride * shape[axis] + pick(rng, &[0, 0, 1]);
            }
            view
        }
    }
}

/// A view of `shape` whose stride is zero along the axes whose bits are set.
fn repeated(rng: &mut Rng, plain: bool, dtype: DType, shape: &[usize], axes: usize) -> View {
    let own = |axis: usize| if axes >> axis & 1 == 1 { 1 } else { shape[axis] };
    layout(rng, plain, dtype, &(0..shape.len()).map(own).collect::<Vec<_>>()).broadcast(shape)
}

/// A random map; the bits of `reduced` are the axes of its reductions.
fn any_map(rng: &mut Rng, shape: &[usize], reduced: Option<usize>) -> Case {
    let (plain, mut image) = (rng.bool(), Image::default());
    let (mut inputs, mut overwritable) = (Vec::new(), Vec::new());
    for number in 0..rng.usize(1..=5) {
        let others = [DType::I32, DType::U8, DType::F16, DType::Bf16];
        let dtype = if rng.u8(..6) == 0 { pick(rng, &others) } else { DType::F32 };
        let (per_channel, any) = ((1 << (shape.len() - 1)) - 1, rng.usize(..1 << shape.len()));
        let axes =
            if number == 0 && rng.u8(..8) > 0 { 0 } else { pick(rng, &[0, per_channel, any]) };
        let view = repeated(rng, plain, dtype, shape, axes);
        inputs.push(image.input(view, || match dtype {
            DType::F32 | DType::F16 | DType::Bf16 => coarse(rng),
            DType::I32 => rng.i8(-3..=3).into(),
            DType::U8 => pick(rng, &[0.0, 1.0, 2.0, 200.0]),
        }));
        if dtype == DType::F32 && axes == 0 {
            overwritable.push(inputs[number].clone());
        }
    }

    let steps = Program::random(rng, &inputs);
    let (mut results, mut outputs) = (Vec::new(), Vec::new());
    for number in 0..rng.usize(1..=3) {
        let step = if number == 0 { steps.len() - 1 } else { rng.usize(..steps.len()) };
        let axes = reduced.filter(|_| number == 0 || rng.bool());
        let reduction = axes.map(|_| pick(rng, &[Reduction::Sum, Reduction::Sum, Reduction::Max]));
        results.push(MapResult { step, reduction });
        outputs.push(match overwritable.pop_if(|_| axes.is_none() && rng.bool()) {
            Some(input) => input,
            None => image.output(repeated(rng, plain, DType::F32, shape, axes.unwrap_or(0))),
        });
    }
    Case::new(Operation::Map(Map { steps, results }), reference::map, image, inputs, outputs)
}

/// Steps whose values stay moderate. Only loads and constants are compared, since they alone are
/// exact in every precision.
struct Program(Vec<Step>);

impl Program {
    fn random(rng: &mut Rng, inputs: &[Operand]) -> Vec<Step> {
        let mut program = Program((0..inputs.len()).map(Step::Load).collect());
        program.push(Step::Constant(coarse(rng).into()));
        let exact = program.0.len();
        let mut values: Vec<_> = (0..exact).collect();
        let (roots, gates) = ([Unary::Sqrt, Unary::Rsqrt], [Binary::Multiply, Binary::When]);
        let curves = [Unary::Sigmoid, Unary::Tanh, Unary::Softplus, Unary::Erf];
        let (waves, extremes) =
            ([Unary::Sin, Unary::Cos, Unary::Abs], [Binary::Maximum, Binary::Minimum]);
        for _ in 0..rng.usize(1..=14) {
            let (a, b) = (pick(rng, &values), pick(rng, &values));
            let step = match rng.u8(..21) {
                0 => Step::Unary(pick(rng, &[Unary::Copy, Unary::Negate]), a),
                1 => Step::Unary(Unary::Exp, program.clamp(a, -3.0, 1.5)),
                2 => Step::Unary(Unary::Log, program.clamp(a, 0.25, 4.0)),
                3 => Step::Unary(pick(rng, &roots), program.clamp(a, 0.25, f32::INFINITY)),
                4 => Step::Unary(Unary::Between((-1.0).into(), 1.25.into()), rng.usize(..exact)),
                5 => Step::Binary(Binary::Equal, rng.usize(..exact), rng.usize(..exact)),
                6 => Step::Binary(Binary::Divide, a, program.clamp(b, 0.5, 4.0)),
                7 => Step::Constant(0.1.into()),
                8 | 9 => Step::Binary(Binary::Multiply, a, program.clamp(b, -2.0, 2.0)),
                10 => Step::Binary(pick(rng, &gates), a, rng.usize(..exact)),
                11 | 12 => Step::Unary(pick(rng, &curves), a),
                13 => Step::Unary(pick(rng, &waves), a),
                14 => Step::Unary(Unary::Floor, rng.usize(..exact)),
                15 => Step::Binary(Binary::Less, rng.usize(..exact), rng.usize(..exact)),
                16 => Step::Binary(pick(rng, &extremes), a, b),
                17 => {
                    let (base, exponent) =
                        (program.clamp(a, 0.5, 2.0), program.clamp(b, -2.0, 2.0));
                    Step::Binary(Binary::Power, base, exponent)
                }
                _ => Step::Binary(pick(rng, &[Binary::Add, Binary::Subtract]), a, b),
            };
            values.push(program.push(step));
        }
        // The last step adds up several values, so that few are dead.
        for value in values.into_iter().filter(|&value| value == 0 || rng.bool()) {
            program.push(Step::Binary(Binary::Add, program.0.len() - 1, value));
        }
        program.0
    }

    fn push(&mut self, step: Step) -> usize {
        self.0.push(step);
        self.0.len() - 1
    }

    fn clamp(&mut self, step: usize, low: f32, high: f32) -> usize {
        self.push(Step::Unary(Unary::Clamp(low.into(), high.into()), step))
    }
}
