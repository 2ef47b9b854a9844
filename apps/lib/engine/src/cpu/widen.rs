//! Runs a kernel with 16-bit operands on f32 copies of them, and rounds its results.

use super::launch::Routine;
use super::map;
use super::memory::Span;
use super::workers::{Scratch, Workers};
use crate::device::{DType, Kernel, Map, MapResult, Operation, Result, Step, View};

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
    map: map::Plan,
}

/// What `plan` makes of a kernel, or of its f32 twin.
pub fn widened(
    kernel: &Kernel,
    plan: impl Fn(&Kernel) -> Result<Box<dyn Routine>>,
) -> Result<Box<dyn Routine>> {
    if matches!(kernel.operation, Operation::Map(_)) {
        return plan(kernel);
    }
    let copy =
        Map { steps: vec![Step::Load(0)], results: vec![MapResult { step: 0, reduction: None }] };
    let (mut twin, inputs, mut copies, mut start) =
        (kernel.clone(), kernel.inputs.len(), Vec::new(), 0_usize);
    for (operand, view) in twin.inputs.iter_mut().chain(&mut twin.outputs).enumerate() {
        if view.dtype.is_half() {
            let narrow = std::mem::replace(view, View::dense(DType::F32, &view.shape));
            let ends = if operand < inputs { [&narrow, view] } else { [view, &narrow] };
            let (length, map) = (narrow.elements(), map::Plan::new(&copy, &ends));
            copies.push(Copy { operand, start, length, map });
            start = start.saturating_add(length);
        }
    }
    let inner = plan(&twin)?;
    Ok(if copies.is_empty() { inner } else { Box::new(Widened { inner, inputs, copies }) })
}

impl Routine for Widened {
    fn scratch(&self) -> Scratch {
        let inner = self.inner.scratch();
        let local =
            self.copies.iter().map(|copy| copy.map.scratch().local).fold(inner.local, usize::max);
        Scratch { local, ..inner }
    }

    fn staging(&self) -> usize {
        self.copies.last().map_or(0, |copy| copy.start.saturating_add(copy.length))
    }

    unsafe fn run(&self, operands: &[Span<u8>], workers: &mut Workers) {
        let (staging, mut wide) = (workers.staging(), operands.to_vec());
        for copy in &self.copies {
            wide[copy.operand] = staging.part(copy.start, copy.length).bytes();
        }
        let (inputs, outputs) =
            self.copies.split_at(self.copies.partition_point(|copy| copy.operand < self.inputs));
        // SAFETY: the caller vouches for the operands, and each copy has staging memory of its own.
        unsafe {
            inputs.iter().for_each(|copy| {
                copy.map.run(&[operands[copy.operand], wide[copy.operand]], workers)
            });
            self.inner.run(&wide, workers);
            outputs.iter().for_each(|copy| {
                copy.map.run(&[wide[copy.operand], operands[copy.operand]], workers)
            });
        }
    }
}
