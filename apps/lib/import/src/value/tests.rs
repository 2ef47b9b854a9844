//! Chains of views must give what the same steps give on a plain list of numbers.

use fastrand::Rng;
use xrun_engine::{Engine, Graph, Init, Options, cpu::Cpu};
use xrun_pt2::Array;

use super::*;

/// A value, and what its elements should be.
struct Tracked<'g> {
    value: Value<'g>,
    numbers: Vec<f32>,
}

fn some_shape(rng: &mut Rng, mut elements: usize) -> Vec<usize> {
    let mut shape = Vec::new();
    for _ in 0..rng.usize(1..4) {
        let divisors: Vec<_> = (1..=elements).filter(|&it| elements.is_multiple_of(it)).collect();
        shape.push(rng.choice(divisors).unwrap());
        elements /= shape[shape.len() - 1];
    }
    shape.push(elements);
    rng.shuffle(&mut shape);
    shape
}

/// Replaces each line along `axis` by what `change` makes of it.
fn lines(old: &Tracked, axis: usize, change: impl Fn(&[f32]) -> Vec<f32>) -> Vec<f32> {
    let (shape, last) = (old.value.shape(), old.value.rank() - 1);
    let order = moved(shape.len(), axis, last);
    let rows = Array::of(&old.numbers, shape).permute(&order).to_floats();
    let changed: Vec<_> = rows.chunks(shape[axis]).flat_map(change).collect();
    let mut shape = permuted(shape, &order);
    shape[last] = changed.len() / (rows.len() / shape[last]);
    Array::of(&changed, &shape).permute(&inverse(&order)).to_floats()
}

fn step<'g>(rng: &mut Rng, old: &Tracked<'g>) -> Tracked<'g> {
    let Tracked { value: x, numbers } = old;
    let axis = rng.usize(..x.rank());
    let start = rng.usize(..x.shape()[axis].min(2));
    let (value, numbers) = match rng.usize(..9) {
        0 | 1 => (x.reshape(&some_shape(rng, x.elements())), numbers.clone()),
        2 | 3 => {
            let mut order = identity(x.rank());
            rng.shuffle(&mut order);
            (x.permute(&order), Array::of(numbers, x.shape()).permute(&order).to_floats())
        }
        4 => (x.narrow(axis, start..x.shape()[axis]), lines(old, axis, |it| it[start..].to_vec())),
        5 => {
            let twice = x.along_rows(axis, |rows| Tensor::concat(&[rows, -rows], Axis::CHANNEL));
            (
                twice,
                lines(old, axis, |it| it.iter().copied().chain(it.iter().map(|x| -x)).collect()),
            )
        }
        6 => {
            let centred = x.zip(&x.sum(&[axis]).map(|sum| sum + 1.0), |x, sum| x - sum);
            let centre = |it: &[f32]| it.iter().map(|x| x - it.iter().sum::<f32>() - 1.0).collect();
            (centred, lines(old, axis, centre))
        }
        7 => {
            let at = Value::filled(x.graph(), start as f32, &[1]);
            let joined = Value::concat(&[x.take(axis, &at), x.clone()], axis);
            (joined, lines(old, axis, |it| [&[it[start]], it].concat()))
        }
        _ => {
            let sum = x.zip(&Value::new(x.plain()), |a, b| a + b);
            (sum, numbers.iter().map(|x| 2.0 * x).collect())
        }
    };
    Tracked { value, numbers }
}

#[test]
fn any_chain_of_views_and_ops_keeps_each_element_in_its_place() {
    for seed in 0..300 {
        let (graph, mut rng) = (Graph::new(), Rng::with_seed(seed));
        let numbers: Vec<_> = (0..72).map(|_| f32::from(rng.i8(-9..9))).collect();
        let shape = some_shape(&mut rng, numbers.len());
        let value = Value::new(graph.variable("x", &shape, Init::Values(numbers.clone())));
        let last = (0..6).fold(Tracked { value, numbers }, |old, _| step(&mut rng, &old));
        graph.output("y", last.value.plain());

        let mut engine = Engine::new(Box::new(Cpu::with_threads(1)), 0);
        let step = engine.compile(&graph, &Options::default());
        engine.run(step.unwrap_or_else(|error| panic!("seed {seed}: {error}"))).unwrap();
        let found = engine.read::<f32>("y").unwrap();
        let is_near = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-5 * b.abs();
        assert!(found.iter().zip(&last.numbers).all(is_near), "seed {seed}");
        assert_eq!(found.len(), last.numbers.len());
    }
}

#[test]
fn splitting_heads_and_joining_them_again_moves_nothing() {
    let graph = Graph::new();
    let x = Value::new(graph.variable("x", &[2, 5, 12], Init::Fill(0.0)));
    // As nn.MultiheadAttention does it.
    let heads = x.permute(&[1, 0, 2]).reshape(&[5, 2 * 3, 4]).permute(&[1, 0, 2]);
    assert!(!heads.strides.is_row_major());
    assert!(heads.reshape(&[2, 3, 5, 4]).permute(&[0, 2, 1, 3]).strides.is_row_major());
}
