//! Decides who runs each kernel: cuBLAS, cuDNN, or code of our own.

use std::hash::Hash;

use super::cache::Entry;
use super::compile::Modules;
use super::compiled::Compiled;
use super::lane::{Lane, Launch, Routine};
use super::memory::Allocator;
use super::recipe::{Chip, Recipe};
use super::tune::Bench;
use super::{
    attention, cublas, cudnn, depthwise, lookup, map, pool, product, recurrence, thin_product,
};
use crate::device::{DeviceError, Kernel, Math, Operation, Product, Result, View};

/// Our own kernels, and cuDNN's, index with 32 bits.
const MOST_ELEMENTS: usize = i32::MAX as usize;
/// Trying every algorithm on more than this would take seconds, and the library's first choice for
/// so large a problem is good.
const MOST_OPERATIONS_TO_TUNE: usize = 1 << 41;

pub struct Workshop<'a> {
    pub modules: &'a mut Modules,
    pub lane: &'a Lane,
    pub allocator: &'a Allocator,
    pub chip: Chip,
    /// See [`Cuda::with_variant`](super::Cuda::with_variant).
    pub variant: Option<usize>,
    /// See [`Cuda::repeatable`](super::Cuda::repeatable).
    pub is_repeatable: bool,
}

/// The ways to run one kernel, numbered with our own first and then the library's.
struct Ways<'k> {
    kernel: &'k Kernel,
    own: Vec<Recipe>,
    /// What the library may trade for speed; none if no library can run the kernel.
    library: Option<Math>,
    /// The map that follows the library's kernel in a pair.
    sequel: Option<Recipe>,
    chosen: Option<usize>,
    cache: Entry,
}

impl Workshop<'_> {
    /// Choices are cached under `machine`, which must tell GPUs and library versions apart.
    pub fn prepare(
        &mut self,
        kernels: &[&Kernel],
        machine: impl Hash,
    ) -> Result<Vec<Box<dyn Routine>>> {
        kernels.iter().try_for_each(|kernel| check(kernel, self.chip))?;
        let ways: Vec<Ways> = kernels.iter().map(|kernel| self.ways(kernel, &machine)).collect();
        self.modules
            .load(ways.iter().flat_map(Ways::recipes).map(|recipe| recipe.source.as_str()))?;
        ways.iter().map(|ways| self.choose(ways)).collect()
    }

    fn ways<'k>(&self, kernel: &'k Kernel, machine: &impl Hash) -> Ways<'k> {
        let library = match leader(kernel).operation {
            Operation::Product(product) => Some(product.math),
            Operation::BatchProduct(math) => Some(math),
            Operation::Convolution(convolution) if !convolution.depthwise => Some(convolution.math),
            _ => None,
        };
        let is_huge = too_large(kernel).is_some() || kernel.operations() > MOST_OPERATIONS_TO_TUNE;
        let library = library.map(|math| Math { tuned: math.tuned && !is_huge, ..math });
        let sequel = match &kernel.operation {
            Operation::Pair(pair) if library.is_some() => recipes(&pair.second, self.chip).pop(),
            _ => None,
        };
        let may_use_own = self.variant.is_some() || library.is_none_or(|math| math.tuned);
        let own = if may_use_own { recipes(kernel, self.chip) } else { Vec::new() };
        let cache = Entry::new("choices", (machine, kernel, &own));
        let chosen = match (library, self.variant) {
            (None, _) => Some(0),
            (_, Some(variant)) if !own.is_empty() => Some(variant % own.len()),
            (Some(math), _) => cache
                .read()
                .filter(|_| math.tuned)
                .and_then(|bytes| Some(usize::from(*bytes.first()?))),
        };
        Ways { kernel, own, library, sequel, chosen, cache }
    }

    fn choose(&self, ways: &Ways) -> Result<Box<dyn Routine>> {
        let compiled = |recipe: &Recipe| {
            Ok(Box::new(Compiled::new(recipe, self.modules, self.chip)?) as Box<dyn Routine>)
        };
        if let Some(recipe) = ways.chosen.and_then(|index| ways.own.get(index)) {
            return compiled(recipe);
        }
        let mut bench = Bench::new(ways.kernel, self.lane, self.allocator)?;
        let followed = |first| match (&ways.kernel.operation, &ways.sequel) {
            (Operation::Pair(pair), Some(sequel)) => Ok(Box::new(Sequence(
                [first, compiled(sequel)?],
                pair.parts().map(|(_, operands)| operands),
            )) as Box<dyn Routine>),
            _ => Ok(first),
        };
        let library = self.library(leader(ways.kernel))?.map(followed);
        match ways.chosen {
            Some(index) => bench.first_that_works(library.skip(index - ways.own.len())),
            None if ways.library.is_some_and(|math| !math.tuned) => bench.first_that_works(library),
            None => {
                let (index, routine) =
                    bench.fastest(ways.own.iter().map(compiled).chain(library))?;
                ways.cache.write(&[index as u8]);
                Ok(routine)
            }
        }
    }

    fn library<'a>(
        &'a self,
        kernel: &'a Kernel,
    ) -> Result<Box<dyn Iterator<Item = Box<dyn Routine>> + 'a>> {
        Ok(match kernel.operation {
            Operation::Product(product) => {
                Box::new(cublas::candidates(product, kernel, self.lane)?.into_iter())
            }
            Operation::BatchProduct(math) => {
                let plain = Product { bias: false, addend: false, relu: false, math };
                Box::new(cublas::candidates(plain, kernel, self.lane)?.into_iter())
            }
            Operation::Convolution(mut convolution) => {
                // To cuDNN, being tuned means only that it may sum in any order.
                convolution.math.tuned &= !self.is_repeatable;
                Box::new(cudnn::candidates(convolution, kernel, self.lane)?)
            }
            _ => Box::new(std::iter::empty()),
        })
    }
}

