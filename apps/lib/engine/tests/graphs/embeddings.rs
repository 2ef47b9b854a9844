//! Rows that are chosen, and stored, while a step runs.

use xrun_engine::device::Device;
use xrun_engine::{Axis, DType, Graph, Init, Options, Rewrites, cpu::Cpu, cuda::Cuda};

use crate::steps::{refusal, run_on};

/// Each step looks up the row that the last one's largest value names, and appends it to a log.
fn follow_a_table(device: impl Device + 'static, rewrites: Rewrites) {
    let graph = Graph::new();
    let rows = vec![0.0, 5.0, 5.0, 1.0, 2.0, 3.0, 9.0, -1.0, 4.0];
    let table = graph.variable("table", &[3, 3], Init::Values(rows));
    let next = graph.variable("next", &[2, 1], Init::Values(vec![0.0, 2.0]));
    let position = graph.variable("position", &[1], Init::Fill(0.0));
    let row = table.gather(next);
    let log = graph.variable("log", &[2, 3, 3], Init::Fill(7.0)).scatter(position, row);
    graph.output("doubled", (log * 2.0).permute(&[1, 0, 2]).sum(&[Axis(1), Axis(2)]));
    next.assign(row.argmax().reshape(&[2, 1]));
    position.assign(position + 1.0);

    let (mut engine, _) = run_on(device, &graph, &Options { rewrites, ..Options::default() }, 2);
    let log = [[0, 5, 5, 1, 2, 3, 7, 7, 7], [9, -1, 4, 0, 5, 5, 7, 7, 7]];
    let log: Vec<f32> = log.as_flattened().iter().map(|&value| value as f32).collect();
    assert_eq!(engine.read::<f32>("log").unwrap(), log);
    assert_eq!(engine.read::<f32>("doubled").unwrap(), [44.0, 32.0, 84.0]);
    assert_eq!(engine.read::<f32>("next").unwrap(), [2.0, 1.0]);
}

#[test]
fn a_scatter_changes_only_its_rows_and_argmax_takes_the_first_of_a_tie() {
    follow_a_table(Cpu::new(), Rewrites::ALL);
    follow_a_table(Cpu::new(), Rewrites::NONE);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_scatters_and_gathers_as_the_cpu_does() {
    follow_a_table(Cuda::open(0).unwrap(), Rewrites::ALL);
}

#[test]
fn a_variable_that_is_scattered_to_cannot_also_be_read() {
    let graph = Graph::new();
    let cache = graph.variable("cache", &[1, 4, 2], Init::Fill(0.0));
    cache.scatter(graph.input("at", DType::I32, &[1]), graph.input("x", DType::F32, &[1, 1, 2]));
    graph.output("old", cache * 2.0);
    let message = "scatter: `cache` is also read; use the value that scatter gives";
    assert_eq!(refusal(&graph), message);
}
