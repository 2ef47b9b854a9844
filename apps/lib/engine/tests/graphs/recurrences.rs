//! The GPU's kernel for a whole LSTM layer, against the same layer step by step on the CPU.

use xrun_engine::device::Device;
use xrun_engine::kernel::Recurrence;
use xrun_engine::{Graph, Init, LstmState, LstmWeights, Options, cpu::Cpu, cuda::Cuda};

use crate::steps::{run_on, tf32};

/// The number of kernels, then the outputs and last state of a layer that starts where another ended.
fn two_layers(device: impl Device + 'static, sizes: [usize; 3]) -> (usize, [Vec<f32>; 3]) {
    let [time, batch, cells] = sizes;
    let graph = Graph::new();
    let random =
        |name: &str, shape: &[usize], bound| graph.variable(name, shape, Init::Uniform(bound));
    let [hidden, cell] = ["h", "c"].map(|name| random(name, &[batch, cells], 1.0));
    let layer = |name: &str, state| {
        let recurrent = random(name, &[4 * cells, cells], 3.0 / (cells as f32).sqrt());
        let gates = random(&format!("{name}.gates"), &[time, batch, 4 * cells], 1.0);
        gates.lstm(LstmWeights { recurrent, projection: None }, state, None)
    };
    let (outputs, last) = layer("second", layer("first", LstmState { hidden, cell }).1);
    let results = [("outputs", outputs), ("hidden", last.hidden), ("cell", last.cell)];
    results.iter().for_each(|&(name, value)| graph.output(name, value));

    // A later run finds the stamps of the one before it.
    let (mut engine, step) = run_on(device, &graph, &Options { replay: true, ..tf32() }, 3);
    (engine.summary(step).kernels, results.map(|(name, _)| engine.read(name).unwrap()))
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_runs_a_layer_as_one_kernel_with_the_results_of_its_steps() {
    let gpu = Cuda::open(0).unwrap();
    let sizes =
        [[9, 1, 1024], [7, 64, 1024], [8, 21, 1008], [1, 41, 1024], [2, 3, 16], [30, 250, 144]];
    for sizes in sizes {
        let (kernels, seen) = two_layers(Cuda::open(0).unwrap(), sizes);
        let [time, batch, cells] = sizes;
        // Smaller GPUs have no room for the widest of these.
        let is_whole = gpu.runs_whole(Recurrence { time, batch, cells });
        assert!((is_whole && kernels <= 5) || (!is_whole && cells > 1000), "{sizes:?}: {kernels}");
        for (seen, expected) in seen.iter().zip(two_layers(Cpu::new(), sizes).1) {
            let errors = seen.iter().zip(expected).map(|(a, b)| (a - b).abs());
            let worst = errors.max_by(f32::total_cmp).unwrap();
            assert!(worst < 3e-3, "{sizes:?}: {worst}");
        }
    }
}
