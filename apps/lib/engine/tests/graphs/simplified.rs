//! Graphs that spell out every view and repeat themselves, as imported ones do.

use fastrand::Rng;
use xrun_engine::{Axis, DType, Graph, Tensor};

use crate::oracle::{Array, Open, check, indices};
use crate::steps::kinds;

on_each_device!(chains_of_views_match_the_reference, norms_of_long_rows_match_the_reference);

#[derive(Clone, Debug)]
enum Link {
    Reshape(Vec<usize>),
    Permute(Vec<usize>),
    /// An axis, where the part starts, and the step within it.
    Slice(usize, usize, usize),
    Broadcast(Vec<usize>),
    /// Has the tensor written as the first part of a longer one, if it can be, and reads it there.
    Join(usize),
    Square,
    /// Multiplies by the identity, which needs rows.
    Linear,
}

impl Link {
    fn random(rng: &mut Rng, shape: &[usize]) -> Link {
        let (axis, elements) = (rng.usize(..shape.len()), shape.iter().product::<usize>());
        match rng.u8(..10) {
            0..3 => {
                let (mut lengths, mut left) = (Vec::new(), elements);
                for _ in 0..rng.usize(..8) {
                    let factors = (1..=6).filter(|factor| left % factor == 0);
                    lengths.push(rng.choice(Vec::from_iter(factors)).unwrap());
                    left /= lengths[lengths.len() - 1];
                }
                lengths.insert(rng.usize(..=lengths.len()), left);
                Link::Reshape(lengths)
            }
            3 | 4 => {
                let mut order = Vec::from_iter(0..shape.len());
                rng.shuffle(&mut order);
                Link::Permute(order)
            }
            5 => Link::Slice(axis, rng.usize(..=shape[axis] / 2), rng.usize(1..=2)),
            6 if elements < 200 => Link::Broadcast(
                shape.iter().map(|&length| length.max(rng.usize(1..=2) / length)).collect(),
            ),
            7 => Link::Join(axis),
            8 if shape[shape.len() - 1] < 30 => Link::Linear,
            _ => Link::Square,
        }
    }

    fn apply<'g>(&self, x: Tensor<'g>) -> Tensor<'g> {
        match *self {
            Link::Reshape(ref shape) => x.reshape(shape),
            Link::Permute(ref order) => x.permute(order),
            Link::Slice(axis, start, step) => {
                let axis = Axis(axis as isize);
                x.narrow(axis, start..x.length(axis)).step_by(axis, step)
            }
            Link::Broadcast(ref shape) => x.broadcast(shape),
            Link::Join(axis) => {
                let (axis, negated) = (Axis(axis as isize), -x);
                let joined = Tensor::concat(&[negated, x], axis).narrow(axis, 0..x.length(axis));
                (joined + negated.reshape(&[x.elements()]).reshape(&x.shape())) * -0.5
            }
            Link::Square => x * x * 0.5 + x * 0.5,
            Link::Linear => {
                let places = x.graph().count_to(x.length(Axis::CHANNEL));
                x.linear(places.equals(places.reshape(&[places.elements(), 1])))
            }
        }
    }

    fn reference(&self, x: Array) -> Array {
        match *self {
            Link::Reshape(ref shape) => Array { shape: shape.clone(), ..x },
            Link::Permute(ref order) => {
                let shape = Vec::from_iter(order.iter().map(|&axis| x.shape[axis]));
                let mut values = vec![0.0; x.values.len()];
                let y = Array { shape, values: Vec::new() };
                for (at, &value) in indices(&x.shape).zip(&x.values) {
                    values[y.place(&Vec::from_iter(order.iter().map(|&axis| at[axis])))] = value;
                }
                Array { values, ..y }
            }
            Link::Slice(axis, start, step) => {
                let mut shape = x.shape.clone();
                shape[axis] = (shape[axis] - start).div_ceil(step);
                Array::new(&shape, |mut at| {
                    at[axis] = start + at[axis] * step;
                    x.at(&at)
                })
            }
            Link::Broadcast(ref shape) => Array::new(shape, |at| x.at(&at)),
            Link::Square => {
                Array { values: x.values.iter().map(|x| (x * x + x) / 2.0).collect(), ..x }
            }
            Link::Join(_) | Link::Linear => x,
        }
    }
}

