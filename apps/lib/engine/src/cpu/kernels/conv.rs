//! Dense convolutions as matmuls over patches (im2col), which are made a cacheful at a time.
//!
//! Patches repeat each pixel once for every tap. With stride 1 a convolution is the input gradient
//! of its mirror image, which slides the flipped filter over `y`; so when `y` has fewer channels
//! than `x`, that one is computed, and the patches are smaller.

use std::ops::Range;

use super::Routine;
use crate::cpu::matrix::{Matrix, matmul_tasks};
use crate::cpu::memory::MemorySpan;
use crate::cpu::rows::add;
use crate::cpu::window::Geometry;
use crate::cpu::workers::{Cut, Scratch, Workers, tiles};
use crate::device::View;
use crate::kernel::{ConvPass, Convolution, Window};

/// Floats of patches that a thread holds at once, to stay in its second-level cache.
pub const PATCH_FLOATS: usize = 1 << 16;

/// If `mirrored`, every field describes the mirror image.
pub struct ConvRoutine {
    mirrored: bool,
    pass: ConvPass,
    /// Which operands are `x`, `w` and `y`.
    roles: [usize; 3],
    geometry: Geometry,
    inputs: usize,
    outputs: usize,
    /// The pixels of `y`; an input gradient's tasks take whole images.
    tasks: Cut,
    /// Patches made at once.
    tile: usize,
}

impl ConvRoutine {
    pub fn new(convolution: &Convolution, views: &[&View]) -> ConvRoutine {
        let Convolution { mut pass, mut window, .. } = *convolution;
        let [mut x, w, mut y] = pass.roles([0, 1, 2]);
        let mirrored = window.stride == 1 && views[y].shape[3] < views[x].shape[3];
        if mirrored {
            (x, y) = (y, x);
            window.padding = window.size - 1 - window.padding;
            pass = match pass {
                ConvPass::Forward => ConvPass::InputGradient,
                ConvPass::InputGradient => ConvPass::Forward,
                ConvPass::WeightGradient => ConvPass::WeightGradient,
            };
        }
        let geometry = Geometry::new(window, views[x], views[y]);
        let (inputs, outputs) = (views[x].shape[3], views[y].shape[3]);
        let pixels = geometry.batch * geometry.y_pixels();
        let count = matmul_tasks(pixels.saturating_mul(views[w].elements()));
        let tasks = match pass {
            ConvPass::Forward => Cut::new(pixels, count, 4),
            ConvPass::InputGradient => Cut::new(pixels, count, geometry.y_pixels()),
            ConvPass::WeightGradient => {
                Cut::new(pixels, count.min(pixels / 512).max(count.min(2)), 1)
            }
        };
        let most = (PATCH_FLOATS / (geometry.taps() * inputs)).max(64);
        let tile = Cut::new(tasks.piece, tasks.piece.div_ceil(most), 4).piece;
        ConvRoutine { mirrored, pass, roles: [x, w, y], geometry, inputs, outputs, tasks, tile }
    }

    fn patch_length(&self) -> usize {
        self.geometry.taps() * self.inputs
    }

    /// Calls `visit` for each window row of these pixels' patches, with the offset in the patches,
    /// the offset in `x` and the length of the part that is not padding.
    #[inline(always)]
    fn runs(&self, pixels: Range<usize>, mut visit: impl FnMut(usize, usize, usize)) {
        let Geometry { window, x: [height, width], y, .. } = self.geometry;
        let Window { size, stride, padding } = window;
        let taps = |position: usize, length: usize| {
            padding.saturating_sub(position * stride)
                ..size.min(length + padding - position * stride)
        };
        let (mut line, mut column) = (pixels.start / y[1], pixels.start % y[1]);
        let (mut image, mut row) = (line / y[0], line % y[0]);
        for patch in 0..pixels.len() {
            let across = taps(column, width);
            for down in taps(row, height) {
                line = image * height + row * stride + down - padding;
                let pixel = line * width + column * stride + across.start - padding;
                let tap = (patch * size + down) * size + across.start;
                visit(tap * self.inputs, pixel * self.inputs, across.len() * self.inputs);
            }
            column += 1;
            if column == y[1] {
                (row, column) = (row + 1, 0);
                if row == y[0] {
                    (image, row) = (image + 1, 0);
                }
            }
        }
    }

