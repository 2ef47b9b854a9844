//! Operands that are made on the device, samples of them for checking, and the timing of a step.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use xrun_cli::Precision;
use xrun_engine::{Axis, DType, Engine, Graph, Options, StepId, Tensor};

use super::timing::Timing;

pub struct Microbenchmark {
    engine: Engine,
    pub precision: Precision,
    timing: Timing,
    variables: HashMap<&'static str, (DType, Vec<usize>)>,
    samples: usize,
}

/// How an operand's values are drawn.
#[derive(Clone, Copy)]
pub enum Draw {
    /// From 0 up to 1.
    Uniform,
    /// With this standard deviation.
    Normal(f32),
}

impl Microbenchmark {
    pub fn new(engine: Engine, precision: Precision, timing: Timing) -> Microbenchmark {
        Microbenchmark { engine, precision, timing, variables: HashMap::new(), samples: 0 }
    }

    /// Makes operands of the precision's type.
    pub fn draw(&mut self, operands: &[(&'static str, &[usize], Draw)]) -> Result<()> {
        let graph = Graph::new();
        for &(name, shape, draw) in operands {
            let values = match draw {
                Draw::Uniform => graph.uniform(shape),
                Draw::Normal(deviation) => graph.normal(shape) * deviation,
            };
            self.store(name, self.precision.dtype(), values);
        }
        self.run_once(&graph, &Options::default()).map(drop)
    }

    pub fn variable<'g>(&self, graph: &'g Graph, name: &str) -> Tensor<'g> {
        let (dtype, shape) = &self.variables[name];
        graph.input(name, *dtype, shape)
    }

    pub fn store(&mut self, name: &'static str, dtype: DType, value: Tensor) {
        value.graph().input(name, dtype, &value.shape()).assign(value);
        self.variables.insert(name, (dtype, value.shape()));
    }

    /// Compiles a kernel in the chosen precision, and runs it so that it can be checked.
    pub fn prepare(&mut self, graph: &Graph) -> Result<StepId> {
        self.run_once(graph, &self.precision.options())
    }

    /// The part of a variable that these ranges of its axes leave.
    pub fn sample(&mut self, name: &str, ranges: &[(isize, Range<usize>)]) -> Result<Vec<f64>> {
        self.samples += 1;
        let (graph, copy) = (Graph::new(), format!("sample.{}", self.samples));
        let narrow = |x, (axis, range): &(isize, Range<usize>)| {
            Tensor::narrow(x, Axis(*axis), range.clone())
        };
        graph.output(&copy, ranges.iter().fold(self.variable(&graph, name), narrow));
        self.run_once(&graph, &Options::default())?;
        Ok(self.engine.read::<f32>(&copy)?.into_iter().map(f64::from).collect())
    }

    /// Fails unless a result is as close to the right one as the precision allows.
    pub fn check(&self, what: &str, seen: &[f64], wanted: &[f64]) -> Result<()> {
        let (error, bound) = (relative_error(seen, wanted), tolerance(self.precision));
        ensure!(
            error <= bound,
            "{what} is wrong: its relative error is {error:.1e}, past {bound:.0e}"
        );
        Ok(())
    }

    pub fn time(&mut self, step: StepId) -> Result<Duration> {
        self.timing.time(None, |runs| {
            (0..runs).try_for_each(|_| self.engine.run(step))?;
            Ok(self.engine.synchronize()?)
        })
    }

    pub fn run_once(&mut self, graph: &Graph, options: &Options) -> Result<StepId> {
        let step = self.engine.compile(graph, options)?;
        self.engine.run(step)?;
        self.engine.synchronize()?;
        Ok(step)
    }
}

/// The first and the last `count` indices of an axis.
pub fn ends(length: usize, count: usize) -> [Range<usize>; 2] {
    [0..count.min(length), length.saturating_sub(count)..length]
}

/// Some ten times what rounding gives. That of f32 is too tight for TF32 to pass as it.
fn tolerance(precision: Precision) -> f64 {
    match precision {
        Precision::F32 => 5e-5,
        Precision::Bf16 => 3e-2,
        // TF32 and f16 have the same mantissa.
        _ => 5e-3,
    }
}

fn relative_error(seen: &[f64], wanted: &[f64]) -> f64 {
    assert_eq!(seen.len(), wanted.len());
    let error: f64 = seen.iter().zip(wanted).map(|(a, b)| (a - b).powi(2)).sum();
    (error / wanted.iter().map(|value| value * value).sum::<f64>().max(f64::MIN_POSITIVE)).sqrt()
}

#[cfg(test)]
mod tests {
    use xrun_engine::cpu::Cpu;

    use super::*;

    #[test]
    fn a_check_fails_on_one_wrong_value_on_nan_and_on_tf32_s_rounding_under_the_name_f32() {
        let timing = Timing { seconds: Duration::ZERO, device: xrun_cli::Hardware::Cpu };
        let bench = |precision| {
            Microbenchmark::new(Engine::new(Box::new(Cpu::new()), 0), precision, timing)
        };
        let (wanted, rounded) = ([1.0; 64], [1.0003; 64]);
        assert!(bench(Precision::Tf32).check("y", &rounded, &wanted).is_ok());
        assert!(bench(Precision::F32).check("y", &rounded, &wanted).is_err());
        for wrong in [0.0, f64::NAN] {
            let seen = [&wanted[1..], &[wrong]].concat();
            assert!(bench(Precision::Bf16).check("y", &seen, &wanted).is_err());
        }
    }
}
