//! A kernel and its epilogue, which a back end may run as one so that a result need not be stored.

use std::cell::Cell;

use serde::{Deserialize, Deserializer, Serialize, de};

use super::rules::*;
use super::{ConvPass, Reduction};

/// A matmul or convolution, then a map over its result.
///
/// Its inputs are those of `first`, then the other inputs of `second`. Its outputs are the
/// result, then the outputs of `second`. Those may be the very same view as the result, the addend
/// or an input of `second`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FusedEpilogue {
    /// The matmul or convolution.
    #[serde(deserialize_with = "unnested")]
    pub first: Kernel,
    /// The epilogue, a map. Its last axis is the result's, and it may sum along all the others.
    #[serde(deserialize_with = "unnested")]
    pub second: Kernel,
    /// Which input of `second` is the result.
    pub fed: usize,
    /// Whether the result must be stored. If not, its memory is the back end's to use or ignore.
    pub keeps_result: bool,
}

/// Refuses one fused epilogue inside another, where a short message could otherwise nest deeply
/// enough to overflow the stack. serde passes no state down, so the thread holds it.
pub fn unnested<'de, D: Deserializer<'de>, K: Deserialize<'de>>(from: D) -> Result<K, D::Error> {
    thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });
    if IS_INSIDE.replace(true) {
        return Err(de::Error::custom("a fused epilogue cannot hold another"));
    }
    let kernel = K::deserialize(from);
    IS_INSIDE.set(false);
    kernel
}

impl FusedEpilogue {
    /// Whether the two kernels fit together as this type says.
    pub fn fits(&self) -> bool {
        let first = &self.first.operation;
        let leads = matches!(first, Operation::Product(_))
            || matches!(first, Operation::Convolution(op) if op.pass != ConvPass::WeightGradient);
        let Operation::Map(map) = &self.second.operation else { return false };
        let Some(fed) = self.second.inputs.get(self.fed) else { return false };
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

    /// The two as one kernel.
    pub fn kernel(self) -> Kernel {
        let mut inputs = [&self.first.inputs[..], &self.second.inputs].concat();
        inputs.remove(self.first.inputs.len() + self.fed);
        let outputs = [&self.first.outputs[..], &self.second.outputs].concat();
        Kernel { operation: Operation::Pair(Box::new(self)), inputs, outputs }
    }

    /// Each kernel, with the operands of the whole that it takes.
    pub fn parts(&self) -> [(&Kernel, Vec<usize>); 2] {
        let first_inputs = self.first.inputs.len();
        let result = first_inputs + self.second.inputs.len() - 1;
        let mut second: Vec<usize> =
            (first_inputs..result).chain((result + 1..).take(self.second.outputs.len())).collect();
        second.insert(self.fed, result);
        [(&self.first, (0..first_inputs).chain([result]).collect()), (&self.second, second)]
    }
}

impl KernelRules for FusedEpilogue {
    fn check(&self, inputs: &[View], outputs: &[View]) -> Check {
        self.first.check().and(self.second.check())?;
        require(self.fits(), "the kernels of a pair do not fit together")?;
        let whole = self.clone().kernel();
        let same = whole.inputs == inputs && whole.outputs == outputs;
        require(same, "a pair's operands are those of its kernels")
    }

    fn kind(&self, _: &Kernel) -> String {
        format!("{} + {}", self.first.kind(), self.second.kind())
    }

    fn operations(&self, _: &Kernel) -> usize {
        self.first.operations()
    }

    fn bytes(&self, Kernel { inputs, outputs, .. }: &Kernel) -> usize {
        let stored = &outputs[usize::from(!self.keeps_result)..];
        inputs.iter().chain(stored).map(View::distinct_bytes).sum()
    }
}
