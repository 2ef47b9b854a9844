//! Dense convolutions through cuDNN.

use std::rc::Rc;

use cudarc::cudnn::result as cudnn;
use cudarc::cudnn::sys::{
    self, cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION, cudnnDataType_t::CUDNN_DATA_FLOAT,
    cudnnDeterminism_t::CUDNN_DETERMINISTIC, cudnnMathType_t as MathType,
    cudnnStatus_t::CUDNN_STATUS_SUCCESS, cudnnTensorFormat_t::CUDNN_TENSOR_NHWC,
};

use super::lane::{Lane, Launch, Routine};
use super::owned::Owned;
use crate::device::{ConvPass, Convolution, Kernel, Result, View};

const MOST_CANDIDATES: usize = 16;
/// Algorithms that want more than this, such as those by FFT, do not win on the sizes run here.
const MOST_WORKSPACE_BYTES: usize = 512 << 20;

struct Problem {
    pass: ConvPass,
    x: Owned<sys::cudnnTensorDescriptor_t>,
    w: Owned<sys::cudnnFilterDescriptor_t>,
    y: Owned<sys::cudnnTensorDescriptor_t>,
    convolution: Owned<sys::cudnnConvolutionDescriptor_t>,
}

#[derive(Clone, Copy, PartialEq)]
enum Choice {
    Forward(sys::cudnnConvolutionFwdAlgo_t),
    InputGradient(sys::cudnnConvolutionBwdDataAlgo_t),
    WeightGradient(sys::cudnnConvolutionBwdFilterAlgo_t),
}

struct Algorithm {
    problem: Rc<Problem>,
    choice: Choice,
    workspace_bytes: usize,
}

/// cuDNN's algorithms for a convolution, the most promising first.
pub fn candidates(
    convolution: Convolution,
    kernel: &Kernel,
    lane: &Lane,
) -> Result<Vec<Box<dyn Routine>>> {
    let problem = Rc::new(Problem::new(convolution, kernel)?);
    let (handle, x, w, y, window) = (
        lane.cudnn.raw,
        problem.x.raw,
        problem.w.raw,
        problem.y.raw,
        problem.convolution.raw,
    );
    let mut usable: Vec<(Choice, usize)> = Vec::new();
    // The three passes have functions and types of their own, all used in the same way.
    macro_rules! search {
        ($choice:path, $result:ty, $rank:path, $workspace:path, $($descriptor:expr),*) => {
            // SAFETY: the descriptors are alive, and the results are plain data that cuDNN fills in.
            unsafe {
                let (mut found, mut count) = (std::mem::zeroed::<[$result; MOST_CANDIDATES]>(), 0);
                $rank(handle, $($descriptor),*, MOST_CANDIDATES as i32, &mut count, found.as_mut_ptr())?;
                for result in &found[..count as usize] {
                    let allowed = convolution.math.tuned || result.determinism == CUDNN_DETERMINISTIC;
                    if result.status == CUDNN_STATUS_SUCCESS
                        && allowed
                        && let Ok(bytes) = $workspace(handle, $($descriptor),*, result.algo)
                        && bytes <= MOST_WORKSPACE_BYTES
                        && !usable.contains(&($choice(result.algo), bytes))
                    {
                        usable.push(($choice(result.algo), bytes));
                    }
                }
            }
        };
    }
    match convolution.pass {
        ConvPass::Forward => search!(
            Choice::Forward,
            sys::cudnnConvolutionFwdAlgoPerf_t,
            cudnn::get_convolution_forward_algorithm,
            cudnn::get_convolution_forward_workspace_size,
            x,
            w,
            window,
            y
        ),
        ConvPass::InputGradient => search!(
            Choice::InputGradient,
            sys::cudnnConvolutionBwdDataAlgoPerf_t,
            cudnn::get_convolution_backward_data_algorithm,
            cudnn::get_convolution_backward_data_workspace_size,
            w,
            y,
            window,
            x
        ),
        ConvPass::WeightGradient => search!(
            Choice::WeightGradient,
            sys::cudnnConvolutionBwdFilterAlgoPerf_t,
            cudnn::get_convolution_backward_filter_algorithm,
            cudnn::get_convolution_backward_filter_workspace_size,
            x,
            y,
            window,
            w
        ),
    }
    let routine = |(choice, workspace_bytes)| {
        Box::new(Algorithm {
            problem: problem.clone(),
            choice,
            workspace_bytes,
        }) as Box<dyn Routine>
    };
    Ok(usable.into_iter().map(routine).collect())
}

