//! Each of the GPU's depthwise kernels, on images whose tiles are whole and ragged, with and without an
//! epilogue.

use fastrand::Rng;
use xrun_engine::cuda::Cuda;
use xrun_engine::device::{DType, View};
use xrun_engine::kernel::{
    Binary, ConvPass, Convolution, FusedEpilogue, Kernel, Map, MapResult, Math, Operation,
    Reduction, Step, Window,
};

use crate::case::{Case, check, generate, pick};
use crate::reference::{self, Expected};
use crate::windows::{PASSES, operands, positions};

const VARIANTS: usize = 3;

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_gets_depthwise_convolutions_right_with_each_of_its_kernels() {
    let square = Window::square;
    let layers = [
        (square(3), [2, 28, 28, 16], DType::Bf16),
        // Each block takes several tiles.
        (square(3), [5, 7, 7, 4232], DType::Bf16),
        (square(3).stride(2), [2, 28, 56, 40], DType::F16),
        (square(5), [3, 17, 31, 72], DType::Bf16),
        (square(5).stride(2), [3, 13, 14, 36], DType::F32),
        (square(7), [3, 14, 14, 48], DType::Bf16),
        (Window { size: 4, stride: 2, padding: 3 }, [2, 9, 19, 8], DType::Bf16),
        (square(2).unpadded(), [9, 3, 5, 24], DType::F32),
    ];
    let cases = generate(51, 3 * layers.len(), |rng, number| {
        let ((window, x, dtype), pass) = (layers[number / 3], PASSES[number % 3]);
        let first = convolution(pass, window, x, dtype);
        if pass == ConvPass::WeightGradient || number % 4 == 3 {
            let views = [first.inputs, first.outputs];
            return Case::coarse(rng, (first.operation, reference::convolution), views);
        }
        let Kernel { operation, inputs, outputs } = with_epilogue(rng, first);
        Case::coarse(rng, (operation, fused), [inputs, outputs])
    });
    for variant in 0..VARIANTS {
        check(&mut Cuda::open(0).unwrap().with_variant(variant), &cases);
    }
}

fn convolution(pass: ConvPass, window: Window, shape: [usize; 4], dtype: DType) -> Kernel {
    let channels = shape[3];
    let [x, y] = [shape, positions(window, shape, channels)].map(|it| View::dense(dtype, &it));
    let w = View::dense(DType::F32, &[channels, window.size, window.size, 1]);
    let [inputs @ .., output] = operands(pass, [x, w, y]);
    let convolution = Convolution { pass, window, depthwise: true, math: Math::default() };
    let operation = Operation::Convolution(convolution);
    Kernel { operation, inputs: inputs.into(), outputs: vec![output] }
}

/// As for a batch norm's gradient: the result times some images, less a mean, and the sums of that.
fn with_epilogue(rng: &mut Rng, first: Kernel) -> Kernel {
    let result = first.outputs[0].as_rows().unwrap();
    let per_channel = View::dense(DType::F32, &result.shape[1..]).broadcast(&result.shape);
    let mut inputs = vec![result.clone(), per_channel.clone()];
    let mut steps = vec![Step::Load(0), Step::Load(1), Step::Binary(Binary::Subtract, 0, 1)];
    for _ in 0..pick(rng, &[1, 3]) {
        let product = Step::Binary(Binary::Multiply, steps.len() - 1, steps.len());
        steps.extend([Step::Load(inputs.len()), product]);
        inputs.push(result.clone());
    }
    let last = |reduction| MapResult { step: steps.len() - 1, reduction };
    let results = [None, Some(Reduction::Sum)].map(last).into();
    let operation = Operation::Map(Map { steps, results });
    let second = Kernel { operation, inputs, outputs: vec![result, per_channel] };
    FusedEpilogue { first, second, fed: 0, keeps_result: true }.kernel()
}

/// The sums of coarse numbers are exact, so the epilogue's input is known to the bit.
fn fused(kernel: &Kernel, inputs: &[Vec<f64>]) -> Vec<Vec<Expected>> {
    let Operation::Pair(pair) = &kernel.operation else { unreachable!() };
    let first = reference::convolution(&pair.first, inputs);
    let stored = |sum: &Expected| match kernel.outputs[0].dtype {
        DType::F16 => half::f16::from_f64(sum.value).into(),
        DType::Bf16 => half::bf16::from_f64(sum.value).into(),
        _ => sum.value,
    };
    let inputs = [&[first[0].iter().map(stored).collect()], &inputs[2..]].concat();
    [first, reference::map(&pair.second, &inputs)].concat()
}
