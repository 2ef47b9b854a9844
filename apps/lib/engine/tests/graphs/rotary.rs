//! Rotary positions, spelt out as transformers does it.

use fastrand::Rng;
use xrun_engine::{Axis, Graph, Init, Tensor};

use crate::oracle::{Array, Open, check};
use crate::steps::kinds;

on_each_device!(halves_that_are_exchanged_follow_the_formula);

/// Rotates the heads in the leading columns of a `[batch, positions, columns]` tensor, and leaves the rest.
fn rotate<'g>(operands: &[Tensor<'g>], heads: usize) -> Tensor<'g> {
    let &[all, cos, sin] = operands else { panic!("there are three operands") };
    let [batch, positions, columns] = [0, 1, 2].map(|axis| all.length(Axis(axis)));
    let (last, width) = (Axis::CHANNEL, cos.length(Axis::CHANNEL));
    let x = all.narrow(last, 0..heads * width).reshape(&[batch, positions, heads, width]);
    let [low, high] = [0..width / 2, width / 2..width].map(|half| x.narrow(last, half));
    let y = x * cos + Tensor::concat(&[-high, low], last) * sin;
    let rest = all.narrow(last, heads * width..columns);
    Tensor::concat(&[y.reshape(&[batch, positions, heads * width]), rest], last)
}

fn halves_that_are_exchanged_follow_the_formula(open: Open) {
    for seed in 0..12 {
        let rng = &mut Rng::with_seed(seed);
        let [batch, positions, heads, half, rest] = [(); 5].map(|()| rng.usize(1..6));
        let (width, table) = (2 * half, [positions, 1, 2 * half]);
        let shapes = [[batch, positions, heads * width + rest], table, table];
        let reference = |x: &[Array]| {
            Array::new(&x[0].shape, |at| {
                let (column, place) = (at[2], [at[1], 0, at[2] % width]);
                let other = |column| x[0].at(&[at[0], at[1], column]);
                let turned = match column % width < half {
                    _ if column >= heads * width => return x[0].at(&at),
                    true => -other(column + half),
                    false => other(column - half),
                };
                x[0].at(&at) * x[1].at(&place) + turned * x[2].at(&place)
            })
        };
        let operands = shapes.map(|shape| Array::random(rng, &shape));
        check(open, &format!("seed {seed}"), &operands, |x| rotate(x, heads), reference);
    }
}

#[test]
fn a_rotation_is_one_kernel_that_writes_into_what_it_is_part_of() {
    let graph = Graph::new().simplified();
    let operands = [("x", [2, 5, 27]), ("cos", [5, 1, 8]), ("sin", [5, 1, 8])]
        .map(|(name, shape)| graph.variable(name, &shape, Init::Fill(0.5)));
    graph.output("y", rotate(&operands, 3));
    // The other copies the columns that are left alone.
    assert_eq!(kinds(&graph), ["element-wise"; 2]);
}