fn chains_of_views_match_the_reference(open: Open) {
    let mut rng = Rng::with_seed(9);
    for _ in 0..120 {
        let shape = [4, 6, 4].map(|most| rng.usize(1..=most));
        let x = [Array::random(&mut rng, &shape)];
        let (mut chain, mut y) = (Vec::new(), x[0].clone());
        for _ in 0..rng.usize(2..=8) {
            chain.push(Link::random(&mut rng, &y.shape));
            y = chain[chain.len() - 1].reference(y);
        }
        check(
            open,
            &format!("{shape:?}, {chain:?}"),
            &x,
            |x| chain.iter().fold(x[0], |x, link| link.apply(x)),
            |x| chain.iter().fold(x[0].clone(), |x, link| link.reference(x)),
        );
    }
}

fn layer_norm<'g>(x: Tensor<'g>, scale: Tensor<'g>) -> Tensor<'g> {
    let centred = x - x.row_mean();
    centred * (centred * centred).row_mean().rsqrt() * scale
}

fn norms_of_long_rows_match_the_reference(open: Open) {
    let mut rng = Rng::with_seed(10);
    for length in [1025, 4096] {
        let inputs = [&[3, length][..], &[length]].map(|shape| Array::random(&mut rng, shape));
        let reference = |x: &[Array]| {
            let rows = x[0].values.chunks(length).flat_map(|row| {
                let mean = row.iter().sum::<f64>() / length as f64;
                let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / length as f64;
                row.iter().zip(&x[1].values).map(move |(x, by)| (x - mean) / variance.sqrt() * by)
            });
            Array { shape: x[0].shape.clone(), values: rows.collect() }
        };
        check(open, &format!("{length}"), &inputs, |x| layer_norm(x[0], x[1]), reference);
    }
}

/// How many kernels a function of a `[2, 6, 4, 8]` and a square matrix takes, as it is and simplified.
fn kernels(build: impl for<'g> Fn(Tensor<'g>, Tensor<'g>) -> Tensor<'g>) -> [usize; 2] {
    [Graph::new(), Graph::new().simplified()].map(|graph| {
        let x = graph.input("x", DType::F32, &[2, 6, 4, 8]);
        graph.output("y", build(x, graph.input("w", DType::F32, &[8, 8])));
        kinds(&graph).len()
    })
}

#[test]
fn views_that_cancel_or_have_strides_take_no_kernel() {
    let there_and_back = kernels(|x, w| x.permute(&[0, 3, 1, 2]).permute(&[0, 2, 3, 1]).linear(w));
    assert_eq!(there_and_back, [2, 1]);
    let flattened =
        kernels(|x, w| x.permute(&[0, 3, 1, 2]).reshape(&[2, 8, 24]).permute(&[0, 2, 1]).linear(w));
    assert_eq!(flattened, [3, 1]);
    assert_eq!(kernels(|x, _| x.narrow(Axis(3), 2..6).reshape(&[12, 4, 2, 2]).exp()), [2, 1]);
    assert_eq!(kernels(|x, _| x.permute(&[0, 2, 1, 3]).reshape(&[2, 24, 8]).exp()), [2, 2]);
    assert_eq!(kernels(|_, w| w.broadcast(&[6, 8, 8]).reshape(&[2, 3, 64]).exp()), [2, 1]);
    assert_eq!(kernels(|x, w| x.matmul(w.permute(&[1, 0]))), [2, 1]);
}

#[test]
fn equal_expressions_are_computed_once() {
    assert_eq!(kernels(|x, w| (x + 1.0).linear(w).maximum((x + 1.0).linear(w).exp())), [3, 2]);
}

#[test]
fn a_norm_of_long_rows_is_one_kernel() {
    let graph = Graph::new().simplified();
    let [x, scale] =
        [("x", 3), ("scale", 1)].map(|(name, rows)| graph.input(name, DType::F32, &[rows, 16_384]));
    graph.output("y", layer_norm(x, scale));
    assert_eq!(kinds(&graph), ["element-wise"]);
}

#[test]
fn two_outputs_of_one_value_both_get_it() {
    let graph = Graph::new().simplified();
    let x = graph.count_to(4).reshape(&[2, 2]);
    ["a", "b"].into_iter().for_each(|name| graph.output(name, x.linear(x)));
    let mut engine = crate::steps::run(&graph);
    assert_eq!(
        ["a", "b"].map(|name| engine.read::<f32>(name).unwrap()),
        [[1.0, 3.0, 3.0, 13.0]; 2]
    );
}
