//! Ops along axes: reductions, padding, steps, resampling, and matmuls over batches.

use std::process::Command;

use fastrand::Rng;
use xrun_engine::{Axis, Graph, Resampling, Rewrites, cpu::Cpu};

use crate::oracle::{Array, Open, check, evaluate, exactly, indices};

on_each_device!(
    sums_and_maxima_take_any_of_up_to_eight_axes,
    padding_steps_and_chosen_places_match_the_reference,
    resampling_gives_the_values_worked_out_on_paper,
    a_matmul_broadcasts_its_leading_axes,
);

fn sums_and_maxima_take_any_of_up_to_eight_axes(open: Open) {
    let mut rng = Rng::with_seed(2);
    for rank in (1..=8).chain(4..=8) {
        let shape = Vec::from_iter((0..rank).map(|_| rng.usize(1..=[7, 3][rank / 5])));
        let chosen = Vec::from_iter((0..rank).filter(|_| rng.bool()));
        let axes = Vec::from_iter(chosen.iter().map(|&axis| Axis(axis as isize)));
        let kept = (0..rank).map(|axis| if chosen.contains(&axis) { 1 } else { shape[axis] });
        let (kept, x) = (Vec::from_iter(kept), [Array::random(&mut rng, &shape)]);
        let reduce = |x: &Array, first: f64, combine: fn(f64, f64) -> f64| {
            let mut y = Array::new(&kept, |_| first);
            for at in indices(&shape) {
                let place = y.place(&at);
                y.values[place] = combine(y.values[place], x.at(&at));
            }
            y
        };
        let case = format!("{chosen:?} of {shape:?}");
        check(open, &case, &x, |x| x[0].sum(&axes), |x| reduce(&x[0], 0.0, |a, b| a + b));
        check(open, &case, &x, |x| x[0].max(&axes), |x| reduce(&x[0], -1.0, f64::max));
    }
}

/// Each place along an axis is one of `x`, or else `filler`.
fn picked(x: &Array, axis: usize, places: &[Option<usize>], filler: f64) -> Array {
    let mut shape = x.shape.clone();
    shape[axis] = places.len();
    Array::new(&shape, |mut at| {
        let Some(place) = places[at[axis]] else { return filler };
        at[axis] = place;
        x.at(&at)
    })
}

fn padding_steps_and_chosen_places_match_the_reference(open: Open) {
    let mut rng = Rng::with_seed(3);
    for number in 0..12 {
        let shape = [rng.usize(1..=5), rng.usize(1..=7), [3, 8][number % 2]];
        let (index, axis) = (number % 3, Axis(number as isize % 3));
        let (x, length) = ([Array::random(&mut rng, &shape)], shape[index]);
        let (amounts, step) = ([rng.usize(..3), rng.usize(..3)], rng.usize(1..=4));
        let case = format!("axis {index} of {shape:?}, {amounts:?}, {step}");
        let within = |at: usize| at.checked_sub(amounts[0]).filter(|&at| at < length);
        let padded = Vec::from_iter((0..amounts[0] + length + amounts[1]).map(within));
        let reference = |x: &[Array]| picked(&x[0], index, &padded, -2.5);
        check(open, &case, &x, |x| x[0].pad(axis, amounts, -2.5), reference);
        let steps = Vec::from_iter((0..length).step_by(step).map(Some));
        check(open, &case, &x, |x| x[0].step_by(axis, step), |x| picked(&x[0], index, &steps, 0.0));
        let places = Vec::from_iter((0..rng.usize(1..=9)).map(|_| rng.usize(..length)));
        let all = Vec::from_iter(places.iter().copied().map(Some));
        check(open, &case, &x, |x| x[0].take(axis, &places), |x| picked(&x[0], index, &all, 0.0));
    }
}

fn resampling_gives_the_values_worked_out_on_paper(open: Open) {
    let resample = |values: &[f64], length, how| {
        exactly(open, &[values.len()], &[values], |x| x[0].resample(Axis(0), length, how, None))
    };
    let [edges, centres] = [false, true].map(|align_corners| Resampling::Linear { align_corners });
    assert_eq!(resample(&[0.0, 4.0, 8.0], 2, Resampling::Average), "2 6; 0.5 1 0.5");
    assert_eq!(resample(&[0.0, 4.0, 8.0], 2, Resampling::Nearest), "0 4; 1 1 0");
    assert_eq!(resample(&[0.0, 4.0, 8.0], 2, Resampling::NearestExact), "0 8; 1 0 1");
    assert_eq!(resample(&[0.0, 4.0], 4, edges), "0 1 3 4; 2 2");
    assert_eq!(resample(&[0.0, 4.0], 5, centres), "0 1 2 3 4; 2.5 2.5");
    let cubic = resample(&[0.0, 32.0, 0.0], 5, Resampling::Cubic { align_corners: true });
    assert_eq!(cubic, "0 19 32 19 0; 1.40625 2.1875 1.40625");
}

