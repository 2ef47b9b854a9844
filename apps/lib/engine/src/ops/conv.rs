//! Convolutions, dense and depthwise, of `[batch, height, width, channels]` images.

use serde::{Deserialize, Serialize};

use super::rules::*;
use super::{KernelOp, Op, Window};

impl<'g> Tensor<'g> {
    /// A convolution with a weight of `[outputs, size, size, inputs]`.
    pub fn conv(self, weight: Tensor<'g>, window: Window) -> Self {
        if window == Window::square(1) {
            return self.linear(weight);
        }
        self.convolution(weight, window, false)
    }

    /// A convolution of each channel by itself, with a weight of `[channels, size, size, 1]`.
    pub fn depthwise_conv(self, weight: Tensor<'g>, window: Window) -> Self {
        self.convolution(weight, window, true)
    }

    fn convolution(self, weight: Tensor<'g>, window: Window, depthwise: bool) -> Self {
        let (channels, size) = (self.length(Axis::CHANNEL), window.size);
        let (outputs, inputs) =
            if depthwise { (channels, 1) } else { (weight.length(Axis(0)), channels) };
        if weight.shape() != [outputs, size, size, inputs] {
            return self.mismatch("conv", weight);
        }
        let Some(shape) = window.slide(self, outputs) else {
            return self.graph.fail(format!("conv: {window:?} does not fit {:?}", self.shape()));
        };
        let op = Convolution { pass: ConvPass::Forward, window, depthwise, math: Math::default() };
        self.graph.push(KernelOp::Conv(op), &[self.float(), weight.float()], shape)
    }
}

/// A cross-correlation of `x` with weights `w`, giving `y`. All operands are dense.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Convolution {
    /// Which of the three tensors is computed.
    pub pass: ConvPass,
    /// How the filter moves.
    pub window: Window,
    /// Each channel has a filter of its own, so `w` is `[channels, size, size, 1]` rather than
    /// `[outputs, size, size, inputs]`. It may then have a float type of its own, and its gradient is f32.
    pub depthwise: bool,
    /// What a back end may trade for speed.
    pub math: Math,
}

/// The three things computed for a convolution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ConvPass {
    /// Reads `[x, w]` and writes `[y]`.
    Forward,
    /// Reads `[dy, w]` and writes `[dx]`.
    InputGradient,
    /// Reads `[x, dy]` and writes `[dw]`.
    WeightGradient,
}

impl ConvPass {
    /// Puts a kernel's two inputs and its output in the order `[x, w, y]`.
    pub fn roles<T>(self, [first, second, output]: [T; 3]) -> [T; 3] {
        match self {
            ConvPass::Forward => [first, second, output],
            ConvPass::InputGradient => [output, second, first],
            ConvPass::WeightGradient => [first, output, second],
        }
    }

    /// A kernel's operands in the order `[x, w, y]`.
    pub(crate) fn views(self, kernel: &Kernel) -> [&View; 3] {
        self.roles([&kernel.inputs[0], &kernel.inputs[1], &kernel.outputs[0]])
    }

    /// The gradient of one of its inputs, by the op that `op_of` makes of another pass. That of an
    /// input gradient is needed where it stands in a model as a transposed convolution.
    pub(super) fn gradient<'g>(
        self,
        back @ Backward { index, y, dy, .. }: Backward<'g>,
        op_of: impl FnOnce(ConvPass) -> Op,
    ) -> Option<Tensor<'g>> {
        let (pass, inputs) = match (self, index) {
            (ConvPass::Forward, 0) => (ConvPass::InputGradient, [dy, y.input(1)]),
            (ConvPass::Forward, _) => (ConvPass::WeightGradient, [y.input(0), dy]),
            (ConvPass::InputGradient, 0) => (ConvPass::Forward, [dy, y.input(1)]),
            (ConvPass::InputGradient, _) => (ConvPass::WeightGradient, [dy, y.input(0)]),
            (ConvPass::WeightGradient, _) => return back.second_order(),
        };
        back.push(op_of(pass), &inputs)
    }

    /// cuDNN gives even a weight gradient in the type of its operands.
    pub(super) fn signature(self) -> Signature {
        let is_weight_gradient = self == ConvPass::WeightGradient;
        Signature { is_weight_gradient, ..Signature::new(&[DENSE; 2], ResultType::Mixed) }
            .writing(&[InPlace::Variable])
    }

    /// A convolution's `[x, w, y]`, if they are dense.
    pub(super) fn checked_operands<'a>(
        self,
        inputs: &'a [View],
        outputs: &'a [View],
    ) -> Check<[&'a View; 3]> {
        let ([first, second], [output]) = (inputs, outputs) else { return Err(MISCOUNTED) };
        let views = self.roles([first, second, output]);
        let dense = views.iter().all(|view| view.is_dense());
        require(dense, "a convolution's operands must be dense").map(|()| views)
    }

    pub(super) fn kind(self) -> &'static str {
        match self {
            ConvPass::Forward => "convolution",
            ConvPass::InputGradient => "convolution, input gradient",
            ConvPass::WeightGradient => "convolution, weight gradient",
        }
    }

    pub(super) fn operations(self, kernel: &Kernel) -> usize {
        let [_, w, y] = self.views(kernel);
        2 * y.elements() * (w.elements() / w.shape[0])
    }
}

impl OpRules for Convolution {
    fn signature(&self) -> Signature {
        const IMAGE: (Layout, InputType) = (Layout::Dense, InputType::Mixed);
        let dense = self.pass.signature();
        match self.pass {
            _ if !self.depthwise => dense,
            ConvPass::Forward | ConvPass::InputGradient => {
                Signature { inputs: &[IMAGE, (Layout::Dense, InputType::Any)], ..dense }
            }
            ConvPass::WeightGradient => {
                Signature { inputs: &[IMAGE; 2], result: ResultType::F32, ..dense }
            }
        }
    }

    fn gradient<'g>(&self, back: Backward<'g>) -> Option<Tensor<'g>> {
        self.pass.gradient(back, |pass| KernelOp::Conv(Convolution { pass, ..*self }).into())
    }

    fn lower(&self, _: &mut [Operand], math: Math) -> Operation {
        Operation::Convolution(Convolution { math, ..*self })
    }
}

impl KernelRules for Convolution {
    fn check(&self, inputs: &[View], outputs: &[View]) -> Check {
        let [x, w, y] = self.pass.checked_operands(inputs, outputs)?;
        require_one_float_type([x, y].into_iter().chain((!self.depthwise).then_some(w)))?;
        require_one_float_type([w])?;
        require_floats((self.depthwise && self.pass == ConvPass::WeightGradient).then_some(w))?;
        let ([.., inputs], [.., outputs]) = (shape::<4>(x)?, shape::<4>(y)?);
        let size = self.window.size;
        let fits = if self.depthwise {
            w.shape == [inputs, size, size, 1] && outputs == inputs
        } else {
            w.shape == [outputs, size, size, inputs]
        };
        require(fits, "the weights do not fit the window and the channels")?;
        self.window.check(x, y)
    }

    fn kind(&self, _: &Kernel) -> String {
        format!("{}{}", if self.depthwise { "depthwise " } else { "" }, self.pass.kind())
    }

    fn operations(&self, kernel: &Kernel) -> usize {
        self.pass.operations(kernel)
    }
}
