//! Attention with grouped key heads, limits, a scale and a bias.

use fastrand::Rng;
use xrun_engine::{AttentionSettings, DType, Graph};

use crate::oracle::{Array, Open, check};
use crate::steps::kinds;

on_each_device!(attention_matches_the_reference_and_a_hidden_row_gives_zeros);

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
                x[0].attend_with([x[1], x[2]], settings)
            },
            reference,
        );
    }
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
