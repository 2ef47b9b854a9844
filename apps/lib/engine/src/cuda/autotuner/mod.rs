//! Chooses what runs each kernel: cuBLAS, cuDNN, or code of our own. Candidates are timed on
//! noise, and the fastest whose results agree with the library's is chosen and cached.

pub mod buffers;
mod candidates;
mod comparison;
mod log;
#[cfg(test)]
mod tests;
mod timing;

use super::Cuda;
use super::cache::Entry;
use super::driver::{Allocator, CudaStream, Modules, Routine, Versions};
use super::kernels::Implementations;
use super::kernels::compiled::Compiled;
use super::kernels::spec::{Chip, LaunchSpec};
use super::kernels::stages::{Place, Sequence, Work};
use crate::device::{DeviceError, Result, Stream};
use crate::kernel::Kernel;
use buffers::{Noise, TrialBuffers};
use candidates::{Candidate, Candidates, Choice};
use comparison::{Comparison, Outcome};

/// Raise this when the way of choosing changes, so that cached choices are made again.
const VERSION: u8 = 3;

/// A routine, or why it could not be made.
type Built = Result<Box<dyn Routine>>;

pub struct Autotuner<'a> {
    modules: &'a mut Modules,
    stream: &'a CudaStream,
    allocator: &'a Allocator,
    chip: Chip,
    /// The GPU's name and the libraries' versions, under which choices are cached.
    machine: (&'a str, Versions),
    /// See [`Cuda::with_variant`].
    variant: Option<usize>,
    /// See [`Cuda::repeatable`].
    is_repeatable: bool,
}

