//! Strided views: how a tensor's elements lie in memory.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DType {
    /// 32-bit floating point.
    F32,
    /// 32-bit signed integers, such as class labels.
    I32,
    /// Bytes.
    U8,
    /// IEEE's 16-bit floating point.
    F16,
    /// The upper half of an f32.
    Bf16,
}

impl DType {
    /// Bytes per element.
    pub fn size(self) -> usize {
        match self {
            DType::F32 | DType::I32 => 4,
            DType::F16 | DType::Bf16 => 2,
            DType::U8 => 1,
        }
    }

    /// Whether it is one of the 16-bit floats.
    pub fn is_half(self) -> bool {
        matches!(self, DType::F16 | DType::Bf16)
    }

    /// Whether it is f32 or one of the 16-bit floats.
    pub fn is_float(self) -> bool {
        self == DType::F32 || self.is_half()
    }
}

/// Element `[i, j, …]` lies `offset + i * strides[0] + j * strides[1] + …` elements from an address.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct View {
    /// The type of the elements.
    pub dtype: DType,
    /// Elements before the first one.
    pub offset: usize,
    /// The length of each axis; none is zero.
    pub shape: Vec<usize>,
    /// Elements between neighbours along each axis; zero repeats one element.
    pub strides: Vec<usize>,
}

impl View {
    /// No view holds or spans more elements than this, which keeps arithmetic on them from overflowing.
    pub(crate) const MOST_ELEMENTS: usize = isize::MAX as usize / 1024;

    /// A view with no gaps whose last axis varies fastest.
    pub fn dense(dtype: DType, shape: &[usize]) -> View {
        let strides = (1..=shape.len()).map(|axis| shape[axis..].iter().product());
        View { dtype, offset: 0, shape: shape.to_vec(), strides: strides.collect() }
    }

    /// The number of elements.
    pub fn elements(&self) -> usize {
        self.shape.iter().product()
    }

    /// Whether the elements follow each other in order with no gaps.
    pub fn is_dense(&self) -> bool {
        self.flat_stride(0..self.shape.len()) == Some(1)
    }

    /// The bytes from the first element to the end of the last, gaps included.
    pub fn byte_range(&self) -> Range<usize> {
        let last: usize = self.axes().map(|(length, stride)| (length - 1) * stride).sum();
        self.offset * self.dtype.size()..(self.offset + last + 1) * self.dtype.size()
    }

    /// The largest power of two, in bytes, that the first element's address is sure to be a
    /// multiple of.
    pub fn alignment(&self) -> usize {
        1 << ((self.offset * self.dtype.size()) | super::ALIGNMENT).trailing_zeros()
    }

    /// The part of this view whose index along `axis` is in `range`.
    pub fn slice(&self, axis: usize, range: Range<usize>) -> View {
        let mut view = self.clone();
        view.offset += range.start * self.strides[axis];
        view.shape[axis] = range.len();
        view
    }

    /// The same elements with axis `order[i]` as axis `i`.
    pub fn permute(&self, order: &[usize]) -> View {
        let pick = |values: &[usize]| order.iter().map(|&axis| values[axis]).collect();
        View { shape: pick(&self.shape), strides: pick(&self.strides), ..*self }
    }

    /// Repeats this view to fill `shape`, with the last axes aligned as in NumPy.
    pub fn broadcast(&self, shape: &[usize]) -> View {
        let mut strides = vec![0; shape.len() - self.shape.len()];
        strides.extend(self.axes().map(|(length, stride)| if length == 1 { 0 } else { stride }));
        View { shape: shape.to_vec(), strides, ..*self }
    }

    /// The view with all axes but the last merged into rows, if each row is then dense.
    pub fn as_rows(&self) -> Option<View> {
        let last = self.shape.len().checked_sub(1)?;
        let (rows, columns) = (self.elements() / self.shape[last], self.shape[last]);
        let pitch = if rows == 1 { columns } else { self.flat_stride(0..last)? };
        let fits = self.flat_stride(last..last + 1) == Some(1) && pitch >= columns;
        fits.then(|| View { shape: vec![rows, columns], strides: vec![pitch, 1], ..*self })
    }

    /// The same elements with the last axis as two, of which the second is `width` long.
    pub fn split_last(&self, width: usize) -> View {
        let (mut view, last) = (self.clone(), self.shape.len() - 1);
        view.shape.splice(last.., [self.shape[last] / width, width]);
        view.strides.insert(last, self.strides[last] * width);
        view
    }

    /// The same elements, in the same order, in another shape, if strides can give that.
    pub(crate) fn reshape(&self, shape: &[usize]) -> Option<View> {
        // The lengths and strides of the runs of axes that are walked as one, slowest first.
        let mut runs: Vec<(usize, usize)> = Vec::new();
        for (length, stride) in self.axes().filter(|&(length, _)| length > 1) {
            let outer = runs.pop_if(|outer| outer.1 == length * stride).map_or(1, |outer| outer.0);
            runs.push((outer * length, stride));
        }
        let (mut strides, mut left, mut stride) = (vec![0; shape.len()], 1, 1);
        for (axis, &length) in shape.iter().enumerate().rev() {
            if left == 1 && length > 1 {
                (left, stride) = runs.pop()?;
            }
            strides[axis] = stride;
            (left, stride) = ((left % length == 0).then_some(left / length)?, stride * length);
        }
        Some(View { shape: shape.into(), strides, ..*self })
    }

    /// The first matrix of a `[batch, rows, columns]` view.
    pub fn first_matrix(&self) -> View {
        View { shape: self.shape[1..].into(), strides: self.strides[1..].into(), ..*self }
    }

    /// The bytes of its elements, where those that repeat count once.
    pub(crate) fn distinct_bytes(&self) -> usize {
        let lengths = self.axes().filter(|&(_, stride)| stride != 0).map(|(length, _)| length);
        lengths.product::<usize>() * self.dtype.size()
    }

    pub(super) fn axes(
        &self,
    ) -> impl DoubleEndedIterator<Item = (usize, usize)> + ExactSizeIterator {
        self.shape.iter().copied().zip(self.strides.iter().copied())
    }

    /// The one stride that walks these axes as if they were a single axis.
    fn flat_stride(&self, axes: Range<usize>) -> Option<usize> {
        let chosen = self.axes().take(axes.end).skip(axes.start);
        let mut long = chosen.rev().filter(|&(length, _)| length > 1);
        let Some((length, stride)) = long.next() else { return Some(1) };
        long.try_fold(length * stride, |span, (length, next)| (next == span).then(|| span * length))
            .map(|_| stride)
    }
}
