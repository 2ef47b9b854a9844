//! Runs a kernel with 16-bit operands on f32 copies of them, and rounds its results.

use super::Routine;
use super::map::MapRoutine;
use crate::cpu::memory::MemorySpan;
use crate::cpu::workers::{Scratch, Workers};
use crate::device::{DType, Result, View};
use crate::kernel::{Kernel, Map};

struct Widened {
    inner: Box<dyn Routine>,
    inputs: usize,
    copies: Vec<Copy>,
}

/// The f32 copy of an operand, and the map that fills it or empties it.
struct Copy {
    operand: usize,
    start: usize,
    length: usize,
    map: MapRoutine,
}

/// The routine of a kernel's f32 twin, between copies.
pub fn widened(kernel: &Kernel) -> Result<Box<dyn Routine>> {
    let (mut twin, inputs, mut copies, mut start) =
        (kernel.clone(), kernel.inputs.len(), Vec::new(), 0_usize);
    for (operand, view) in twin.inputs.iter_mut().chain(&mut twin.outputs).enumerate() {
        if view.dtype.is_half() {
            let narrow = std::mem::replace(view, View::dense(DType::F32, &view.shape));
            let ends = if operand < inputs { [&narrow, view] } else { [view, &narrow] };
            let (length, map) = (narrow.elements(), MapRoutine::new(&Map::copy(), &ends));
            copies.push(Copy { operand, start, length, map });
            start = start.saturating_add(length);
        }
    }
    Ok(Box::new(Widened { inner: super::routine(&twin)?, inputs, copies }))
}

impl Routine for Widened {
    fn scratch(&self) -> Scratch {
        let staging = self.copies.last().map_or(0, |copy| copy.start.saturating_add(copy.length));
        let own = Scratch { staging, ..self.inner.scratch() };
        self.copies.iter().map(|copy| copy.map.scratch()).fold(own, Scratch::max)
    }

    unsafe fn run(&self, operands: &[MemorySpan<u8>], workers: &mut Workers) {
        let (staging, mut wide) = (workers.staging(), operands.to_vec());
        for copy in &self.copies {
            wide[copy.operand] = staging.part(copy.start, copy.length).bytes();
        }
        let (inputs, outputs) =
            self.copies.split_at(self.copies.partition_point(|copy| copy.operand < self.inputs));
        // SAFETY: the caller vouches for the operands, and each copy has staging memory of its own.
        unsafe {
            for &Copy { operand, ref map, .. } in inputs {
                map.run(&[operands[operand], wide[operand]], workers);
            }
            self.inner.run(&wide, workers);
            for &Copy { operand, ref map, .. } in outputs {
                map.run(&[wide[operand], operands[operand]], workers);
            }
        }
    }
}
