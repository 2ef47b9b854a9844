//! What can be checked of the kernels with no GPU.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::spec::Chip;
use super::{Implementations, recurrence};
use crate::cuda::autotuner::buffers::SOURCE;
use crate::cuda::driver::compile;
use crate::kernel::Recurrence;
use crate::runtime::program;
use crate::{
    AttentionSettings, Axis, DType, Graph, Init, Integer, Math, Options, Resampling, Sliding,
    Window,
};

fn transformer(dtype: DType, trains: bool) -> Graph {
    let graph = Graph::mixed(dtype);
    let [table, weight] =
        ["table", "weight"].map(|name| graph.variable(name, &[1024, 1024], Init::Fill(1.0)));
    let scale = graph.variable("scale", &[1024], Init::Fill(1.0));
    let x = table.gather(graph.input("ids", DType::I32, &[4, 20])).linear(weight);
    let x = x.attend([x, x], 16, None).dropout(0.1);
    graph.output("first", x.narrow(Axis(1), 0..1).linear(weight));
    let y = ((x - x.row_mean()) * scale).reshape(&[4, 4, 5, 1024]).max_pool(Window::square(3));
    let loss = y.sum(&[0, 1, 2, 3].map(Axis));
    graph.output("loss", loss);
    if trains {
        [table, scale].into_iter().for_each(|weight| weight.assign(loss.gradient(weight)));
    }
    graph
}

/// The ops that only imported models use.
fn imported(dtype: DType) -> Graph {
    let graph = Graph::mixed(dtype).simplified();
    let ids = graph.input("ids", DType::I32, &[5]);
    let ops = [Integer::Multiply, Integer::FloorDivide, Integer::Remainder, Integer::Less];
    let ids = ops.into_iter().fold(ids, |all, op| all.integer(op, ids.sin()));
    let rows = graph.typed_variable("table", dtype, &[9, 2048], Init::Fill(1.0)).gather(ids);
    let scale = graph.variable("scale", &[2048], Init::Fill(1.0));
    scale.assign((rows.softmax() * scale).exp().sum(&[0, 1].map(Axis)).gradient(scale));
    let queries = graph.variable("queries", &[2, 70, 240], Init::Fill(1.0));
    let (keys, mut settings) = (queries.narrow(Axis::CHANNEL, 0..120), AttentionSettings::new(4));
    (settings.key_heads, settings.dropout, settings.most_stored_scores) = (2, 0.1, Some(0));
    (settings.is_causal, settings.key_mask) = (true, Some(graph.count_to(70)));
    queries.assign(queries.attend_with([keys, keys], settings).pull_back(queries, queries));
    let weight = graph.variable("weight", &[8, 1, 3, 4], Init::Fill(1.0));
    let x = graph.input("x", DType::F32, &[2, 9, 9, 8]);
    let x = x.grouped_conv(weight, Sliding::new([1, 3], [1; 2], [2; 2], [[0; 2], [1; 2]]), 2);
    let x = x.depthwise_conv(
        weight.reshape(&[96]).narrow(Axis(0), 0..72).reshape(&[8, 3, 3, 1]),
        Window::square(3),
    );
    let x = x.resample(Axis::WIDTH, 11, Resampling::Nearest, None);
    let y = x.sin().maximum(x.cos()).minimum(x.floor()).abs().pow(x);
    weight.assign(y.sum(&[0, 1, 2, 3].map(Axis)).gradient(weight));
    graph
}

/// Attention in inference: by rows for a lone query, and by tiles for too few to take flash attention.
fn inference_attention(dtype: DType) -> Graph {
    let graph = Graph::mixed(dtype);
    let keys = graph.input("keys", dtype, &[2, 40, 128]);
    for count in [1, 8] {
        let queries = keys.narrow(Axis(1), 0..count);
        graph.output(&format!("y{count}"), queries.attend([keys, keys], 2, None));
    }
    graph
}

/// Layers with sums in their epilogues, tall enough for persistent blocks.
fn convolutional(dtype: DType) -> Graph {
    let graph = Graph::mixed(dtype);
    let weights = [[96, 1, 1, 3], [96, 1, 1, 96], [24, 3, 3, 96]]
        .map(|shape| graph.variable(&format!("{shape:?}"), &shape, Init::Fill(1.0)));
    let mut x = graph.input("x", DType::F32, &[32, 56, 56, 3]);
    for weight in weights {
        x = x.conv(weight, Window::square(weight.length(Axis(1))));
        x = (x - x.channel_sums()).relu();
    }
    let loss = x.sum(&[0, 1, 2, 3].map(Axis));
    weights.into_iter().for_each(|weight| weight.assign(weight - loss.gradient(weight)));
    graph
}