#[test]
#[ignore = "needs PyTorch"]
fn pytorch_resamples_alike() {
    const SCRIPT: &str = "
import sys, torch
for case in sys.argv[1:]:
    mode, corners, old, new, scale = case.split()
    size = dict(size=(1, int(new))) if scale == 'None' else dict(scale_factor=(1.0, float(scale)))
    x = torch.eye(int(old)).reshape(int(old), 1, 1, -1)
    y = torch.nn.functional.interpolate(x, mode=mode, align_corners=eval(corners), **size)
    print(*y.flatten().tolist())
";
    let mut kinds = vec![
        (Resampling::Average, "area None".to_owned()),
        (Resampling::Nearest, "nearest None".into()),
        (Resampling::NearestExact, "nearest-exact None".into()),
    ];
    for (align_corners, word) in [(false, "False"), (true, "True")] {
        kinds.push((Resampling::Linear { align_corners }, format!("bilinear {word}")));
        kinds.push((Resampling::Cubic { align_corners }, format!("bicubic {word}")));
    }
    let mut rng = Rng::with_seed(4);
    let cases = Vec::from_iter(kinds.iter().cycle().take(420).map(|(how, words)| {
        let old = rng.usize(1..=30);
        let scale = rng.bool().then(|| f64::from(rng.u8(3..40)) / 10.0);
        let scale = scale.filter(|scale| old as f64 * scale >= 1.0);
        let new = scale.map_or(rng.usize(1..=40), |scale| (old as f64 * scale) as usize);
        let factor = scale.map_or("None".into(), |scale| scale.to_string());
        (format!("{words} {old} {new} {factor}"), *how, old, new, scale)
    }));
    let arguments = cases.iter().map(|case| &case.0);
    let output = Command::new("python3").args(["-c", SCRIPT]).args(arguments).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert_eq!(text.lines().count(), cases.len(), "{}", String::from_utf8_lossy(&output.stderr));
    for (&(ref case, how, old, new, scale), line) in cases.iter().zip(text.lines()) {
        let identity = [Array::new(&[old, old], |at| f64::from(at[0] == at[1]))];
        let build = (Graph::new(), Rewrites::ALL);
        let found = evaluate(&|| Box::new(Cpu::new()), build, (&identity, None), |x| {
            x[0].resample(Axis(1), new, how, scale)
        });
        let expected = Vec::from_iter(line.split(' ').map(|word| word.parse::<f64>().unwrap()));
        assert_eq!(found[0].values.len(), expected.len(), "{case}");
        let mut pairs = found[0].values.iter().zip(expected);
        assert!(pairs.all(|(found, expected)| (found - expected).abs() < 1e-5), "{case}");
    }
}

fn a_matmul_broadcasts_its_leading_axes(open: Open) {
    let batches: [[&[usize]; 3]; 5] = [
        [&[], &[], &[]],
        [&[2, 3], &[], &[2, 3]],
        [&[], &[3], &[3]],
        [&[2, 3], &[2, 3], &[2, 3]],
        [&[2, 1, 2], &[3, 1], &[2, 3, 2]],
    ];
    let mut rng = Rng::with_seed(5);
    for ([left, right, batch], flip) in batches.iter().flat_map(|&it| [(it, false), (it, true)]) {
        let shapes = [[left, &[3, 5]], [right, if flip { &[7, 5] } else { &[5, 7] }]];
        let inputs = shapes.map(|shape| Array::random(&mut rng, &shape.concat()));
        let reference = |x: &[Array]| {
            Array::new(&[batch, &[3, 7]].concat(), |at| {
                let &[ref outer @ .., row, column] = &at[..] else { unreachable!() };
                let term = |k: usize| {
                    let other = if flip { [column, k] } else { [k, column] };
                    x[0].at(&[outer, &[row, k]].concat()) * x[1].at(&[outer, &other].concat())
                };
                (0..5).map(term).sum()
            })
        };
        check(
            open,
            &format!("{shapes:?}"),
            &inputs,
            |x| if flip { x[0].matmul_transposed(x[1]) } else { x[0].matmul(x[1]) },
            reference,
        );
    }
}
