//! Mistakes are errors that name the op and the shapes, never panics.

use xrun_engine::cpu::Cpu;
use xrun_engine::{Axis, DType, Engine, Graph, LstmState, LstmWeights, Options, Tensor, Window};

use crate::steps::{refusal, run_on};

fn error(build: impl for<'g> Fn(Tensor<'g>, Tensor<'g>) -> Tensor<'g>) -> String {
    let graph = Graph::new();
    let image = graph.input("image", DType::F32, &[2, 4, 4, 3]);
    let result = build(image, graph.input("matrix", DType::F32, &[5, 7]));
    // A model carries on after its mistake, which must not hide it.
    graph.output("result", result.relu().max_pool(Window::square(3)).flatten());
    refusal(&graph)
}

#[test]
fn the_first_shape_error_names_the_op_and_both_shapes() {
    let sum = error(|image, matrix| image + matrix);
    assert_eq!(sum, "Add: [2, 4, 4, 3] and [5, 7] do not broadcast");
    let linear = error(|image, matrix| image.linear(matrix));
    assert_eq!(linear, "linear: a weight of [5, 7] does not fit an input of [2, 4, 4, 3]");
    let conv = error(|image, matrix| image.conv(matrix, Window::square(3)));
    assert_eq!(conv, "conv: a weight of [5, 7] does not fit an input of [2, 4, 4, 3]");
    let concat = error(|image, matrix| Tensor::concat(&[image, matrix], Axis::CHANNEL));
    assert_eq!(concat, "concat: [[2, 4, 4, 3], [5, 7]] cannot be joined along axis -1");
    assert_eq!(error(|_, matrix| matrix.reshape(&[6, 6])), "reshape: [5, 7] does not fit [6, 6]");
    let narrow = error(|_, matrix| matrix.narrow(Axis::CHANNEL, 5..8));
    assert_eq!(narrow, "narrow: axis -1 of [5, 7] has no 5..8");
    let lstm = error(|image, matrix| {
        let weights = LstmWeights { recurrent: matrix, projection: None };
        image.lstm(weights, LstmState { hidden: matrix, cell: matrix }, None).0
    });
    assert_eq!(lstm, "lstm: an input of [2, 4, 4, 3] should be [2, 4, 28]");
    assert_eq!(error(|_, matrix| matrix.sum(&[Axis(2)])), "Sum: [5, 7] has no axis 2");
    let gradient = error(|image, matrix| image.gradient(matrix));
    assert_eq!(gradient, "gradient: [2, 4, 4, 3] is not one number");
    let pool = error(|image, _| image.max_pool(Window::square(5).unpadded()));
    assert!(pool.ends_with("does not fit [2, 4, 4, 3]"), "{pool}");
}

#[test]
fn a_variable_is_used_only_with_its_own_type_and_length() {
    let graph = Graph::new();
    graph.input("labels", DType::I32, &[2]);
    let (mut engine, _) = run_on(Cpu::new(), &graph, &Options::default(), 0);
    let other_type = engine.read::<f32>("labels").unwrap_err();
    assert_eq!(other_type.to_string(), "variable `labels` holds I32, not F32");
    let other_length = engine.write("labels", &[1, 2, 3]).unwrap_err();
    assert_eq!(other_length.to_string(), "variable `labels` has 2 elements, not 3");
    let other_name = engine.read::<f32>("label").unwrap_err();
    assert_eq!(other_name.to_string(), "variable `label` is in no compiled graph");
}

#[test]
fn a_step_that_cannot_fit_is_refused_before_anything_is_allocated() {
    let graph = Graph::new();
    let small = graph.input("small", DType::F32, &[1 << 20, 1]);
    graph.output("total", small.linear(small).linear(small.reshape(&[1, 1 << 20])));
    let mut engine = Engine::new(Box::new(Cpu::new()), 0);
    let error = engine.compile(&graph, &Options::default()).unwrap_err().to_string();
    assert!(error.starts_with("out of memory: needs 4.0 TiB, "), "{error}");
    assert_eq!(engine.device().peak_memory(), 0);
}
