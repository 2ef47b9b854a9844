//! Models that the engine cannot run.

use xrun_engine::{Engine, Graph, Options, cpu::Cpu};
use xrun_import::Mode::Train;
use xrun_import::Model;

use super::writer::{I64, Writer, float, int};
use super::{assert_refused, layer, open, run};

#[test]
fn all_unsupported_ops_are_listed_at_once_with_their_modules() {
    let mut model = Writer::default();
    let mut x = model.input("x", &[4]);
    let constant = model.call("ones.default", [], &[4]);
    model.module = "positions".into();
    let constant = model.call("lgamma.default", [("self", constant)], &[4]);
    for block in 0..6 {
        model.module = format!("blocks.{block}");
        x = model.call("digamma.default", [("self", x)], &[4]);
    }
    model.module = "head".into();
    let x = model.call("round.decimals", [("self", x), ("decimals", int(2))], &[4]);
    model.call("add.Tensor", [("self", x), ("other", constant)], &[4]);
    let lines = [
        "aten.lgamma.default, in positions (Layer)\n",
        "aten.digamma.default, in blocks.0 (Layer), blocks.1 (Layer), blocks.2 (Layer), blocks.3 (Layer) and 2 more\n",
        "aten.round.decimals, in head (Layer): its argument `decimals` is not supported\n",
        "docs/your-model-ops.md",
    ];
    assert_refused(&model.bytes(), Train, &lines);
}

#[test]
fn an_unknown_op_matters_only_if_its_result_is_read_or_it_works_in_place() {
    let with = |op: &str| {
        let mut model = Writer::default();
        let x = model.input("x", &[4]);
        model.call(op, [("self", x.clone())], &[4]);
        model.call("neg.default", [("self", x)], &[4]);
        model.bytes()
    };
    assert_eq!(run(&with("digamma.default"), Train).unwrap().output, [-1.0; 4]);
    assert_refused(&with("digamma_.default"), Train, &["aten.digamma_.default"]);
}

#[test]
fn a_forward_pass_may_not_change_a_parameter() {
    let mut model = layer();
    let weight = model.parameter("scale", &[4]);
    model.call("mul_.Tensor", [("self", weight), ("other", float(2.0))], &[4]);
    assert_refused(&model.bytes(), Train, &["changes the parameter `scale`"]);
}

#[test]
fn sizes_are_checked_before_anything_is_allocated() {
    let mut model = layer();
    model.input("huge", &[1 << 20, 1 << 20]);
    assert_refused(&model.bytes(), Train, &["`huge`", "2^31", "smaller batch"]);
    let mut model = layer();
    model.call("arange.default", [("end", int(1 << 30))], &[1 << 30]);
    assert_refused(&model.bytes(), Train, &["aten.arange.default", "2^24"]);
}

#[test]
fn an_input_is_limited_to_what_cannot_overflow() {
    let mut model = Writer::default();
    let ids = model.input("ids", &[1]);
    model.tensors.get_mut("ids").unwrap()["dtype"] = I64.into();
    let product = model.call("mul.Tensor", [("self", ids), ("other", int(1000))], &[1]);
    model.typed(I64);
    model.call("remainder.Scalar", [("self", product), ("other", int(999))], &[1]);
    model.typed(I64);

    let (graph, export) = (Graph::new(), open(&model.bytes()).unwrap());
    let model = Model::new(&graph, &export, Train).unwrap();
    graph.output("y", model.outputs()[0].tensor());
    let mut engine = Engine::new(Box::new(Cpu::with_threads(1)), 0);
    let step = engine.compile(&graph, &Options::default()).unwrap();
    let error = model.inputs()[0].write_integers(&mut engine, &[1 << 21]).unwrap_err();
    assert!(error.to_string().contains("from -2097151 to 2097151"), "{error}");
    model.inputs()[0].write_integers(&mut engine, &[2_097_151]).unwrap();
    engine.run(step).unwrap();
    assert_eq!(engine.read::<f32>("y").unwrap(), [(2_097_151_000 % 999) as f32]);
}

#[test]
fn an_integer_that_the_engine_would_round_is_refused() {
    let mut model = layer();
    model.call("arange.start", [("start", int(1 << 24)), ("end", int((1 << 24) + 4))], &[4]);
    model.typed(I64);
    assert_refused(&model.bytes(), Train, &["2^24"]);
}
