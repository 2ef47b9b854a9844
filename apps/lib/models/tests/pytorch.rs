//! The networks' losses and gradients against PyTorch's, from `fixtures/make.py`.

use safetensors::SafeTensors;
use xrun_engine::device::Device;
use xrun_engine::{
    Axis, DType, Engine, Graph, Init, LstmState, Options, Order, Rewrites, Tensor, cpu::Cpu,
    cuda::Cuda,
};
use xrun_models::{
    ConvnetSize, convnet, densenet, discriminator, generator, mobilenet_v3, speech_lstm,
};
use xrun_nn::{Norm, Scope, Variance};
use xrun_testing::{Tensors, relative_errors};

const TOLERANCE: f32 = 1e-4;

type Network = for<'g> fn(&mut Scope<'g>, Tensor<'g>) -> Tensor<'g>;

struct Fixture {
    file: &'static [u8],
    norm: Norm,
    network: Network,
}

const FIXTURES: [Fixture; 6] = [
    Fixture {
        file: include_bytes!("fixtures/densenet_frozen.safetensors"),
        norm: Norm::Frozen,
        network: |net, images| densenet(net, images, 2, 10),
    },
    Fixture {
        file: include_bytes!("fixtures/mobilenet_v3_frozen.safetensors"),
        norm: Norm::Frozen,
        network: |net, images| mobilenet_v3(net, images, 0.0625, 10),
    },
    Fixture {
        file: include_bytes!("fixtures/mobilenet_v3_batch.safetensors"),
        norm: Norm::Batch,
        network: |net, images| mobilenet_v3(net, images, 0.0625, 10),
    },
    Fixture {
        file: include_bytes!("fixtures/convnet.safetensors"),
        norm: Norm::Frozen,
        network: |net, images| {
            let size = ConvnetSize { channels: vec![6, 5], convolutions: 2, dense: vec![16, 12] };
            convnet(net, images, &size, 10)
        },
    },
    Fixture { file: include_bytes!("fixtures/gan.safetensors"), norm: Norm::Frozen, network: gan },
    Fixture {
        file: include_bytes!("fixtures/speech_lstm.safetensors"),
        norm: Norm::Frozen,
        network: speech,
    },
];

/// As `Gan` in `fixtures/distributed_networks.py`.
fn gan<'g>(net: &mut Scope<'g>, noise: Tensor<'g>) -> Tensor<'g> {
    let images = generator(net, noise.flatten(), 9, 20);
    let odds = discriminator(net, images, 7);
    Tensor::concat(&[odds, odds * 0.0], Axis::CHANNEL)
}

/// As `Speech` there.
fn speech<'g>(net: &mut Scope<'g>, frames: Tensor<'g>) -> Tensor<'g> {
    let keep = [[1.0, 1.0], [1.0, 1.0], [0.0, 1.0], [1.0, 1.0], [1.0, 0.0], [1.0, 1.0]];
    let keep = frames.graph().variable("keep", &[6, 2, 1], Init::Values(keep.concat()));
    let carried = frames.graph().variable("carried", &[2, 7], Init::Fill(0.5));
    let mut states = [LstmState { hidden: carried, cell: carried }; 2];
    speech_lstm(net, frames.reshape(&[6, 2, 3]), keep, &mut states, 10).reshape(&[12, 10])
}

impl Fixture {
    /// The f32 tensors whose names start with `prefix`, with filters turned channels-last.
    fn tensors(&self, prefix: &str) -> Tensors {
        let file = SafeTensors::deserialize(self.file).unwrap();
        let convert = |(name, view): (String, safetensors::tensor::TensorView)| {
            let values: Vec<f32> = bytemuck::pod_collect_to_vec(view.data());
            let &[_, inputs, height, width] = view.shape() else { return (name, values) };
            let (taps, filter) = (height * width, inputs * height * width);
            let source =
                |at: usize| at / filter * filter + at % inputs * taps + at % filter / inputs;
            (name, (0..values.len()).map(|at| values[source(at)]).collect())
        };
        let chosen = file.tensors().into_iter().filter(|(name, _)| name.starts_with(prefix));
        chosen.map(convert).collect()
    }

