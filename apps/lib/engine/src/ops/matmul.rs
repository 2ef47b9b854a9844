//! Matmuls: linear layers, and a matmul for each matrix of a batch.

use serde::{Deserialize, Serialize};

use super::elementwise::broadcast_shape;
use super::rules::*;
use super::{ConvPass, KernelOp, Op, ViewOp};

impl<'g> Tensor<'g> {
    /// `x · weightᵀ` along the last axis, for a weight of `[outputs, inputs]`.
    pub fn linear(self, weight: Tensor<'g>) -> Self {
        let mut shape = self.shape();
        let (outputs, inputs) = (weight.length(Axis(0)), self.length(Axis::CHANNEL));
        let fits = weight.shape().len() >= 2
            && weight.length(Axis::CHANNEL) == inputs
            && weight.elements() == outputs * inputs;
        match shape.last_mut() {
            Some(last) if fits => *last = outputs,
            _ => return self.mismatch("linear", weight),
        }
        self.graph.push(Linear::plain(ConvPass::Forward), &[self.float(), weight.float()], shape)
    }

    /// The product of `[…, m, k]` and `[…, k, n]`, matrix by matrix. The leading axes broadcast.
    pub fn matmul(self, other: Tensor<'g>) -> Self {
        self.broadcast_matmul(other, false)
    }

    /// The product of `[…, m, k]` and the transposes of `[…, n, k]`.
    pub fn matmul_transposed(self, other: Tensor<'g>) -> Self {
        self.broadcast_matmul(other, true)
    }

    fn broadcast_matmul(self, other: Tensor<'g>, transposed: bool) -> Self {
        // A transpose that the kernel can read in place is left to it.
        if let Op::View(ViewOp::Permute(order)) = other.node().op
            && let [.., rows, _] = order[..]
            && rows + 1 == order.len()
            && self.graph.is_simplified()
        {
            let mut order = Vec::from_iter(0..order.len());
            order.swap(rows - 1, rows);
            return self.matmul_in_batches(other.permute(&order), !transposed);
        }
        self.matmul_in_batches(other, transposed)
    }

    fn matmul_in_batches(self, other: Tensor<'g>, transposed: bool) -> Self {
        let (a, mut b) = (self.shape(), other.shape());
        if let [.., rows, columns] = &mut b[..]
            && transposed
        {
            std::mem::swap(rows, columns);
        }
        let refuse = || self.graph.fail(format!("matmul: {a:?} and {b:?} cannot be multiplied"));
        let (&[ref left @ .., m, k], &[ref right @ .., terms, n]) = (&a[..], &b[..]) else {
            return refuse();
        };
        let Some(batch) = broadcast_shape(left, right).filter(|_| k == terms) else {
            return refuse();
        };
        let (shape, count) = ([&batch[..], &[m, n]].concat(), batch.iter().product());
        if right.is_empty() {
            let pass = if transposed { ConvPass::Forward } else { ConvPass::InputGradient };
            return self.graph.push(Linear::plain(pass), &[self.float(), other.float()], shape);
        }
        let [a, b] = [self, other].map(|factor| {
            let matrix = [-2, -1].map(|axis| factor.length(Axis(axis)));
            let all = factor.broadcast(&[&batch[..], &matrix].concat());
            all.reshaped(&[count, matrix[0], matrix[1]])
        });
        a.batch_matmul(b, [false, transposed]).reshaped(&shape)
    }

    fn batch_matmul(self, other: Tensor<'g>, transposed: [bool; 2]) -> Self {
        let [a, b] = [(self, transposed[0]), (other, transposed[1])].map(|(factor, flip)| {
            match factor.shape()[..] {
                [batch, rows, columns] if flip => vec![batch, columns, rows],
                ref shape => shape.into(),
            }
        });
        match (&a[..], &b[..]) {
            (&[batch, m, k], &[others, terms, n]) if (batch, k) == (others, terms) => {
                let op = KernelOp::BatchMatmul(BatchMatmul { transposed });
                self.graph.push(op, &[self.float(), other.float()], vec![batch, m, n])
            }
            _ => self.graph.fail(format!("matmul: {a:?} and {b:?} cannot be multiplied")),
        }
    }

