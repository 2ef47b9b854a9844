//! A tensor's elements where they lie, which may be in any order.

use crate::ScalarType;

/// A strided view of borrowed elements.
#[derive(Clone)]
pub struct Array<'a> {
    pub(crate) dtype: ScalarType,
    /// Each axis's length, and its stride in elements.
    pub(crate) axes: Vec<(usize, usize)>,
    /// From the first element on. They reach as far as the last.
    pub(crate) bytes: &'a [u8],
}

impl<'a> Array<'a> {
    /// Numbers in row-major order.
    ///
    /// # Panics
    /// If they do not fill the shape.
    pub fn of(numbers: &'a [f32], shape: &[usize]) -> Array<'a> {
        assert!(numbers.len() == shape.iter().product::<usize>(), "{shape:?} must be filled");
        Array::dense(ScalarType::F32, shape, bytemuck::cast_slice(numbers))
    }

    pub(crate) fn dense(dtype: ScalarType, shape: &[usize], bytes: &'a [u8]) -> Array<'a> {
        let axes = (0..shape.len()).map(|axis| (shape[axis], shape[axis + 1..].iter().product()));
        Array { dtype, axes: axes.collect(), bytes }
    }

    /// The type of its elements.
    pub fn dtype(&self) -> ScalarType {
        self.dtype
    }

    /// The same elements with axis `order[i]` as axis `i`.
    pub fn permute(&self, order: &[usize]) -> Array<'a> {
        Array { axes: order.iter().map(|&axis| self.axes[axis]).collect(), ..*self }
    }

    /// The elements in row-major order, each as the nearest f32.
    pub fn to_floats(&self) -> Vec<f32> {
        let mut floats = Vec::with_capacity(self.elements());
        self.for_each_run(|run| {
            let elements = run.chunks_exact(self.dtype.size());
            floats.extend(elements.map(|element| self.dtype.decode(element)));
        });
        floats
    }

    /// The elements in row-major order, as they are.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.elements() * self.dtype.size());
        self.for_each_run(|run| bytes.extend_from_slice(run));
        bytes
    }

    /// Whether both show the very same elements, as tied weights do.
    pub fn is_tied_to(&self, other: &Array) -> bool {
        std::ptr::eq(self.bytes, other.bytes)
            && (self.dtype, &self.axes) == (other.dtype, &other.axes)
    }

    /// Whether both start at the same element, whatever their shapes.
    pub fn starts_with(&self, other: &Array) -> bool {
        std::ptr::eq(self.bytes.as_ptr(), other.bytes.as_ptr()) && !self.bytes.is_empty()
    }

    fn elements(&self) -> usize {
        self.axes.iter().map(|&(length, _)| length).product()
    }

    /// Visits the stretches of elements that lie side by side.
    fn for_each_run(&self, mut visit: impl FnMut(&[u8])) {
        let (mut outer, mut run) = (&self.axes[..], 1);
        while let [rest @ .., (length, stride)] = outer
            && (*stride == run || *length == 1)
        {
            (outer, run) = (rest, run * length);
        }
        if self.elements() > 0 {
            let size = self.dtype.size();
            for_each_offset(outer, 0, &mut |at| visit(&self.bytes[at * size..][..run * size]));
        }
    }
}

fn for_each_offset(axes: &[(usize, usize)], start: usize, visit: &mut impl FnMut(usize)) {
    match *axes {
        [] => visit(start),
        [(length, stride), ref inner @ ..] => {
            (0..length).for_each(|index| for_each_offset(inner, start + index * stride, visit));
        }
    }
}
