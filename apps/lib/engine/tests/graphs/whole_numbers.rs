//! Layers over small whole numbers. TF32 holds those exactly and f32 adds them exactly in any order,
//! so every kernel must give the very same results as the plain graph.

use xrun_engine::device::Device;
use xrun_engine::{
    Axis, DType, Graph, Init, Options, Rewrites, Tensor, Window, cpu::Cpu, cuda::Cuda,
};

use crate::steps::{run_on, tf32};

/// An image, the channels after a 1×1 convolution, then a window and its outputs (none: depthwise).
type Layers = ([usize; 4], usize, Window, Option<usize>);

fn layers() -> Vec<Layers> {
    let square = Window::square;
    vec![
        ([9, 37, 35, 36], 48, square(3), Some(12)),
        ([7, 33, 41, 162], 96, square(3), Some(24)),
        ([5, 45, 40, 100], 128, square(3), Some(32)),
        ([3, 7, 7, 205], 128, square(3), Some(32)),
        ([11, 61, 66, 5], 3, square(7).stride(2), Some(48)),
        ([3, 13, 10, 4], 1, square(5), Some(8)),
        ([3, 16, 24, 4], 2, square(8).stride(8).unpadded(), Some(12)),
        ([6, 39, 41, 16], 18, square(1), Some(200)),
        ([2, 9, 1, 7], 21, square(5), Some(33)),
        ([4, 50, 47, 16], 72, square(3).stride(2), None),
        ([5, 14, 13, 24], 62, square(5), None),
    ]
}

/// Every gradient of: norm, 1×1 convolution, ReLU, norm, convolution, norm, ReLU6, concatenation.
fn gradients(device: impl Device + 'static, rewrites: Rewrites) -> Vec<(String, Vec<f32>)> {
    gradients_of(Graph::new(), layers(), device, rewrites)
}

fn gradients_of(
    graph: Graph,
    layers: Vec<Layers>,
    device: impl Device + 'static,
    rewrites: Rewrites,
) -> Vec<(String, Vec<f32>)> {
    let mut random = fastrand::Rng::with_seed(5);
    let mut names = Vec::new();
    for (number, (image, wide, window, outputs)) in layers.into_iter().enumerate() {
        let mut weights: Vec<(String, Tensor)> = Vec::new();
        // Mostly zeros, to keep sums small.
        let mut weight = |role: &str, shape: &[usize], one_in: u8| {
            let draw =
                |_| if random.u8(..one_in) > 0 { 0.0 } else { [-1.0, 1.0][random.usize(..2)] };
            let values = Init::Values((0..shape.iter().product()).map(draw).collect());
            let name = format!("{number}.{role}");
            weights.push((name.clone(), graph.variable(&name, shape, values)));
            weights[weights.len() - 1].1
        };
        let (channels, size) = (image[3], window.size);
        let x = weight("x", &image, 2);
        let y = x * weight("scale1", &[channels], 1) + weight("shift1", &[channels], 4);
        let y = y.conv(weight("w1", &[wide, 1, 1, channels], 4), Window::square(1)).relu();
        let y = y * weight("scale2", &[wide], 1) + weight("shift2", &[wide], 4);
        let y = match outputs {
            Some(outputs) => y.conv(weight("w2", &[outputs, size, size, wide], 8), window),
            None => y.depthwise_conv(weight("w2", &[wide, size, size, 1], 2), window),
        };
        let last = [y.length(Axis::CHANNEL)];
        let y = (y * weight("scale3", &last, 1) + weight("shift3", &last, 2)).relu6();
        let y = if window.stride == 1 { Tensor::concat(&[x, y], Axis::CHANNEL) } else { y };
        let loss = (y * weight("target", &y.shape(), 2)).sum(&[0, 1, 2, 3].map(Axis));
        for (name, weight) in weights {
            names.push(format!("{name}.gradient"));
            graph.output(&names[names.len() - 1], loss.gradient(weight));
        }
    }
    let (mut engine, _) = run_on(device, &graph, &Options { rewrites, replay: true, ..tf32() }, 2);
    names.into_iter().map(|name| (name.clone(), engine.read(&name).unwrap())).collect()
}

