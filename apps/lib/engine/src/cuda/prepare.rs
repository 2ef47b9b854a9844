//! Decides who runs each kernel: cuBLAS, cuDNN, or code of our own.

use super::cache::Entry;
use super::compile::Modules;
use super::compiled::Compiled;
use super::lane::{Lane, Routine};
use super::libraries::Versions;
use super::memory::Allocator;
use super::recipe::{Chip, Recipe};
use super::stages::{Place, Sequence, Stages, Work};
use super::tune::{Bench, TUNER_VERSION};
use super::{
    attention, cublas, cudnn, depthwise, detour, lookup, map, pool, product, recurrence,
    thin_product,
};
use crate::device::{DeviceError, Kernel, Math, Matmul, Operation, Result, View};

/// Our own kernels, and cuDNN's, index with 32 bits.
const MOST_ELEMENTS: usize = i32::MAX as usize;
/// Trying every algorithm on more than this would take seconds, and the library's first choice for
/// so large a problem is good.
const MOST_OPERATIONS_TO_TUNE: usize = 1 << 41;

/// Of cuDNN's ways in full f32, the later ones are slow even to try.
const RIVALS_OF_A_DETOUR: usize = 3;

pub struct Workshop<'a> {
    pub modules: &'a mut Modules,
    pub lane: &'a Lane,
    pub allocator: &'a Allocator,
    pub chip: Chip,
    /// The GPU's name and the libraries' versions, under which choices are cached.
    pub machine: (&'a str, Versions),
    /// See [`Cuda::with_variant`](super::Cuda::with_variant).
    pub variant: Option<usize>,
    /// See [`Cuda::repeatable`](super::Cuda::repeatable).
    pub is_repeatable: bool,
}

/// The ways to run one kernel, numbered with our own first, then the detours, then the library's.
struct Ways<'k> {
    kernel: &'k Kernel,
    own: Vec<Recipe>,
    detours: Vec<Stages>,
    /// What the library may trade for speed; none if no library can run the kernel.
    library: Option<Math>,
    /// The map that follows the library's kernel in a pair.
    sequel: Option<Recipe>,
    chosen: Option<usize>,
    cache: Entry,
}

impl Workshop<'_> {
    pub fn prepare(&mut self, kernels: &[&Kernel]) -> Result<Vec<Box<dyn Routine>>> {
        kernels.iter().try_for_each(|kernel| check(kernel, self.chip))?;
        let ways: Vec<Ways> = kernels.iter().map(|kernel| self.ways(kernel)).collect();
        self.modules
            .load(ways.iter().flat_map(Ways::recipes).map(|recipe| recipe.source.as_str()))?;
        ways.iter().map(|ways| self.choose(ways)).collect()
    }

    fn ways<'k>(&self, kernel: &'k Kernel) -> Ways<'k> {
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
        let detours = if may_use_own { detour::detours(leader(kernel)) } else { Vec::new() };
        let key = (TUNER_VERSION, self.machine, self.is_repeatable, kernel, &own, &detours);
        let cache = Entry::new("choices", key);
        let ours = own.len() + detours.len();
        let chosen = match (library, self.variant) {
            (None, _) => Some(0),
            (_, Some(variant)) if ours > 0 => Some(variant % ours),
            (Some(math), _) => cache
                .read()
                .filter(|_| math.tuned)
                .and_then(|bytes| Some(usize::from(*bytes.first()?))),
        };
        Ways { kernel, own, detours, library, sequel, chosen, cache }
    }

    fn choose(&mut self, ways: &Ways) -> Result<Box<dyn Routine>> {
        if let Some(recipe) = ways.chosen.and_then(|index| ways.own.get(index)) {
            return self.compiled(recipe);
        }
        let wanted = ways.detours.iter().zip(ways.own.len()..);
        let wanted = wanted.filter(|&(_, index)| ways.chosen.is_none_or(|chosen| chosen == index));
        let detours: Vec<_> =
            wanted.map(|(stages, _)| self.sequence(stages)).collect::<Result<_>>()?;

        let mut bench = Bench::new(ways.kernel, self.lane, self.allocator)?;
        let followed = |first| match (&ways.kernel.operation, &ways.sequel) {
            (Operation::Pair(pair), Some(sequel)) => {
                let places =
                    pair.parts().map(|(_, share)| share.into_iter().map(Place::Operand).collect());
                let list = [first, self.compiled(sequel)?].into_iter().zip(places).collect();
                Ok(Box::new(Sequence { list, staged_bytes: 0 }) as Box<dyn Routine>)
            }
            _ => Ok(first),
        };
        let library = || Ok::<_, DeviceError>(self.library(leader(ways.kernel))?.map(followed));
        let detours = detours.into_iter().map(followed);
        let first_of_library = ways.own.len() + ways.detours.len();
        match ways.chosen {
            Some(index) if index < first_of_library => bench.first_that_works(detours),
            Some(index) => bench.first_that_works(library()?.skip(index - first_of_library)),
            None if ways.library.is_some_and(|math| !math.tuned) => {
                bench.first_that_works(library()?)
            }
            None => {
                let own = ways.own.iter().map(|recipe| self.compiled(recipe));
                let is_exact = ways.library.is_some_and(|math| !math.tf32);
                let has_few_rivals = is_exact && !ways.detours.is_empty();
                let rivals = if has_few_rivals { RIVALS_OF_A_DETOUR } else { usize::MAX };
                let (index, routine) =
                    bench.fastest(own.chain(detours).chain(library()?.take(rivals)))?;
                ways.cache.write(&[index as u8]);
                Ok(routine)
            }
        }
    }

    fn compiled(&self, recipe: &Recipe) -> Result<Box<dyn Routine>> {
        Ok(Box::new(Compiled::new(recipe, self.modules, self.chip)?))
    }

    fn sequence(&mut self, stages: &Stages) -> Result<Box<dyn Routine>> {
        let mut list = Vec::new();
        for (work, places) in &stages.list {
            let routine = match work {
                Work::Own(recipe) => self.compiled(recipe)?,
                Work::Library(kernel) => self.prepare(&[kernel])?.remove(0),
            };
            list.push((routine, places.clone()));
        }
        Ok(Box::new(Sequence { list, staged_bytes: stages.bytes }))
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
                let plain = Matmul { bias: false, addend: false, relu: false, math };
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
        if let Some(recipe) = self.chosen.and_then(|index| self.own.get(index)) {
            return vec![recipe];
        }
        let untried = self.own.iter().filter(|_| self.chosen.is_none());
        untried.chain(&self.sequel).chain(self.detours.iter().flat_map(Stages::recipes)).collect()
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
