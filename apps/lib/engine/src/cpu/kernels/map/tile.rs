//! Moves tiles between strided operands and dense registers.

use bytemuck::Pod;

use crate::cpu::memory::MemorySpan;
use crate::cpu::rows::update;

/// Where a tile lies in an operand, in elements.
#[derive(Clone, Copy)]
pub struct Tile {
    pub offset: usize,
    /// Rows and columns.
    pub shape: [usize; 2],
    pub strides: [usize; 2],
}

impl Tile {
    #[inline(always)]
    pub fn is_dense(self) -> bool {
        let [rows, columns] = self.shape;
        (columns == 1 || self.strides[1] == 1) && (rows == 1 || self.strides[0] == columns)
    }

    /// # Safety
    /// The operand is alive, and nothing writes the tile's elements meanwhile.
    #[inline(always)]
    pub unsafe fn load<T: Pod>(
        self,
        from: MemorySpan<T>,
        out: &mut [f32],
        convert: impl Fn(T) -> f32,
    ) {
        // SAFETY: only elements of the tile are asked for.
        let read = |start, length| unsafe { from.slice(start, length) };
        for row in 0..self.shape[0] {
            let start = self.offset + row * self.strides[0];
            let line = &mut out[row * self.shape[1]..][..self.shape[1]];
            match self.strides[1] {
                0 => line.fill(convert(read(start, 1)[0])),
                1 => update(line, read(start, self.shape[1]), |_, x| convert(x)),
                stride => {
                    for (column, value) in line.iter_mut().enumerate() {
                        *value = convert(read(start + column * stride, 1)[0]);
                    }
                }
            }
        }
    }

    /// # Safety
    /// The operand is alive, and nothing else touches the tile's elements meanwhile.
    #[inline(always)]
    pub unsafe fn store<T: Pod>(
        self,
        to: MemorySpan<T>,
        values: &[f32],
        convert: impl Fn(f32) -> T,
    ) {
        // SAFETY: only elements of the tile are asked for, one run at a time.
        let write = |start, length| unsafe { to.slice_mut(start, length) };
        if self.is_dense() {
            let targets = write(self.offset, values.len()).iter_mut();
            return targets.zip(values).for_each(|(target, &value)| *target = convert(value));
        }
        for row in 0..self.shape[0] {
            let start = self.offset + row * self.strides[0];
            let line = &values[row * self.shape[1]..][..self.shape[1]];
            if self.strides[1] == 1 {
                update(write(start, line.len()), line, |_, value| convert(value));
            } else {
                for (column, &value) in line.iter().enumerate() {
                    write(start + column * self.strides[1], 1)[0] = convert(value);
                }
            }
        }
    }
}
