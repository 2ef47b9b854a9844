//! A device that was written for the first release still compiles and works.
#![allow(deprecated)]

use std::ops::Range;
use std::time::Duration;

use xrun_engine::cpu::Cpu;
use xrun_engine::device::*;
use xrun_engine::{Axis, Engine, Graph, Init, Options, StepId};

struct Earlier(Cpu);

/// Its matches are exhaustive, so they compile only while no variant is added.
fn is_known(kernel: &Kernel) -> bool {
    use {Binary::*, Operation::*, Unary::*};
    let is_known_step = |step: &Step| match *step {
        Step::Load(_) | Step::Constant(_) | Step::Row(..) => true,
        Step::Unary(Copy | Negate | Exp | Log | Sqrt | Rsqrt | Sigmoid | Tanh, _) => true,
        Step::Unary(Softplus | Clamp(..) | Between(..) | Erf, _) => true,
        Step::Binary(Add | Subtract | Multiply | Divide | Equal | Noise | When, ..) => true,
    };
    match &kernel.operation {
        Map(map) => map.steps.iter().all(is_known_step),
        Pair(pair) => {
            let is_whole = pair.fits() && pair.clone().kernel() == *kernel;
            is_whole && pair.parts().iter().all(|(part, _)| is_known(part))
        }
        Product(_) | Convolution(_) | MaxPool(_) | MaxPoolGradient(_) | Recurrence(_) => true,
        Gather | Scatter | Attention(_) | GatherGradient | BatchProduct(_) => true,
    }
}

macro_rules! pass_on {
    ($($name:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        fn $name(&mut self, $($argument: $kind),*) -> Result<$result> {
            self.0.$name($($argument),*)
        }
    )*};
}

impl Device for Earlier {
    fn prepare(&mut self, kernels: &[Kernel]) -> Result<Vec<KernelId>> {
        kernels.iter().try_for_each(Kernel::validate)?;
        assert!(kernels.iter().all(is_known));
        self.0.prepare(kernels)
    }

    fn name(&self) -> String {
        "earlier".into()
    }

    fn workspace(&self, kernel: KernelId) -> usize {
        self.0.workspace(kernel)
    }

    fn overlaps_streams(&self) -> bool {
        false
    }

    fn peak_memory(&self) -> usize {
        self.0.peak_memory()
    }

    pass_on! {
        allocate(bytes: usize) -> Buffer;
        free(buffer: Buffer) -> ();
        write(to: Address, bytes: &[u8]) -> ();
        read(from: Address, bytes: &mut [u8]) -> ();
        submit(commands: &[Command]) -> ();
        capture(commands: &[Command]) -> Recording;
        replay(recording: Recording) -> ();
        trace(commands: &[Command]) -> Vec<Range<Duration>>;
        synchronize() -> ();
    }
}

fn trained(device: impl Device + 'static) -> (Engine, StepId) {
    let graph = Graph::new();
    let images = graph.variable("images", &[2, 6, 6, 4], Init::Uniform(1.0));
    let weight = graph.variable("weight", &[8, 4], Init::Uniform(1.0));
    let y = images.softmax().max_pool(Window::square(3)).linear(weight).hard_swish();
    let loss = (y * y).erf().sum(&[0, 1, 2, 3].map(Axis));
    weight.assign(weight - loss.gradient(weight));
    let mut engine = Engine::new(Box::new(device), 0);
    let step = engine.compile(&graph, &Options::default()).unwrap();
    engine.run(step).unwrap();
    (engine, step)
}

#[test]
fn it_trains_as_the_cpu_does_and_can_be_traced() {
    let ((mut earlier, step), (mut cpu, _)) = (trained(Earlier(Cpu::new())), trained(Cpu::new()));
    assert_eq!(earlier.read::<f32>("weight").unwrap(), cpu.read::<f32>("weight").unwrap());
    let kernels = Vec::from_iter(earlier.trace(step).unwrap().into_iter().map(|span| span.kernel));
    assert!(kernels.iter().any(|kernel| matches!(kernel.operation, Operation::Pair(_))));
    // The layer and its weight's gradient, each of 72 rows.
    assert_eq!(kernels.iter().map(Kernel::operations).sum::<usize>(), 2 * (2 * 72 * 8 * 4));
}

#[test]
fn a_later_op_is_refused_with_the_method_that_it_needs() {
    let graph = Graph::new();
    graph.output("y", graph.variable("x", &[4], Init::Uniform(1.0)).sin());
    let mut engine = Engine::new(Box::new(Earlier(Cpu::new())), 0);
    let error = engine.compile(&graph, &Options::default()).unwrap_err().to_string();
    assert!(error.contains("element-wise kernel needs `Device::prepare_kernels`"), "{error}");
}

#[test]
fn each_variant_becomes_the_one_of_its_name() {
    use {Binary::*, Unary::*};
    let (window, math, one) = (Window::square(3), Math::default(), Scalar::from(1.0));
    let unary = [Copy, Negate, Exp, Log, Sqrt, Rsqrt, Sigmoid, Tanh, Softplus, Erf];
    let steps = (unary.into_iter().chain([Clamp(one, one), Between(one, one)]))
        .map(|op| Step::Unary(op, 0))
        .chain(
            [Add, Subtract, Multiply, Divide, Equal, Noise, When].map(|op| Step::Binary(op, 0, 1)),
        )
        .chain([Step::Load(0), Step::Constant(one), Step::Row(Reduction::Max, 0)]);
    let pass = ConvPass::Forward;
    for operation in [
        Operation::Map(Map { steps: steps.collect(), results: Vec::new() }),
        Operation::Product(Product { bias: true, addend: false, relu: true, math }),
        Operation::Convolution(Convolution { pass, window, depthwise: true, math }),
        Operation::MaxPool(window),
        Operation::MaxPoolGradient(window),
        Operation::Recurrence(Recurrence { time: 1, batch: 2, cells: 3 }),
        Operation::Gather,
        Operation::Scatter,
        Operation::GatherGradient,
        Operation::BatchProduct(math),
    ] {
        // With no operands it is invalid, and the error spells it out as it is today.
        let kernel = Kernel { operation, inputs: Vec::new(), outputs: Vec::new() };
        let error = kernel.validate().unwrap_err().to_string();
        assert!(error.ends_with(&format!("{kernel:?}")), "{error}");
    }
}
