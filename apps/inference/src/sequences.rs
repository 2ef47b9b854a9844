//! The inputs of a pass, and a sample of its outputs. Both are handled on the device, as the
//! largest batches have more of them than the host could make or hold.
//!
//! The last sequence is the same in a batch of any size, so its outputs check every size alike.

use xrun_engine::{Axis, DType, Engine, Error, Graph, Init, Options};

use crate::workload::{TIME_STEPS, Workload};

/// How many outputs of a time step are shown.
const SHOWN: usize = 4;

/// Each step of a sequence is a random vector of that step's plus one of that sequence's.
pub fn make_inputs(engine: &mut Engine, workload: Workload, batch: usize) -> Result<(), Error> {
    let (graph, (names, width)) = (Graph::new(), workload.inputs());
    let not_last = (1..=batch).map(|sequence| f32::from(sequence < batch)).collect();
    let not_last = graph.variable("not_last", &[batch, 1], Init::Values(not_last));
    for name in names {
        let random = |role: &str, shape: &[usize]| {
            graph.variable(&format!("{name}.{role}"), shape, Init::Uniform(1.0))
        };
        let of_steps = random("steps", &[TIME_STEPS, 1, width]);
        let of_sequences = random("sequences", &[batch, width]) * not_last;
        let step = |time: usize| of_steps.narrow(Axis(0), time..time + 1) + of_sequences;
        graph.output(name, graph.join(&Vec::from_iter((0..TIME_STEPS).map(step)), Axis(0)));
    }
    let step = engine.compile(&graph, &Options::default())?;
    engine.run(step)
}

/// The first outputs of the last sequence, at its first and its last step.
pub fn sample(engine: &mut Engine, name: &str, shape: &[usize]) -> Result<[Vec<f32>; 2], Error> {
    let graph = Graph::new();
    let outputs = graph.input(name, DType::F32, shape);
    let shown = outputs.narrow(Axis(1), shape[1] - 1..shape[1]).narrow(Axis::CHANNEL, 0..SHOWN);
    for (end, time) in [("first", 0), ("last", TIME_STEPS - 1)] {
        graph.output(end, shown.narrow(Axis(0), time..time + 1));
    }
    let step = engine.compile(&graph, &Options::default())?;
    engine.run(step)?;
    Ok([engine.read("first")?, engine.read("last")?])
}