    /// The loss, every gradient, and the statistics that batch norms store.
    fn expected(&self) -> Tensors {
        ["loss", "gradient/", "after/"].iter().flat_map(|prefix| self.tensors(prefix)).collect()
    }

    fn compute(&self, device: impl Device + 'static, options: &Options) -> Tensors {
        self.compute_with(Variance::TwoPass, device, options)
    }

    fn compute_with(
        &self,
        variance: Variance,
        device: impl Device + 'static,
        options: &Options,
    ) -> Tensors {
        let file = SafeTensors::deserialize(self.file).unwrap();
        let (pixels, labels) = (file.tensor("pixels").unwrap(), file.tensor("labels").unwrap());
        let graph = Graph::new();
        let mut net = Scope::new(&graph, self.norm);
        net.variance = variance;
        let logits =
            (self.network)(&mut net, graph.input("pixels", DType::U8, pixels.shape()) / 64.0 - 2.0);
        let loss =
            xrun_nn::cross_entropy(logits, graph.input("labels", DType::I32, labels.shape()));
        graph.output("loss", loss);
        for parameter in net.parameters() {
            graph.output(&format!("gradient/{}", parameter.name), loss.gradient(parameter.tensor));
        }
        assert_eq!(net.parameters().len(), self.tensors("gradient/").len());

        let mut engine = Engine::new(Box::new(device), 0);
        let step = engine.compile(&graph, options).unwrap();
        engine.write("pixels", pixels.data()).unwrap();
        engine.write::<i32>("labels", &bytemuck::pod_collect_to_vec(labels.data())).unwrap();
        for (name, values) in self.tensors("before/") {
            engine.write(name.trim_start_matches("before/"), &values).unwrap();
        }
        engine.run(step).unwrap();
        let read =
            |name: String| (name.clone(), engine.read(name.trim_start_matches("after/")).unwrap());
        self.expected().into_keys().map(read).collect()
    }
}

fn assert_close(seen: &Tensors, expected: &Tensors) {
    let errors = relative_errors(seen, expected, |name| name.starts_with("gradient/"));
    let (worst, name) = errors.last().unwrap();
    println!("worst of {} tensors: {name}, {worst:.1e}", expected.len());
    assert!(*worst < TOLERANCE, "{name} is off by {worst:.1e}");
}

#[test]
fn losses_and_gradients_match_pytorch_with_and_without_rewrites() {
    for fixture in FIXTURES {
        for rewrites in [Rewrites::ALL, Rewrites::NONE] {
            let options = Options { rewrites, ..Options::default() };
            assert_close(&fixture.compute(Cpu::new(), &options), &fixture.expected());
        }
    }
}

#[test]
fn batch_norms_from_moments_match_pytorch_too() {
    for fixture in FIXTURES.iter().filter(|fixture| fixture.norm == Norm::Batch) {
        let seen = fixture.compute_with(Variance::Moments, Cpu::new(), &Options::default());
        assert_close(&seen, &fixture.expected());
    }
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_matches_the_cpu_and_pytorch() {
    let order = Order::TwoStreams { put_off: Vec::new() };
    let options = Options { order, replay: true, ..Options::default() };
    for fixture in FIXTURES {
        let on_gpu = fixture.compute(Cuda::open(0).unwrap(), &options);
        assert_close(&on_gpu, &fixture.compute(Cpu::new(), &Options::default()));
        assert_close(&on_gpu, &fixture.expected());
    }
}

#[test]
fn parameter_counts_are_those_of_the_paper_s_code() {
    let count = |network: Network| {
        let graph = Graph::new();
        let mut net = Scope::new(&graph, Norm::Frozen);
        let images = graph.input("images", DType::F32, &[1, 224, 224, 3]);
        assert_eq!(network(&mut net, images).shape(), [1, 1000]);
        net.parameter_count()
    };
    assert_eq!(count(|net, images| densenet(net, images, 24, 1000)), 10_840_360);
    assert_eq!(count(|net, images| mobilenet_v3(net, images, 0.5, 1000)), 2_323_530);
}
