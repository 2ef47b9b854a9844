//! One LSTM layer with a bias, and the gradients of its input and weights.

use anyhow::Result;
use xrun_engine::{
    Axis, DType, Engine, Graph, Init, LstmState, LstmWeights, Options, Rewrites, Tensor, cpu::Cpu,
};

use super::microbenchmark::{Draw, Microbenchmark};
use super::{Figure, Work, product};

const OPERANDS: [&str; 6] = ["x", "input", "recurrent", "bias", "hidden", "cell"];
const RESULTS: [&str; 5] = ["y", "dx", "d_input", "d_recurrent", "d_bias"];

/// The outputs, then the gradients of their sum. Those of their mean would underflow f16.
fn layer([x, input, recurrent, bias, hidden, cell]: [Tensor<'_>; 6]) -> [Tensor<'_>; 5] {
    let weights = LstmWeights { recurrent, projection: None };
    let (y, _) = (x.linear(input) + bias).lstm(weights, LstmState { hidden, cell }, None);
    let sum = y.sum(&[0, 1, 2].map(Axis));
    [y, sum.gradient(x), sum.gradient(input), sum.gradient(recurrent), sum.gradient(bias)]
}

pub fn measure(bench: &mut Microbenchmark, sizes: [usize; 4]) -> Result<Vec<Figure>> {
    let [batch, time, inputs, cells] = sizes;
    let (gates, state) = (4 * cells, &[batch, cells]);
    let (small, unit) = (Draw::Normal((3.0 * cells as f32).sqrt().recip()), Draw::Normal(1.0));
    let shapes: [&[usize]; 6] =
        [&[time, batch, inputs], &[gates, inputs], &[gates, cells], &[gates], state, state];
    let draws = [unit, small, small, small, unit, unit];
    bench.draw(&[0, 1, 2, 3, 4, 5].map(|at| (OPERANDS[at], shapes[at], draws[at])))?;
    let wanted = reference(bench, shapes)?;

    let mut times = Vec::new();
    // The forward pass at its fastest, then as training runs it, and then with the backward pass.
    for (results, as_one_kernel) in [(0..1, true), (0..1, false), (0..RESULTS.len(), false)] {
        let graph = bench.precision.graph();
        let values = layer(OPERANDS.map(|name| bench.variable(&graph, name)));
        for result in results.clone() {
            let dtype = if result < 2 { bench.precision.dtype() } else { DType::F32 };
            bench.store(RESULTS[result], dtype, values[result]);
        }
        let mut options = bench.precision.options();
        options.rewrites.recurrences = as_one_kernel;
        let step = bench.run_once(&graph, &options)?;
        for result in results {
            let seen = bench.sample(RESULTS[result], &[])?;
            bench.check(RESULTS[result], &seen, &wanted[result])?;
        }
        times.push(bench.time(step)?);
    }
    // If noise hides the difference, the backward pass is charged with the whole step.
    let backward = times[2].checked_sub(times[1]).filter(|time| !time.is_zero());
    let passes = [("forward", times[0]), ("backward", backward.unwrap_or(times[2]))];
    let operations = product(&[8, time, batch, cells, inputs + cells]);
    Ok(passes.map(|(pass, time)| Figure { pass, time, work: Work::Operations(operations) }).into())
}

/// The same layer on the CPU in f32, with a kernel for each op.
fn reference(bench: &mut Microbenchmark, shapes: [&[usize]; 6]) -> Result<Vec<Vec<f64>>> {
    let graph = Graph::new();
    let operands =
        std::array::from_fn(|at| graph.variable(OPERANDS[at], shapes[at], Init::Fill(0.0)));
    RESULTS.into_iter().zip(layer(operands)).for_each(|(name, value)| graph.output(name, value));
    let mut engine = Engine::new(Box::new(Cpu::new()), 0);
    let step =
        engine.compile(&graph, &Options { rewrites: Rewrites::NONE, ..Options::default() })?;
    for name in OPERANDS {
        let values: Vec<_> =
            bench.sample(name, &[])?.into_iter().map(|value| value as f32).collect();
        engine.write(name, &values)?;
    }
    engine.run(step)?;
    let read = |name| Ok(engine.read::<f32>(name)?.into_iter().map(f64::from).collect());
    RESULTS.into_iter().map(read).collect()
}
