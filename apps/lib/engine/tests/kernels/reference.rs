//! What each operation means, in f64 and with no thought for speed. Tensors are lists of their
//! elements, last axis fastest.

use std::collections::HashMap;

use xrun_engine::device::{DType, View};
use xrun_engine::kernel::{
    Binary, ConvPass, Convolution, Kernel, Math, Matmul, Operation, Reduction, Step, Unary, Window,
};

use crate::case::offsets;

/// The relative error allowed to one f32 operation, and to a long sum of them.
const ROUNDING: f64 = 5e-7;
const SUMMING: f64 = 1e-5;

/// An exact value, and how far from it f32 arithmetic may land.
#[derive(Clone, Copy, Debug, Default)]
pub struct Expected {
    pub value: f64,
    pub error: f64,
}

impl Expected {
    pub fn exactly(value: f64) -> Expected {
        Expected { value, error: 0.0 }
    }

    fn rounded(value: f64, inherited: f64) -> Expected {
        Expected { value, error: inherited + ROUNDING * value.abs() }
    }

    /// With room for rounding to 16 bits.
    pub fn stored_as(self, dtype: DType) -> Expected {
        let unit = match dtype {
            DType::F16 => 2f64.powi(-11),
            DType::Bf16 => 2f64.powi(-8),
            _ => return self,
        };
        Expected { error: self.error + unit * (self.value.abs() + self.error + 1e-4), ..self }
    }

    pub fn admits(self, found: f64) -> bool {
        found == self.value
            || (found - self.value).abs() <= self.error
            || (found.is_nan() && self.value.is_nan())
    }
}

/// What a kernel should write to each output, given the elements of each input.
pub type Reference = fn(&Kernel, &[Vec<f64>]) -> Vec<Vec<Expected>>;

fn unary(function: Unary, Expected { value: x, error }: Expected) -> Expected {
    match function {
        Unary::Copy => Expected { value: x, error },
        Unary::Negate => Expected { value: -x, error },
        Unary::Exp => Expected::rounded(x.exp(), x.exp() * (error + ROUNDING)),
        Unary::Log => Expected::rounded(x.ln(), error / x + ROUNDING),
        Unary::Sqrt => Expected::rounded(x.sqrt(), error / x.sqrt()),
        Unary::Sigmoid => Expected::rounded(1.0 / (1.0 + (-x).exp()), error + ROUNDING),
        Unary::Tanh => Expected::rounded(x.tanh(), error + ROUNDING),
        Unary::Erf => Expected::rounded(libm::erf(x), 1.2 * error + ROUNDING),
        Unary::Softplus => {
            Expected::rounded(x.max(0.0) + (-x.abs()).exp().ln_1p(), error + ROUNDING)
        }
        Unary::Abs => Expected { value: x.abs(), error },
        Unary::Sin => Expected::rounded(x.sin(), error + ROUNDING),
        Unary::Cos => Expected::rounded(x.cos(), error + ROUNDING),
        Unary::Floor => Expected::exactly(x.floor()),
        Unary::Rsqrt => Expected::rounded(x.powf(-0.5), error * x.powf(-1.5)),
        Unary::Clamp(low, high) => Expected { value: x.clamp(low.0.into(), high.0.into()), error },
        Unary::Between(low, high) => {
            Expected::exactly(f64::from(f64::from(low.0) < x && x < f64::from(high.0)))
        }
        _ => no_reference(function),
    }
}

fn binary(function: Binary, left: Expected, right: Expected) -> Expected {
    let (a, b) = (left.value, right.value);
    match function {
        Binary::Add => Expected::rounded(a + b, left.error + right.error),
        Binary::Subtract => Expected::rounded(a - b, left.error + right.error),
        Binary::Multiply => {
            Expected::rounded(a * b, left.error * (b.abs() + right.error) + right.error * a.abs())
        }
        Binary::Divide => {
            Expected::rounded(a / b, (left.error + right.error * (a / b).abs()) / b.abs())
        }
        Binary::Equal => Expected::exactly(f64::from(a == b)),
        Binary::When if b == 0.0 => Expected::exactly(0.0),
        Binary::When => left,
        Binary::Less => Expected::exactly(f64::from(a < b)),
        Binary::Maximum => Expected { value: a.max(b), error: left.error.max(right.error) },
        Binary::Minimum => Expected { value: a.min(b), error: left.error.max(right.error) },
        Binary::Power => {
            let relative = left.error * (b / a).abs() + right.error * a.abs().ln().abs();
            Expected::rounded(a.powf(b), a.powf(b).abs() * (relative + ROUNDING))
        }
        _ => no_reference(function),
    }
}