impl<'a> Autotuner<'a> {
    pub fn new(cuda: &'a mut Cuda) -> Autotuner<'a> {
        Autotuner {
            modules: &mut cuda.modules,
            stream: &cuda.streams[Stream::MAIN.0],
            allocator: &cuda.allocator,
            chip: cuda.chip,
            machine: (&cuda.name, cuda.versions),
            variant: cuda.variant,
            is_repeatable: cuda.is_repeatable,
        }
    }

    pub fn prepare(&mut self, kernels: &[&Kernel]) -> Result<Vec<Box<dyn Routine>>> {
        let mut work = Vec::new();
        // A kernel with no say in this, such as a map, follows those that it runs with.
        let others_are_tuned = kernels.iter().any(|it| it.math().is_some_and(|math| math.tuned));
        for kernel in kernels {
            let candidates = self.candidates(kernel, Implementations::of(kernel, self.chip)?);
            let is_tuned = kernel.math().map_or(others_are_tuned, |math| math.tuned);
            work.push((candidates.choice(self.variant, is_tuned), candidates));
        }
        // All at once, so that they compile in parallel.
        self.modules
            .load(work.iter().flat_map(|(choice, candidates)| candidates.sources(*choice)))?;
        work.iter().map(|(choice, candidates)| self.choose(candidates, *choice)).collect()
    }

    fn candidates<'k>(&self, kernel: &'k Kernel, all: Implementations<'k>) -> Candidates<'k> {
        let key = (VERSION, self.machine, self.is_repeatable, kernel, &all.own, &all.by_gemm);
        Candidates { kernel, cache: Entry::new("choices", key), all }
    }

    fn choose(&mut self, candidates: &Candidates, choice: Choice) -> Built {
        match choice {
            Choice::Given(candidate) => self.warmed_up(candidates, candidate),
            // There may no longer be room for the winner's workspace.
            Choice::Cached(candidate) => {
                self.warmed_up(candidates, candidate).or_else(|_| self.tune(candidates))
            }
            Choice::Untuned => TrialBuffers::new(self, candidates.kernel)?
                .first_that_works(self.library(candidates)?),
            Choice::Open => self.tune(candidates),
        }
    }

    fn warmed_up(&mut self, candidates: &Candidates, candidate: Candidate) -> Built {
        let routine = self.build(candidates, candidate)?;
        if let Candidate::Own(_) = candidate {
            return Ok(routine);
        }
        TrialBuffers::new(self, candidates.kernel)?.first_that_works([Ok(routine)])
    }

    /// The fastest candidate that gives the right results.
    fn tune(&mut self, candidates: &Candidates) -> Built {
        let kernel = candidates.kernel;
        self.modules.load(candidates.sources(Choice::Open).into_iter())?;
        // The matmuls of a convolution by GEMM are tuned here, before its own buffers are allocated.
        let ours: Vec<_> =
            candidates.ours().map(|one| (one, self.build(candidates, one))).collect();
        let mut buffers = TrialBuffers::new(self, kernel)?;

        buffers.fill_inputs(Noise::Fine)?;
        let theirs = candidates.all.library.map(|_| self.library(candidates)).transpose()?;
        let all = ours.into_iter().chain(candidates.theirs().zip(theirs.into_iter().flatten()));
        let ranking = timing::rank(
            all.map(|(candidate, routine)| Ok((candidate, routine?))),
            |(_, routine)| timing::time(&mut buffers, routine.as_ref()),
            no_algorithm(kernel),
        )?;
        log::record(candidates, ranking.iter().map(|&(time, (candidate, _))| (candidate, time)));
        let mut ranking = Vec::from_iter(ranking.into_iter().map(|(_, entry)| entry));

        // Noise is no valid input for every kernel, so tests hold these against a reference instead.
        if candidates.all.library.is_none() {
            let (winner, routine) = ranking.swap_remove(0);
            candidates.remember(winner);
            return Ok(routine);
        }
        buffers.fill_inputs(Noise::Coarse)?;
        let mut outcomes = Vec::new();
        for &(candidate, ref routine) in &ranking {
            let sketches = buffers.sketch_run(routine.as_ref())?;
            outcomes.push(Outcome {
                candidate,
                sketches,
                compared: candidates.compared(candidate),
            });
        }
        let comparison =
            Comparison::new(&outcomes, comparison::tolerance(kernel, candidates.is_tf32()))
                .expect("a ranking is never empty");
        let winner = comparison.verdict().map_err(|wrong| candidates.refusal(wrong, comparison))?;
        candidates.remember(winner);
        Ok(ranking.into_iter().find(|entry| entry.0 == winner).expect("the winner was ranked").1)
    }

    fn build(&mut self, candidates: &Candidates, candidate: Candidate) -> Built {
        match candidate {
            Candidate::Own(place) => self.compiled(&candidates.all.own[place]),
            Candidate::ByGemm(place) => {
                let (stages, mut list) = (&candidates.all.by_gemm[place], Vec::new());
                for (work, places) in &stages.list {
                    let routine = match work {
                        Work::Own(spec) => self.compiled(spec)?,
                        Work::Library(kernel) => self.prepare(&[kernel])?.remove(0),
                    };
                    list.push((routine, places.clone()));
                }
                let sequence = Sequence { list, staged_bytes: stages.bytes };
                self.with_epilogue(candidates, Box::new(sequence))
            }
            Candidate::Library(place) => self
                .library(candidates)?
                .nth(place)
                .ok_or_else(|| no_algorithm(candidates.kernel))?,
        }
    }

    /// The library's algorithms, each built only when it is reached.
    fn library<'s>(
        &'s self,
        candidates: &'s Candidates,
    ) -> Result<impl Iterator<Item = Built> + 's> {
        let call = candidates.all.library.ok_or_else(|| no_algorithm(candidates.kernel))?;
        let algorithms = call.algorithms(self.stream, self.is_repeatable)?;
        Ok(algorithms.map(|routine| self.with_epilogue(candidates, routine)))
    }

    fn with_epilogue(&self, candidates: &Candidates, first: Box<dyn Routine>) -> Built {
        let Some((fused, epilogue)) = &candidates.all.epilogue else { return Ok(first) };
        let places = fused.parts().map(|(_, used)| used.into_iter().map(Place::Operand).collect());
        let list = [first, self.compiled(epilogue)?].into_iter().zip(places).collect();
        Ok(Box::new(Sequence { list, staged_bytes: 0 }))
    }

    fn compiled(&self, spec: &LaunchSpec) -> Built {
        Ok(Box::new(Compiled::new(spec, self.modules, self.chip)?))
    }
}

fn no_algorithm(kernel: &Kernel) -> DeviceError {
    DeviceError::Failed(format!("no algorithm can run {kernel:?}"))
}
