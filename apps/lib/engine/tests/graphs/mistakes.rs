//! Mistakes are errors that name the op and the shapes, never panics.

use xrun_engine::cpu::Cpu;
use xrun_engine::{AttentionSettings, Resampling, Sliding};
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
fn windows_places_and_heads_that_do_not_fit_are_named() {
    let window = |size, stride, padding| Sliding::new([size; 2], [stride; 2], [1; 2], [padding; 2]);
    let refusals = [
        (
            error(|x, w| x.grouped_conv(w, window(2, 1, [0, 0]), 0)),
            "grouped_conv: weights of [5, 7]",
        ),
        (
            error(|x, w| x.transposed_conv(w, window(2, 1, [0, 0]), 3, [5, 5])),
            "transposed_conv: weights",
        ),
        (
            error(|x, _| x.grouped_conv(filters(x), window(2, 0, [0, 0]), 3)),
            "does not fit [2, 4, 4, 3]",
        ),
        (
            error(|x, _| x.transposed_conv(filters(x), window(2, 2, [0, 0]), 3, [8, 10])),
            "a size of [8, 10]",
        ),
        (error(|x, _| x.sliding_max(window(2, 2, [0, 2]))), "sliding_max: Sliding"),
        (error(|x, _| x.sliding_sum(window(0, 1, [0, 0]))), "sliding_sum: Sliding"),
        (error(|x, _| x.sliding_sum(window(1, 1, [usize::MAX, 1]))), "sliding_sum: Sliding"),
        (error(|x, _| x.pad(Axis(1), [usize::MAX, 1], 0.0)), "is too large"),
        (error(|x, _| x.pad(Axis(4), [1, 1], 0.0)), "pad: [2, 4, 4, 3] has no axis 4"),
        (error(|x, _| x.step_by(Axis(1), 0)), "has no steps of 0"),
        (error(|x, _| x.take(Axis(1), &[0, 4])), "take: axis 1 of [2, 4, 4, 3] has no place 4"),
        (error(|x, _| x.take(Axis(1), &[])), "cannot become 0 long"),
        (error(|x, _| x.resample(Axis(1), 1 << 40, Resampling::Nearest, None)), "from 1 to 2^24"),
        (error(|x, _| x.resample(Axis(1), 2, Resampling::Nearest, Some(0.0))), "a scale of 0"),
        (error(|x, _| x.max(&[Axis(4)])), "has no axis 4"),
        (error(|x, w| x.matmul(w)), "matmul: [2, 4, 4, 3] and [5, 7] cannot be multiplied"),
        (error(|_, w| attend(w, 2, None)), "do not make 2 heads and 2 key heads"),
        (error(|_, w| attend(w, 7, Some(w))), "a bias of [5, 7] cannot fill [1, 7, 5, 5]"),
    ];
    for (refusal, expected) in refusals {
        assert!(refusal.contains(expected), "{refusal}");
    }
}

fn filters(image: Tensor) -> Tensor {
    image.graph().input("filters", DType::F32, &[3, 2, 2, 1])
}

fn attend<'g>(matrix: Tensor<'g>, heads: usize, bias: Option<Tensor<'g>>) -> Tensor<'g> {
    let (x, mut settings) = (matrix.reshape(&[1, 5, 7]), AttentionSettings::new(heads));
    settings.bias = bias;
    x.attend_with([x, x], settings)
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