impl Ways<'_> {
    /// Those that have to be compiled.
    fn recipes(&self) -> Vec<&Recipe> {
        match self.chosen {
            Some(index) => self.own.get(index).or(self.sequel.as_ref()).into_iter().collect(),
            None => self.own.iter().chain(&self.sequel).collect(),
        }
    }
}

/// A pair run as its two kernels, each with its share of the operands.
struct Sequence([Box<dyn Routine>; 2], [Vec<usize>; 2]);

impl Routine for Sequence {
    fn workspace_bytes(&self) -> usize {
        self.0[0].workspace_bytes().max(self.0[1].workspace_bytes())
    }

    unsafe fn launch(&self, launch: Launch) -> Result<()> {
        self.0.iter().zip(&self.1).try_for_each(|(routine, share)| {
            let operands: Vec<_> = share.iter().map(|&operand| launch.operands[operand]).collect();
            // SAFETY: these are operands that the caller vouches for, with the same views.
            unsafe { routine.launch(Launch { operands: &operands, ..launch }) }
        })
    }
}

fn leader(kernel: &Kernel) -> &Kernel {
    match &kernel.operation {
        Operation::Pair(pair) => &pair.first,
        _ => kernel,
    }
}

/// The ways in which our own code can run a kernel.
pub fn recipes(kernel: &Kernel, chip: Chip) -> Vec<Recipe> {
    let first = leader(kernel);
    match first.operation {
        Operation::Map(ref expression) => vec![map::recipe(expression, kernel, chip)],
        Operation::MaxPool(window) | Operation::MaxPoolGradient(window) => {
            vec![pool::recipe(window, kernel)]
        }
        Operation::Convolution(convolution) if convolution.depthwise => {
            vec![depthwise::recipe(convolution, first, kernel, chip)]
        }
        Operation::Recurrence(sizes) => Vec::from_iter(recurrence::recipe(sizes, chip)),
        Operation::Gather | Operation::GatherGradient | Operation::Scatter => {
            vec![lookup::recipe(kernel)]
        }
        Operation::Attention(operation) => vec![attention::recipe(operation, kernel, chip)],
        _ => [thin_product::recipes(kernel), product::recipes(first, kernel, chip)].concat(),
    }
}

fn check(kernel: &Kernel, chip: Chip) -> Result<()> {
    kernel.validate()?;
    let problem = match (&kernel.operation, too_large(kernel)) {
        (Operation::Product(_), _) => return Ok(()),
        (_, Some(view)) => {
            format!("a tensor of {:?} is past the limit of 2^31 elements on a GPU", view.shape)
        }
        (&Operation::Recurrence(sizes), _) if recurrence::recipe(sizes, chip).is_none() => {
            format!("this GPU has no kernel for {sizes:?}")
        }
        _ => return Ok(()),
    };
    Err(DeviceError::Invalid(problem))
}

fn too_large(kernel: &Kernel) -> Option<&View> {
    let reach = |view: &View| view.elements().max(view.byte_range().end / view.dtype.size());
    kernel.inputs.iter().chain(&kernel.outputs).find(|view| reach(view) > MOST_ELEMENTS)
}
