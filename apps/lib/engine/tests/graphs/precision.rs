//! Mixed precision, against f32.

use xrun_engine::device::Device;
use xrun_engine::kernel::Operation;
use xrun_engine::{DType, Graph, Options, cpu::Cpu, cuda::Cuda};

use crate::networks::{self, Network};
use crate::random_networks::relative_error;
use crate::steps::compile;

/// All gradients of a network with no kinks, across which rounding could carry a value.
fn gradients(device: impl Device + 'static, seed: u64, dtype: DType) -> Vec<f32> {
    let graph = Graph::mixed(dtype);
    let Network { loss, weights } = networks::build(&graph, seed, true);
    for (name, weight) in &weights {
        graph.output(&format!("{name}.gradient"), (loss * 256.0).gradient(*weight));
    }
    let (mut engine, step) = compile(device, seed, &graph, &Options::default());
    for span in engine.timeline(step).unwrap() {
        let kernel = &span.kernel;
        let kernel = if let Operation::Pair(it) = &kernel.operation { &it.first } else { kernel };
        let is_exempt = kernel.operations() == 0 || kernel.kind().contains("depthwise");
        assert!(is_exempt || kernel.inputs[0].dtype == dtype, "{kernel:?}");
    }
    weights.iter().flat_map(|(name, _)| engine.read(&format!("{name}.gradient")).unwrap()).collect()
}

fn check<D: Device + 'static>(open: impl Fn() -> D, seeds: u64) {
    for (dtype, rounding) in [(DType::F16, 2f32.powi(-11)), (DType::Bf16, 2f32.powi(-8))] {
        let exact = |seed| gradients(Cpu::new(), seed, DType::F32);
        let error = |seed| relative_error(&gradients(open(), seed, dtype), &exact(seed));
        let errors: Vec<_> = (0..seeds).map(|seed| error(seed) / rounding).collect();
        // A few networks magnify any error, as with a norm over two channels.
        let large = errors.iter().filter(|&&error| error > 6.0).count() as u64;
        let is_bounded = errors.iter().all(|&error| error < 64.0);
        assert!(large <= seeds / 16 && is_bounded, "{dtype:?}: {errors:?}");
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
