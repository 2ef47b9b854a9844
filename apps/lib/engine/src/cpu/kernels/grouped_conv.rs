//! Convolutions with groups, dilation or a rectangular window: a matmul over patches for each group.

use std::ops::Range;

use super::Routine;
use super::conv::PATCH_FLOATS;
use crate::cpu::matrix::{Matrix, matmul_tasks};
use crate::cpu::memory::MemorySpan;
use crate::cpu::rows::add;
use crate::cpu::workers::{Cut, Scratch, Workers, tiles};
use crate::device::View;
use crate::kernel::{ConvPass, GroupedConvolution};

pub struct GroupedConvRoutine {
    convolution: GroupedConvolution,
    /// The shapes of the images, of the weights and of the images that they give.
    x: [usize; 4],
    w: [usize; 4],
    y: [usize; 4],
    /// The pixels of `y`; an input gradient's tasks take whole images.
    tasks: Cut,
    /// Patches made at once.
    tile: usize,
}

impl GroupedConvRoutine {
    pub fn new(convolution: GroupedConvolution, views: &[&View]) -> GroupedConvRoutine {
        let shape = |operand: usize| [0, 1, 2, 3].map(|axis| views[operand].shape[axis]);
        let [x, w, y] = convolution.pass.roles([0, 1, 2]).map(shape);
        let (pixels, patch) = (y[0] * y[1] * y[2], w[1] * w[2] * w[3]);
        let count = matmul_tasks(pixels.saturating_mul(w[0] * patch));
        let tasks = match convolution.pass {
            ConvPass::Forward => Cut::new(pixels, count, 4),
            ConvPass::InputGradient => Cut::new(pixels, count, y[1] * y[2]),
            ConvPass::WeightGradient => Cut::new(pixels, count.min(pixels / 256), 1),
        };
        let tile = (PATCH_FLOATS / patch).max(64).min(tasks.piece);
        GroupedConvRoutine { convolution, x, w, y, tasks, tile }
    }

    fn patch_length(&self) -> usize {
        self.w[1..].iter().product()
    }

    /// Each tile of a task's pixels with each group, and that group's outputs.
    fn blocks(&self, task: usize) -> impl Iterator<Item = (Range<usize>, usize, Range<usize>)> {
        let groups = self.convolution.groups;
        let outputs = self.w[0] / groups;
        tiles(self.tasks.range(task), self.tile).flat_map(move |pixels| {
            (0..groups)
                .map(move |group| (pixels.clone(), group, group * outputs..(group + 1) * outputs))
        })
    }

    /// Calls `visit` for each tap of these pixels that is not padding, with where the group's
    /// channels are in the patches and in `x`.
    #[inline(always)]
    fn taps(
        &self,
        pixels: Range<usize>,
        group: usize,
        mut visit: impl FnMut(Range<usize>, Range<usize>),
    ) {
        let ([_, height, width, channels], [_, rows, columns, _]) = (self.x, self.y);
        let ([_, tall, wide, inputs], sliding) = (self.w, self.convolution.sliding);
        for (patch, pixel) in pixels.enumerate() {
            let (image, row, column) =
                (pixel / columns / rows, pixel / columns % rows, pixel % columns);
            for down in 0..tall {
                let Some(line) = sliding.pixel(0, [row, down], height) else { continue };
                for across in 0..wide {
                    let Some(place) = sliding.pixel(1, [column, across], width) else { continue };
                    let tap = ((patch * tall + down) * wide + across) * inputs;
                    let at = ((image * height + line) * width + place) * channels + group * inputs;
                    visit(tap..tap + inputs, at..at + inputs);
                }
            }
        }
    }

    fn im2col(&self, x: &[f32], pixels: Range<usize>, group: usize, local: &mut [f32]) -> Matrix {
        let patches = &mut local[..pixels.len() * self.patch_length()];
        patches.fill(0.0);
        self.taps(pixels, group, |tap, at| patches[tap].copy_from_slice(&x[at]));
        Matrix::dense(MemorySpan::of(patches), self.patch_length())
    }
}

impl Routine for GroupedConvRoutine {
    fn scratch(&self) -> Scratch {
        let is_summed = self.convolution.pass == ConvPass::WeightGradient;
        let partials = if is_summed { self.tasks.count() } else { 0 };
        let shared = partials.saturating_mul(self.w[0] * self.patch_length());
        Scratch { shared, local: self.tile.saturating_mul(self.patch_length()), staging: 0 }
    }

    unsafe fn run(&self, operands: &[MemorySpan<u8>], workers: &mut Workers) {
        let (team, shared) = workers.split();
        let pass = self.convolution.pass;
        let [x, w, y] = pass.roles([0, 1, 2]).map(|operand| operands[operand].cast::<f32>());
        let (y, filters) = (Matrix::dense(y, self.w[0]), Matrix::dense(w, self.patch_length()));
        match pass {
            ConvPass::Forward => team.each(self.tasks.count(), |task, local| {
                for (pixels, group, outputs) in self.blocks(task) {
                    let filters = filters.rows(outputs.clone()).transpose();
                    // SAFETY: nothing writes `x` or `w`, and these rows of `y` are this task's.
                    unsafe {
                        let patches = self.im2col(x.all(), pixels.clone(), group, local);
                        y.rows(pixels).columns(outputs).multiply(patches, filters, false);
                    }
                }
            }),
            ConvPass::InputGradient => {
                let images = self.tasks.piece / (self.y[1] * self.y[2]);
                let length = images * self.x[1..].iter().product::<usize>();
                // SAFETY: `x` is the dense output, which overlaps no input.
                team.each_piece(unsafe { x.all_mut() }, length, |task, dx, local| {
                    dx.fill(0.0);
                    for (pixels, group, outputs) in self.blocks(task) {
                        let patches = &mut local[..pixels.len() * self.patch_length()];
                        let target = Matrix::dense(MemorySpan::of(patches), self.patch_length());
                        let dy = y.rows(pixels.clone()).columns(outputs.clone());
                        // SAFETY: the patches are this thread's, and nothing writes `y` or `w`.
                        unsafe { target.multiply(dy, filters.rows(outputs), false) }
                        self.taps(pixels, group, |tap, at| {
                            add(&mut dx[at.start - task * length..][..at.len()], &patches[tap]);
                        });
                    }
                });
            }
            ConvPass::WeightGradient => {
                let partials = &mut shared[..self.scratch().shared];
                let sums = team.sum_pieces(partials, w.len(), |task, partial, local| {
                    partial.fill(0.0);
                    let partial = Matrix::dense(MemorySpan::of(partial), self.patch_length());
                    for (pixels, group, outputs) in self.blocks(task) {
                        let dy = y.rows(pixels.clone()).columns(outputs.clone()).transpose();
                        // SAFETY: `partial` is this task's, and nothing writes `x` or `y`.
                        unsafe {
                            let patches = self.im2col(x.all(), pixels, group, local);
                            partial.rows(outputs).multiply(dy, patches, true);
                        }
                    }
                });
                // SAFETY: `w` is the dense output, which overlaps no input.
                unsafe { w.all_mut() }.copy_from_slice(sums);
            }
        }
    }
}
