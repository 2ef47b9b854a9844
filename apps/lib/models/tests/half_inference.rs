//! Inference whose weights stay in 16 bits.

use xrun_engine::{DType, Engine, Graph, Init, Options, cpu::Cpu};
use xrun_models::{BertConfig, BertInput, bert};
use xrun_nn::{Norm, Scope};
use xrun_testing::{distance, length};

/// A small BERT's logits, and how many of its kernels cast something of the size of a parameter.
fn logits_and_casts(dtype: DType, weights: DType) -> (Vec<f32>, usize) {
    let graph = Graph::mixed(dtype);
    let mut net = Scope::new(&graph, Norm::Frozen);
    net.operand_type = weights;
    let input = BertInput {
        tokens: graph.count_to(40).reshape(&[2, 20]),
        lengths: graph.variable("lengths", &[2, 1], Init::Values(vec![20.0, 13.0])),
        masked: graph.count_to(5),
    };
    graph.output("logits", bert(&mut net, &BertConfig::sized(50, 2, 16, 2), input));
    let mut engine = Engine::new(Box::new(Cpu::new()), 0);
    let step = engine.compile(&graph, &Options::default()).unwrap();
    let sizes = Vec::from_iter(net.parameters().iter().map(|it| it.tensor.elements()));
    let spans = engine.timeline(step).unwrap();
    let casts =
        spans.iter().filter(|span| match (&span.kernel.inputs[..], &span.kernel.outputs[..]) {
            ([from], [to]) => {
                from.dtype == DType::F32 && to.dtype.is_half() && sizes.contains(&to.elements())
            }
            _ => false,
        });
    let casts = casts.count();
    (engine.read("logits").unwrap(), casts)
}

#[test]
fn weights_in_the_operand_type_are_not_cast_and_give_nearly_the_same_logits() {
    let (exact, _) = logits_and_casts(DType::F32, DType::F32);
    for (dtype, allowed) in [(DType::F16, 3e-3), (DType::Bf16, 3e-2)] {
        let (logits, casts) = logits_and_casts(dtype, dtype);
        assert!(distance(&logits, &exact) < allowed * length(&exact));
        assert_eq!(casts, 0);
        assert!(logits_and_casts(dtype, DType::F32).1 > 0);
    }
}
