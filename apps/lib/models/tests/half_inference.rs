//! Inference whose weights stay in 16 bits.

use xrun_engine::{DType, Engine, Graph, Init, Options, cpu::Cpu};
use xrun_models::{BertConfig, BertInput, bert};
use xrun_nn::{Norm, Scope};
use xrun_testing::{distance, length};

/// A small BERT's logits, and the names of its parameters that are f32.
fn logits_and_wide_parameters(dtype: DType) -> (Vec<f32>, Vec<String>) {
    let graph = Graph::mixed(dtype);
    let mut net = Scope::new(&graph, Norm::Frozen);
    net.operand_type = graph.operand_type();
    let input = BertInput {
        tokens: graph.count_to(40).reshape(&[2, 20]),
        lengths: graph.variable("lengths", &[2, 1], Init::Values(vec![20.0, 13.0])),
        masked: graph.count_to(5),
    };
    graph.output("logits", bert(&mut net, &BertConfig::sized(50, 2, 16, 2), input));
    let mut engine = Engine::new(Box::new(Cpu::new()), 0);
    let step = engine.compile(&graph, &Options::default()).unwrap();
    engine.run(step).unwrap();
    let wide = net.parameters().iter().filter(|it| it.tensor.dtype() == DType::F32);
    (engine.read("logits").unwrap(), wide.map(|it| it.name.clone()).collect())
}

#[test]
fn only_norms_stay_in_f32_and_the_logits_are_nearly_the_same() {
    let (exact, _) = logits_and_wide_parameters(DType::F32);
    for (dtype, allowed) in [(DType::F16, 3e-3), (DType::Bf16, 3e-2)] {
        let (logits, wide) = logits_and_wide_parameters(dtype);
        assert!(distance(&logits, &exact) < allowed * length(&exact));
        assert!(wide.iter().all(|name| name.contains("LayerNorm")), "{wide:?}");
    }
}