    pub(super) fn mismatch(self, op: &str, weight: Tensor) -> Self {
        let (input, weight) = (self.shape(), weight.shape());
        self.graph.fail(format!("{op}: a weight of {weight:?} does not fit an input of {input:?}"))
    }
}

/// `y = x · wᵀ` over the last axes of `x` and `w`, or a gradient of it. The inputs are those of a
/// convolution's pass, then the bias and the addend that a rewrite may have merged in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Linear {
    pub pass: ConvPass,
    pub bias: bool,
    pub addend: bool,
    pub relu: bool,
}

impl Linear {
    pub fn plain(pass: ConvPass) -> Op {
        KernelOp::Linear(Linear { pass, bias: false, addend: false, relu: false }).into()
    }
}

impl OpRules for Linear {
    fn signature(&self) -> Signature {
        use InPlace::{Concat, LastInput, Variable};
        const FACTOR: (Layout, InputType) = (Layout::Rows, InputType::Mixed);
        let is_weight_gradient = self.pass == ConvPass::WeightGradient;
        let inputs: &[_] =
            if self.bias { &[FACTOR, FACTOR, DENSE, ROWS] } else { &[FACTOR, FACTOR, ROWS] };
        let result = if is_weight_gradient { ResultType::F32 } else { ResultType::Mixed };
        let in_place: &[_] =
            if self.addend { &[Concat, Variable, LastInput] } else { &[Concat, Variable] };
        Signature { inputs, result, second_result: None, in_place, is_weight_gradient }
    }

    fn gradient<'g>(&self, back: Backward<'g>) -> Option<Tensor<'g>> {
        self.pass.gradient(back, Linear::plain)
    }

    fn lower(&self, operands: &mut [Operand], math: Math) -> Operation {
        let Linear { pass, bias, addend, relu } = *self;
        for (index, (_, view)) in operands.iter_mut().enumerate() {
            if !(bias && index == 2) {
                *view = view.as_rows().expect("copies were inserted where an operand has no rows");
            }
        }
        if pass != ConvPass::InputGradient {
            operands[1].1 = operands[1].1.permute(&[1, 0]);
        }
        if pass == ConvPass::WeightGradient {
            operands.swap(0, 1);
        }
        Operation::Product(Matmul { bias, addend, relu, math })
    }
}

/// `c = relu(a · b + bias + addend)`, where all but the matmul is optional.
///
/// The inputs are `a` as `[m, k]` and `b` as `[k, n]`, then a dense `[n]` bias, then an `[m, n]`
/// addend. The output and the addend have [rows](View::as_rows) and may be the very same view;
/// `a` and `b` have rows or are the transpose of a view that has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Matmul {
    /// Whether there is a bias.
    pub bias: bool,
    /// Whether there is an addend.
    pub addend: bool,
    /// Whether negative results become zero.
    pub relu: bool,
    /// What a back end may trade for speed.
    pub math: Math,
}

impl Matmul {
    /// With no bias, addend or ReLU.
    pub(crate) fn plain(math: Math) -> Matmul {
        Matmul { bias: false, addend: false, relu: false, math }
    }
}

impl Kernel {
    /// The input and the weights, each with rows, if this is a linear layer on at most `most_rows`.
    pub(crate) fn thin_factors(&self, most_rows: usize) -> Option<[View; 2]> {
        let (Operation::Product(_), [a, b, ..]) = (&self.operation, &self.inputs[..]) else {
            return None;
        };
        let factors = [a.as_rows()?, b.permute(&[1, 0]).as_rows()?];
        (a.shape[0] <= most_rows).then_some(factors)
    }
}

