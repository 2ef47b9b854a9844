//! Attention with grouped key heads, limits, a scale and a bias.

use fastrand::Rng;
use xrun_engine::{AttentionSettings, Axis, DType, Graph, Init, Options, Rewrites, cpu::Cpu};

use crate::oracle::{Array, Open, check, evaluate};
use crate::random_networks::relative_error;
use crate::steps::{kinds, run_on};

on_each_device!(
    attention_matches_the_reference_and_a_hidden_row_gives_zeros,
    computing_the_scores_again_gives_what_storing_them_does,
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
                let weight = |key: usize| {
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
                settings.most_stored_scores = if number % 5 < 2 { 0 } else { usize::MAX };
                x[0].attend_with([x[1], x[2]], settings)
            },
            reference,
        );
    }
}

/// With several tiles, heads of every alignment, every kind of limit, and the same dropout.
fn computing_the_scores_again_gives_what_storing_them_does(open: Open) {
    // The key heads, the heads for each, the queries, the keys, and the width of a head.
    let sizes = [[2, 2, 70, 70, 16], [1, 3, 33, 131, 7], [1, 1, 130, 37, 64], [1, 2, 17, 65, 160]];
    let mut rng = Rng::with_seed(11);
    for number in 0..3 * sizes.len() {
        let [key_heads, group, queries, keys, width] = sizes[number / 3];
        let (heads, dropout) = (key_heads * group, [0.0, 0.3][number % 2]);
        let shapes = [[queries, heads], [keys, 2 * key_heads], [queries, heads]];
        let [q, joined, dy] =
            shapes.map(|[rows, heads]| Array::random(&mut rng, &[2, rows, heads * width]));
        let causal = Array::new(&[queries], |at| (at[0] + 1) as f64);
        let padded = Array::new(&[2, 1], |at| [0.0, keys as f64 - 3.0][at[0]]);
        let (inputs, limits) = ([q, joined], [None, Some(causal), Some(padded)]);
        let results = |dtype, most_stored_scores| {
            evaluate(open, (Graph::mixed(dtype), Rewrites::ALL), (&inputs, Some(&dy)), |x| {
                let mut settings = AttentionSettings::new(heads);
                (settings.key_heads, settings.dropout) = (key_heads, dropout);
                (settings.scale, settings.most_stored_scores) = (Some(0.6), most_stored_scores);
                settings.limits =
                    limits[number % 3].as_ref().map(|it| it.variable(x[0].graph(), "limits"));
                let columns = key_heads * width;
                let halves = [0, columns].map(|at| x[1].narrow(Axis::CHANNEL, at..at + columns));
                x[0].attend_with(halves, settings)
            })
        };
        let stored = results(DType::F32, usize::MAX);
        for (dtype, allowed) in
            [(DType::F32, 1e-5), [(DType::F16, 2e-3), (DType::Bf16, 2e-2)][number / 2 % 2]]
        {
            for (at, (found, expected)) in results(dtype, 0).iter().zip(&stored).enumerate() {
                let [found, expected] =
                    [found, expected].map(|it| Vec::from_iter(it.values.iter().map(|&x| x as f32)));
                let error = relative_error(&found, &expected);
                assert!(error < allowed, "case {number}, {dtype:?}, result {at}: {error}");
            }
        }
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
