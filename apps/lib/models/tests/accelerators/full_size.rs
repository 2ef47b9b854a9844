//! The networks at full size, against the original code and weights.

use std::fs;
use std::path::Path;
use std::process::Command;

use xrun_engine::{DType, Engine, Graph, Init, Options, Tensor, cpu::Cpu};
use xrun_models::{
    BertConfig, BertInput, bert_pretraining, braggnn, resnet_name, resnet50, unet, uno,
};
use xrun_nn::{Norm, Scope, Weights};
use xrun_testing::{distance, length, succeed, tensors};

use crate::narrow::fixture_path;

#[test]
fn parameter_counts_are_those_of_the_original_code() {
    fn input<'g>(graph: &'g Graph, shape: &[usize]) -> Tensor<'g> {
        graph.variable(&format!("{shape:?}"), shape, Init::Fill(0.0))
    }
    let count = |outputs: &[usize],
                 network: for<'g> fn(&mut Scope<'g>, &'g Graph) -> Tensor<'g>| {
        let graph = Graph::new();
        let mut net = Scope::new(&graph, Norm::Batch);
        assert_eq!(network(&mut net, &graph).shape(), outputs);
        graph.check().unwrap();
        net.parameter_count()
    };
    let unet =
        count(&[3, 256, 256, 1], |net, graph| unet(net, input(graph, &[3, 256, 256, 3]), 32));
    let resnet =
        count(&[3, 1000], |net, graph| resnet50(net, input(graph, &[3, 224, 224, 3]), 64, 1000));
    let braggnn = count(&[3, 2], |net, graph| braggnn(net, input(graph, &[3, 11, 11, 1]), 64));
    let uno = count(&[3, 1], |net, graph| {
        uno(net, [input(graph, &[3, 942]), input(graph, &[3, 5270])], 1000, 0.1)
    });
    let bert = count(&[60, 30522], |net, graph| {
        let [tokens, lengths, masked] =
            [&[3, 128][..], &[3, 1], &[60]].map(|shape| input(graph, shape));
        let config = BertConfig::sized(30522, 24, 1024, 16);
        bert_pretraining(net, &config, BertInput { tokens, lengths, masked }, tokens, 0.1).words
    });
    assert_eq!([unet, resnet, braggnn, uno], [7_763_041, 25_557_032, 33_172, 16_224_001]);
    // That of transformers' `BertForPreTraining`, which `make_accelerators.py` prints.
    assert_eq!(bert, 336_226_108);
}

#[test]
#[ignore = "needs the Hugging Face hub"]
fn resnet50_with_microsoft_s_weights_gives_the_logits_of_transformers() {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("resnet-50.safetensors");
    let open = || Weights::open(std::slice::from_ref(&path), resnet_name);
    if open().is_err() {
        let address = "https://huggingface.co/microsoft/resnet-50/resolve/main/model.safetensors";
        succeed(Command::new("curl").args(["-fsSL", address, "-o"]).arg(&path));
    }
    let (weights, graph) = (open().unwrap(), Graph::new());
    let mut net = Scope::pretrained(&graph);
    let pixels = graph.input("pixels", DType::U8, &[1, 224, 224, 3]);
    graph.output("logits", resnet50(&mut net, pixels / 64.0 - 2.0, 64, 1000));
    weights.check(&net).unwrap();

    let mut engine = Engine::new(Box::new(Cpu::new()), 0);
    let step = engine.compile(&graph, &Options::default()).unwrap();
    weights.load(&net, &mut engine).unwrap();
    // As `seeded_pixels` in `make_accelerators.py`.
    let states = std::iter::successors(Some(1u32), |state| {
        Some(state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223))
    });
    let image: Vec<u8> = states.take(pixels.elements()).map(|state| (state >> 24) as u8).collect();
    engine.write("pixels", &image).unwrap();
    engine.run(step).unwrap();

    let expected = &tensors(&fs::read(fixture_path("resnet50_logits")).unwrap())["logits"];
    let error = distance(&engine.read::<f32>("logits").unwrap(), expected) / length(expected);
    println!("{error:.1e}");
    assert!(error < 1e-5, "the logits are off by {error:.1e}");
}
