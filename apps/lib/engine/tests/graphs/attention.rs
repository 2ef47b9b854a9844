//! Attention with grouped key heads, masks, dropout, a scale and a bias.

use fastrand::Rng;
use xrun_engine::cuda::Cuda;
use xrun_engine::device::Device;
use xrun_engine::{AttentionSettings, Axis, DType, Graph, Init, Options, Rewrites, cpu::Cpu};

use crate::oracle::{Array, Open, assert_near, check, evaluate};
use crate::steps::{kinds, run_on};

on_each_device!(
    attention_matches_the_reference_and_a_hidden_row_gives_zeros,
    computing_the_scores_again_gives_what_storing_them_does,
    flash_attention_drops_weights_independently_and_the_same_ones_in_every_pass,
);

fn attention_matches_the_reference_and_a_hidden_row_gives_zeros(open: Open) {
    let mut rng = Rng::with_seed(8);
    for number in 0..25 {
        let [key_heads, group, queries, width] = [3, 3, 6, 5].map(|most| rng.usize(1..=most));
        let (heads, keys) = (key_heads * group, if number < 24 { rng.usize(1..=7) } else { 1030 });
        let value_width = if number % 8 == 7 { width + 1 } else { width };
        let scale = rng.bool().then_some(0.7);
        let shapes =
            [[queries, heads * width], [keys, key_heads * width], [keys, key_heads * value_width]];
        let mut inputs =
            Vec::from(shapes.map(|[rows, columns]| Array::random(&mut rng, &[2, rows, columns])));
        let limits = [&[queries][..], &[2, 1], &[2, queries]]
            .get(number % 4)
            .map(|shape| Array::new(shape, |_| rng.usize(0..=keys + 1) as f64));
        let is_causal = number % 7 < 3;
        let key_mask = (number % 6 > 3).then(|| Array::new(&[2, keys], |_| rng.u8(..3).into()));
        // The first query's keys are all hidden by it, and some of the others'.
        let mask = Array::new(&[queries, keys], |at| match at[0] == 0 || rng.u8(..4) == 0 {
            true => f64::NEG_INFINITY,
            false => 0.0,
        });
        if number % 3 == 2 {
            let shape = [2, heads, queries, keys].map(|length| if rng.bool() { length } else { 1 });
            inputs.push(Array::random(&mut rng, &shape));
        }
        let reference = |x: &[Array]| {
            Array::new(&[2, queries, heads * value_width], |at| {
                let (sample, query, head) = (at[0], at[1], at[2] / value_width);
                let seen = limits.as_ref().map_or(keys, |all| keys.min(all.at(&at[..2]) as usize));
                let seen = if is_causal { seen.min(query + 1) } else { seen };
                let weight = |key: usize| {
                    if key_mask.as_ref().is_some_and(|mask| mask.at(&[sample, key]) == 0.0) {
                        return 0.0;
                    }
                    let term = |column: usize| {
                        x[0].at(&[sample, query, head * width + column])
                            * x[1].at(&[sample, key, head / group * width + column])
                    };
                    let scale = scale.map_or((width as f64).powf(-0.5), f64::from);
                    let place = [sample, head, query, key];
                    let bias = x.get(3).map_or(0.0, |bias| bias.at(&place) + mask.at(&place));
                    ((0..width).map(term).sum::<f64>() * scale + bias).exp()
                };
                let column = head / group * value_width + at[2] % value_width;
                let drawn: f64 =
                    (0..seen).map(|key| weight(key) * x[2].at(&[sample, key, column])).sum();
                if drawn == 0.0 { 0.0 } else { drawn / (0..seen).map(weight).sum::<f64>() }
            })
        };
        check(
            open,
            &format!("case {number}: {shapes:?}"),
            &inputs,
            |x| {
                let (graph, mut settings) = (x[0].graph(), AttentionSettings::new(heads));
                (settings.key_heads, settings.scale) = (key_heads, scale);
                settings.limits = limits.as_ref().map(|limits| limits.variable(graph, "limits"));
                settings.bias = x.get(3).map(|&bias| bias + mask.variable(graph, "mask"));
                settings.most_stored_scores = Some(if number % 5 < 3 { 0 } else { usize::MAX });
                settings.is_causal = is_causal;
                settings.key_mask = key_mask.as_ref().map(|mask| mask.variable(graph, "keys"));
                x[0].attend_with([x[1], x[2]], settings)
            },
            reference,
        );
    }
}

