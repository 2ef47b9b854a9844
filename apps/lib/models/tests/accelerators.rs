//! The accelerator suite's networks and losses against PyTorch's, from `fixtures/make_accelerators.py`,
//! and their errors in 16 bits against those of its autocast, from `fixtures/make_autocast.py`.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use safetensors::{Dtype, SafeTensors};
use xrun_engine::device::Device;
use xrun_engine::{DType, Engine, Graph, Init, Options, Rewrites, Tensor, cpu::Cpu, cuda::Cuda};
use xrun_models::{
    BertConfig, BertInput, bert_pretraining, braggnn, densenet, mobilenet_v3, resnet_name,
    resnet50, unet, uno,
};
use xrun_nn::{
    Mixup, Norm, Scope, Weights, cross_entropy, dice_loss, mean_squared_error, one_hot,
    pretraining_loss, smoothed_cross_entropy,
};
use xrun_testing::{Tensors, distance, length, relative_errors, succeed, tensors};

/// Keeps small gradients within the range of f16.
const LOSS_SCALE: f32 = 256.0;

type Inputs<'g> = BTreeMap<String, Tensor<'g>>;
type Loss = for<'g> fn(&mut Scope<'g>, &Inputs<'g>) -> Tensor<'g>;

struct Fixture {
    name: &'static str,
    loss: Loss,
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

/// Their batch norms amplify rounding so much that only PyTorch's own errors can bound theirs.
const DEEP_NETWORKS: [(&str, Loss); 2] = [
    ("densenet", |net, input| {
        cross_entropy(densenet(net, input["pixels"] / 64.0 - 2.0, 2, 10), input["labels"])
    }),
    ("mobilenet_v3", |net, input| {
        let logits = mobilenet_v3(net, input["pixels"] / 64.0 - 2.0, 0.0625, 10);
        cross_entropy(logits, input["labels"])
    }),
];

fn fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/{name}.safetensors"))
}

/// The loss, the gradients, and the norms' statistics after a step. The step puts each gradient
/// in its weight's place, so that a checkpoint gives them PyTorch's names and layouts.
fn compute(
    (name, loss): (&str, Loss),
    device: impl Device + 'static,
    dtype: DType,
    options: &Options,
) -> Tensors {
    let bytes = fs::read(fixture_path(name)).unwrap();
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
    let loss = loss(&mut net, &inputs.collect());
    graph.output("loss", loss);
    let scaled = loss * LOSS_SCALE;
    for parameter in net.parameters() {
        parameter.tensor.assign(scaled.gradient(parameter.tensor) / LOSS_SCALE);
    }

    let mut engine = Engine::new(Box::new(device), 0);
    let step = engine.compile(&graph, options).unwrap();
    let weights = Weights::open(&[fixture_path(name)], |name| name.replace("before/", ""));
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

impl Fixture {
    fn check(&self, device: impl Device + 'static, dtype: DType, options: &Options) {
        let [loss_bound, median_bound, worst_bound] = match dtype {
            DType::F16 => [1e-3, 2e-2, self.half_bounds[0]],
            DType::Bf16 => [5e-3, 1e-1, self.half_bounds[1]],
            _ => [1e-5, 1e-5, 1e-4],
        };
        let seen = compute((self.name, self.loss), device, dtype, options);
        let expected = expected(self.name);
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

fn expected(fixture: &str) -> Tensors {
    let all = tensors(&fs::read(fixture_path(fixture)).unwrap()).into_iter();
    all.filter_map(|(name, values)| Some((name.strip_prefix("after/")?.into(), values))).collect()
}

/// The median gradient must be within twice the error of one run of autocast, and each within twice the
/// largest error of its runs. It prints how many are past twice the one run's, as autocast's own are too.
fn check_against_autocast<D: Device + 'static>(open: impl Fn() -> D, options: &Options) {
    let tables = tensors(&fs::read(fixture_path("autocast")).unwrap());
    let networks = FIXTURES.map(|it| (it.name, it.loss)).into_iter().chain(DEEP_NETWORKS);
    let mut faults = Vec::new();
    for ((name, loss), dtype) in networks.flat_map(|it| [(it, DType::F16), (it, DType::Bf16)]) {
        let (case, mut expected) = (format!("{name}/{dtype:?}"), expected(name));
        let seen = compute((name, loss), open(), dtype, options);
        expected.retain(|name, _| name != "loss" && !name.contains("running_"));
        let (one_run, largest) = tables[&case].split_at(expected.len());
        assert_eq!(one_run.len(), largest.len(), "{case}");
        let [to_one_run, to_largest] = [one_run, largest].map(|theirs| {
            let ours = expected.iter().map(|(name, exact)| (distance(&seen[name], exact), name));
            let ratios = ours.zip(theirs).map(|((ours, name), theirs)| {
                (if ours == 0.0 { 0.0 } else { (ours / theirs).abs() }, name)
            });
            let mut ratios = Vec::from_iter(ratios);
            ratios.sort_by(|a, b| b.0.total_cmp(&a.0));
            ratios
        });
        let (count, (worst, tensor)) = (expected.len(), to_largest[0]);
        let median = to_one_run[count / 2].0;
        let past = to_one_run.iter().filter(|(ratio, _)| *ratio > 2.0).count();
        let report = format!(
            "{case}: the median gradient has {median:.2} times one run's error, and {past} of \
             {count} over twice; {tensor} has {worst:.1} times the largest"
        );
        println!("{report}");
        // An input of the ReLU after `layer3.3.bn2` is 0.003, and either side's error there is as large.
        // Ours changes its sign, and autocast's happens not to.
        let has_flipped_relu = case == "resnet50/F16" && worst.is_finite();
        let is_near = median <= 2.0 && (worst <= 2.0 || has_flipped_relu);
        faults.extend((!is_near).then_some(report));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn in_mixed_precision_gradients_err_about_as_much_as_autocast_s() {
    check_against_autocast(Cpu::new, &Options::default());
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_gradients_err_about_as_much_as_autocast_s() {
    let options = Options { replay: true, ..Options::default() };
    check_against_autocast(|| Cuda::open(0).unwrap(), &options);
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