/// Integers and noise are checked in whole graphs.
fn no_reference(op: impl std::fmt::Debug) -> ! {
    panic!("{op:?} has no reference")
}

pub fn map(Kernel { operation, outputs, .. }: &Kernel, inputs: &[Vec<f64>]) -> Vec<Vec<Expected>> {
    let Operation::Map(map) = operation else { unreachable!() };
    let (count, row) = (outputs[0].elements(), outputs[0].shape[outputs[0].shape.len() - 1]);
    let mut values: Vec<Vec<Expected>> = Vec::new();
    for &step in &map.steps {
        values.push(match step {
            Step::Load(input) => inputs[input].iter().copied().map(Expected::exactly).collect(),
            Step::Constant(number) => vec![Expected::exactly(number.0.into()); count],
            Step::Unary(function, x) => values[x].iter().map(|&x| unary(function, x)).collect(),
            Step::Binary(function, a, b) => {
                values[a].iter().zip(&values[b]).map(|(&a, &b)| binary(function, a, b)).collect()
            }
            Step::Row(reduction, x) => {
                reduce(reduction, &values[x], &(0..count).map(|at| at / row).collect::<Vec<_>>())
            }
            _ => no_reference(step),
        });
    }
    let mut results: Vec<_> =
        map.results.iter().map(|result| values[result.step].clone()).collect();
    for ((list, result), output) in results.iter_mut().zip(&map.results).zip(outputs) {
        if let Some(reduction) = result.reduction {
            *list = reduce(reduction, list, &offsets(output));
        }
    }
    results
}

/// Replaces each value by the combination of all that share its place in memory.
fn reduce(reduction: Reduction, values: &[Expected], places: &[usize]) -> Vec<Expected> {
    let mut totals = HashMap::new();
    for (place, &next) in places.iter().zip(values) {
        let combine = |total: &mut Expected| match reduction {
            Reduction::Sum => {
                total.value += next.value;
                total.error += next.error + SUMMING * next.value.abs();
            }
            Reduction::Max => {
                total.value = total.value.max(next.value);
                total.error = total.error.max(next.error);
            }
        };
        let first = if reduction == Reduction::Sum { 0.0 } else { f64::NEG_INFINITY };
        combine(totals.entry(place).or_insert(Expected::exactly(first)));
    }
    places.iter().map(|place| totals[place]).collect()
}

/// Sums of products, with the sum of their terms' sizes.
struct Sums(Vec<(f64, f64)>);

impl Sums {
    fn new(count: usize) -> Sums {
        Sums(vec![(0.0, 0.0); count])
    }

    fn add(&mut self, index: usize, term: f64) {
        self.0[index].0 += term;
        self.0[index].1 += term.abs();
    }

    /// Fast algorithms mix neighbours' errors, so all are allowed that of the heaviest sum.
    fn finish(self, math: Math) -> Vec<Expected> {
        let heaviest = self.0.iter().map(|sum| sum.1).fold(0.0, f64::max);
        let relative = if math.tuned { 1e-4 } else { SUMMING };
        let error = heaviest * if math.tf32 { 2e-3 } else { relative };
        self.0.iter().map(|&(value, _)| Expected { value, error }).collect()
    }
}

pub fn matmul(kernel: &Kernel, inputs: &[Vec<f64>]) -> Vec<Vec<Expected>> {
    let Operation::Product(matmul) = &kernel.operation else { unreachable!() };
    vec![multiply(matmul, inputs, &kernel.outputs[0])]
}

fn multiply(matmul: &Matmul, inputs: &[Vec<f64>], c: &View) -> Vec<Expected> {
    let (a, b, m, n) = (&inputs[0], &inputs[1], c.shape[0], c.shape[1]);
    let k = a.len() / m;
    let mut sums = Sums::new(m * n);
    for index in 0..m * n {
        let (row, column) = (index / n, index % n);
        for inner in 0..k {
            sums.add(index, a[row * k + inner] * b[inner * n + column]);
        }
        if matmul.bias {
            sums.add(index, inputs[2][column]);
        }
        if matmul.addend {
            sums.add(index, inputs[inputs.len() - 1][index]);
        }
    }
    let floor = if matmul.relu { 0.0 } else { f64::NEG_INFINITY };
    let sums = sums.finish(matmul.math).into_iter();
    // cuBLAS may round to the output's type before it adds the bias, and so at another magnitude.
    let finish = |(sum, column): (Expected, usize)| {
        let bias = if matmul.bias { inputs[2][column] } else { return sum };
        let unbiased = Expected { value: sum.value - bias, ..sum };
        Expected { error: unbiased.stored_as(c.dtype).error, ..sum }
    };
    let sums = sums.zip((0..n).cycle()).map(finish);
    sums.map(|sum| Expected { value: sum.value.max(floor), ..sum }).collect()
}

