//! Decides who runs each kernel: cuBLAS, cuDNN, or code of our own.

use super::compile::Modules;
use super::compiled::Compiled;
use super::lane::{Lane, Routine};
use super::memory::Allocator;
use super::recipe::Recipe;
use super::{cublas, cudnn, depthwise, map, pool, tune};
use crate::device::{DeviceError, Kernel, Operation, Result};

/// Kernels index with 32 bits.
const MOST_ELEMENTS: usize = i32::MAX as usize;

pub struct Workshop<'a> {
    pub modules: &'a mut Modules,
    pub lane: &'a Lane,
    pub allocator: &'a Allocator,
    pub processors: usize,
}

impl Workshop<'_> {
    pub fn prepare(&mut self, kernels: &[&Kernel]) -> Result<Vec<Box<dyn Routine>>> {
        kernels.iter().try_for_each(|kernel| check(kernel))?;
        let recipes: Vec<_> =
            kernels.iter().map(|kernel| recipe(kernel, self.processors)).collect();
        self.modules.load(recipes.iter().flatten().map(|recipe| recipe.source.as_str()))?;
        let routine = |(&kernel, recipe): (&&Kernel, Option<Recipe>)| {
            let (candidates, math) = match (recipe, &kernel.operation) {
                (Some(recipe), _) => {
                    return Ok(Box::new(Compiled::new(recipe, self.modules)?) as Box<dyn Routine>);
                }
                (None, &Operation::Product(product)) => {
                    (cublas::candidates(product, kernel, self.lane)?, product.math)
                }
                (None, &Operation::Convolution(conv)) => {
                    (cudnn::candidates(conv, kernel, self.lane)?, conv.math)
                }
                (None, operation) => unreachable!("{operation:?} has a recipe"),
            };
            tune::choose(kernel, candidates, math.tuned, self.lane, self.allocator)
        };
        kernels.iter().zip(recipes).map(routine).collect()
    }
}

/// Our own code for a kernel, unless it is left to a library.
pub fn recipe(kernel: &Kernel, processors: usize) -> Option<Recipe> {
    match kernel.operation {
        Operation::Map(ref expression) => Some(map::recipe(expression, kernel, processors)),
        Operation::MaxPool(window) | Operation::MaxPoolGradient(window) => {
            Some(pool::recipe(window, kernel))
        }
        Operation::Convolution(conv) if conv.depthwise => {
            Some(depthwise::recipe(conv, kernel, processors))
        }
        Operation::Convolution(_) | Operation::Product(_) => None,
    }
}

fn check(kernel: &Kernel) -> Result<()> {
    kernel.validate()?;
    let mut views = kernel.inputs.iter().chain(&kernel.outputs);
    match views
        .find(|view| view.elements().max(view.byte_range().end / view.dtype.size()) > MOST_ELEMENTS)
    {
        Some(view) => Err(DeviceError::Invalid(format!(
            "a tensor of {:?} is past the limit of 2^31 elements on a GPU",
            view.shape
        ))),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::{Axis, DType, Graph, Init, Options, Window};

    #[test]
    #[ignore = "needs NVRTC"]
    fn our_kernels_compile_for_old_and_new_gpus() {
        let graph = Graph::new();
        let mut loss = graph.constant(0.0);
        let weights = [(8, 5, 2), (3, 3, 1)].map(|(channels, size, stride)| {
            let name = |part: &str| format!("{part}{channels}");
            let window = Window::square(size).stride(stride);
            let weight = graph.variable(&name("w"), &[channels, size, size, 1], Init::Fill(1.0));
            let x = graph.input(&name("x"), DType::U8, &[2, 9, 9, channels]);
            let y = x
                .depthwise_conv(weight, window)
                .depthwise_conv(weight, window)
                .hard_swish()
                .max_pool(window);
            loss =
                loss + (y - y.detached_max(&[Axis::CHANNEL])).exp().mean(&[0, 1, 2, 3].map(Axis));
            weight
        });
        weights.into_iter().for_each(|weight| weight.assign(weight - loss.gradient(weight)));

        let tasks = crate::engine::plan(&graph, &Options::default()).unwrap().program.tasks;
        let sources: BTreeSet<_> = tasks
            .iter()
            .filter_map(|task| Some(super::recipe(&task.kernel, 100)?.source))
            .collect();
        assert!(sources.len() > 10);
        for (source, architecture) in
            sources.iter().flat_map(|source| [(source, "sm_75"), (source, "sm_90")])
        {
            let cubin = crate::cuda::compile::compile(source, architecture)
                .unwrap_or_else(|error| panic!("{error}"));
            assert!(cubin.starts_with(b"\x7fELF"));
        }
    }
}
