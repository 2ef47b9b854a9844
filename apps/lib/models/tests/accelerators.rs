//! The accelerator suite's networks and losses against PyTorch's, from
//! `fixtures/make_accelerators.py`.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use safetensors::{Dtype, SafeTensors};
use xrun_engine::device::Device;
use xrun_engine::{DType, Engine, Graph, Init, Options, Rewrites, Tensor, cpu::Cpu, cuda::Cuda};
use xrun_models::{
    BertConfig, BertInput, bert_pretraining, braggnn, resnet_name, resnet50, unet, uno,
};
use xrun_nn::{
    Mixup, Norm, Scope, Weights, dice_loss, mean_squared_error, one_hot, pretraining_loss,
    smoothed_cross_entropy,
};
use xrun_testing::{Tensors, distance, length, relative_errors, succeed, tensors};

/// Keeps small gradients within the range of f16.
const LOSS_SCALE: f32 = 256.0;

type Inputs<'g> = BTreeMap<String, Tensor<'g>>;

struct Fixture {
    name: &'static str,
    loss: for<'g> fn(&mut Scope<'g>, &Inputs<'g>) -> Tensor<'g>,
    /// The bounds on any tensor's relative error in f16 and in bf16. They are wide where batch norms
    /// leave gradients that nearly cancel, as they would have to be for PyTorch's autocast.
    half_bounds: [f32; 2],
}

const FIXTURES: [Fixture; 5] = [
    Fixture {
        name: "unet",
        loss: |net, input| dice_loss(unet(net, input["pixels"] / 64.0 - 2.0, 2), input["masks"]),
        half_bounds: [0.1, 0.5],
    },
    Fixture {
        name: "resnet50",
        loss: |net, input| {
            let mixup = Mixup { partners: input["partners"], share: input["share"] };
            let logits = resnet50(net, mixup.blend(input["pixels"] / 64.0 - 2.0), 4, 10);
            smoothed_cross_entropy(logits, mixup.blend(one_hot(input["labels"], 10)), 0.1)
        },
        half_bounds: [0.3, 0.9],
    },
    Fixture {
        name: "bert_pretraining",
        loss: |net, input| {
            let [tokens, lengths, masked] = ["tokens", "lengths", "masked"].map(|name| input[name]);
            let (config, texts) =
                (BertConfig::sized(50, 2, 16, 2), BertInput { tokens, lengths, masked });
            let logits = bert_pretraining(net, &config, texts, input["segments"], 0.0);
            let sentences = [logits.next_sentence, input["sentences"]];
            pretraining_loss([logits.words, input["words"]], input["weights"], sentences)
        },
        half_bounds: [0.01, 0.05],
    },
    Fixture {
        name: "braggnn",
        loss: |net, input| mean_squared_error(braggnn(net, input["patches"], 16), input["centres"]),
        half_bounds: [0.01, 0.1],
    },
    Fixture {
        name: "uno",
        loss: |net, input| {
            let responses = uno(net, [input["cells"], input["drugs"]], 16, 0.0);
            mean_squared_error(responses, input["responses"])
        },
        half_bounds: [0.01, 0.1],
    },
];

fn fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/{name}.safetensors"))
}

impl Fixture {
    /// The loss, the gradients, and the norms' statistics after a step. The step puts each gradient
    /// in its weight's place, so that a checkpoint gives them PyTorch's names and layouts.
    fn compute(&self, device: impl Device + 'static, dtype: DType, options: &Options) -> Tensors {
        let bytes = fs::read(fixture_path(self.name)).unwrap();
        let file = SafeTensors::deserialize(&bytes).unwrap();
        let given =
            || file.iter().filter_map(|(name, view)| Some((name.strip_prefix("input/")?, view)));
        let graph = Graph::mixed(dtype);
        let inputs = given().map(|(name, view)| {
            let dtype = match view.dtype() {
                Dtype::U8 => DType::U8,
                Dtype::I32 => DType::I32,
                _ => DType::F32,
            };
            (name.into(), graph.input(name, dtype, view.shape()))
        });
        let mut net = Scope::new(&graph, Norm::Batch);
        let loss = (self.loss)(&mut net, &inputs.collect());
        graph.output("loss", loss);
        let scaled = loss * LOSS_SCALE;
        for parameter in net.parameters() {
            parameter.tensor.assign(scaled.gradient(parameter.tensor) / LOSS_SCALE);
        }

        let mut engine = Engine::new(Box::new(device), 0);
        let step = engine.compile(&graph, options).unwrap();
        let weights = Weights::open(&[fixture_path(self.name)], |name| name.replace("before/", ""));
        weights.unwrap().load(&net, &mut engine).unwrap();
        for (name, view) in given() {
            match view.dtype() {
                Dtype::U8 => engine.write(name, view.data()),
                Dtype::I32 => engine.write::<i32>(name, &bytemuck::pod_collect_to_vec(view.data())),
                _ => engine.write::<f32>(name, &bytemuck::pod_collect_to_vec(view.data())),
            }
            .unwrap();
        }
        engine.run(step).unwrap();
        let mut results = tensors(&Weights::encode(&net, &mut engine, HashMap::new()).unwrap());
        results.insert("loss".into(), engine.read("loss").unwrap());
        results
    }

    fn check(&self, device: impl Device + 'static, dtype: DType, options: &Options) {
        let [loss_bound, median_bound, worst_bound] = match dtype {
            DType::F16 => [1e-3, 2e-2, self.half_bounds[0]],
            DType::Bf16 => [5e-3, 1e-1, self.half_bounds[1]],
            _ => [1e-5, 1e-5, 1e-4],
        };
        let seen = self.compute(device, dtype, options);
        let all = tensors(&fs::read(fixture_path(self.name)).unwrap()).into_iter();
        let after =
            |(name, values): (String, _)| Some((name.strip_prefix("after/")?.into(), values));
        let expected: Tensors = all.filter_map(after).collect();
        assert!(seen.keys().eq(expected.keys()), "{}: the tensors' names differ", self.name);

        let errors = relative_errors(&seen, &expected, |name| !name.contains("running_"));
        let ((median, _), (worst, name)) = (&errors[errors.len() / 2], &errors[errors.len() - 1]);
        let loss = (seen["loss"][0] / expected["loss"][0] - 1.0).abs();
        let report = format!(
            "{} in {dtype:?}: loss {loss:.1e}, median tensor {median:.1e}, {name} {worst:.1e}",
            self.name
        );
        println!("{report}");
        assert!(loss < loss_bound && *median < median_bound && *worst < worst_bound, "{report}");
    }
}

#[test]
fn losses_and_gradients_match_pytorch_with_and_without_rewrites() {
    for fixture in FIXTURES {
        for rewrites in [Rewrites::ALL, Rewrites::NONE] {
            fixture.check(Cpu::new(), DType::F32, &Options { rewrites, ..Options::default() });
        }
    }
}

#[test]
fn in_mixed_precision_they_stay_near_pytorch_s_exact_ones() {
    for fixture in FIXTURES {
        for dtype in [DType::F16, DType::Bf16] {
            fixture.check(Cpu::new(), dtype, &Options::default());
        }
    }
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_losses_and_gradients_match_pytorch_and_stay_near_in_mixed_precision() {
    let options = Options { replay: true, ..Options::default() };
    for fixture in FIXTURES {
        for dtype in [DType::F32, DType::F16, DType::Bf16] {
            fixture.check(Cuda::open(0).unwrap(), dtype, &options);
        }
    }
}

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