impl KernelRules for Matmul {
    fn check(&self, inputs: &[View], outputs: &[View]) -> Check {
        let ([a, b, extras @ ..], [c]) = (inputs, outputs) else { return Err(MISCOUNTED) };
        let expected = usize::from(self.bias) + usize::from(self.addend);
        require(extras.len() == expected, MISCOUNTED)?;
        require_one_float_type([a, b].into_iter().chain((c.dtype != DType::F32).then_some(c)))?;
        require_one_float_type([c].into_iter().chain(extras))?;
        let ([m, k], [_, n]) = (shape(a)?, shape(b)?);
        let fit = b.shape == [k, n] && c.shape == [m, n];
        require(fit, "a matmul's shapes must be [m, k], [k, n] and [m, n]")?;
        for factor in [a, b] {
            let rows = factor.as_rows().or(factor.permute(&[1, 0]).as_rows());
            require(rows.is_some(), "a factor or its transpose must have rows")?;
        }
        require(c.as_rows().is_some(), "a matmul's output must have rows")?;
        if self.bias {
            let fits = extras[0].shape == [n] && extras[0].is_dense();
            require(fits, "a bias must be a dense [n]")?;
        }
        if self.addend {
            let addend = &extras[expected - 1];
            let fits = addend.shape == [m, n] && addend.as_rows().is_some();
            require(fits, "an addend must be [m, n] and have rows")?;
        }
        Ok(())
    }

    fn kind(&self, Kernel { inputs, .. }: &Kernel) -> String {
        match inputs[0].as_rows().map(|_| inputs[1].as_rows()) {
            None => "matmul, first operand transposed".into(),
            Some(None) => "matmul, second operand transposed".into(),
            Some(Some(_)) => "matmul".into(),
        }
    }

    fn operations(&self, kernel: &Kernel) -> usize {
        2 * kernel.outputs[0].elements() * kernel.inputs[0].shape[1]
    }

    fn overwritable(&self, _: usize) -> usize {
        self.addend.into()
    }
}

/// A matmul for each index of the first axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BatchMatmul {
    /// For each factor.
    transposed: [bool; 2],
}

impl OpRules for BatchMatmul {
    fn signature(&self) -> Signature {
        Signature::new(&[DENSE; 2], ResultType::Mixed).writing(&[InPlace::Variable])
    }

    fn gradient<'g>(&self, Backward { index, y, dy, .. }: Backward<'g>) -> Option<Tensor<'g>> {
        let ([left, right], other) = (self.transposed, y.input(1 - index));
        Some(match index {
            0 if left => other.batch_matmul(dy, [right, true]),
            0 => dy.batch_matmul(other, [false, !right]),
            _ if right => dy.batch_matmul(other, [true, left]),
            _ => other.batch_matmul(dy, [!left, false]),
        })
    }

    fn lower(&self, operands: &mut [Operand], math: Math) -> Operation {
        for ((_, view), _) in operands.iter_mut().zip(self.transposed).filter(|&(_, flip)| flip) {
            *view = view.permute(&[0, 2, 1]);
        }
        Operation::BatchProduct(math)
    }
}

/// A lowered [`BatchMatmul`], whose transposes are in its views.
pub struct BatchMatmulKernel;

impl KernelRules for BatchMatmulKernel {
    fn check(&self, inputs: &[View], outputs: &[View]) -> Check {
        let ([a, b], [c]) = (inputs, outputs) else { return Err(MISCOUNTED) };
        require_one_float_type([a, b, c])?;
        let batch = shape::<3>(a)?[0];
        let fit = shape::<3>(b)?[0] == batch && shape::<3>(c)?[0] == batch && c.is_dense();
        require(fit, "a batched matmul needs one length, and a dense output")?;
        Matmul::plain(Math::default()).check(&[a, b].map(View::first_matrix), &[c.first_matrix()])
    }

    fn kind(&self, _: &Kernel) -> String {
        "batched matmul".into()
    }

    fn operations(&self, kernel: &Kernel) -> usize {
        2 * kernel.outputs[0].elements() * kernel.inputs[0].shape[2]
    }
}
