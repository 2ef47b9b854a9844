//! Convolutions with groups, dilation and windows of any shape, and their transposes.

use serde::{Deserialize, Serialize};

use super::rules::*;
use super::{ConvPass, Convolution, KernelOp, Sliding};

/// The GPU's depthwise kernels keep their filters in shared memory, and unroll their strides.
const LARGEST_DEPTHWISE: usize = 9;
const LONGEST_DEPTHWISE_STRIDE: usize = 4;

impl<'g> Tensor<'g> {
    /// A convolution with weights of `[outputs, height, width, inputs / groups]`. Each group of
    /// neighbouring outputs sees one group of neighbouring inputs.
    pub fn grouped_conv(self, weights: Tensor<'g>, sliding: Sliding, groups: usize) -> Self {
        let (shape, outputs) = (self.shape(), weights.length(Axis(0)));
        if !fits(&weights.shape(), sliding, groups, [self.length(Axis::CHANNEL), outputs]) {
            return self.misfit("grouped_conv", weights, sliding, groups);
        }
        let Some([rows, columns]) = sliding.slide(self) else {
            return self.graph.fail(format!("grouped_conv: {sliding:?} does not fit {shape:?}"));
        };
        let (sliding, padding) = sliding.symmetric(self.image_size());
        let x = self.pad_image(padding, 0.0);
        let op = GroupedConvolution::new(ConvPass::Forward, sliding, groups, Math::default());
        op.apply(x, weights, vec![shape[0], rows, columns, outputs])
    }

    /// The transpose of a convolution, with weights of `[inputs, height, width, outputs / groups]`.
    /// The window slides over the result, whose height and width are `output_size`. As in PyTorch,
    /// those may pass what it covers by less than its stride or its dilation.
    pub fn transposed_conv(
        self,
        weights: Tensor<'g>,
        sliding: Sliding,
        groups: usize,
        output_size: [usize; 2],
    ) -> Self {
        let (shape, size) = (self.shape(), self.image_size());
        let outputs = weights.length(Axis::CHANNEL).saturating_mul(groups);
        if !fits(&weights.shape(), sliding, groups, [outputs, self.length(Axis::CHANNEL)]) {
            return self.misfit("transposed_conv", weights, sliding, groups);
        }
        let unfed = |positions: [usize; 2], side: usize| {
            let count = positions[side].checked_sub(size[side])?;
            (count * sliding.stride[side] < sliding.dilation[side]).then_some([0, count])
        };
        let positions = sliding.positions(output_size);
        let unfed = positions.and_then(|all| Some([unfed(all, 0)?, unfed(all, 1)?]));
        let Some(unfed) = unfed.filter(|_| shape.len() == 4 && !output_size.contains(&0)) else {
            return self.graph.fail(format!(
                "transposed_conv: {sliding:?} does not take {shape:?} to a size of {output_size:?}"
            ));
        };
        let (sliding, cropped) = sliding.symmetric(output_size);
        let [rows, columns] =
            [0, 1].map(|side| cropped[side][0] + output_size[side] + cropped[side][1]);
        let op = GroupedConvolution::new(ConvPass::InputGradient, sliding, groups, Math::default());
        let y =
            op.apply(self.pad_image(unfed, 0.0), weights, vec![shape[0], rows, columns, outputs]);
        (0..2).filter(|&side| cropped[side] != [0, 0]).fold(y, |y, side| {
            let start = cropped[side][0];
            y.narrow([Axis::HEIGHT, Axis::WIDTH][side], start..start + output_size[side])
        })
    }

    fn misfit(self, op: &str, weights: Tensor, sliding: Sliding, groups: usize) -> Self {
        let (input, weights, size) = (self.shape(), weights.shape(), sliding.size);
        self.graph.fail(format!(
            "{op}: weights of {weights:?} do not fit an input of {input:?}, a window of {size:?} \
             and {groups} groups"
        ))
    }
}

/// Whether these are the weights of a convolution between so many channels.
fn fits(weights: &[usize], sliding: Sliding, groups: usize, [inputs, outputs]: [usize; 2]) -> bool {
    [inputs, outputs].iter().all(|channels| channels.checked_rem(groups) == Some(0))
        && weights == [outputs, sliding.size[0], sliding.size[1], inputs / groups]
}

/// A [`Convolution`] whose weights are `[outputs, height, width, inputs / groups]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GroupedConvolution {
    /// Which of the three tensors is computed.
    pub pass: ConvPass,
    /// How the filter moves. It has as much padding after the image as before it.
    pub sliding: Sliding,
    /// Into how many independent convolutions the channels are divided.
    pub groups: usize,
    /// What a back end may trade for speed.
    pub math: Math,
}

impl GroupedConvolution {
    /// A convolution with these fields.
    pub fn new(pass: ConvPass, sliding: Sliding, groups: usize, math: Math) -> GroupedConvolution {
        GroupedConvolution { pass, sliding, groups, math }
    }

    /// Adds it to the graph, as an op with faster kernels if there is one.
    fn apply<'g>(self, x: Tensor<'g>, weights: Tensor<'g>, shape: Vec<usize>) -> Tensor<'g> {
        let GroupedConvolution { pass, sliding, groups, math } = self;
        let depthwise = groups > 1;
        let has_kernel = !depthwise
            || ([x.length(Axis::CHANNEL), shape[3]] == [groups; 2]
                && sliding.size[0] <= LARGEST_DEPTHWISE
                && sliding.stride[0] <= LONGEST_DEPTHWISE_STRIDE);
        let op = match sliding.as_window().filter(|_| has_kernel) {
            Some(window) if !depthwise && pass == ConvPass::Forward => {
                return x.conv(weights, window);
            }
            Some(window) => KernelOp::Conv(Convolution { pass, window, depthwise, math }),
            None => KernelOp::GroupedConv(self),
        };
        x.graph.push(op, &[x.float(), weights.float()], shape)
    }
}

impl OpRules for GroupedConvolution {
    fn signature(&self) -> Signature {
        self.pass.signature()
    }

    fn gradient<'g>(&self, back: Backward<'g>) -> Option<Tensor<'g>> {
        self.pass.gradient(back, |pass| {
            KernelOp::GroupedConv(GroupedConvolution { pass, ..*self }).into()
        })
    }

    fn lower(&self, _: &mut [Operand], math: Math) -> Operation {
        Operation::GroupedConvolution(GroupedConvolution { math, ..*self })
    }
}

impl KernelRules for GroupedConvolution {
    fn check(&self, inputs: &[View], outputs: &[View]) -> Check {
        let [x, w, y] = self.pass.checked_operands(inputs, outputs)?;
        require_one_float_type([x, w, y])?;
        let ([batch, height, width, inputs], [images, rows, columns, outputs]) =
            (shape(x)?, shape(y)?);
        let fit = fits(&w.shape, self.sliding, self.groups, [inputs, outputs]);
        require(fit, "the weights do not fit the window and the channels")?;
        let is_symmetric = self.sliding.padding.iter().all(|[before, after]| before == after);
        require(is_symmetric, "a convolution needs as much padding after an image as before it")?;
        let positions = self.sliding.positions([height, width]);
        let fit = images == batch && positions == Some([rows, columns]);
        require(fit, "the images' shapes do not fit the window")
    }

    fn kind(&self, _: &Kernel) -> String {
        format!("{}{}", if self.groups > 1 { "grouped " } else { "" }, self.pass.kind())
    }

    fn operations(&self, kernel: &Kernel) -> usize {
        self.pass.operations(kernel)
    }
}