#[test]
#[ignore = "needs NVRTC"]
fn our_kernels_compile_for_old_and_new_gpus() {
    let graph = Graph::new();
    let mut loss = graph.constant(0.0);
    let mut weights = Vec::new();
    for (channels, size, stride) in [(48, 3, 1), (16, 5, 1), (3, 5, 2)] {
        let window = Window::square(size).stride(stride);
        let mut weight = |shape: &[usize]| {
            weights.push(graph.variable(&format!("w{}", weights.len()), shape, Init::Fill(1.0)));
            weights[weights.len() - 1]
        };
        let x = graph.input(&format!("x{channels}"), DType::U8, &[32, 28, 28, channels]);
        let x = x.conv(weight(&[channels, 1, 1, channels]), Window::square(1));
        let x = (x * weight(&[channels])).hard_swish();
        let x = x.depthwise_conv(weight(&[channels, size, size, 1]), window);
        let x = (x * weight(&[channels])).relu();
        let y = x.conv(weight(&[20, size, size, channels]), window).relu().max_pool(window);
        loss = loss + (y - y.detached_max(&[Axis::CHANNEL])).exp().mean(&[0, 1, 2, 3].map(Axis));
    }
    weights.into_iter().for_each(|weight| weight.assign(weight - loss.gradient(weight)));
    for (batch, side) in [(1, 4096), (5, 33), (40, 64)] {
        let x = graph.input(&format!("thin{batch}"), DType::F32, &[batch, side]);
        let weight = graph.variable(&format!("square{side}"), &[side, side], Init::Fill(1.0));
        graph.output(&format!("y{batch}"), (x.linear(weight) + x).relu());
        graph.output(&format!("z{batch}"), x.sigmoid().tanh().softplus().sqrt());
    }
    for (queries, width) in [(1, 64), (70, 40), (9, 33)] {
        let table = graph.variable(&format!("table{width}"), &[9, 2 * width], Init::Fill(1.0));
        let x = table.gather(graph.input(&format!("ids{width}"), DType::I32, &[3, queries])).gelu();
        let cache = graph.variable(&format!("cache{width}"), &[3, 80, 2 * width], Init::Fill(0.0));
        let (positions, name) = (graph.count_to(queries), format!("attended{width}"));
        let cache = cache.scatter(positions, x);
        graph.output(&name, x.attend([cache, cache], 2, Some(positions + 1.0)));
    }
    let options = Options { math: Math { tf32: true, tuned: true }, ..Options::default() };
    let mut plain = Options::default();
    plain.rewrites.pairs = false;
    let lower = |graph: &Graph, options| program(graph, options, &|_| false).unwrap().tasks;
    let exact = lower(&graph, &plain);
    let graphs = [graph, transformer(DType::F16, true), transformer(DType::Bf16, false)];
    let graphs = graphs.into_iter().chain([DType::F32, DType::Bf16].map(imported));
    let graphs = graphs.chain([DType::F32, DType::Bf16].map(inference_attention));
    let graphs = graphs.chain([DType::F32, DType::Bf16].map(convolutional));
    let tasks = Vec::from_iter(graphs.flat_map(|graph| lower(&graph, &options)));

    let chips = [(75, 64), (80, 163), (89, 99), (90, 227), (100, 227)];
    for (generation, kibibytes) in chips {
        let chip = Chip { generation, processors: 132, shared_bytes: kibibytes << 10 };
        let least = if chip.has_tf32() { 30 } else { 15 };
        let all = |kernel| Implementations::of(kernel, chip).unwrap();
        let specs = tasks.iter().flat_map(|task| all(&task.kernel).own);
        let recurrences = [(1, 1024), (64, 1024), (20, 1008), (100, 48)]
            .map(|(batch, cells)| recurrence::spec(Recurrence { time: 9, batch, cells }, chip));
        let by_gemm: Vec<_> = exact.iter().flat_map(|task| all(&task.kernel).by_gemm).collect();
        let staged = by_gemm.iter().flat_map(|stages| stages.specs().cloned());
        let specs = specs.chain(recurrences.into_iter().flatten()).chain(staged);
        let sources: BTreeSet<String> =
            specs.map(|spec| spec.source).chain([SOURCE.clone()]).collect();
        assert!(sources.len() >= least, "{}", sources.len());
        let by_squares = [" fetch_filters(", " add_square("].into_iter();
        let by_squares = by_squares.filter(|_| chip.has_warpgroups());
        for kernel in [" attention(", " flash_attention("].into_iter().chain(by_squares) {
            assert!(sources.iter().any(|source| source.contains(kernel)), "none has{kernel})");
        }
        sources.par_iter().for_each(|source| {
            let cubin = compile(source, &chip.architecture(), None)
                .unwrap_or_else(|error| panic!("{error}"));
            assert!(cubin.starts_with(b"\x7fELF"));
        });
    }
}
