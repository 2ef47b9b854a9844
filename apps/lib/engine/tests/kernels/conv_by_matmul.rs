//! The GPU's convolutions in full f32, by Winograd's method and by im2col.

use xrun_engine::cuda::Cuda;
use xrun_engine::device::DType;
use xrun_engine::kernel::{ConvPass, Convolution, Math, Operation, Window};

use crate::case::{Case, check, dense, generate};
use crate::reference;

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_gets_f32_convolutions_right_by_winograd_and_by_im2col() {
    let three = Window::square(3);
    let shapes = [
        ([2, 8, 8, 32], three),
        ([3, 7, 10, 17], three.unpadded()),
        ([1, 5, 3, 20], Window { padding: 2, ..three }),
        ([4, 32, 32, 16], three),
        ([3, 14, 9, 24], three),
        ([2, 11, 14, 16], Window::square(5)),
        ([2, 13, 8, 19], Window::square(5).unpadded()),
        ([2, 9, 8, 12], three.stride(2)),
        ([2, 7, 7, 3], Window::square(5).stride(3)),
        ([2, 6, 6, 8], Window::square(1).stride(2)),
    ];
    let cases = generate(41, 3 * shapes.len(), |rng, number| {
        let (x @ [batch, height, width, inputs], window) = shapes[number / 3];
        let [rows, columns] = [height, width].map(|length| window.positions(length).unwrap());
        let shapes = [x, [18, window.size, window.size, inputs], [batch, rows, columns, 18]];
        let [x, w, y] = shapes.map(|shape| dense(rng, DType::F32, &shape));
        let (pass, inputs, output) = match number % 3 {
            0 => (ConvPass::Forward, vec![x, w], y),
            1 => (ConvPass::InputGradient, vec![y, w], x),
            _ => (ConvPass::WeightGradient, vec![x, y], w),
        };
        let convolution = Convolution { pass, window, depthwise: false, math: Math::default() };
        let operation = Operation::Convolution(convolution);
        Case::coarse(rng, (operation, reference::convolution), [inputs, vec![output]])
    });
    (0..2).for_each(|variant| check(&mut Cuda::open(0).unwrap().with_variant(variant), &cases));
}
