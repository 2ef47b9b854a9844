//! Element-wise functions, and what they do at ties and at numbers that are not finite.

use fastrand::Rng;
use xrun_engine::{Axis, Tensor};

use crate::oracle::{Array, Open, check, exactly};

on_each_device!(
    functions_and_their_gradients_match_the_reference,
    ties_share_a_gradient_and_nan_wins,
    a_select_hides_what_it_passes_over,
    a_power_of_zero_has_the_gradients_of_its_limits,
);

const NAN: f64 = f64::NAN;
const INFINITY: f64 = f64::INFINITY;

fn functions_and_their_gradients_match_the_reference(open: Open) {
    type Op = for<'g> fn(Tensor<'g>, Tensor<'g>) -> Tensor<'g>;
    type Reference = fn(f64, f64) -> f64;
    let functions: [(Op, Reference); 7] = [
        (|a, b| a.abs() * b.sin(), |a, b| a.abs() * b.sin()),
        (|a, b| (a * 9.0).cos() + (b * 5.0).floor(), |a, b| (a * 9.0).cos() + (b * 5.0).floor()),
        (|a, b| a.maximum(b), f64::max),
        (|a, b| a.minimum(b), f64::min),
        (|a, b| (a + 1.5).pow(b * 2.0), |a, b| (a + 1.5).powf(b * 2.0)),
        (|a, b| a.less(b).select(a * a, b), |a, b| if a < b { a * a } else { b }),
        (|a, b| b.less(a) * b, |a, b| if b < a { b } else { 0.0 }),
    ];
    let mut rng = Rng::with_seed(1);
    let inputs = [&[3, 1, 7][..], &[5, 7]].map(|shape| Array::random(&mut rng, shape));
    for (number, (op, function)) in functions.into_iter().enumerate() {
        let each = |x: &[Array]| Array::new(&[3, 5, 7], |at| function(x[0].at(&at), x[1].at(&at)));
        check(open, &format!("function {number}"), &inputs, |x| op(x[0], x[1]), each);
    }
    for power in [1.0, 2.0, 3.0, 0.5, -0.5, -1.0, 0.0, 2.5_f32] {
        let each = |x: &[Array]| Array::new(&[5, 7], |at| (x[0].at(&at) + 1.5).powf(power.into()));
        let case = format!("power {power}");
        check(open, &case, &inputs[1..], |x| (x[0] + 1.5).pow(x[0].graph().constant(power)), each);
    }
}

fn ties_share_a_gradient_and_nan_wins(open: Open) {
    let pair: [&[f64]; 2] = [&[1.0, 2.0, NAN, 0.0], &[1.0, 3.0, 0.0, NAN]];
    let maximum = exactly(open, &[4], &pair, |x| x[0].maximum(x[1]));
    assert_eq!(maximum, "1 3 NaN NaN; 0.5 0 1 1; 0.5 1 1 1");
    let minimum = exactly(open, &[4], &pair, |x| x[0].minimum(x[1]));
    assert_eq!(minimum, "1 2 NaN NaN; 0.5 1 1 1; 0.5 0 1 1");
    let rows = [4.0, -INFINITY, 4.0, -INFINITY, 1.0, INFINITY, 0.0, NAN, 2.0];
    let largest = exactly(open, &[3, 3], &[&rows], |x| x[0].max(&[Axis(1)]));
    assert_eq!(largest, "4 inf NaN; 0.5 0 0.5 0 0 1 0 0 0");
    assert_eq!(exactly(open, &[3], &[&[-2.0, 0.0, 2.0]], |x| x[0].abs()), "2 0 2; -1 0 1");
    let detached = exactly(open, &[2], &[&[2.0, 3.0]], |x| x[0] * (x[0] * 2.0).detach());
    assert_eq!(detached, "8 18; 4 6");
}

fn a_select_hides_what_it_passes_over(open: Open) {
    let inputs: [&[f64]; 3] = [&[1.0, 0.0, -2.0], &[5.0, NAN, -INFINITY], &[INFINITY, 7.0, NAN]];
    let chosen = exactly(open, &[3], &inputs, |x| x[0].select(x[1], x[2]));
    assert_eq!(chosen, "5 7 -inf; 0 0 0; 1 0 1; 0 1 0");
}

fn a_power_of_zero_has_the_gradients_of_its_limits(open: Open) {
    let powers = exactly(open, &[3], &[&[0.0; 3], &[0.0, 1.0, 2.0]], |x| x[0].pow(x[1]));
    assert_eq!(powers, "1 0 0; 0 1 0; 0 0 0");
}
