//! Mixed precision, against f32.

use std::convert::identity;

use half::{bf16, f16};
use xrun_engine::device::Device;
use xrun_engine::kernel::Operation;
use xrun_engine::{DType, Graph, Options, cpu::Cpu, cuda::Cuda};

use crate::networks::{self, Network};
use crate::random_networks::relative_error;
use crate::steps::compile;

type Round = fn(f32) -> f32;

/// All gradients of a network with no kinks, across which rounding could carry a value. Its weights
/// first go through `round`.
fn gradients(device: impl Device + 'static, seed: u64, dtype: DType, round: Round) -> Vec<f32> {
    let graph = Graph::mixed(dtype);
    let Network { loss, weights } = networks::build(&graph, seed, true);
    for (name, weight) in &weights {
        graph.output(&format!("{name}.gradient"), (loss * 256.0).gradient(*weight));
    }
    let (mut engine, step) = compile(device, seed, &graph, &Options::default());
    for (name, _) in &weights {
        let rounded = Vec::from_iter(engine.read(name).unwrap().into_iter().map(round));
        engine.write(name, &rounded).unwrap();
    }
    for span in engine.timeline(step).unwrap() {
        let kernel = &span.kernel;
        let kernel = if let Operation::Pair(it) = &kernel.operation { &it.first } else { kernel };
        let is_exempt = kernel.operations() == 0 || kernel.kind().contains("depthwise");
        assert!(is_exempt || kernel.inputs[0].dtype == dtype, "{kernel:?}");
    }
    weights.iter().flat_map(|(name, _)| engine.read(&format!("{name}.gradient")).unwrap()).collect()
}

fn check<D: Device + 'static>(open: impl Fn() -> D, seeds: u64) {
    let types: [(DType, f32, Round); 2] = [
        (DType::F16, 2f32.powi(-11), |x| f16::from_f32(x).into()),
        (DType::Bf16, 2f32.powi(-8), |x| bf16::from_f32(x).into()),
    ];
    for seed in 0..seeds {
        let exact = gradients(Cpu::new(), seed, DType::F32, identity);
        for (dtype, rounding, round) in types {
            let error = relative_error(&gradients(open(), seed, dtype, identity), &exact);
            // A network that magnifies errors does so in f32 too, once its weights are rounded.
            let inherent = relative_error(&gradients(Cpu::new(), seed, DType::F32, round), &exact);
            let allowed = f32::max(6.0 * rounding, 2.0 * inherent);
            assert!(error <= allowed, "seed {seed} in {dtype:?}: {error} is over {allowed}");
        }
    }
}

#[test]
fn in_16_bits_every_matmul_is_of_that_type_and_gradients_are_only_rounded() {
    check(Cpu::new, 48);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_only_rounds_gradients_in_16_bits() {
    let _context = Cuda::open(0).unwrap();
    check(|| Cuda::open(0).unwrap(), 10);
}
