//! Our own kernels, each a `.cu` file beside the code that specialises and launches it, and the one
//! place that says what can run each operation.

mod attention;
pub mod compiled;
mod convolution;
mod gather;
mod map;
mod matmul;
mod pool;
pub mod recurrence;
mod sparse;
pub mod spec;
pub mod stages;
#[cfg(test)]
mod tests;

use super::vendor::LibraryCall;
use crate::device::{DeviceError, Result, View};
use crate::kernel::{FusedEpilogue, GroupedConvolution, Kernel, Matmul, Operation};
use spec::{Chip, LaunchSpec};
use stages::Stages;

/// Our own kernels, and cuDNN's, index with 32 bits.
const MOST_ELEMENTS: usize = i32::MAX as usize;

/// Everything that can run one kernel.
#[derive(Default)]
pub struct Implementations<'k> {
    /// Each runs all of it, epilogue included.
    pub own: Vec<LaunchSpec>,
    /// Convolutions by GEMM.
    pub by_gemm: Vec<Stages>,
    pub library: Option<LibraryCall<'k>>,
    /// The epilogue as a kernel of its own, which follows the library's or a convolution by GEMM.
    pub epilogue: Option<(&'k FusedEpilogue, LaunchSpec)>,
}

impl<'k> Implementations<'k> {
    pub fn of(kernel: &'k Kernel, chip: Chip) -> Result<Implementations<'k>> {
        kernel.validate()?;
        if let Some(View { shape, .. }) = too_large(kernel)
            && !matches!(kernel.operation, Operation::Product(_))
        {
            let fault =
                format!("a tensor of {shape:?} is past the limit of 2^31 elements on a GPU");
            return Err(DeviceError::Invalid(fault));
        }
        dispatch(kernel, kernel, chip)
    }
}

/// For `first`, which is either all of `kernel` or the part before its epilogue.
fn dispatch<'k>(first: &'k Kernel, kernel: &Kernel, chip: Chip) -> Result<Implementations<'k>> {
    let none = Implementations::default;
    let only = |spec| Implementations { own: vec![spec], ..none() };
    Ok(match first.operation {
        Operation::Map(ref map) => only(map::spec(map, kernel, chip)),
        Operation::Product(matmul) => Implementations {
            own: [
                matmul::thin::specs(matmul, first, kernel, chip),
                matmul::specs(first, kernel, chip),
            ]
            .concat(),
            library: Some(LibraryCall::Cublas(matmul, first)),
            ..none()
        },
        Operation::BatchProduct(math) => {
            let library = Some(LibraryCall::Cublas(Matmul::plain(math), first));
            Implementations { library, ..none() }
        }
        Operation::Convolution(convolution) if convolution.depthwise => {
            let own = convolution::depthwise::specs(convolution, first, kernel, chip);
            Implementations { own, ..none() }
        }
        Operation::Convolution(dense) => {
            let general = GroupedConvolution::new(dense.pass, dense.window.into(), 1, dense.math);
            Implementations {
                own: matmul::specs(first, kernel, chip),
                by_gemm: convolution::by_gemm(dense, first),
                library: Some(LibraryCall::Cudnn(general, first)),
                epilogue: None,
            }
        }
        Operation::GroupedConvolution(convolution) => {
            Implementations { library: Some(LibraryCall::Cudnn(convolution, first)), ..none() }
        }
        Operation::SparseMatmul => only(sparse::spec(kernel)),
        Operation::Pair(ref fused) => {
            let unfused = dispatch(&fused.second, &fused.second, chip)?.own.pop();
            let epilogue = unfused.map(|spec| (fused.as_ref(), spec));
            Implementations { epilogue, ..dispatch(&fused.first, kernel, chip)? }
        }
        Operation::MaxPool(window) => only(pool::spec(window, false, kernel)),
        Operation::MaxPoolGradient(window) => only(pool::spec(window, true, kernel)),
        Operation::Gather | Operation::GatherGradient | Operation::Scatter => {
            only(gather::spec(kernel))
        }
        Operation::Attention(attention) => only(attention::spec(attention, kernel, chip)),
        Operation::FlashAttention(attention) => {
            Implementations { own: attention::flash::specs(attention, kernel, chip), ..none() }
        }
        Operation::Recurrence(sizes) => {
            let refusal = || DeviceError::Invalid(format!("this GPU has no kernel for {sizes:?}"));
            only(recurrence::spec(sizes, chip).ok_or_else(refusal)?)
        }
    })
}

/// An operand that only cuBLAS can index.
pub fn too_large(kernel: &Kernel) -> Option<&View> {
    let reach = |view: &View| view.elements().max(view.byte_range().end / view.dtype.size());
    kernel.operands().find(|view| reach(view) > MOST_ELEMENTS)
}
