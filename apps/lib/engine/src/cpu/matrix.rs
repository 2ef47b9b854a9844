//! Strided matrices, and their matmul on one thread.

use std::ops::Range;

use super::memory::MemorySpan;
use super::workers::task_count;
use crate::device::View;

/// A matrix whose elements all lie inside its span.
#[derive(Clone, Copy)]
pub struct Matrix {
    span: MemorySpan,
    shape: [usize; 2],
    strides: [usize; 2],
}

impl Matrix {
    pub fn new(span: MemorySpan, shape: [usize; 2], strides: [usize; 2]) -> Matrix {
        assert!((shape[0] - 1) * strides[0] + (shape[1] - 1) * strides[1] < span.len());
        Matrix { span, shape, strides }
    }

    /// The matrix that a view with two axes shows.
    pub fn of(span: MemorySpan, view: &View) -> Matrix {
        Matrix::new(span, [view.shape[0], view.shape[1]], [view.strides[0], view.strides[1]])
    }

    /// The whole span, as rows of `columns` with no gaps.
    pub fn dense(span: MemorySpan, columns: usize) -> Matrix {
        Matrix::new(span, [span.len() / columns, columns], [columns, 1])
    }

    pub fn shape(self) -> [usize; 2] {
        self.shape
    }

    /// The floats from one row to the next.
    pub fn pitch(self) -> usize {
        self.strides[0]
    }

    pub fn transpose(mut self) -> Matrix {
        self.shape.reverse();
        self.strides.reverse();
        self
    }

    pub fn rows(self, range: Range<usize>) -> Matrix {
        assert!(range.end <= self.shape[0]);
        let span = self.span.skip(range.start * self.strides[0]);
        Matrix::new(span, [range.len(), self.shape[1]], self.strides)
    }

    pub fn columns(self, range: Range<usize>) -> Matrix {
        self.transpose().rows(range).transpose()
    }

    /// One row of a matrix whose rows are dense.
    #[inline(always)]
    pub fn row(self, row: usize) -> MemorySpan {
        self.span.part(row * self.strides[0], self.shape[1])
    }

    /// Sets this matrix to `a · b`, or adds that to it.
    ///
    /// # Safety
    /// The three are alive, nothing else touches this one's elements, and nothing writes the others'.
    pub unsafe fn multiply(self, a: Matrix, b: Matrix, accumulate: bool) {
        let ([m, n], k) = (self.shape, a.shape[1]);
        assert!(a.shape == [m, k] && b.shape == [k, n]);
        let [c, a, b] = [self, a, b].map(|matrix| {
            let [row, column] = matrix.strides.map(usize::cast_signed);
            (matrix.span.pointer(), column, row)
        });
        // SAFETY: the shapes agree and each matrix lies inside its span; the caller promises the rest.
        unsafe {
            #[rustfmt::skip]
            gemm::gemm(
                m, n, k,
                c.0, c.1, c.2, accumulate,
                a.0, a.1, a.2,
                b.0, b.1, b.2,
                1.0, 1.0, false, false, false, gemm::Parallelism::None,
            );
        }
    }
}

/// How many tasks share this many multiplications. Each packs its operands anew, so beyond the
/// first few they are made larger.
pub fn matmul_tasks(multiplications: usize) -> usize {
    task_count(multiplications, 1 << 18).min(2).max(task_count(multiplications, 1 << 22))
}
