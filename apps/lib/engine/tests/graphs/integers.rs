//! Integers beyond 2²⁴, which f32 would round.

use xrun_engine::{Axis, DType, Engine, Graph, Init, Integer, Options, Rewrites, Tensor};

use crate::oracle::{Open, exactly};
use crate::steps::refusal;

on_each_device!(
    arithmetic_is_exact_and_wraps_around,
    views_joins_selects_and_gathers_keep_every_bit,
    floats_become_integers_and_pass_no_gradient,
    integers_choose_among_more_rows_than_f32_can_count,
);

const BIG: i32 = (1 << 24) + 1;
const NUMBERS: [i32; 11] = [i32::MIN, -BIG, -7, -2, -1, 0, 1, 3, BIG - 1, BIG, i32::MAX];

/// What a function makes of [`NUMBERS`], which must be the same however the graph is compiled.
fn of_numbers(open: Open, build: impl for<'g> Fn(Tensor<'g>) -> Tensor<'g>) -> Vec<i32> {
    let ways = [
        (Graph::new(), Rewrites::NONE),
        (Graph::new(), Rewrites::ALL),
        (Graph::mixed(DType::Bf16).simplified(), Rewrites::ALL),
    ];
    let results = ways.map(|(graph, rewrites)| {
        let y = build(graph.input("x", DType::I32, &[NUMBERS.len()]));
        graph.typed_variable("y", DType::I32, &y.shape(), Init::Fill(0.0)).assign(y);
        let mut engine = Engine::new(open(), 0);
        let step = engine.compile(&graph, &Options { rewrites, ..Options::default() }).unwrap();
        engine.write("x", &NUMBERS).unwrap();
        engine.run(step).unwrap();
        engine.read::<i32>("y").unwrap()
    });
    assert!(results.iter().all(|result| *result == results[0]), "{results:?}");
    results[0].clone()
}

fn arithmetic_is_exact_and_wraps_around(open: Open) {
    fn floor(a: i64, b: i64) -> i64 {
        (a as f64 / b as f64).floor() as i64
    }
    type Reference = fn(i64, i64) -> i64;
    let functions: [(Integer, Reference); 13] = [
        (Integer::Add, |a, b| a + b),
        (Integer::Subtract, |a, b| a - b),
        (Integer::Multiply, |a, b| a * b),
        (Integer::Divide, |a, b| a.checked_div(b).unwrap_or(0)),
        (Integer::FloorDivide, |a, b| if b == 0 { 0 } else { floor(a, b) }),
        (Integer::Remainder, |a, b| if b == 0 { 0 } else { a - floor(a, b) * b }),
        (Integer::Maximum, i64::max),
        (Integer::Minimum, i64::min),
        (Integer::Less, |a, b| (a < b).into()),
        (Integer::Equal, |a, b| (a == b).into()),
        (Integer::And, |a, b| a & b),
        (Integer::Or, |a, b| a | b),
        (Integer::Xor, |a, b| a ^ b),
    ];
    for (op, function) in functions {
        let expected = NUMBERS.map(|a| NUMBERS.map(|b| function(a.into(), b.into()) as i32));
        let found = of_numbers(open, |x| x.reshape(&[NUMBERS.len(), 1]).integer(op, x));
        assert_eq!(found, expected.as_flattened(), "{op:?}");
    }
}

fn views_joins_selects_and_gathers_keep_every_bit(open: Open) {
    let moved = of_numbers(open, |x| {
        let pair = x.narrow(Axis(0), 8..10).broadcast(&[2, 2]).permute(&[1, 0]).reshape(&[4]);
        Tensor::concat(&[pair, x.step_by(Axis(0), 9)], Axis(0)).pad(Axis(0), [1, 0], -3.0)
    });
    assert_eq!(moved, [-3, BIG - 1, BIG - 1, BIG, BIG, i32::MIN, BIG]);
    let chosen = of_numbers(open, |x| {
        let [first, second] = [-1, -2].map(|value| x.graph().integer(value));
        x.less(x.graph().constant(0.0)).select(x, x.select(first, second))
    });
    assert_eq!(chosen, [i32::MIN, -BIG, -7, -2, -1, -2, -1, -1, -1, -1, -1]);
    let gathered = of_numbers(open, |x| x.reshape(&[11, 1]).gather(x.narrow(Axis(0), 4..9)));
    assert_eq!(gathered, [i32::MIN, i32::MIN, -BIG, -2, i32::MAX]);
    // One kernel reads the same numbers as integers and as floats.
    let both = of_numbers(open, |x| {
        let odd = x.integer(Integer::And, x.graph().integer(1));
        (odd * x.clamp(-9.0, 9.0)).sum(&[Axis(0)]).to_integers()
    });
    assert_eq!(both, [-9 - 7 - 1 + 1 + 3 + 9 + 9]);
}

fn floats_become_integers_and_pass_no_gradient(open: Open) {
    let values = [-2.7, 2.7, f64::NAN, 1e30, f64::NEG_INFINITY];
    let rounded = exactly(open, &[5], &[&values], |x| x[0].to_integers() * 1.0);
    assert_eq!(rounded, "-2 2 0 2147483648 -2147483648; 0 0 0 0 0");
}

fn integers_choose_among_more_rows_than_f32_can_count(open: Open) {
    let graph = Graph::new();
    let at = graph.integer(BIG).reshape(&[1]);
    let cache =
        graph.typed_variable("cache", DType::F16, &[1, BIG as usize + 2, 1], Init::Fill(2.0));
    let table = cache.scatter(at, graph.constant(5.0).reshape(&[1, 1, 1]));
    let around = at.integer(Integer::Add, graph.count_to(3) - 1.0);
    graph.output("y", table.reshape(&[table.elements(), 1]).gather(around));
    let mut engine = crate::oracle::step(open, &graph, Rewrites::ALL);
    assert_eq!(engine.read::<f32>("y").unwrap(), [2.0, 5.0, 2.0]);
}

#[test]
fn an_integer_variable_takes_no_floats() {
    let graph = Graph::new();
    let count = graph.typed_variable("count", DType::I32, &[1], Init::Fill(0.0));
    count.assign(count + 1.0);
    assert_eq!(refusal(&graph), "assign: `count` is I32 [1], not F32 [1]");
}
