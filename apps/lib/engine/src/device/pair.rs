//! Two kernels that a back end may run as one, so that a result need not pass through memory.

use serde::{Deserialize, Serialize};

use super::{ConvPass, Kernel, Operation, Reduction, View};

/// A product or convolution, then a map over its result.
///
/// The pair's inputs are those of `first`, then the other inputs of `second`. Its outputs are the
/// result, then the outputs of `second`. Those may be the very same view as the result, the addend
/// or an input of `second`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FusedEpilogue {
    /// The product or convolution.
    pub first: Kernel,
    /// The map. Its last axis is the result's, and it may sum along all the others.
    pub second: Kernel,
    /// Which input of `second` is the result.
    pub fed: usize,
    /// Whether the result must be stored. If not, its memory is the back end's to use or ignore.
    pub keeps_result: bool,
}

impl FusedEpilogue {
    /// Whether the two kernels fit together as this type says.
    pub fn fits(&self) -> bool {
        let leads = match self.first.operation {
            Operation::Product(_) => true,
            Operation::Convolution(convolution) => convolution.pass != ConvPass::WeightGradient,
            _ => false,
        };
        let (Operation::Map(map), Some(fed)) =
            (&self.second.operation, self.second.inputs.get(self.fed))
        else {
            return false;
        };
        let sums_rows = |output: &View| {
            let mut axes = output.shape.iter().zip(&output.strides).rev();
            axes.next().is_some_and(|(_, &stride)| stride != 0)
                && axes.all(|(&length, &stride)| length == 1 || stride == 0)
        };
        let mut results = map.results.iter().zip(&self.second.outputs);
        leads
            && !map.spans_rows()
            && fed.as_rows().is_some_and(|rows| self.first.outputs[0].as_rows() == Some(rows))
            && results.all(|(result, output)| {
                result.reduction.is_none_or(|kind| kind == Reduction::Sum && sums_rows(output))
            })
    }

    /// The pair as one kernel.
    pub fn kernel(self) -> Kernel {
        let mut inputs = [&self.first.inputs[..], &self.second.inputs].concat();
        inputs.remove(self.first.inputs.len() + self.fed);
        let outputs = [&self.first.outputs[..], &self.second.outputs].concat();
        Kernel { operation: Operation::Pair(Box::new(self)), inputs, outputs }
    }

    /// Each kernel, with the pair's operands that it takes.
    pub fn parts(&self) -> [(&Kernel, Vec<usize>); 2] {
        let first_inputs = self.first.inputs.len();
        let result = first_inputs + self.second.inputs.len() - 1;
        let mut second: Vec<usize> =
            (first_inputs..result).chain((result + 1..).take(self.second.outputs.len())).collect();
        second.insert(self.fed, result);
        [(&self.first, (0..first_inputs).chain([result]).collect()), (&self.second, second)]
    }
}