impl Problem {
    fn new(
        Convolution {
            pass, window, math, ..
        }: Convolution,
        kernel: &Kernel,
    ) -> Result<Problem> {
        let [x, w, y] = pass.roles([&kernel.inputs[0], &kernel.inputs[1], &kernel.outputs[0]]);
        let nchw = |view: &View| [0, 3, 1, 2].map(|axis| view.shape[axis] as i32);
        let (padding, stride) = (window.padding as i32, window.stride as i32);
        // SAFETY: each descriptor is new, and paired with the function that frees it.
        unsafe {
            let tensor = |view: &View| -> Result<_> {
                let tensor = Owned::new(
                    cudnn::create_tensor_descriptor()?,
                    cudnn::destroy_tensor_descriptor,
                );
                cudnn::set_tensor4d_descriptor(
                    tensor.raw,
                    CUDNN_TENSOR_NHWC,
                    CUDNN_DATA_FLOAT,
                    nchw(view),
                )?;
                Ok(tensor)
            };
            let filter = Owned::new(
                cudnn::create_filter_descriptor()?,
                cudnn::destroy_filter_descriptor,
            );
            cudnn::set_filter4d_descriptor(
                filter.raw,
                CUDNN_DATA_FLOAT,
                CUDNN_TENSOR_NHWC,
                nchw(w),
            )?;
            let convolution = Owned::new(
                cudnn::create_convolution_descriptor()?,
                cudnn::destroy_convolution_descriptor,
            );
            cudnn::set_convolution2d_descriptor(
                convolution.raw,
                padding,
                padding,
                stride,
                stride,
                1,
                1,
                CUDNN_CROSS_CORRELATION,
                CUDNN_DATA_FLOAT,
            )?;
            // cuDNN's default allows TF32; only this setting forbids it.
            let math = if math.tf32 {
                MathType::CUDNN_DEFAULT_MATH
            } else {
                MathType::CUDNN_FMA_MATH
            };
            cudnn::set_convolution_math_type(convolution.raw, math)?;
            Ok(Problem {
                pass,
                x: tensor(x)?,
                w: filter,
                y: tensor(y)?,
                convolution,
            })
        }
    }
}

impl Routine for Algorithm {
    fn workspace_bytes(&self) -> usize {
        self.workspace_bytes
    }

    unsafe fn launch(
        &self,
        Launch {
            lane,
            workspace,
            operands,
        }: Launch,
    ) -> Result<()> {
        let problem = self.problem.as_ref();
        let [x, w, y] = problem
            .pass
            .roles([operands[0], operands[1], operands[2]])
            .map(|address| address as *mut _);
        let (x_form, w_form, y_form, window) = (
            problem.x.raw,
            problem.w.raw,
            problem.y.raw,
            problem.convolution.raw,
        );
        let (one, zero) = (
            std::ptr::from_ref(&1f32).cast(),
            std::ptr::from_ref(&0f32).cast(),
        );
        let (handle, space, bytes) = (
            lane.cudnn.raw,
            workspace.start as *mut _,
            self.workspace_bytes,
        );
        // SAFETY: the descriptors describe the operands, whose memory the caller vouches for.
        Ok(unsafe {
            match self.choice {
                Choice::Forward(choice) => cudnn::convolution_forward(
                    handle, one, x_form, x, w_form, w, window, choice, space, bytes, zero, y_form,
                    y,
                ),
                Choice::InputGradient(choice) => cudnn::convolution_backward_data(
                    handle, one, w_form, w, y_form, y, window, choice, space, bytes, zero, x_form,
                    x,
                ),
                Choice::WeightGradient(choice) => cudnn::convolution_backward_filter(
                    handle, one, x_form, x, y_form, y, window, choice, space, bytes, zero, w_form,
                    w,
                ),
            }
        }?)
    }
}
