//! Convolutions, dense and depthwise, of `[batch, height, width, channels]` images.

use serde::{Deserialize, Serialize};

use super::rules::*;
use super::{KernelOp, Window};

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
    /// `[outputs, size, size, inputs]`.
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

    /// The pass that gives the gradient of an input of the forward pass, and what that pass reads.
    pub(super) fn backward(Backward { index, y, dy, .. }: Backward) -> (ConvPass, [Tensor; 2]) {
        match index {
            0 => (ConvPass::InputGradient, [dy, y.input(1)]),
            _ => (ConvPass::WeightGradient, [y.input(0), dy]),
        }
    }
}

impl OpRules for Convolution {
    fn signature(&self) -> Signature {
        // cuDNN gives even a weight gradient in the type of its operands.
        let result = if self.depthwise { ResultType::F32 } else { ResultType::Mixed };
        let is_weight_gradient = self.pass == ConvPass::WeightGradient;
        Signature { is_weight_gradient, ..Signature::new(&[DENSE; 2], result) }
            .writing(&[InPlace::Variable])
    }

    fn gradient<'g>(&self, back: Backward<'g>) -> Option<Tensor<'g>> {
        if self.pass != ConvPass::Forward {
            return back.second_order();
        }
        let (pass, inputs) = ConvPass::backward(back);
        back.push(KernelOp::Conv(Convolution { pass, ..*self }), &inputs)
    }

    fn lower(&self, _: &mut [Operand], math: Math) -> Operation {
        Operation::Convolution(Convolution { math, ..*self })
    }
}

impl KernelRules for Convolution {
    fn check(&self, inputs: &[View], outputs: &[View]) -> Check {
        let ([first, second], [output]) = (inputs, outputs) else { return Err(MISCOUNTED) };
        let [x, w, y] = self.pass.roles([first, second, output]);
        require_one_float_type([x, w, y])?;
        require_floats(self.depthwise.then_some(x))?;
        let dense = [x, w, y].iter().all(|view| view.is_dense());
        require(dense, "a convolution's operands must be dense")?;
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
        let depthwise = if self.depthwise { "depthwise " } else { "" };
        let pass = match self.pass {
            ConvPass::Forward => "",
            ConvPass::InputGradient => ", input gradient",
            ConvPass::WeightGradient => ", weight gradient",
        };
        format!("{depthwise}convolution{pass}")
    }

    fn operations(&self, kernel: &Kernel) -> usize {
        let [_, w, y] = self.pass.views(kernel);
        2 * y.elements() * (w.elements() / w.shape[0])
    }
}
