//! A kernel with the memory it starts from, and the judging of what a device makes of it.

use std::cell::OnceCell;

use fastrand::Rng;
use half::{bf16, f16};
use xrun_engine::device::{
    ALIGNMENT, Action, Address, Buffer, Command, DType, Device, KernelId, KernelLaunch, Result,
    Stream, View,
};
use xrun_engine::kernel::{Convolution, Kernel, Math, Matmul, Operation};

use crate::reference::{Expected, Reference};

/// Fills outputs and gaps. Four of them are a NaN, which spoils any sum that strays into a gap.
const POISON: u8 = 0xff;

/// The offset of each element of a view, last axis fastest.
pub fn offsets(view: &View) -> Vec<usize> {
    let axes = view.shape.iter().zip(&view.strides);
    axes.fold(vec![view.offset], |starts, (&length, &stride)| {
        let along = |start| (0..length).map(move |index| start + index * stride);
        starts.into_iter().flat_map(along).collect()
    })
}

/// Memory with operands in it, each at an aligned place with poison on both sides.
#[derive(Clone, Default)]
pub struct Image(pub Vec<u8>);

/// A view, and the byte of an [`Image`] that it counts from.
#[derive(Clone)]
pub struct Operand(pub View, pub usize);

impl Image {
    pub fn output(&mut self, view: View) -> Operand {
        let start = self.0.len() + ALIGNMENT;
        let end = (start + view.byte_range().end).next_multiple_of(ALIGNMENT);
        self.0.resize(end + ALIGNMENT, POISON);
        Operand(view, start)
    }

    pub fn input(&mut self, view: View, value: impl FnMut() -> f32) -> Operand {
        let operand = self.output(view);
        self.fill(&operand, value);
        operand
    }

    pub fn fill(&mut self, Operand(view, start): &Operand, mut value: impl FnMut() -> f32) {
        for offset in offsets(view) {
            let bytes = &mut self.0[start + offset * view.dtype.size()..];
            match view.dtype {
                DType::F32 => bytes[..4].copy_from_slice(&value().to_ne_bytes()),
                DType::I32 => bytes[..4].copy_from_slice(&(value() as i32).to_ne_bytes()),
                DType::U8 => bytes[0] = value() as u8,
                DType::F16 => bytes[..2].copy_from_slice(&f16::from_f32(value()).to_ne_bytes()),
                DType::Bf16 => bytes[..2].copy_from_slice(&bf16::from_f32(value()).to_ne_bytes()),
            }
        }
    }

    /// An operand's elements, last axis fastest.
    pub fn values(&self, Operand(view, start): &Operand) -> Vec<f64> {
        let value = |offset: usize| {
            let bytes = &self.0[start + offset * view.dtype.size()..];
            match view.dtype {
                DType::F32 => f64::from(bytemuck::pod_read_unaligned::<f32>(&bytes[..4])),
                DType::I32 => f64::from(bytemuck::pod_read_unaligned::<i32>(&bytes[..4])),
                DType::U8 => f64::from(bytes[0]),
                DType::F16 => f16::from_ne_bytes([bytes[0], bytes[1]]).into(),
                DType::Bf16 => bf16::from_ne_bytes([bytes[0], bytes[1]]).into(),
            }
        };
        offsets(view).into_iter().map(value).collect()
    }
}

pub struct Case {
    pub kernel: Kernel,
    reference: Reference,
    image: Image,
    inputs: Vec<Operand>,
    outputs: Vec<Operand>,
    /// Kept, as a case may be tried with many variants.
    expected: OnceCell<Vec<Vec<Expected>>>,
}

impl Case {
    pub fn new(
        operation: Operation,
        reference: Reference,
        image: Image,
        inputs: Vec<Operand>,
        outputs: Vec<Operand>,
    ) -> Case {
        let views =
            |operands: &[Operand]| operands.iter().map(|operand| operand.0.clone()).collect();
        let kernel = Kernel { operation, inputs: views(&inputs), outputs: views(&outputs) };
        Case { kernel, reference, image, inputs, outputs, expected: OnceCell::new() }
    }

    /// With inputs drawn from [`coarse`], which keeps sums exact so that only the storing rounds.
    pub fn coarse(rng: &mut Rng, op: (Operation, Reference), views: [Vec<View>; 2]) -> Case {
        let ([inputs, outputs], mut image) = (views, Image::default());
        let inputs = inputs.into_iter().map(|view| image.input(view, || coarse(rng))).collect();
        let outputs = outputs.into_iter().map(|view| image.output(view)).collect();
        Case::new(op.0, op.1, image, inputs, outputs)
    }

    /// The memory after one launch.
    fn run(&self, device: &mut dyn Device, kernel: KernelId, buffer: Buffer) -> Result<Image> {
        let at = |offset| Address { buffer, offset };
        let operands = self.inputs.iter().chain(&self.outputs);
        let arguments = operands.map(|operand| at(operand.1)).collect();
        let action = Action::Launch(KernelLaunch { kernel, arguments });
        let mut after = self.image.clone();
        device.write(at(0), &self.image.0)?;
        device.submit(&[Command { stream: Stream::MAIN, action }])?;
        device.read(at(0), &mut after.0)?;
        Ok(after)
    }