/// Calls `visit` with a pixel of `x`, a place in the window and a pixel of `y`, for every place of
/// every window that is not padding, in order.
fn slide(window: Window, x: &View, y: &View, mut visit: impl FnMut(usize, usize, usize)) {
    let Window { size, stride, padding } = window;
    let (height, width, rows, columns) = (x.shape[1], x.shape[2], y.shape[1], y.shape[2]);
    for pixel in 0..y.shape[0] * rows * columns {
        let (image, row, column) =
            (pixel / columns / rows, pixel / columns % rows, pixel % columns);
        for place in 0..size * size {
            let down = (row * stride + place / size).wrapping_sub(padding);
            let across = (column * stride + place % size).wrapping_sub(padding);
            if down < height && across < width {
                visit((image * height + down) * width + across, place, pixel);
            }
        }
    }
}

pub fn convolution(kernel: &Kernel, inputs: &[Vec<f64>]) -> Vec<Vec<Expected>> {
    let Operation::Convolution(convolution) = kernel.operation else { unreachable!() };
    let Convolution { pass, window, depthwise, math } = convolution;
    let [x, w, y] = pass.roles([&kernel.inputs[0], &kernel.inputs[1], &kernel.outputs[0]]);
    let (first, second) = (&inputs[0], &inputs[1]);
    let mut sums = Sums::new(kernel.outputs[0].elements());
    slide(window, x, y, |x_pixel, place, y_pixel| {
        for output in 0..y.shape[3] {
            for input in 0..w.shape[3] {
                let at_x = x_pixel * x.shape[3] + if depthwise { output } else { input };
                let at_w = (output * window.size * window.size + place) * w.shape[3] + input;
                let at_y = y_pixel * y.shape[3] + output;
                match pass {
                    ConvPass::Forward => sums.add(at_y, first[at_x] * second[at_w]),
                    ConvPass::InputGradient => sums.add(at_x, first[at_y] * second[at_w]),
                    ConvPass::WeightGradient => sums.add(at_w, first[at_x] * second[at_y]),
                }
            }
        }
    });
    vec![sums.finish(math)]
}

/// Each window's maximum and its first place.
pub fn maxima(window: Window, values: &[f64], x: &View, y: &View) -> Vec<(f64, usize)> {
    let channels = x.shape[3];
    let mut best = vec![None; y.elements()];
    slide(window, x, y, |x_pixel, place, y_pixel| {
        for channel in 0..channels {
            let (value, best) =
                (values[x_pixel * channels + channel], &mut best[y_pixel * channels + channel]);
            if best.is_none_or(|(largest, _)| value > largest) {
                *best = Some((value, place));
            }
        }
    });
    best.into_iter().map(Option::unwrap).collect()
}

pub fn max_pool(kernel: &Kernel, inputs: &[Vec<f64>]) -> Vec<Vec<Expected>> {
    let Operation::MaxPool(window) = kernel.operation else { unreachable!() };
    let (y, winners) = maxima(window, &inputs[0], &kernel.inputs[0], &kernel.outputs[0])
        .into_iter()
        .map(|(value, place)| (Expected::exactly(value), Expected::exactly(place as f64)))
        .unzip();
    vec![y, winners]
}

pub fn max_pool_gradient(kernel: &Kernel, inputs: &[Vec<f64>]) -> Vec<Vec<Expected>> {
    let Operation::MaxPoolGradient(window) = kernel.operation else { unreachable!() };
    let (dy, winners, x) = (&inputs[0], &inputs[1], &kernel.outputs[0]);
    let channels = x.shape[3];
    let mut sums = Sums::new(x.elements());
    slide(window, x, &kernel.inputs[0], |x_pixel, place, y_pixel| {
        for channel in 0..channels {
            if winners[y_pixel * channels + channel] == place as f64 {
                sums.add(x_pixel * channels + channel, dy[y_pixel * channels + channel]);
            }
        }
    });
    vec![sums.finish(Math::default())]
}

pub fn batch_matmul(kernel: &Kernel, inputs: &[Vec<f64>]) -> Vec<Vec<Expected>> {
    let Operation::BatchProduct(math) = kernel.operation else { unreachable!() };
    let (plain, c) = (Matmul { bias: false, addend: false, relu: false, math }, &kernel.outputs[0]);
    let [a, b] = [0, 1].map(|factor| inputs[factor].chunks(inputs[factor].len() / c.shape[0]));
    let one = |(a, b): (&[f64], &[f64])| multiply(&plain, &[a.into(), b.into()], &c.first_matrix());
    vec![a.zip(b).flat_map(one).collect()]
}
