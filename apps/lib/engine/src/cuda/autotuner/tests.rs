use super::candidates::Candidate::{ByGemm, Library, Own};
use super::comparison::Sketch;
use super::*;
use crate::device::{DType, View};
use crate::kernel::{
    Binary, FusedEpilogue, Map, MapResult, Math, Matmul, Operation, Reduction, Step, Unary,
};

fn sketch(scale: f64) -> Sketch {
    Sketch { sums: vec![3.0 * scale, -4.0 * scale], elements: 2, written: 2, not_finite: 0 }
}

/// Of candidates, the fastest first, that each give one sketch for both of two outputs.
fn verdict(
    results: &[(Candidate, Sketch)],
    compared: usize,
) -> std::result::Result<Candidate, Candidate> {
    let outcome = |(candidate, sketch): &(Candidate, Sketch)| Outcome {
        candidate: *candidate,
        sketches: vec![sketch.clone(); 2],
        compared: compared..compared + 1,
    };
    Comparison::new(&Vec::from_iter(results.iter().map(outcome)), 0.01).unwrap().verdict()
}

#[test]
fn the_fastest_wins_if_it_is_within_the_tolerance() {
    assert_eq!(verdict(&[(Own(0), sketch(1.009)), (Library(0), sketch(1.0))], 0), Ok(Own(0)));
    assert_eq!(verdict(&[(Own(0), sketch(0.0)), (Library(0), sketch(0.0))], 0), Ok(Own(0)));
}

#[test]
fn a_wrong_candidate_is_an_error_if_it_is_ours_and_passed_over_if_not() {
    let [unwritten, in_a_gap] = [1, 3].map(|written| Sketch { written, ..sketch(1.0) });
    let nan = Sketch { not_finite: 1, ..sketch(1.0) };
    for wrong in [sketch(1.011), sketch(f64::NAN), unwritten, in_a_gap, nan] {
        let right = (Library(0), sketch(1.0));
        for ours in [Own(0), ByGemm(0)] {
            assert_eq!(verdict(&[right.clone(), (ours, wrong.clone())], 0), Err(ours));
        }
        assert_eq!(verdict(&[(Library(1), wrong), right], 0), Ok(Library(0)));
    }
}

#[test]
fn the_library_s_first_choice_can_be_outvoted_but_not_by_our_kernels_alone() {
    let (first, off) = ((Library(0), sketch(1.0)), sketch(1.1));
    let ours = [(Own(0), off.clone()), (Own(1), off.clone())];
    assert_eq!(verdict(&[&[first.clone()][..], &ours].concat(), 0), Err(Own(0)));
    assert_eq!(verdict(&[&[first, (Library(1), off)][..], &ours].concat(), 0), Ok(Library(1)));
}

#[test]
fn without_a_library_our_kernels_are_held_against_each_other() {
    let results = [(Own(0), sketch(2.0)), (Own(1), sketch(1.0)), (Own(2), sketch(1.0))];
    assert_eq!(verdict(&results, 0), Err(Own(0)));
}

#[test]
fn a_nan_that_all_share_passes_only_if_it_comes_from_the_epilogue() {
    let nan = Sketch { not_finite: 1, ..sketch(1.0) };
    let results = [(Library(1), nan.clone()), (Library(0), nan)];
    assert_eq!([0, 1].map(|output| verdict(&results, output)), [Err(Library(0)), Ok(Library(1))]);
}

/// A square matmul whose epilogue writes its root, half of it NaN, between gaps, and sums a mask of it.
fn fused_matmul(tuned: bool) -> Kernel {
    const SIDE: usize = 200;
    let dense = |shape: &[usize]| View::dense(DType::F32, shape);
    let (square, math) = (dense(&[SIDE; 2]), Math { tf32: true, tuned });
    let first = Kernel {
        operation: Operation::Product(Matmul { bias: false, addend: false, relu: false, math }),
        inputs: vec![square.clone(); 2],
        outputs: vec![square.clone()],
    };
    let steps = vec![
        Step::Load(0),
        Step::Load(1),
        Step::Unary(Unary::Sqrt, 0),
        Step::Unary(Unary::Between(0.0.into(), f32::INFINITY.into()), 0),
        Step::Binary(Binary::When, 1, 3),
    ];
    let results = [(2, None), (4, Some(Reduction::Sum))]
        .map(|(step, reduction)| MapResult { step, reduction });
    let second = Kernel {
        operation: Operation::Map(Map { steps, results: results.into() }),
        inputs: vec![square; 2],
        outputs: vec![
            dense(&[SIDE, 256]).slice(1, 8..8 + SIDE),
            dense(&[SIDE]).broadcast(&[SIDE; 2]),
        ],
    };
    FusedEpilogue { first, second, fed: 0, keeps_result: false }.kernel()
}

fn candidates(kernel: &Kernel) -> Candidates<'_> {
    let chip = Chip { generation: 90, processors: 132, shared_bytes: 227 << 10 };
    Candidates {
        kernel,
        all: Implementations::of(kernel, chip).unwrap(),
        cache: Entry::new("", ()),
    }
}

#[test]
fn a_fused_kernel_answers_for_all_that_it_must_store_and_the_library_for_its_matmul() {
    let kernel = fused_matmul(true);
    assert_eq!([Own(0), Library(0)].map(|one| candidates(&kernel).compared(one)), [1..3, 0..1]);
}

#[test]
fn untuned_kernels_are_ours_only_if_a_variant_is_asked_for() {
    let kernel = fused_matmul(false);
    let choices =
        [None, Some(0), Some(3)].map(|variant| candidates(&kernel).choice(variant, false));
    assert_eq!(choices, [Choice::Untuned, Choice::Given(Own(0)), Choice::Given(Own(1))]);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn cuda_refuses_and_never_caches_a_kernel_of_ours_that_is_wrong() {
    let (mut cuda, kernel) = (Cuda::open(0).unwrap(), fused_matmul(true));
    let mut autotuner = Autotuner::new(&mut cuda);
    let mut tune = |spoil: fn(&mut LaunchSpec)| {
        let mut all = Implementations::of(&kernel, autotuner.chip).unwrap();
        spoil(&mut all.own[1]);
        let candidates = autotuner.candidates(&kernel, all);
        let refusal = autotuner.tune(&candidates).err().map(|error| error.to_string());
        assert!(refusal.is_none() || candidates.choice(None, true) == Choice::Open, "{refusal:?}");
        refusal
    };
    assert_eq!(tune(|_| ()), None);
    let refusals = [
        ("factors swapped", tune(|spec| spec.operands.swap(0, 1))),
        ("a last tile missing", tune(|spec| spec.passes[0].grid[0] -= 1)),
        ("no sums", tune(|spec| spec.passes.truncate(1))),
        (
            "sums 1% off",
            tune(|spec| spec.source = spec.source.replace("] = sum;", "] = 1.01f * sum;")),
        ),
        (
            "nothing written",
            tune(|spec| spec.source = spec.source.replace("follow_previous_kernel();", "return;")),
        ),
    ];
    for (fault, refusal) in refusals {
        let refusal = refusal.unwrap_or_else(|| panic!("{fault}: accepted"));
        let is_named = refusal.starts_with("Own(1) gives wrong") && refusal.contains("[200, 200]");
        assert!(is_named, "{fault}: {refusal}");
    }
}
