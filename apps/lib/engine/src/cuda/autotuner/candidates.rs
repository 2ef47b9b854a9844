//! The candidates for running one kernel.

use std::ops::Range;

use super::buffers;
use super::comparison::Comparison;
use crate::cuda::cache::Entry;
use crate::cuda::kernels::spec::LaunchSpec;
use crate::cuda::kernels::{Implementations, too_large};
use crate::device::DeviceError;
use crate::kernel::Kernel;

/// Trying every algorithm on more than this would take seconds, and the library's first choice for
/// so large a problem is good.
const MOST_OPERATIONS_TO_TUNE: usize = 1 << 41;
/// Neither library offers as many.
const MOST_ALGORITHMS: usize = 64;
/// Of cuDNN's algorithms in full f32, the later ones are slow even to try.
const ALGORITHMS_BESIDE_GEMM: usize = 3;

/// One of a kernel's [`Implementations`], by its place among those of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Candidate {
    Own(usize),
    ByGemm(usize),
    Library(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice {
    /// The only candidate, or the variant that was asked for.
    Given(Candidate),
    /// The winner of an earlier tuning.
    Cached(Candidate),
    /// The first of the library's algorithms that works.
    Untuned,
    /// Whichever turns out to be fastest.
    Open,
}

pub struct Candidates<'k> {
    pub kernel: &'k Kernel,
    pub all: Implementations<'k>,
    pub cache: Entry,
}

impl Candidates<'_> {
    pub fn ours(&self) -> impl Iterator<Item = Candidate> + use<> {
        let own = (0..self.all.own.len()).map(Candidate::Own);
        own.chain((0..self.all.by_gemm.len()).map(Candidate::ByGemm))
    }

    /// The library's algorithms that are worth trying, should it have as many.
    pub fn theirs(&self) -> impl Iterator<Item = Candidate> + use<> {
        let are_slow = !self.is_tf32() && !self.all.by_gemm.is_empty();
        (0..if are_slow { ALGORITHMS_BESIDE_GEMM } else { MOST_ALGORITHMS }).map(Candidate::Library)
    }

    pub fn is_tf32(&self) -> bool {
        self.kernel.math().is_some_and(|math| math.tf32)
    }

    pub fn choice(&self, variant: Option<usize>, is_tuned: bool) -> Choice {
        let wanted = variant.and_then(|variant| variant.checked_rem(self.ours().count()));
        if let Some(candidate) = wanted.and_then(|place| self.ours().nth(place)) {
            return Choice::Given(candidate);
        }
        let is_huge =
            too_large(self.kernel).is_some() || self.kernel.operations() > MOST_OPERATIONS_TO_TUNE;
        match (self.all.library, is_tuned && !is_huge) {
            (None, tunes) if !tunes || self.all.own.len() == 1 => {
                return Choice::Given(Candidate::Own(0));
            }
            (Some(_), false) => return Choice::Untuned,
            _ => {}
        }
        let named = |name| self.ours().chain(self.theirs()).find(|one| one.name() == name);
        self.cache.read().and_then(named).map_or(Choice::Open, Choice::Cached)
    }

    pub fn remember(&self, winner: Candidate) {
        self.cache.write(&winner.name());
    }

    /// What has to be compiled to make this choice.
    pub fn sources(&self, choice: Choice) -> Vec<&str> {
        let specs = match choice {
            Choice::Given(candidate) | Choice::Cached(candidate) => self.specs(candidate),
            Choice::Untuned => self.specs(Candidate::Library(0)),
            Choice::Open => {
                let all = self.ours().chain([Candidate::Library(0)]);
                all.flat_map(|candidate| self.specs(candidate)).collect()
            }
        };
        let trials = (choice == Choice::Open).then(|| buffers::SOURCE.as_str());
        specs.into_iter().map(|spec| spec.source.as_str()).chain(trials).collect()
    }

    /// Our kernels in a candidate.
    pub fn specs(&self, candidate: Candidate) -> Vec<&LaunchSpec> {
        let epilogue = self.all.epilogue.iter().map(|(_, spec)| spec);
        match candidate {
            Candidate::Own(place) => vec![&self.all.own[place]],
            Candidate::ByGemm(place) => self.all.by_gemm[place].specs().chain(epilogue).collect(),
            Candidate::Library(_) => epilogue.collect(),
        }
    }

    /// The outputs on which a candidate is judged. An unfused epilogue is the reference's own kernel, so
    /// it could add nothing but masks that a rounding of its input has flipped.
    pub fn compared(&self, candidate: Candidate) -> Range<usize> {
        match (candidate, &self.all.epilogue) {
            (Candidate::Own(_), Some((fused, _))) => {
                usize::from(!fused.keeps_result)..self.kernel.outputs.len()
            }
            _ => 0..1,
        }
    }

    pub fn refusal(&self, wrong: Candidate, comparison: Comparison) -> DeviceError {
        let (kernel, kind) = (self.kernel, self.kernel.kind());
        let shapes = Vec::from_iter(kernel.inputs.iter().map(|view| &view.shape));
        let launches = Vec::from_iter(self.specs(wrong).iter().map(ToString::to_string)).join("\n");
        DeviceError::Failed(format!(
            "{wrong:?} gives wrong results for a {kind} of {shapes:?}, which is a bug; \
             {comparison}\n{launches}\nin {kernel:?}"
        ))
    }
}

impl Candidate {
    pub fn is_ours(self) -> bool {
        !matches!(self, Candidate::Library(_))
    }

    /// As the cache stores it.
    fn name(self) -> Vec<u8> {
        format!("{self:?}").into()
    }
}
