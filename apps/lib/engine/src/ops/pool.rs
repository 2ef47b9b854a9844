//! Pooling. A max pool's second result, the winner of each window, is what its gradient reads.
//! Pools that have no kernel take the width and then the height.

use super::rules::*;
use super::sparse::MOST_ENTRIES;
use super::{KernelOp, Op, Sliding, Window};
use crate::graph::node::Node;

/// A winner's place in its window is stored in one byte.
const LARGEST_POOL: usize = 16;

impl Tensor<'_> {
    /// The largest value in each window.
    pub fn max_pool(self, window: Window) -> Self {
        match window.slide(self, self.length(Axis::CHANNEL)) {
            Some(shape) if window.size <= LARGEST_POOL => {
                let op = KernelOp::MaxPool(MaxPool { window, is_gradient: false });
                self.graph.push(op, &[self.float()], shape)
            }
            _ => self.graph.fail(format!("max_pool: {window:?} does not fit {:?}", self.shape())),
        }
    }

    /// The largest value in each window, which must hold a pixel of the image: padding never wins.
    /// The first of equal values, row by row, takes the gradient.
    #[doc(alias = "max_pool2d")]
    pub fn sliding_max(self, sliding: Sliding) -> Self {
        let (shape, size) = (self.shape(), self.image_size());
        let all_hold_pixels = |positions: &[usize; 2]| {
            (0..2).all(|side| {
                (0..positions[side]).all(|at| !pixels(sliding, side, at, size).is_empty())
            })
        };
        let Some(positions) = slide_within_bounds(sliding, self).filter(all_hold_pixels) else {
            return self.graph.fail(format!("sliding_max: {sliding:?} does not fit {shape:?}"));
        };
        // Minus infinity after the image loses even a tie, as it comes later.
        if let (symmetric, padding @ [[0, _], [0, _]]) = sliding.symmetric(size)
            && let Some(window) = symmetric.as_window().filter(|it| it.size <= LARGEST_POOL)
        {
            return self.pad_image(padding, f32::NEG_INFINITY).max_pool(window);
        }
        [1, 0].into_iter().fold(self, |x, side| {
            let taps = sliding.size[side];
            // A window with padding repeats its last pixel instead.
            let window = |at| {
                let places = pixels(sliding, side, at, size);
                (0..taps).map(move |tap| places[tap.min(places.len() - 1)])
            };
            let places = Vec::from_iter((0..positions[side]).flat_map(window));
            let (axis, mut shape) = (1 + side, x.shape());
            shape[axis] = positions[side];
            let windows = [&shape[..=axis], &[taps], &shape[axis + 1..]].concat();
            let windows = x.take(Axis(axis.cast_signed()), &places).reshape(&windows);
            windows.first_max(axis + 1).reshape(&shape)
        })
    }

    /// The sum of each window, to which padding adds nothing.
    #[doc(alias = "avg_pool2d")]
    pub fn sliding_sum(self, sliding: Sliding) -> Self {
        let (shape, size) = (self.shape(), self.image_size());
        let Some(positions @ [rows, columns]) = slide_within_bounds(sliding, self) else {
            return self.graph.fail(format!("sliding_sum: {sliding:?} does not fit {shape:?}"));
        };
        let ([tall, wide], batch, channels) = (sliding.size, shape[0], shape[3]);
        let tiling = Sliding::new(sliding.size, sliding.size, [1; 2], [[0; 2]; 2]);
        if sliding == tiling && size == [rows * tall, columns * wide] {
            let tiles = self.reshape(&[batch, rows, tall, columns, wide, channels]);
            return tiles.sum(&[Axis(2), Axis(4)]).reshape(&[batch, rows, columns, channels]);
        }
        [1, 0].into_iter().fold(self, |x, side| {
            let row = |at| pixels(sliding, side, at, size).iter().map(|&at| (at, 1.0)).collect();
            x.sparse_matmul("sliding_sum", 1 + side, (0..positions[side]).map(row))
        })
    }

    /// The maximum along an axis, whose gradient goes to the first element that has it.
    fn first_max(self, axis: usize) -> Self {
        let (shape, axes) = (self.shape(), &[Axis(axis.cast_signed())]);
        let (x, largest) = self.with_largest(axes);
        let from_end = -self.graph.count_to(shape[axis]) + shape[axis] as f32;
        let along_axis = [&shape[axis..=axis], &vec![1; shape.len() - axis - 1]].concat();
        let ranks = from_end.reshape(&along_axis).when(x.equals(largest));
        largest.with_gradient_of(x.when(ranks.equals(ranks.detached_max(axes))).sum(axes))
    }
}

/// A window's positions on `x`, unless their taps are too many to list.
fn slide_within_bounds(sliding: Sliding, x: Tensor) -> Option<[usize; 2]> {
    let positions = sliding.slide(x)?;
    let entries = |side: usize| (positions[side] * sliding.size[side]).max(x.image_size()[side]);
    (entries(0).max(entries(1)) <= MOST_ENTRIES).then_some(positions)
}

/// The pixels that a window covers along one side of an image, at one position.
fn pixels(sliding: Sliding, side: usize, at: usize, image: [usize; 2]) -> Vec<usize> {
    (0..sliding.size[side]).filter_map(|tap| sliding.pixel(side, [at, tap], image[side])).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MaxPool {
    pub window: Window,
    pub is_gradient: bool,
}

impl OpRules for MaxPool {
    fn signature(&self) -> Signature {
        Signature {
            // The gradient's second input is the winners.
            inputs: &[ROWS, (Layout::Rows, InputType::Any)],
            result: ResultType::LikeInput,
            second_result: (!self.is_gradient).then_some((DType::U8, SecondShape::From(0))),
            in_place: if self.is_gradient { &[] } else { &[InPlace::Concat] },
            is_weight_gradient: false,
        }
    }

    fn gradient<'g>(&self, back @ Backward { y, dy, .. }: Backward<'g>) -> Option<Tensor<'g>> {
        if self.is_gradient {
            return back.second_order();
        }
        let (op, inputs) = (Op::SecondResult, vec![y.id]);
        let winners = y.graph.insert(Node { op, inputs, shape: y.shape(), dtype: DType::U8 });
        back.push(KernelOp::MaxPool(MaxPool { is_gradient: true, ..*self }), &[dy, winners])
    }

    fn lower(&self, _: &mut [Operand], _: Math) -> Operation {
        let pool = if self.is_gradient { Operation::MaxPoolGradient } else { Operation::MaxPool };
        pool(self.window)
    }
}

impl KernelRules for MaxPool {
    fn check(&self, inputs: &[View], outputs: &[View]) -> Check {
        let forward = if self.is_gradient { (outputs, inputs) } else { (inputs, outputs) };
        let ([x], [y, winners]) = forward else { return Err(MISCOUNTED) };
        require_one_float_type([x, y])?;
        require(winners.dtype == DType::U8, "the winners must be u8")?;
        require(self.window.size <= LARGEST_POOL, "a pool's window is at most 16 by 16")?;
        self.window.check(x, y)?;
        let fit = winners.shape == y.shape && x.shape[3] == y.shape[3];
        require(fit, "a pool has one winner for each result and keeps the channels")?;
        let rows = [x, y, winners].iter().all(|view| view.as_rows().is_some());
        require(rows, "a pool's operands must have rows")
    }

    fn kind(&self, _: &Kernel) -> String {
        if self.is_gradient { "max pool, gradient" } else { "max pool" }.into()
    }

    fn operations(&self, _: &Kernel) -> usize {
        0
    }
}
