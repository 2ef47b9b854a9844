//! Max pooling and its gradient. Both gather, so each task writes only pixels of its own.

use std::hint::select_unpredictable;

use super::Routine;
use crate::cpu::memory::MemorySpan;
use crate::cpu::rows::{block, for_blocks, vectorized};
use crate::cpu::window::{Geometry, Link};
use crate::cpu::workers::{Cut, Workers, task_count};
use crate::device::View;
use crate::kernel::Window;

/// What one axis adds to the number of a pixel that is read, and to its place in the window.
type Source = (usize, u8);

pub struct PoolRoutine {
    is_gradient: bool,
    geometry: Geometry,
    channels: usize,
    /// Elements between two pixels of each operand.
    pitches: [usize; 3],
    /// The rows of all output images.
    tasks: Cut,
}

impl PoolRoutine {
    pub fn new(window: Window, is_gradient: bool, views: &[&View]) -> PoolRoutine {
        let [x, y] = if is_gradient { [2, 0] } else { [0, 1] };
        let geometry = Geometry::new(window, views[x], views[y]);
        let pitch = |view: &View| view.as_rows().expect("the kernel is valid").strides[0];
        let count = task_count(views[0].elements() + views[2].elements(), 1 << 15);
        let pitches = [0, 1, 2].map(|operand| pitch(views[operand]));
        let tasks = Cut::new(geometry.batch * views[2].shape[1], count, 1);
        PoolRoutine { is_gradient, geometry, channels: views[0].shape[3], pitches, tasks }
    }

    /// Computes `WIDTH` channels from `start` of one output pixel, from the image that begins at
    /// pixel `origin`.
    ///
    /// # Safety
    /// As for [`Routine::run`], and no other thread has this output pixel.
    #[inline(always)]
    unsafe fn block<const WIDTH: usize>(
        &self,
        operands: &[MemorySpan<u8>],
        [origin, pixel, start]: [usize; 3],
        [rows, columns]: [&[Source]; 2],
    ) {
        let at = |operand: usize, pixel: usize| pixel * self.pitches[operand] + start;
        let values = operands[0].cast::<f32>();
        if !self.is_gradient {
            let mut best = [f32::NEG_INFINITY; WIDTH];
            let mut winners = [u32::from(rows[0].1 + columns[0].1); WIDTH];
            for row in rows {
                for column in columns {
                    // SAFETY: nothing writes an input's elements.
                    let x = unsafe { values.slice(at(0, origin + row.0 + column.0), WIDTH) };
                    let (x, place) = (block::<f32, WIDTH>(x, 0), u32::from(row.1 + column.1));
                    for lane in 0..WIDTH {
                        let wins = (x[lane] > best[lane]) | x[lane].is_nan();
                        best[lane] = select_unpredictable(wins, x[lane], best[lane]);
                        winners[lane] = select_unpredictable(wins, place, winners[lane]);
                    }
                }
            }
            let y = operands[1].cast::<f32>().part(at(1, pixel), WIDTH);
            // SAFETY: this pixel of the outputs is ours alone.
            let (y, places) = unsafe { (y.all_mut(), operands[2].slice_mut(at(2, pixel), WIDTH)) };
            y.copy_from_slice(&best);
            for lane in 0..WIDTH {
                places[lane] = winners[lane] as u8;
            }
        } else {
            let mut sums = [0.0; WIDTH];
            for row in rows {
                for column in columns {
                    let (source, place) = (origin + row.0 + column.0, row.1 + column.1);
                    // SAFETY: nothing writes an input's elements.
                    let dy = unsafe { values.slice(at(0, source), WIDTH) };
                    // SAFETY: as above.
                    let winners = unsafe { operands[1].slice(at(1, source), WIDTH) };
                    for lane in 0..WIDTH {
                        let mask = u32::from(winners[lane] == place).wrapping_neg();
                        sums[lane] += f32::from_bits(dy[lane].to_bits() & mask);
                    }
                }
            }
            // SAFETY: this pixel of the output is ours alone.
            unsafe { operands[2].cast::<f32>().slice_mut(at(2, pixel), WIDTH) }
                .copy_from_slice(&sums);
        }
    }
}

impl Routine for PoolRoutine {
    unsafe fn run(&self, operands: &[MemorySpan<u8>], workers: &mut Workers) {
        let Geometry { window, x, y, .. } = self.geometry;
        let forward = !self.is_gradient;
        let (from, to) = if forward { (x, y) } else { (y, x) };
        let [rows, columns] = self.geometry.links(to, |axis, Link { x, tap, y }| {
            let (source, target) = if forward { (x, y) } else { (y, x) };
            let place = tap * [window.size, 1][axis];
            (target, (source * [from[1], 1][axis], place as u8))
        });
        workers.split().0.each(self.tasks.count(), |task, _| {
            vectorized(
                #[inline(always)]
                || {
                    for line in self.tasks.range(task) {
                        let origin = line / to[0] * from[0] * from[1];
                        let rows = &rows[line % to[0]];
                        for (pixel, columns) in (line * to[1]..).zip(&columns) {
                            for_blocks!(self.channels, |start, WIDTH| {
                                let place = [origin, pixel, start];
                                // SAFETY: each line of the output belongs to one task.
                                unsafe { self.block::<WIDTH>(operands, place, [rows, columns]) }
                            });
                        }
                    }
                },
            );
        });
    }
}
