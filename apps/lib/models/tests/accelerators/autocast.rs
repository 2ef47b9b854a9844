//! Errors in 16 bits against those of PyTorch's autocast, from `fixtures/make_autocast.py`.
//!
//! The error of one batch is mostly chance, so both sides take the same mean over the same batches.

use std::{fs, thread};

use xrun_engine::device::Device;
use xrun_engine::{DType, Options, cpu::Cpu, cuda::Cuda};
use xrun_testing::{Tensors, distance, tensors};

use crate::narrow::{Batch, NETWORKS, Network, fixture_path};

/// How many times autocast's error ours may be, in each tensor.
const BOUND: f32 = 2.0;
/// The same for our f32, which stands in for f64 because so many gradients are too large to store.
const REFERENCE_BOUND: f32 = 0.05;

// These four are as in `make_autocast.py`, which gives the reasons.

fn random_numbers(seed: u32) -> impl Iterator<Item = u32> {
    let mix = |x: u32, _| {
        let x = x.wrapping_mul(0x45d_9f3b);
        x ^ (x >> 16)
    };
    (seed << 20..).map(move |x| (0..3).fold(x, mix))
}

fn varied(mut batch: Batch, seed: u32) -> Batch {
    batch.gain = 1.0 + (seed % 128) as f32 / 2048.0;
    for input in batch.inputs.values_mut() {
        let count: usize = input.shape.iter().take(3).product();
        let rows = input.bytes.chunks(input.bytes.len() / count);
        let mut rows = Vec::from_iter(random_numbers(seed).zip(rows));
        rows.sort_unstable_by_key(|(key, _)| *key);
        input.bytes = rows.into_iter().flat_map(|(_, row)| row).copied().collect();
    }
    batch
}

fn sketch(values: &[f32]) -> f32 {
    let signs = random_numbers(0).map(|number| 1.0 - 2.0 * f64::from(number % 2));
    values.iter().zip(signs).map(|(&value, sign)| f64::from(value) * sign).sum::<f64>() as f32
}

fn typical(errors: impl ExactSizeIterator<Item = f32>) -> f32 {
    let count = errors.len() as f32;
    (errors.map(f32::sqrt).sum::<f32>() / count).powi(2)
}

/// The largest ratio of our error to autocast's, or NaN if any is, and its tensor.
fn worst<'a>(ours: &[(f32, &'a String)], theirs: &[f32]) -> (f32, &'a String) {
    assert_eq!(ours.len(), theirs.len());
    let ratios = ours.iter().zip(theirs).map(|(&(ours, name), theirs)| {
        (if ours == 0.0 { 0.0 } else { (ours / theirs).abs() }, name)
    });
    ratios.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
}

/// Reports the worst tensor in each type, and whether it is within its bound.
fn compare<D: Device + 'static>(
    network: &Network,
    open: impl Fn() -> D,
    options: &Options,
) -> Vec<(bool, String)> {
    let tables = tensors(&fs::read(fixture_path("autocast")).unwrap());
    let table = |key: &str| &tables[&format!("{}/{key}", network.name)];
    let (first, count) = (network.batch(), table("batches")[0] as u32);
    let batches = Vec::from_iter((0..count).map(|seed| varied(first.clone(), seed)));
    let exact = network.compute(&batches, Cpu::with_threads(1), DType::F32, &Options::default());

    let names = Vec::from_iter(exact[0].keys());
    let reference_errors = Vec::from_iter(names.iter().enumerate().map(|(column, &name)| {
        let rows = table("sketches").chunks(names.len()).zip(&exact);
        let mut errors =
            Vec::from_iter(rows.map(|(row, ours)| (sketch(&ours[name]) - row[column]).abs()));
        // The median, since among so few batches one flip in f32 would decide a mean.
        errors.sort_by(f32::total_cmp);
        (errors[errors.len() / 2], name)
    }));
    let mut reports = Vec::new();
    for dtype in [DType::F16, DType::Bf16] {
        let seen = network.compute(&batches, open(), dtype, options);
        let errors = Vec::from_iter(names.iter().map(|&name| {
            let error = |(seen, exact): (&Tensors, &Tensors)| distance(&seen[name], &exact[name]);
            (typical(seen.iter().zip(&exact).map(error)), name)
        }));
        let theirs = table(&format!("{dtype:?}"));
        let (ratio, tensor) = worst(&errors, theirs);
        let (reference_ratio, reference_tensor) = worst(&reference_errors, theirs);
        let report = format!(
            "{} in {dtype:?}: {tensor} has {ratio:.2} times autocast's error \
             (in f32, {reference_tensor} has {reference_ratio:.4})",
            network.name
        );
        println!("{report}");
        reports.push((ratio <= BOUND && reference_ratio <= REFERENCE_BOUND, report));
    }
    reports
}

fn assert_all_within(reports: impl IntoIterator<Item = Vec<(bool, String)>>) {
    let faults = reports.into_iter().flatten().filter(|(is_within, _)| !is_within);
    let faults = Vec::from_iter(faults.map(|(_, report)| report));
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn each_gradient_errs_at_most_twice_as_much_as_autocast_s() {
    // Networks this small gain more from a thread each than from sharing a pool.
    let check = |network| compare(network, || Cpu::with_threads(1), &Options::default());
    thread::scope(|scope| {
        let threads = NETWORKS.each_ref().map(|network| scope.spawn(move || check(network)));
        assert_all_within(threads.map(|thread| thread.join().unwrap()));
    });
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_each_gradient_errs_at_most_twice_as_much_as_autocast_s() {
    let options = Options { replay: true, ..Options::default() };
    let _context = Cuda::open(0).unwrap();
    assert_all_within(NETWORKS.iter().map(|it| compare(it, || Cuda::open(0).unwrap(), &options)));
}
