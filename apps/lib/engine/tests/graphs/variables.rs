//! What steps see of variables, and what they leave in them.

use xrun_engine::device::Device;
use xrun_engine::{Axis, DType, Engine, Graph, Init, Options, Order, Window, cpu::Cpu};

use crate::steps::{run, run_on};

on_each_device!(a_large_input_that_is_written_during_a_step_reaches_only_the_next);

fn a_large_input_that_is_written_during_a_step_reaches_only_the_next(
    open: &dyn Fn() -> Box<dyn Device>,
) {
    const COUNT: usize = 1 << 19;
    let graph = Graph::new();
    let total = graph.variable("total", &[COUNT], Init::Fill(0.0));
    let [x, y] = ["x", "y"].map(|name| graph.input(name, DType::F32, &[COUNT]));
    total.assign(total * 10.0 + x - y);
    let mut engine = Engine::new(open(), 0);
    let step = engine.compile(&graph, &Options::default()).unwrap();
    for (x, y) in [(3.0_f32, 2.0_f32), (7.0, 5.0), (4.0, 1.0), (9.0, 5.0)] {
        engine.write("x", &vec![x; COUNT]).unwrap();
        engine.write("y", &vec![y; COUNT]).unwrap();
        engine.run(step).unwrap();
    }
    assert!(engine.read::<f32>("total").unwrap().iter().all(|&total| total == 1234.0));
}

#[test]
fn two_variables_can_swap() {
    let graph = Graph::new();
    let (a, b) =
        (graph.variable("a", &[2], Init::Fill(1.0)), graph.variable("b", &[2], Init::Fill(2.0)));
    a.assign(b);
    b.assign(a);
    let mut engine = run(&graph);
    assert_eq!(["a", "b"].map(|name| engine.read::<f32>(name).unwrap()), [[2.0; 2], [1.0; 2]]);
}

#[test]
fn a_variable_can_become_its_own_transpose() {
    let graph = Graph::new();
    let side = 100;
    let values = (0..side * side).map(|at| at as f32).collect();
    let a = graph.variable("a", &[side, side], Init::Values(values));
    a.assign(a.permute(&[1, 0]));
    let expected: Vec<f32> =
        (0..side * side).map(|at| (at % side * side + at / side) as f32).collect();
    assert_eq!(run(&graph).read::<f32>("a").unwrap(), expected);
}

#[test]
fn an_unused_weight_has_a_gradient_of_zero() {
    let graph = Graph::new();
    let used = graph.variable("used", &[3], Init::Fill(1.0));
    let unused = graph.variable("unused", &[2], Init::Fill(1.0));
    graph.output("gradient", used.sum(&[Axis(0)]).gradient(unused));
    assert_eq!(run(&graph).read::<f32>("gradient").unwrap(), [0.0; 2]);
}

/// `w -= x`, by way of a weight gradient that is deferred.
fn deferred_descent() -> (Engine, xrun_engine::StepId) {
    let graph = Graph::new();
    let w = graph.variable("w", &[1, 2], Init::Fill(0.0));
    let loss = graph.input("x", DType::F32, &[1, 2]).linear(w);
    w.assign(w - loss.gradient(w));
    let order = Order::TwoStreams { put_off: vec!["w".into()] };
    let (engine, step) = run_on(Cpu::new(), &graph, &Options { order, ..Options::default() }, 0);
    assert_eq!(engine.summary(step).put_off_gradients, 1);
    (engine, step)
}

#[test]
fn deferred_work_sees_the_input_of_its_own_step() {
    let (mut engine, step) = deferred_descent();
    for x in [[1f32, 2.0], [10.0, 20.0]] {
        engine.write("x", &x).unwrap();
        engine.run(step).unwrap();
    }
    assert_eq!(engine.read::<f32>("w").unwrap(), [-11.0, -22.0]);
}

#[test]
fn another_step_sees_the_weights_after_deferred_work() {
    let (mut engine, train) = deferred_descent();
    let graph = Graph::new();
    graph.output("total", graph.variable("w", &[1, 2], Init::Fill(9.0)).sum(&[Axis(1)]));
    let evaluate = engine.compile(&graph, &Options::default()).unwrap();
    engine.write("x", &[1f32, 2.0]).unwrap();
    engine.run(train).unwrap();
    engine.run(evaluate).unwrap();
    assert_eq!(engine.read::<f32>("total").unwrap(), [-3.0]);
}

#[test]
fn a_matmul_is_computed_in_its_output_unless_the_step_reads_that_variable() {
    let graph = Graph::new();
    let x = graph.variable("x", &[2, 2], Init::Values(vec![1.0, 2.0, 3.0, 4.0]));
    graph.output("y", x.linear(x).reshape(&[4]));
    x.assign(x.linear(x));
    let (mut engine, step) = run_on(Cpu::new(), &graph, &Options::default(), 1);
    let values = ["x", "y"].map(|name| engine.read::<f32>(name).unwrap());
    assert_eq!(values, [[5.0, 11.0, 11.0, 25.0]; 2]);
    assert_eq!(engine.summary(step).kernels, 3);
}

#[test]
fn a_pool_runs_with_no_gradient_through_it_and_with_two() {
    for losses in [0, 2] {
        let graph = Graph::new();
        let x = graph.variable("x", &[1, 2, 2, 1], Init::Values(vec![1.0, 7.0, 3.0, 4.0]));
        let pooled = x.max_pool(Window::square(2).unpadded());
        graph.output("pooled", pooled);
        let gradients = (0..losses).map(|_| (pooled * 3.0).gradient(x));
        graph.output("sum", gradients.fold(x * 0.0, |sum, gradient| sum + gradient));
        let mut engine = run(&graph);
        assert_eq!(engine.read::<f32>("pooled").unwrap(), [7.0]);
        assert_eq!(engine.read::<f32>("sum").unwrap(), [0.0, 3.0 * losses as f32, 0.0, 0.0]);
    }
}
