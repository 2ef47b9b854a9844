//! The narrow networks of `fixtures/make_accelerators.py`, and a step of their training.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use bytemuck::pod_collect_to_vec;
use safetensors::{Dtype, SafeTensors};
use xrun_engine::device::Device;
use xrun_engine::{DType, Engine, Graph, Options, Tensor};
use xrun_models::{
    BertConfig, BertInput, bert_pretraining, braggnn, densenet, mobilenet_v3, resnet50, unet, uno,
};
use xrun_nn::{
    Mixup, Norm, Scope, Weights, cross_entropy, dice_loss, mean_squared_error, one_hot,
    pretraining_loss, smoothed_cross_entropy,
};
use xrun_testing::{Tensors, tensors};

/// Keeps small gradients within the range of f16.
const LOSS_SCALE: f32 = 256.0;

#[derive(Clone)]
pub struct Input {
    dtype: DType,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

#[derive(Clone)]
pub struct Batch {
    pub inputs: BTreeMap<String, Input>,
    /// A factor on all the fixture's weights.
    pub gain: f32,
}

pub struct Network {
    pub name: &'static str,
    loss: for<'g> fn(&mut Scope<'g>, &BTreeMap<String, Tensor<'g>>) -> Tensor<'g>,
}

pub const NETWORKS: [Network; 7] = [
    Network {
        name: "unet",
        loss: |net, input| dice_loss(unet(net, input["pixels"] / 64.0 - 2.0, 2), input["masks"]),
    },
    Network {
        name: "resnet50",
        loss: |net, input| {
            let mixup = Mixup { partners: input["partners"], share: input["share"] };
            let logits = resnet50(net, mixup.blend(input["pixels"] / 64.0 - 2.0), 4, 10);
            smoothed_cross_entropy(logits, mixup.blend(one_hot(input["labels"], 10)), 0.1)
        },
    },
    Network {
        name: "bert_pretraining",
        loss: |net, input| {
            let [tokens, lengths, masked] = ["tokens", "lengths", "masked"].map(|name| input[name]);
            let (config, texts) =
                (BertConfig::sized(50, 2, 16, 2), BertInput { tokens, lengths, masked });
            let logits = bert_pretraining(net, &config, texts, input["segments"], 0.0);
            let sentences = [logits.next_sentence, input["sentences"]];
            pretraining_loss([logits.words, input["words"]], input["weights"], sentences)
        },
    },
    Network {
        name: "braggnn",
        loss: |net, input| mean_squared_error(braggnn(net, input["patches"], 16), input["centres"]),
    },
    Network {
        name: "uno",
        loss: |net, input| {
            let responses = uno(net, [input["cells"], input["drugs"]], 16, 0.0);
            mean_squared_error(responses, input["responses"])
        },
    },
    Network {
        name: "densenet",
        loss: |net, input| {
            cross_entropy(densenet(net, input["pixels"] / 64.0 - 2.0, 2, 10), input["labels"])
        },
    },
    Network {
        name: "mobilenet_v3",
        loss: |net, input| {
            let logits = mobilenet_v3(net, input["pixels"] / 64.0 - 2.0, 0.0625, 10);
            cross_entropy(logits, input["labels"])
        },
    },
];

pub fn fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/{name}.safetensors"))
}

impl Network {
    /// The fixture's inputs.
    pub fn batch(&self) -> Batch {
        let bytes = fs::read(fixture_path(self.name)).unwrap();
        let file = SafeTensors::deserialize(&bytes).unwrap();
        let inputs = file.iter().filter_map(|(name, view)| {
            let dtype = match view.dtype() {
                Dtype::U8 => DType::U8,
                Dtype::I32 => DType::I32,
                _ => DType::F32,
            };
            let name = name.strip_prefix("input/")?.into();
            Some((name, Input { dtype, shape: view.shape().into(), bytes: view.data().into() }))
        });
        Batch { inputs: inputs.collect(), gain: 1.0 }
    }

    /// For each batch: the loss, the gradients, and the norms' statistics after a step from the
    /// fixture's weights. The step puts each gradient in its weight's place, so that a checkpoint
    /// gives them PyTorch's names and layouts.
    pub fn compute(
        &self,
        batches: &[Batch],
        device: impl Device + 'static,
        dtype: DType,
        options: &Options,
    ) -> Vec<Tensors> {
        let graph = Graph::mixed(dtype);
        let inputs = batches[0]
            .inputs
            .iter()
            .map(|(name, it)| (name.into(), graph.input(name, it.dtype, &it.shape)));
        let mut net = Scope::new(&graph, Norm::Batch);
        let loss = (self.loss)(&mut net, &inputs.collect());
        graph.output("loss", loss);
        let scaled = loss * LOSS_SCALE;
        for parameter in net.parameters() {
            parameter.tensor.assign(scaled.gradient(parameter.tensor) / LOSS_SCALE);
        }

        let mut engine = Engine::new(Box::new(device), 0);
        let step = engine.compile(&graph, options).unwrap();
        let weights =
            Weights::open(&[fixture_path(self.name)], |name| name.replace("before/", "")).unwrap();
        let run = |batch: &Batch| {
            weights.load(&net, &mut engine).unwrap();
            for parameter in net.parameters() {
                let mut values = engine.read::<f32>(&parameter.name).unwrap();
                values.iter_mut().for_each(|value| *value *= batch.gain);
                engine.write(&parameter.name, &values).unwrap();
            }
            for (name, Input { dtype, bytes, .. }) in &batch.inputs {
                match dtype {
                    DType::U8 => engine.write(name, bytes),
                    DType::I32 => engine.write::<i32>(name, &pod_collect_to_vec(bytes)),
                    _ => engine.write::<f32>(name, &pod_collect_to_vec(bytes)),
                }
                .unwrap();
            }
            engine.run(step).unwrap();
            let mut results = tensors(&Weights::encode(&net, &mut engine, HashMap::new()).unwrap());
            results.insert("loss".into(), engine.read("loss").unwrap());
            results
        };
        batches.iter().map(run).collect()
    }
}
