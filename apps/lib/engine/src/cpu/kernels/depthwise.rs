//! Depthwise convolutions. In all three passes an output pixel is, channel by channel, a sum of
//! products of a pixel from each of the other two tensors; only the lists of pixels differ.

use super::Routine;
use crate::cpu::memory::MemorySpan;
use crate::cpu::rows::{add, for_blocks, vectorized};
use crate::cpu::window::{Geometry, Link};
use crate::cpu::workers::{Cut, Scratch, Workers, task_count};
use crate::device::View;
use crate::kernel::{ConvPass, Convolution};

/// What one axis adds to the offsets of two pixels that are multiplied.
type Offsets = [usize; 2];

pub struct DepthwiseRoutine {
    pass: ConvPass,
    geometry: Geometry,
    channels: usize,
    /// The rows of all output images or, for the weight gradient, the images.
    tasks: Cut,
}

impl DepthwiseRoutine {
    pub fn new(convolution: &Convolution, views: &[&View]) -> DepthwiseRoutine {
        let pass = convolution.pass;
        let [x, _, y] = pass.roles([views[0], views[1], views[2]]);
        let geometry = Geometry::new(convolution.window, x, y);
        let units = match pass {
            ConvPass::WeightGradient => geometry.batch,
            ConvPass::Forward | ConvPass::InputGradient => geometry.batch * views[2].shape[1],
        };
        let count = task_count(y.elements().saturating_mul(geometry.taps()), 1 << 18);
        DepthwiseRoutine { pass, geometry, channels: x.shape[3], tasks: Cut::new(units, count, 1) }
    }

    /// For each row and each column of the output, the pairs to multiply. The filter counts as an
    /// image, with its channels last.
    fn pairs(&self) -> [Vec<Vec<Offsets>>; 2] {
        let Geometry { window, x, y, .. } = self.geometry;
        let groups = match self.pass {
            ConvPass::Forward => y,
            ConvPass::InputGradient => x,
            ConvPass::WeightGradient => [window.size; 2],
        };
        let pitches = [[x[1], window.size, y[1]], [1; 3]]
            .map(|axis| axis.map(|pixels| pixels * self.channels));
        self.geometry.links(groups, |axis, Link { x, tap, y }| {
            let [x_pitch, tap_pitch, y_pitch] = pitches[axis];
            match self.pass {
                ConvPass::Forward => (y, [x * x_pitch, tap * tap_pitch]),
                ConvPass::InputGradient => (x, [y * y_pitch, tap * tap_pitch]),
                ConvPass::WeightGradient => (tap, [x * x_pitch, y * y_pitch]),
            }
        })
    }

    /// Adds one row of the output to `line`, or with `ADD` false overwrites it.
    fn line<const ADD: bool>(
        &self,
        line: &mut [f32],
        [a, b]: [&[f32]; 2],
        rows: &[Offsets],
        columns: &[Vec<Offsets>],
    ) {
        let channels = self.channels;
        vectorized(
            #[inline(always)]
            || {
                for (pixel, columns) in line.chunks_mut(channels).zip(columns) {
                    for_blocks!(channels, |start, WIDTH| {
                        let sums = dot::<WIDTH>(&a[start..], &b[start..], rows, columns);
                        let block = &mut pixel[start..][..WIDTH];
                        if ADD { add(block, &sums) } else { block.copy_from_slice(&sums) }
                    });
                }
            },
        );
    }
}

#[inline(always)]
fn dot<const WIDTH: usize>(
    a: &[f32],
    b: &[f32],
    rows: &[Offsets],
    columns: &[Offsets],
) -> [f32; WIDTH] {
    let mut sums = [0.0; WIDTH];
    for row in rows {
        let (a, b) = (&a[row[0]..], &b[row[1]..]);
        for column in columns {
            let (a, b) = (&a[column[0]..][..WIDTH], &b[column[1]..][..WIDTH]);
            for lane in 0..WIDTH {
                sums[lane] += a[lane] * b[lane];
            }
        }
    }
    sums
}

/// Writes the transpose of `from`, which has `rows` rows.
fn transpose(to: &mut [f32], from: &[f32], rows: usize) {
    let columns = from.len() / rows;
    for (column, line) in to.chunks_mut(rows).enumerate() {
        for (value, row) in line.iter_mut().zip(from.chunks_exact(columns)) {
            *value = row[column];
        }
    }
}

impl Routine for DepthwiseRoutine {
    fn scratch(&self) -> Scratch {
        let filters = match self.pass {
            ConvPass::WeightGradient => self.tasks.count(),
            ConvPass::Forward | ConvPass::InputGradient => 1,
        };
        Scratch { shared: filters * self.geometry.taps() * self.channels, ..Scratch::default() }
    }

    unsafe fn run(&self, operands: &[MemorySpan<u8>], workers: &mut Workers) {
        let [first, second, output] = [0, 1, 2].map(|operand| operands[operand].cast::<f32>());
        // SAFETY: dense operands fill their spans, and the output overlaps neither input.
        let (first, second, output) = unsafe { (first.all(), second.all(), output.all_mut()) };
        let (team, shared) = workers.split();
        let shared = &mut shared[..self.scratch().shared];
        let [rows, columns] = self.pairs();
        let line_length = columns.len() * self.channels;
        let image = |tensor: &[f32], number: usize| {
            let length = tensor.len() / self.geometry.batch;
            number * length..(number + 1) * length
        };

        if self.pass == ConvPass::WeightGradient {
            let sums = team.sum_pieces(shared, output.len(), |task, filter, _| {
                filter.fill(0.0);
                for number in self.tasks.range(task) {
                    let images = [first, second].map(|tensor| &tensor[image(tensor, number)]);
                    for (line, rows) in filter.chunks_mut(line_length).zip(&rows) {
                        self.line::<true>(line, images, rows, &columns);
                    }
                }
            });
            return transpose(output, sums, self.geometry.taps());
        }
        transpose(shared, second, self.channels);
        team.each_piece(output, self.tasks.piece * line_length, |task, lines, _| {
            for (line, row) in lines.chunks_mut(line_length).zip(self.tasks.range(task)) {
                let image = &first[image(first, row / rows.len())];
                self.line::<false>(line, [image, shared], &rows[row % rows.len()], &columns);
            }
        });
    }
}