/// With several tiles, heads of every alignment, and every way to hide keys.
fn computing_the_scores_again_gives_what_storing_them_does(open: Open) {
    // The key heads, the heads for each, the queries, the keys, and the width of a head.
    let sizes = [
        [2, 2, 70, 70, 16],
        [1, 3, 33, 131, 7],
        [1, 1, 130, 37, 64],
        [1, 2, 197, 197, 64],
        [1, 1, 66, 140, 128],
        [1, 2, 17, 65, 160],
    ];
    let mut rng = Rng::with_seed(11);
    for number in 0..4 * sizes.len() {
        let [key_heads, group, queries, keys, width] = sizes[number / 4];
        let heads = key_heads * group;
        let shapes = [[queries, heads], [keys, 2 * key_heads], [queries, heads]];
        let [q, joined, dy] =
            shapes.map(|[rows, heads]| Array::random(&mut rng, &[2, rows, heads * width]));
        let limits = Array::new(&[2, queries], |at| (rng.usize(..=keys) * at[0]) as f64);
        // One sample has a gap of whole tiles, and the other a key hidden here and there.
        let mask = Array::new(&[2, keys], |at| {
            f64::from(if at[0] == 0 { at[1] > 65 } else { rng.u8(..9) > 0 })
        });
        let inputs = [q, joined];
        let results = |dtype, most_stored_scores| {
            evaluate(open, (Graph::mixed(dtype), Rewrites::ALL), (&inputs, Some(&dy)), |x| {
                let (graph, mut settings) = (x[0].graph(), AttentionSettings::new(heads));
                (settings.key_heads, settings.scale) = (key_heads, Some(0.6));
                settings.most_stored_scores = Some(most_stored_scores);
                settings.is_causal = number % 4 == 1 || number % 8 > 5;
                settings.limits = (number % 4 == 2).then(|| limits.variable(graph, "limits"));
                settings.key_mask = (number % 4 == 3).then(|| mask.variable(graph, "mask"));
                let columns = key_heads * width;
                let halves = [0, columns].map(|at| x[1].narrow(Axis::CHANNEL, at..at + columns));
                x[0].attend_with(halves, settings)
            })
        };
        let stored = results(DType::F32, usize::MAX);
        for (dtype, allowed) in
            [(DType::F32, 1e-5), [(DType::F16, 2e-3), (DType::Bf16, 2e-2)][number / 3 % 2]]
        {
            assert_near(&results(dtype, 0), &stored, allowed, &format!("case {number}, {dtype:?}"));
        }
    }
}

