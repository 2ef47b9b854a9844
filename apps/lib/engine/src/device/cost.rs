//! The least work that a kernel stands for, however a back end runs it.

use super::{ConvPass, Kernel, Operation, View};

impl Kernel {
    /// What sort of kernel this is, in words.
    pub fn kind(&self) -> String {
        match &self.operation {
            Operation::Map(map) if map.results.iter().any(|result| result.reduction.is_some()) => {
                "reduction".into()
            }
            Operation::Map(_) => "element-wise".into(),
            Operation::Product(_) if self.inputs[0].as_rows().is_none() => {
                "product, first operand transposed".into()
            }
            Operation::Product(_) if self.inputs[1].as_rows().is_none() => {
                "product, second operand transposed".into()
            }
            Operation::Product(_) => "product".into(),
            Operation::Convolution(convolution) => {
                let pass = match convolution.pass {
                    ConvPass::Forward => "",
                    ConvPass::InputGradient => ", input gradient",
                    ConvPass::WeightGradient => ", weight gradient",
                };
                format!(
                    "{}convolution{pass}",
                    if convolution.depthwise { "depthwise " } else { "" }
                )
            }
            Operation::MaxPool(_) => "max pool".into(),
            Operation::MaxPoolGradient(_) => "max pool, gradient".into(),
            Operation::Recurrence(_) => "LSTM recurrence".into(),
            Operation::Gather => "gather".into(),
            Operation::GatherGradient => "gather, gradient".into(),
            Operation::BatchProduct(_) => "batch of products".into(),
            Operation::Scatter => "scatter".into(),
            Operation::Attention(_) => "attention".into(),
            Operation::Pair(pair) => format!("{} + {}", pair.first.kind(), pair.second.kind()),
        }
    }

    /// The bytes moved if each input is read once and each output written once.
    pub fn bytes(&self) -> usize {
        let unused = matches!(&self.operation, Operation::Pair(pair) if !pair.keeps_result);
        let bytes = |view: &View| {
            let lengths = view.shape.iter().zip(&view.strides).filter(|&(_, &stride)| stride != 0);
            lengths.map(|(length, _)| length).product::<usize>() * view.dtype.size()
        };
        match self.operation {
            Operation::Gather => 2 * bytes(&self.outputs[0]),
            Operation::Scatter => 2 * bytes(&self.inputs[0]),
            _ => self.inputs.iter().chain(&self.outputs[usize::from(unused)..]).map(bytes).sum(),
        }
    }

    /// The multiplications and additions of its matrix products; other kernels count none.
    pub fn operations(&self) -> usize {
        match &self.operation {
            Operation::Product(_) => 2 * self.outputs[0].elements() * self.inputs[0].shape[1],
            Operation::BatchProduct(_) => 2 * self.outputs[0].elements() * self.inputs[0].shape[2],
            Operation::Convolution(convolution) => {
                let [_, w, y] =
                    convolution.pass.roles([&self.inputs[0], &self.inputs[1], &self.outputs[0]]);
                2 * y.elements() * (w.elements() / w.shape[0])
            }
            Operation::Recurrence(sizes) => 2 * self.inputs[0].elements() * sizes.cells,
            Operation::Pair(pair) => pair.first.operations(),
            Operation::Attention(_) => 4 * self.inputs[0].elements() * self.inputs[1].shape[1],
            Operation::Map(_)
            | Operation::MaxPool(_)
            | Operation::MaxPoolGradient(_)
            | Operation::Gather
            | Operation::GatherGradient
            | Operation::Scatter => 0,
        }
    }
}
