//! Holds each candidate's results against the library's.

use std::cmp::Reverse;
use std::fmt;
use std::ops::Range;

use super::candidates::Candidate;
use crate::device::DType;
use crate::kernel::Kernel;

/// The relative L2 error that a candidate may have: eight times the unit roundoff of bf16, or of f16
/// and TF32. In f32 it leaves room for Winograd's transforms, which magnify rounding.
pub fn tolerance(kernel: &Kernel, tf32: bool) -> f64 {
    let has = |dtype| kernel.inputs.iter().chain(&kernel.outputs).any(|view| view.dtype == dtype);
    match (has(DType::Bf16), has(DType::F16) || tf32) {
        (true, _) => 1.0 / 32.0,
        (false, true) => 1.0 / 256.0,
        (false, false) => 1.0 / 1024.0,
    }
}

/// An output as a count sketch (Charikar et al., 2002): its elements, with random signs, added up
/// in a few buckets. That keeps L2 distances, so no copy of the reference's output is needed.
#[derive(Clone)]
pub struct Sketch {
    /// Of the finite elements.
    pub sums: Vec<f64>,
    /// How many should be written, how many were, and how many of those are infinite or NaN.
    pub elements: usize,
    pub written: usize,
    pub not_finite: usize,
}

/// What a candidate made of the same inputs as the others.
pub struct Outcome {
    pub candidate: Candidate,
    /// One for each output. The first is the matmul's or convolution's own result.
    pub sketches: Vec<Sketch>,
    /// The outputs that it answers for.
    pub compared: Range<usize>,
}

impl Outcome {
    fn error(&self, output: usize, reference: &Outcome) -> f64 {
        let (found, expected) = (&self.sketches[output], &reference.sketches[output]);
        // Only an epilogue can make a NaN of noise, as by a root, and then the reference has it too.
        let not_finite = if output == 0 { 0 } else { expected.not_finite };
        if found.written != found.elements || found.not_finite != not_finite {
            return f64::INFINITY;
        }
        let pairs = found.sums.iter().zip(&expected.sums);
        let distance: f64 = pairs.map(|(found, expected)| (found - expected).powi(2)).sum();
        let size: f64 = expected.sums.iter().map(|sum| sum * sum).sum();
        (distance / size.max(f64::MIN_POSITIVE)).sqrt()
    }
}

#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    outcomes: &'a [Outcome],
    reference: &'a Outcome,
    tolerance: f64,
}

impl<'a> Comparison<'a> {
    /// The reference is the library's first choice, unless more candidates agree with another of its
    /// algorithms: the first may be the inaccurate one. If the library has none, it is one of ours.
    pub fn new(outcomes: &'a [Outcome], tolerance: f64) -> Option<Comparison<'a>> {
        let each = outcomes.iter().map(|reference| Comparison { outcomes, reference, tolerance });
        each.min_by_key(|comparison| {
            let candidate = comparison.reference.candidate;
            (candidate.is_ours(), Reverse(comparison.those_that(true).count()), candidate)
        })
    }

    /// The first candidate that agrees with the reference. One of ours that does not is a bug, and is
    /// the error; the library's are passed over.
    pub fn verdict(self) -> Result<Candidate, Candidate> {
        match self.those_that(false).find(|candidate| candidate.is_ours()) {
            Some(wrong) => Err(wrong),
            None => self.those_that(true).next().ok_or(self.reference.candidate),
        }
    }

    fn those_that(self, agree: bool) -> impl Iterator<Item = Candidate> {
        let agrees = move |outcome: &Outcome| {
            let mut outputs = outcome.compared.clone();
            outputs.all(|output| outcome.error(output, self.reference) <= self.tolerance)
        };
        let chosen = self.outcomes.iter().filter(move |outcome| agrees(outcome) == agree);
        chosen.map(|outcome| outcome.candidate)
    }
}

impl fmt::Display for Comparison<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Comparison { outcomes, reference, tolerance } = *self;
        write!(
            out,
            "relative L2 errors against {:?}, of {tolerance:.1e} allowed:",
            reference.candidate
        )?;
        for outcome @ Outcome { candidate, sketches, compared } in outcomes {
            for output in compared.clone() {
                let Sketch { elements, written, not_finite, .. } = sketches[output];
                write!(
                    out,
                    "\n  {candidate:?}, output {output}: {:.1e}; {written} of {elements} elements \
                     written, {not_finite} not finite (the reference has {})",
                    outcome.error(output, reference),
                    reference.sketches[output].not_finite
                )?;
            }
        }
        Ok(())
    }
}