fn flash_attention_drops_weights_independently_and_the_same_ones_in_every_pass(open: Open) {
    const RATE: f64 = 0.3;
    for (dtype, length, allowed) in
        [(DType::F32, 70, 1e-5), (DType::F16, 64, 2e-3), (DType::Bf16, 128, 2e-2)]
    {
        let (mut rng, shapes) = (Rng::with_seed(5), [150, length, length, 150]);
        let [q, k, v, dy] = shapes.map(|rows| Array::random(&mut rng, &[4, rows, length]));
        let flash = |inputs: &[Array]| {
            evaluate(open, (Graph::mixed(dtype), Rewrites::ALL), (inputs, Some(&dy)), |x| {
                let mut settings = AttentionSettings::new(1);
                (settings.dropout, settings.most_stored_scores) = (RATE as f32, Some(0));
                x[0].attend_with([x[1], x[2]], settings)
            })
        };
        // With values that are an identity matrix, the result is the weights themselves.
        let identity = Array::new(&v.shape, |at| f64::from(at[1] == at[2]));
        let weights = &flash(&[q.clone(), k.clone(), identity])[0];
        let kept = Array::new(&weights.shape, |at| f64::from(weights.at(&at) != 0.0));

        let count = kept.values.len() as f64;
        let off = Vec::from_iter(kept.values.iter().map(|kept| kept - (1.0 - RATE)));
        let (variance, most) = (RATE * (1.0 - RATE), 4.5 / count.sqrt());
        assert!((off.iter().sum::<f64>() / count / variance.sqrt()).abs() < most);
        for lag in (1..=2 * length).chain([150 * length]) {
            let products = off.iter().zip(&off[lag..]).map(|(a, b)| a * b);
            assert!((products.sum::<f64>() / count / variance).abs() < most, "lag {lag}");
        }

        let inputs = [q, k, v];
        let expected = evaluate(open, (Graph::new(), Rewrites::ALL), (&inputs, Some(&dy)), |x| {
            let weights = (x[0].matmul_transposed(x[1]) / (length as f32).sqrt()).softmax();
            (weights * kept.variable(x[0].graph(), "kept") / (1.0 - RATE as f32)).matmul(x[2])
        });
        assert_near(&flash(&inputs), &expected, allowed, &format!("{dtype:?}"));
    }
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_gets_flash_attention_right_in_its_other_shapes_too() {
    for variant in 1..3 {
        let open = || Box::new(Cuda::open(0).unwrap().with_variant(variant)) as Box<dyn Device>;
        computing_the_scores_again_gives_what_storing_them_does(&open);
        flash_attention_drops_weights_independently_and_the_same_ones_in_every_pass(&open);
    }
}

#[test]
fn in_16_bits_nothing_is_copied_between_a_projection_and_its_attention() {
    for graph in [Graph::mixed(DType::Bf16), Graph::mixed(DType::Bf16).simplified()] {
        let x = graph.input("x", DType::Bf16, &[2 * 20, 8]);
        let [first, last] = [("first", [48, 8]), ("last", [8, 16])]
            .map(|(name, shape)| graph.typed_variable(name, DType::Bf16, &shape, Init::Fill(0.1)));
        let joined = x.linear(first);
        let [q, k, v] =
            [0, 16, 32].map(|at| joined.narrow(Axis::CHANNEL, at..at + 16).reshape(&[2, 20, 16]));
        let y = q.attend([k, v], 2, None).reshape(&[2 * 20, 16]).linear(last);
        graph.output("gradient", y.pull_back(x, first));
        let kinds = kinds(&graph);
        assert_eq!(kinds.iter().filter(|kind| kind.starts_with("flash")).count(), 3);
        assert!(!kinds.iter().any(|kind| kind.contains("element-wise")), "{kinds:?}");
    }
}

#[test]
fn training_on_long_sequences_needs_no_room_for_their_scores() {
    let graph = Graph::new();
    let x = graph.variable("x", &[1, 1 << 15, 16], Init::Fill(0.0));
    x.assign(x.attend_with([x, x], AttentionSettings::new(2)).pull_back(x, x));
    let (engine, step) = run_on(Cpu::new(), &graph, &Options::default(), 0);
    // The three passes, and the two matmuls, three and four that they do.
    assert_eq!(engine.summary(step).operations, 2 * (2 + 3 + 4) * (16 << 30));
    assert!(engine.summary(step).bytes < 100 << 20);
}

#[test]
fn inference_with_grouped_key_heads_stores_no_scores() {
    let graph = Graph::new();
    let [q, k] =
        [("q", 48), ("k", 16)].map(|(name, width)| graph.input(name, DType::F32, &[1, 9, width]));
    let mut settings = AttentionSettings::new(6);
    (settings.key_heads, settings.limits) = (2, Some(graph.count_to(9) + 1.0));
    graph.output("y", q.attend_with([k, k], settings));
    let mut kinds = kinds(&graph);
    kinds.retain(|kind| kind != "element-wise");
    assert_eq!(kinds, ["attention"]);
}