    /// Writes one patch of `x` for each of these pixels of `y`.
    fn im2col(&self, x: &[f32], pixels: Range<usize>, local: &mut [f32]) -> Matrix {
        let patches = &mut local[..pixels.len() * self.patch_length()];
        let mut written = 0;
        self.runs(pixels, |to, from, length| {
            if written < to {
                patches[written..to].fill(0.0);
            }
            written = to + length;
            patches[to..written].copy_from_slice(&x[from..from + length]);
        });
        patches[written..].fill(0.0);
        Matrix::dense(MemorySpan::of(patches), self.patch_length())
    }

    /// For each row of a mirrored convolution's weights, which are `[flipped tap, input]` by
    /// `outputs`, where that row lies in the kernel's own.
    fn mirror_rows(&self) -> impl Iterator<Item = Range<usize>> {
        let (taps, width) = (self.geometry.taps(), self.outputs);
        let rows_of = move |tap| (0..self.inputs).map(move |input| input * taps + tap);
        (0..taps).rev().flat_map(rows_of).map(move |row| row * width..(row + 1) * width)
    }

    /// Weights as a matrix with a column for each output.
    fn weights(&self, span: MemorySpan) -> Matrix {
        if self.mirrored {
            Matrix::dense(span, self.outputs)
        } else {
            Matrix::dense(span, self.patch_length()).transpose()
        }
    }
}

impl Routine for ConvRoutine {
    fn scratch(&self) -> Scratch {
        let filters = match self.pass {
            ConvPass::WeightGradient => self.tasks.count(),
            ConvPass::Forward | ConvPass::InputGradient => usize::from(self.mirrored),
        };
        let shared = filters * self.patch_length() * self.outputs;
        Scratch { shared, local: self.tile.saturating_mul(self.patch_length()), staging: 0 }
    }

    unsafe fn run(&self, operands: &[MemorySpan<u8>], workers: &mut Workers) {
        let (team, shared) = workers.split();
        let shared = &mut shared[..self.scratch().shared];
        let [x, mut w, y] = self.roles.map(|operand| operands[operand].cast::<f32>());
        let y = Matrix::dense(y, self.outputs);
        let tiles = |task| tiles(self.tasks.range(task), self.tile);
        if self.mirrored && self.pass != ConvPass::WeightGradient {
            // SAFETY: `w` is a dense input, which nothing writes.
            let own = unsafe { w.all() };
            for (row, source) in shared.chunks_mut(self.outputs).zip(self.mirror_rows()) {
                row.copy_from_slice(&own[source]);
            }
            w = MemorySpan::of(shared);
        }

        match self.pass {
            ConvPass::Forward => team.each(self.tasks.count(), |task, local| {
                for pixels in tiles(task) {
                    // SAFETY: nothing writes `x` or `w`, and these rows of `y` are this task's.
                    unsafe {
                        let patches = self.im2col(x.all(), pixels.clone(), local);
                        y.rows(pixels).multiply(patches, self.weights(w), false);
                    }
                }
            }),
            ConvPass::InputGradient => {
                let images = self.tasks.piece / self.geometry.y_pixels();
                let length = images * self.geometry.x_pixels() * self.inputs;
                // SAFETY: `x` is the dense output, which overlaps no input.
                let dx = unsafe { x.all_mut() };
                team.each_piece(dx, length, |task, dx, local| {
                    dx.fill(0.0);
                    for pixels in tiles(task) {
                        let patches = &mut local[..pixels.len() * self.patch_length()];
                        let target = Matrix::dense(MemorySpan::of(patches), self.patch_length());
                        let (dy, weights) = (y.rows(pixels.clone()), self.weights(w).transpose());
                        // SAFETY: the patches are this thread's, and nothing writes `y` or `w`.
                        unsafe { target.multiply(dy, weights, false) }
                        self.runs(pixels, |from, to, run| {
                            add(&mut dx[to - task * length..][..run], &patches[from..][..run]);
                        });
                    }
                });
            }
            ConvPass::WeightGradient => {
                let sums = team.sum_pieces(shared, w.len(), |task, partial, local| {
                    let partial = self.weights(MemorySpan::of(partial));
                    for (number, pixels) in tiles(task).enumerate() {
                        // SAFETY: `partial` is this task's, and nothing writes `x` or `y`.
                        unsafe {
                            let patches = self.im2col(x.all(), pixels.clone(), local);
                            partial.multiply(patches.transpose(), y.rows(pixels), number > 0);
                        }
                    }
                });
                // SAFETY: `w` is the dense output, which overlaps no input.
                let dw = unsafe { w.all_mut() };
                if !self.mirrored {
                    return dw.copy_from_slice(sums);
                }
                for (row, target) in sums.chunks(self.outputs).zip(self.mirror_rows()) {
                    dw[target].copy_from_slice(row);
                }
            }
        }
    }
}
