//! Linear layers on few rows, for which a GPU has kernels of its own.

use fastrand::Rng;
use xrun_engine::device::Device;
use xrun_engine::{DType, Graph, Rewrites, cpu::Cpu, cuda::Cuda};

use crate::oracle::{Array, Open, evaluate};

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_gets_thin_layers_and_their_epilogues_right_with_each_of_its_own_kernels() {
    // The rows, terms and outputs, and how many kernels there are for them.
    let sizes = [([3, 776, 37], 7), ([7, 131, 9], 5), ([20, 1096, 50], 2), ([77, 72, 3080], 2)];
    let types = [(DType::F32, 3e-6), (DType::Bf16, 2e-2), (DType::F16, 2e-3)];
    let mut rng = Rng::with_seed(3);
    for ([rows, terms, outputs], variants) in sizes {
        let shapes = [&[rows, terms][..], &[outputs, terms], &[outputs], &[rows, outputs]];
        let inputs = shapes.map(|shape| Array::random(&mut rng, shape));
        for (number, (dtype, allowed)) in types.into_iter().enumerate() {
            let layer = |open: Open| {
                evaluate(open, (Graph::mixed(dtype), Rewrites::ALL), (&inputs, None), |x| {
                    let y = x[0].linear(x[1]);
                    match (rows + number) % 3 {
                        0 => (y + x[2]).gelu(),
                        1 => y + x[2] + x[3],
                        _ => y.gelu() * x[3],
                    }
                })
            };
            let expected = &layer(&|| Box::new(Cpu::new()))[0].values;
            let largest = expected.iter().fold(0.0, |largest, it| it.abs().max(largest));
            for variant in 0..variants {
                let open =
                    || Box::new(Cuda::open(0).unwrap().with_variant(variant)) as Box<dyn Device>;
                for (found, expected) in layer(&open)[0].values.iter().zip(expected) {
                    assert!(
                        (found - expected).abs() <= allowed * largest,
                        "{rows} rows of {dtype:?}, variant {variant}: {found}, not {expected}"
                    );
                }
            }
        }
    }
}
