//! Compiles and runs the graph of a test.

use xrun_engine::kernel::Kernel;
use xrun_engine::{Engine, Graph, Math, Options, StepId, cpu::Cpu, device::Device};

type Loaded = (Engine, StepId);

pub fn compile(on: impl Device + 'static, seed: u64, graph: &Graph, options: &Options) -> Loaded {
    let mut engine = Engine::new(Box::new(on), seed);
    let step =
        engine.compile(graph, options).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    (engine, step)
}

/// The engine and its step, after that has run `times` times.
pub fn run_on(on: impl Device + 'static, graph: &Graph, options: &Options, times: u32) -> Loaded {
    let (mut engine, step) = compile(on, 0, graph, options);
    (0..times).for_each(|_| engine.run(step).unwrap());
    (engine, step)
}

/// One step on the CPU.
pub fn run(graph: &Graph) -> Engine {
    run_on(Cpu::new(), graph, &Options::default(), 1).0
}

/// Why a graph does not compile.
pub fn refusal(graph: &Graph) -> String {
    let mut engine = Engine::new(Box::new(Cpu::new()), 0);
    engine.compile(graph, &Options::default()).unwrap_err().to_string()
}

pub fn tf32() -> Options {
    Options { math: Math { tf32: true, tuned: false }, ..Options::default() }
}

/// What sort each of a graph's kernels is.
pub fn kinds(graph: &Graph) -> Vec<String> {
    kernels(graph).iter().map(Kernel::kind).collect()
}

pub fn kernels(graph: &Graph) -> Vec<Kernel> {
    let (mut engine, step) = run_on(Cpu::new(), graph, &Options::default(), 0);
    engine.timeline(step).unwrap().into_iter().map(|span| span.kernel).collect()
}