    /// What is wrong with the memory after each of two launches, if anything.
    fn fault(&self, runs: &[Image; 2]) -> Option<String> {
        let expected = self.expected.get_or_init(|| {
            let inputs = Vec::from_iter(self.inputs.iter().map(|input| self.image.values(input)));
            (self.reference)(&self.kernel, &inputs)
        });
        for (run, after) in runs.iter().enumerate() {
            let mut untouched = after.0.clone();
            for (number, (output, expected)) in self.outputs.iter().zip(expected).enumerate() {
                let found = after.values(output);
                assert_eq!(found.len(), expected.len());
                let is_wrong =
                    |&at: &usize| !expected[at].stored_as(output.0.dtype).admits(found[at]);
                let wrong: Vec<_> = (0..found.len()).filter(is_wrong).collect();
                if let Some(&at) = wrong.first() {
                    let count = format!("{} of {} elements are wrong", wrong.len(), found.len());
                    let first = format!("element {at} is {}, not {:?}", found[at], expected[at]);
                    return Some(format!("run {run}, output {number}: {count}; {first}"));
                }
                let size = output.0.dtype.size();
                for start in offsets(&output.0).iter().map(|offset| output.1 + offset * size) {
                    untouched[start..][..size].copy_from_slice(&self.image.0[start..][..size]);
                }
            }
            if untouched != self.image.0 {
                let byte = untouched.iter().zip(&self.image.0).position(|(a, b)| a != b)?;
                let starts: Vec<_> =
                    self.inputs.iter().chain(&self.outputs).map(|operand| operand.1).collect();
                return Some(format!(
                    "run {run} changed byte {byte}, which is in no output; the arguments are at {starts:?}"
                ));
            }
        }
        let tuned = matches!(
            self.kernel.operation,
            Operation::Product(Matmul { math, .. })
                | Operation::BatchProduct(math)
                | Operation::Convolution(Convolution { math, .. }) if math.tuned
        );
        (!tuned && runs[0].0 != runs[1].0).then(|| "two runs gave different bits".to_owned())
    }
}

/// Prepares all the cases at once and launches each twice, from the same memory.
pub fn run_all(device: &mut dyn Device, cases: &[Case]) -> Vec<Result<[Image; 2]>> {
    let kernels: Vec<_> = cases.iter().map(|case| case.kernel.clone()).collect();
    let kernels = device.prepare_kernels(&kernels).unwrap_or_else(|error| panic!("{error}"));
    let largest = cases.iter().map(|case| case.image.0.len()).max().unwrap();
    let buffer = device.allocate(largest).unwrap();
    let twice = |(case, kernel): (&Case, KernelId)| {
        Ok([case.run(device, kernel, buffer)?, case.run(device, kernel, buffer)?])
    };
    cases.iter().zip(kernels).map(twice).collect()
}

/// Fails, after trying all the cases, with the first few that went wrong.
pub fn check(device: &mut dyn Device, cases: &[Case]) {
    let (mut numbers, mut reports) = (Vec::new(), Vec::new());
    for (number, (case, runs)) in cases.iter().zip(run_all(device, cases)).enumerate() {
        let fault = runs.map_or_else(|error| Some(error.to_string()), |runs| case.fault(&runs));
        if let Some(fault) = fault {
            numbers.push(number);
            reports.push(format!("case {number}: {fault}\n  {:?}", case.kernel));
        }
    }
    let (failed, all, first) =
        (numbers.len(), cases.len(), reports[..reports.len().min(4)].join("\n"));
    assert!(failed == 0, "{failed} of {all} kernels failed: {numbers:?}\n{first}");
}

/// The same `count` cases on every run.
pub fn generate(seed: u64, count: usize, case: impl Fn(&mut Rng, usize) -> Case) -> Vec<Case> {
    let mut rng = Rng::with_seed(seed);
    (0..count).map(|number| case(&mut rng, number)).collect()
}

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// A number between -1 and 1 that uses the whole mantissa.
pub fn real(rng: &mut Rng) -> f32 {
    rng.f32() * 2.0 - 1.0
}

/// One of a few numbers between -2 and 2, so that ties are common.
pub fn coarse(rng: &mut Rng) -> f32 {
    f32::from(rng.i8(-8..=8)) / 4.0
}

/// A length of at most about `most`, as often a multiple of 4 as not.
pub fn length(rng: &mut Rng, most: usize) -> usize {
    rng.usize(1..=most).next_multiple_of(pick(rng, &[1, 1, 1, 4, 8]))
}

pub fn any_math(rng: &mut Rng) -> Math {
    Math { tf32: rng.u8(..4) == 0, tuned: rng.u8(..4) == 0 }
}

/// A dense view, now and then with an offset.
pub fn dense(rng: &mut Rng, dtype: DType, shape: &[usize]) -> View {
    View { offset: pick(rng, &[0, 0, 0, 0, 1, 2, 4, 12]), ..View::dense(dtype, shape) }
}

/// A view with rows, which are often a slice of wider ones.
pub fn pitched(rng: &mut Rng, dtype: DType, shape: &[usize]) -> View {
    let last = shape.len() - 1;
    let (before, after) =
        pick(rng, &[(0, 0), (0, 0), (0, 4), (8, 4), (4, 0), (0, 1), (3, 2), (2, 2)]);
    let mut wider = shape.to_vec();
    wider[last] += before + after;
    View::dense(dtype, &wider).slice(last, before..before + shape[last])
}
