//! The inference suite's networks against PyTorch's LSTM, from `fixtures/make_inference.py`.

use safetensors::SafeTensors;
use xrun_engine::device::Device;
use xrun_engine::{DType, Engine, Graph, Math, Options, Rewrites, Tensor, cpu::Cpu, cuda::Cuda};
use xrun_models::{language_model, translator};
use xrun_nn::{Norm, Scope};
use xrun_testing::{distance, length, tensors};

type Network = for<'g> fn(&mut Scope<'g>, &[Tensor<'g>]) -> Tensor<'g>;

const WITH_PROJECTION: (&[u8], Network) =
    (include_bytes!("fixtures/language_model.safetensors"), |net, inputs| {
        language_model(net, inputs[0], 2, 21, 7)
    });
const WITHOUT_PROJECTION: (&[u8], Network) =
    (include_bytes!("fixtures/translator.safetensors"), |net, inputs| {
        translator(net, [inputs[0], inputs[1]], 3, 11)
    });

/// The relative L2 error of the outputs.
fn error(fixture: (&[u8], Network), device: impl Device + 'static, options: &Options) -> f32 {
    let (file, network) = fixture;
    let (mut tensors, file) = (tensors(file), SafeTensors::deserialize(file).unwrap());
    let graph = Graph::new();
    let declare = |name| Some(graph.input(name, DType::F32, file.tensor(name).ok()?.shape()));
    let inputs: Vec<_> = ["input0", "input1"].into_iter().filter_map(declare).collect();
    let mut net = Scope::new(&graph, Norm::Frozen);
    graph.output("outputs", network(&mut net, &inputs));
    assert_eq!(net.parameters().len() + inputs.len() + 1, file.len());

    let mut engine = Engine::new(Box::new(device), 0);
    let step = engine.compile(&graph, options).unwrap();
    let expected = tensors.remove("outputs").unwrap();
    for (name, values) in tensors {
        engine.write(name.trim_start_matches("weight/"), &values).unwrap();
    }
    engine.run(step).unwrap();
    let error = distance(&engine.read("outputs").unwrap(), &expected) / length(&expected);
    println!("{error:.1e}");
    error
}

#[test]
fn outputs_match_pytorch_s_lstm_with_and_without_projection() {
    for fixture in [WITH_PROJECTION, WITHOUT_PROJECTION] {
        for rewrites in [Rewrites::ALL, Rewrites::NONE] {
            assert!(error(fixture, Cpu::new(), &Options { rewrites, ..Options::default() }) < 1e-5);
        }
    }
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_matches_pytorch_s_lstm_in_f32_and_in_tf32() {
    for fixture in [WITH_PROJECTION, WITHOUT_PROJECTION] {
        for (tf32, tolerance) in [(false, 1e-5), (true, 2e-3)] {
            let options =
                Options { math: Math { tf32, tuned: tf32 }, replay: true, ..Options::default() };
            assert!(error(fixture, Cuda::open(0).unwrap(), &options) < tolerance);
        }
    }
}
