//! A kernel on the wire. The engine's type can hold pairs within pairs to any depth, which would let
//! a short message overflow the decoder's stack; this one cannot.

use serde::{Deserialize, Serialize};
use xrun_engine::device::{
    Attention, Convolution, DeviceError, FusedEpilogue, Kernel, Map, Math, Matmul, Operation,
    Recurrence, View, Window,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum FlatKernel {
    Single(Single),
    Pair {
        parts: Box<[Single; 2]>,
        fed: usize,
        keeps_result: bool,
        inputs: Vec<View>,
        outputs: Vec<View>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Single {
    #[serde(with = "Unpaired")]
    operation: Operation,
    inputs: Vec<View>,
    outputs: Vec<View>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Operation")]
enum Unpaired {
    Map(Map),
    Product(Matmul),
    Convolution(Convolution),
    MaxPool(Window),
    MaxPoolGradient(Window),
    Recurrence(Recurrence),
    Gather,
    Scatter,
    Attention(Attention),
    GatherGradient,
    BatchProduct(Math),
    // It stays last, or serde would number the others differently in each direction.
    #[serde(skip)]
    #[allow(dead_code)]
    Pair(Box<FusedEpilogue>),
}

impl TryFrom<Kernel> for FlatKernel {
    type Error = DeviceError;

    fn try_from(kernel: Kernel) -> Result<FlatKernel, DeviceError> {
        let single = |Kernel { operation, inputs, outputs }| match operation {
            Operation::Pair(_) => Err(DeviceError::Invalid("a pair cannot hold a pair".into())),
            operation => Ok(Single { operation, inputs, outputs }),
        };
        let Kernel { operation: Operation::Pair(pair), inputs, outputs } = kernel else {
            return single(kernel).map(FlatKernel::Single);
        };
        let FusedEpilogue { first, second, fed, keeps_result } = *pair;
        let parts = Box::new([single(first)?, single(second)?]);
        Ok(FlatKernel::Pair { parts, fed, keeps_result, inputs, outputs })
    }
}

impl From<FlatKernel> for Kernel {
    fn from(flat: FlatKernel) -> Kernel {
        let kernel = |Single { operation, inputs, outputs }| Kernel { operation, inputs, outputs };
        match flat {
            FlatKernel::Single(single) => kernel(single),
            FlatKernel::Pair { parts, fed, keeps_result, inputs, outputs } => {
                let [first, second] = (*parts).map(kernel);
                let pair = FusedEpilogue { first, second, fed, keeps_result };
                Kernel { operation: Operation::Pair(Box::new(pair)), inputs, outputs }
            }
        }
    }
}
