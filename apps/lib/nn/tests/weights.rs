//! Saved weights, through the calls that ResNet-18's checkpoint goes through.

use std::fs;

use xrun_engine::{Engine, Graph, Options, Window, cpu::Cpu};
use xrun_nn::{Scope, Weights, WeightsWriter};

/// ResNet-18's own file has 45 MB, so the first release wrote this one of a narrow network with the
/// same kinds of layer, after a step with batch statistics. The logits are what it then inferred.
#[test]
fn a_resnet_checkpoint_of_format_1_gives_the_same_logits_and_is_saved_alike() {
    let (file, folder) =
        (include_bytes!("format_1/resnet.safetensors"), tempfile::tempdir().unwrap());
    let (path, graph) = (folder.path().join("model.safetensors"), Graph::new());
    let mut net = Scope::pretrained(&graph);
    let x =
        net.conv("conv1", graph.count_to(48).reshape(&[1, 4, 4, 3]) / 48.0, 4, Window::square(3));
    let x = net.norm("bn1", x).relu();
    graph.output("logits", net.linear("fc", x.flatten(), 3));
    let mut engine = Engine::new(Box::new(Cpu::new()), 0);
    let step = engine.compile(&graph, &Options::default()).unwrap();

    fs::write(&path, file).unwrap();
    let weights = Weights::open(std::slice::from_ref(&path), str::to_owned).unwrap();
    weights.check_format("xrun_resnet18", "1").and_then(|()| weights.check(&net)).unwrap();
    weights.load(&net, &mut engine).unwrap();
    engine.run(step).unwrap();
    let (seen, wanted) =
        (engine.read::<f32>("logits").unwrap(), [0.7428425, -0.55697334, -0.7477372]);
    assert!(seen.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-5), "{seen:?}");

    let writer = WeightsWriter::check(&path, &[("xrun_resnet18", "1")]).unwrap();
    fs::remove_file(&path).unwrap();
    writer.write(&net, &mut engine).unwrap();
    assert!(fs::read(&path).unwrap() == file);
}
