//! The first release's descriptions of kernels, at their old paths.
//!
//! Its enums were exhaustive, so a new op would have broken each match on them, such as another
//! crate's [`Device`](crate::device::Device). They stay as they were, and [`crate::kernel`] has those that
//! grow. There a new variant goes last, so one encoding converts between the two.
#![allow(deprecated)]

use std::ops::Range;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::device::{DeviceError, Result, Stream};
use crate::{Engine, Error, KernelSpan, StepId, kernel};
use descriptions::{Kernel, Map, Operation, Pair, Step};

/// What [`crate::device`] exports.
#[allow(missing_docs, reason = "their successors have them")]
pub mod descriptions {
    use serde::{Deserialize, Serialize};

    use crate::device::View;
    #[deprecated(note = "renamed to `kernel::Matmul`")]
    pub use crate::kernel::Matmul as Product;
    pub use crate::kernel::{
        Attention, ConvPass, Convolution, MapResult, Math, Recurrence, Reduction, Scalar, Window,
    };
    use crate::ops::unnested;

    #[deprecated(note = "use `kernel::Kernel`")]
    #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub struct Kernel {
        pub operation: Operation,
        pub inputs: Vec<View>,
        pub outputs: Vec<View>,
    }

    #[deprecated(note = "use `kernel::Operation`")]
    #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub enum Operation {
        Map(Map),
        Product(Product),
        Convolution(Convolution),
        MaxPool(Window),
        MaxPoolGradient(Window),
        Pair(Box<Pair>),
        Recurrence(Recurrence),
        Gather,
        Scatter,
        Attention(Attention),
        GatherGradient,
        BatchProduct(Math),
    }

    #[deprecated(note = "use `kernel::FusedEpilogue`")]
    #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub struct Pair {
        #[serde(deserialize_with = "unnested")]
        pub first: Kernel,
        #[serde(deserialize_with = "unnested")]
        pub second: Kernel,
        pub fed: usize,
        pub keeps_result: bool,
    }

    #[deprecated(note = "use `kernel::Map`")]
    #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub struct Map {
        pub steps: Vec<Step>,
        pub results: Vec<MapResult>,
    }

    #[deprecated(note = "use `kernel::Step`")]
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub enum Step {
        Load(usize),
        Constant(Scalar),
        Unary(Unary, usize),
        Binary(Binary, usize, usize),
        Row(Reduction, usize),
    }

    #[deprecated(note = "use `kernel::Unary`")]
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub enum Unary {
        Copy,
        Negate,
        Exp,
        Log,
        Sqrt,
        Rsqrt,
        Sigmoid,
        Tanh,
        Softplus,
        Clamp(Scalar, Scalar),
        Between(Scalar, Scalar),
        Erf,
    }

    #[deprecated(note = "use `kernel::Binary`")]
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
    pub enum Binary {
        Add,
        Subtract,
        Multiply,
        Divide,
        Equal,
        Noise,
        When,
    }
}

fn convert<T: DeserializeOwned>(from: &impl Serialize) -> Option<T> {
    postcard::from_bytes(&postcard::to_allocvec(from).ok()?).ok()
}

/// A kernel as the first release described it, if that had all of its ops.
pub(crate) fn earlier(kernel: &kernel::Kernel) -> Result<Kernel> {
    convert(kernel).ok_or_else(|| {
        DeviceError::Invalid(format!(
            "this {} kernel needs `Device::prepare_kernels` and `Engine::timeline`, in place of \
             `prepare` and `trace`",
            kernel.kind()
        ))
    })
}

impl Kernel {
    pub(crate) fn current(&self) -> Result<kernel::Kernel> {
        let nested = || DeviceError::Invalid("a fused epilogue cannot hold another".into());
        convert(self).ok_or_else(nested)
    }

    fn valid(&self) -> kernel::Kernel {
        self.current().expect("the kernel is valid")
    }

    /// As [`kernel::Kernel::validate`].
    pub fn validate(&self) -> Result<()> {
        self.current()?.validate()
    }

    /// As [`kernel::Kernel::kind`].
    pub fn kind(&self) -> String {
        self.valid().kind()
    }

    /// As [`kernel::Kernel::bytes`].
    pub fn bytes(&self) -> usize {
        self.valid().bytes()
    }

    /// As [`kernel::Kernel::operations`].
    pub fn operations(&self) -> usize {
        self.valid().operations()
    }
}

impl Map {
    /// The most elements that a [`Step::Row`] combines.
    pub const LONGEST_ROW: usize = kernel::Map::SHORT_ROW;

    /// As [`kernel::Map::spans_rows`].
    pub fn spans_rows(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::Row(..)))
    }
}

impl Pair {
    /// As [`kernel::FusedEpilogue::fits`].
    pub fn fits(&self) -> bool {
        convert(self).as_ref().is_some_and(kernel::FusedEpilogue::fits)
    }

    /// As [`kernel::FusedEpilogue::kernel`].
    pub fn kernel(self) -> Kernel {
        let kernel::Kernel { inputs, outputs, .. } = self.operands().kernel();
        Kernel { operation: Operation::Pair(Box::new(self)), inputs, outputs }
    }

    /// As [`kernel::FusedEpilogue::parts`].
    pub fn parts(&self) -> [(&Kernel, Vec<usize>); 2] {
        let [first, second] = self.operands().parts().map(|(_, operands)| operands);
        [(&self.first, first), (&self.second, second)]
    }

    /// With these operands but no matter which operations, so that even an invalid pair converts.
    fn operands(&self) -> kernel::FusedEpilogue {
        let [first, second] = [&self.first, &self.second].map(|it| kernel::Kernel {
            operation: kernel::Operation::Gather,
            inputs: it.inputs.clone(),
            outputs: it.outputs.clone(),
        });
        kernel::FusedEpilogue { first, second, fed: self.fed, keeps_result: self.keeps_result }
    }
}

/// One kernel of a traced step.
#[deprecated(note = "use `KernelSpan`")]
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Span {
    /// What ran.
    pub kernel: Kernel,
    /// Where it ran.
    pub stream: Stream,
    /// When it ran, from the start of the step.
    pub time: Range<Duration>,
}

impl Engine {
    /// [`Engine::timeline`], for a step that has only the first release's ops.
    #[deprecated(note = "use `timeline`")]
    pub fn trace(&mut self, id: StepId) -> std::result::Result<Vec<Span>, Error> {
        let span = |KernelSpan { kernel, stream, time }| {
            Ok(Span { kernel: earlier(&kernel)?, stream, time })
        };
        self.timeline(id)?.into_iter().map(span).collect()
    }
}