fn differing(seen: &[(String, Vec<f32>)], expected: &[(String, Vec<f32>)]) -> Vec<String> {
    assert!(expected.iter().all(|(_, values)| values.iter().any(|&value| value != 0.0)));
    seen.iter().zip(expected).filter(|(a, b)| a != b).map(|((name, _), _)| name.clone()).collect()
}

#[test]
fn the_rewritten_graph_gives_the_same_numbers() {
    let plain = gradients(Cpu::new(), Rewrites::NONE);
    assert_eq!(differing(&gradients(Cpu::new(), Rewrites::ALL), &plain), [""; 0]);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_gives_the_same_numbers_with_each_of_its_own_kernels() {
    let plain = gradients(Cpu::new(), Rewrites::NONE);
    let run = |variant| {
        differing(&gradients(Cuda::open(0).unwrap().with_variant(variant), Rewrites::ALL), &plain)
    };
    let wrong: Vec<_> = (0..8).map(run).collect();
    assert!(wrong.iter().all(Vec::is_empty), "by variant: {wrong:?}");
}

/// Here large numbers are rounded, so the kernels must also round where the CPU does.
#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_gives_the_same_numbers_with_each_of_its_own_kernels_in_bf16() {
    let square = Window::square;
    let layers = vec![
        ([17, 63, 65, 16], 24, square(1), Some(8)),
        ([2, 19, 17, 168], 96, square(3), Some(24)),
        ([3, 7, 7, 205], 30, square(3), Some(32)),
        ([140, 9, 11, 16], 48, square(3), Some(24)),
    ];
    let graph = || Graph::mixed(DType::Bf16);
    let expected = gradients_of(graph(), layers.clone(), Cpu::new(), Rewrites::ALL);
    let run = |variant| {
        let device = Cuda::open(0).unwrap().with_variant(variant);
        differing(&gradients_of(graph(), layers.clone(), device, Rewrites::ALL), &expected)
    };
    let wrong: Vec<_> = (0..7).map(run).collect();
    assert!(wrong.iter().all(Vec::is_empty), "by variant: {wrong:?}");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_does_not_round_a_nan_into_a_number() {
    let graph = Graph::new();
    let mut values = vec![1.0; 3 * 8];
    [values[0], values[8]] = [0x7fff_ffff, 0xffff_ffff].map(f32::from_bits);
    let x = graph.variable("x", &[3, 8], Init::Values(values));
    graph.output("y", x.linear(graph.variable("w", &[2, 8], Init::Fill(1.0))));
    let (mut engine, _) = run_on(Cuda::open(0).unwrap().with_variant(0), &graph, &tf32(), 1);
    let y = engine.read::<f32>("y").unwrap();
    assert!(y[..4].iter().all(|value| value.is_nan()) && y[4..] == [8.0; 2], "{y:?}");
}

/// Left to themselves the tensor cores would truncate, which makes every product too small.
#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_rounds_each_factor_to_the_nearest_tf32_with_each_of_its_own_kernels() {
    let results = |value: f32, variant: usize| {
        let (graph, mut names) = (Graph::new(), Vec::new());
        for size in [1, 3] {
            let shapes =
                [("x", [2, 9, 12, 40]), ("w", [16, size, size, 40]), ("dy", [2, 9, 12, 16])];
            let [x, w, dy] = shapes.map(|(name, shape)| {
                graph.variable(&format!("{name}{size}"), &shape, Init::Fill(value))
            });
            let y = x.conv(w, Window::square(size));
            for result in [y, y.pull_back(dy, x), y.pull_back(dy, w)] {
                names.push(format!("result{}", names.len()));
                graph.output(&names[names.len() - 1], result);
            }
        }
        let (mut engine, _) =
            run_on(Cuda::open(0).unwrap().with_variant(variant), &graph, &tf32(), 1);
        Vec::from_iter(names.into_iter().map(|name| (name.clone(), engine.read(&name).unwrap())))
    };
    let step = 2_f32.powi(-10);
    for variant in 0..4 {
        let [between, nearest] = [0.75, 1.0].map(|steps| results(1.0 + steps * step, variant));
        assert_eq!(differing(&between, &nearest), [""; 0], "variant {variant}");
        // Rounding by an addition would carry this NaN over into a zero.
        for (name, values) in results(f32::from_bits(0x7fff_ffff), variant) {
            assert!(values.iter().all(|value| value.is_nan()), "{name}, variant {variant}");
        }
    }
}
