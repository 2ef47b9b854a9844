//! Launches the engine's own kernels.

use cudarc::driver::{result as driver, sys::CUfunction};

use super::compile::Modules;
use super::lane::{Launch, Routine};
use super::recipe::{Pass, Recipe};
use crate::device::Result;

pub struct Compiled {
    passes: Vec<(CUfunction, Pass)>,
    /// The recipe's numbers as u32, two to a word.
    numbers: Vec<u64>,
    workspace_bytes: usize,
}

impl Compiled {
    /// The recipe's source must be among the modules.
    pub fn new(recipe: Recipe, modules: &Modules) -> Result<Compiled> {
        let passes = recipe
            .passes
            .into_iter()
            .map(|pass| Ok((modules.function(&recipe.source, pass.function)?, pass)));
        let word =
            |pair: &[usize]| pair.iter().rev().fold(0, |word, &number| word << 32 | number as u64);
        Ok(Compiled {
            passes: passes.collect::<Result<_>>()?,
            numbers: recipe.numbers.chunks(2).map(word).collect(),
            workspace_bytes: recipe.workspace_bytes,
        })
    }
}

impl Routine for Compiled {
    fn workspace_bytes(&self) -> usize {
        self.workspace_bytes
    }

    unsafe fn launch(&self, Launch { lane, workspace, operands }: Launch) -> Result<()> {
        let mut arguments = [operands, &[workspace.start, lane.counters()], &self.numbers].concat();
        for (function, pass) in &self.passes {
            let ([x, y, z], [across, down]) =
                (pass.grid.map(|length| length as u32), pass.block.map(|length| length as u32));
            let parameters = &mut [arguments.as_mut_ptr().cast()];
            // SAFETY: the arguments are laid out as the function's struct; the caller vouches for the memory.
            unsafe {
                driver::launch_kernel(
                    *function,
                    (x, y, z),
                    (across, down, 1),
                    0,
                    lane.stream.raw,
                    parameters,
                )
            }?;
        }
        Ok(())
    }
}
